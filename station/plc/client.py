"""This side as Modbus client, over TCP or RTU."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.client.base import ModbusBaseClient
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu, PDUexception

from station.config import PlcSettings
from station.plc.link import PORT_ERRORS, Blocks, LinkError, MisaddressedError, describe, frame_gap_s


class ClientLink:
    """Uses pymodbus's asyncio clients, whose time-outs a jump of the wall clock cannot stretch."""

    def __init__(self, settings: PlcSettings, blocks: Blocks) -> None:
        self._settings = settings
        self._blocks = blocks
        self._loop = asyncio.new_event_loop()
        # pymodbus raises inside the loop at each garbled reply. The request fails too, and that is reported.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._client: ModbusBaseClient | None = None
        self._resting_until = 0.0

    def read(self, ours: bool = False) -> list[int]:
        block, unit = self._blocks.ours if ours else self._blocks.theirs, self._settings.unit
        reply = self._ask(
            lambda client: client.read_holding_registers(block.start, count=len(block), device_id=unit),
            f"{'write' if ours else 'read'}_address = {block.start}",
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
            client = self._client or await self._connect()
            if plc.serial_port:
                await asyncio.sleep(frame_gap_s(plc))  # Stray bytes are read and dropped meanwhile.
            return await request(client)

        plc = self._settings
        if monotonic() < self._resting_until:
            raise self._unanswered()
        try:
            reply = self._loop.run_until_complete(exchange())
        except (ModbusException, asyncio.CancelledError, *PORT_ERRORS):
            dropped = not (self._client and self._client.connected)
            # A late reply would be taken for the answer to the next request.
            self._hang_up()
            if plc.serial_port:
                # Closing a serial port does not stop a reply, so let it arrive while the port is closed.
                self._resting_until = monotonic() + plc.timeout_ms / 1000
            elif dropped:
                raise LinkError(
                    f"{describe(plc)} closed the connection or garbled its reply: "
                    "check that the PLC serves Modbus there, lets this PC in, and has a connection free"
                ) from None
            raise self._unanswered() from None
        if isinstance(reply, PDUexception):
            raise _refusal(reply.exception_code, address, plc.unit)
        return reply

    def _unanswered(self) -> LinkError:
        plc = self._settings
        also = ", baud or parity" if plc.serial_port else ""
        return LinkError(
            f"no whole reply from {describe(plc)} within {plc.timeout_ms:g} ms; "
            f"if the PLC runs and the cable is sound, unit = {plc.unit}{also} is probably wrong"
        )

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
        with suppress(*PORT_ERRORS):
            if await client.connect():
                client.ctx.trace_connect = self._stop_waiting
                self._client = client
                return client
        client.close()
        check = "the port's name, its permissions, baud and parity" if plc.serial_port else "the cable, host and port"
        raise LinkError(f"cannot connect to {describe(plc)}: check {check}")

    def _stop_waiting(self, connected: bool) -> None:
        # pymodbus would wait out the time-out for a reply on a connection that is gone.
        if self._client and not connected:
            self._client.ctx.response_future.cancel()

    def _hang_up(self) -> None:
        async def close(client: ModbusBaseClient) -> None:
            client.close()
            await asyncio.sleep(0)  # The socket closes in the loop's next round.

        if self._client:
            self._loop.run_until_complete(close(self._client))
            self._client = None


def _refusal(code: int, address: str, unit: int) -> LinkError:
    said = f"Modbus exception {code}"
    match code:
        case ExcCodes.ILLEGAL_ADDRESS | ExcCodes.ILLEGAL_VALUE:
            return MisaddressedError(f"the PLC has no such registers ({said}): {address} is probably wrong")
        case ExcCodes.GATEWAY_PATH_UNAVIABLE | ExcCodes.GATEWAY_NO_RESPONSE:
            return MisaddressedError(f"the PLC has no such unit ({said}): unit = {unit} is probably wrong")
        case ExcCodes.ILLEGAL_FUNCTION:
            return LinkError(f"the PLC refused the request ({said}): check that it serves functions 3 and 16")
        case ExcCodes.ACKNOWLEDGE | ExcCodes.DEVICE_BUSY:
            return LinkError(f"the PLC is busy ({said}): raise poll_ms, or give the PLC more time for communication")
    return LinkError(f"the PLC could not carry out the request ({said}): check that it is in RUN, with no fault")
