"""This side as Modbus client, over TCP or RTU."""

import asyncio
from collections.abc import Awaitable, Callable

from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.client.base import ModbusBaseClient
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu, PDUexception

from station.config import PlcSettings
from station.plc.link import Blocks, LinkError, MisaddressedError, describe


class ClientLink:
    """Uses pymodbus's asyncio clients, whose time-outs a jump of the wall clock cannot stretch."""

    def __init__(self, settings: PlcSettings, blocks: Blocks) -> None:
        self._settings = settings
        self._blocks = blocks
        self._loop = asyncio.new_event_loop()
        self._client: ModbusBaseClient | None = None

    def read(self) -> list[int]:
        block, unit = self._blocks.theirs, self._settings.unit
        reply = self._ask(
            lambda client: client.read_holding_registers(block.start, count=len(block), device_id=unit),
            f"read_address = {block.start}",
        )
        if len(reply.registers) != len(block):
            self._hang_up()
            raise LinkError(f"the PLC sent {len(reply.registers)} words in place of {len(block)}")
        return list(reply.registers)

    def write(self, words: list[int]) -> None:
        start, unit = self._blocks.ours.start, self._settings.unit
        self._ask(lambda client: client.write_registers(start, words, device_id=unit), f"write_address = {start}")

    def close(self) -> None:
        self._hang_up()
        self._loop.close()

    def _ask(self, request: Callable[[ModbusBaseClient], Awaitable[ModbusPdu]], address: str) -> ModbusPdu:
        async def exchange() -> ModbusPdu:
            return await request(self._client or await self._connect())

        unit = f"unit = {self._settings.unit}"
        try:
            reply = self._loop.run_until_complete(exchange())
        except (ModbusException, OSError, asyncio.CancelledError):
            # A late reply would be taken for the answer to the next request.
            self._hang_up()
            also = ", baud or parity" if self._settings.serial_port else ""
            raise LinkError(
                f"no whole reply from {describe(self._settings)} within {self._settings.timeout_ms:g} ms; "
                f"if the PLC runs and the cable is sound, {unit}{also} is probably wrong"
            ) from None
        if not isinstance(reply, PDUexception):
            return reply
        said = f"Modbus exception {reply.exception_code}"
        if reply.exception_code in (ExcCodes.ILLEGAL_ADDRESS, ExcCodes.ILLEGAL_VALUE):
            raise MisaddressedError(f"the PLC has no such registers ({said}): {address} is probably wrong")
        if reply.exception_code in (ExcCodes.GATEWAY_PATH_UNAVIABLE, ExcCodes.GATEWAY_NO_RESPONSE):
            raise MisaddressedError(f"the PLC has no such unit ({said}): {unit} is probably wrong")
        raise LinkError(f"the PLC refused the request ({said}): check that it serves functions 3 and 16")

    async def _connect(self) -> ModbusBaseClient:
        plc, timeout = self._settings, self._settings.timeout_ms / 1000
        client: ModbusBaseClient
        if plc.serial_port:
            client = AsyncModbusSerialClient(
                plc.serial_port,
                baudrate=plc.baud,
                parity=plc.parity,
                stopbits=plc.stop_bits,
                timeout=timeout,
                retries=0,
                reconnect_delay=0,
            )
        else:
            client = AsyncModbusTcpClient(str(plc.host), port=plc.port, timeout=timeout, retries=0, reconnect_delay=0)
        if not await client.connect():
            client.close()
            check = "the port's name, its permissions and parity" if plc.serial_port else "the cable, host and port"
            raise LinkError(f"cannot connect to {describe(plc)}: check {check}")
        self._client = client
        return client

    def _hang_up(self) -> None:
        async def close(client: ModbusBaseClient) -> None:
            client.close()
            await asyncio.sleep(0)  # The socket closes in the loop's next round.

        if self._client:
            self._loop.run_until_complete(close(self._client))
            self._client = None
