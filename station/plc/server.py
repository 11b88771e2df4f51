"""This side as Modbus server, over TCP or RTU: functions 3 and 16, two blocks, known peers, and nothing else."""

import asyncio
import ipaddress
import threading
import time
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.server.base import ModbusBaseServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from station.config import PlcSettings
from station.plc.link import Blocks, LinkError, MisaddressedError, describe

READ, WRITE = 3, 16
MOST_CONNECTIONS = 16
# A PLC that lost its power never closes its connection.
IDLE_CONNECTION_S = 10


class ServerLink:
    def __init__(self, settings: PlcSettings, blocks: Blocks) -> None:
        self._settings = settings
        self._blocks = blocks
        self._ours = [0] * len(blocks.ours)
        self._theirs = [0] * len(blocks.theirs)
        self._heard_at = -settings.silence_s
        self._refusal: str | None = None
        self._server: ModbusBaseServer | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="modbus", daemon=True)
        self._thread.start()

    def read(self) -> list[int]:
        if not (self._server and self._server.transport):
            asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        if time.monotonic() - self._heard_at < self._settings.silence_s:
            return self._theirs
        if self._refusal:
            raise MisaddressedError(self._refusal)
        raise LinkError(f"the PLC writes nothing to {describe(self._settings)}: check the cable and its Modbus client")

    def write(self, words: list[int]) -> None:
        self._ours = words

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def admits(self, address: str) -> bool:
        peer = ipaddress.ip_address(address)
        if peer in self._settings.peers if self._settings.peers else peer.is_loopback:
            return True
        self._refusal = f"{address} tried to connect: if that is the PLC, add it to peers"
        return False

    def screen(self, request: ModbusPdu) -> ExcCodes | None:
        """The exception that a request earns, or None if it may be served."""
        theirs, ours = self._blocks.theirs, self._blocks.ours
        if request.dev_id != self._settings.unit:
            self._refusal = f"the PLC asks for unit {request.dev_id}, but unit is {self._settings.unit}"
            return ExcCodes.GATEWAY_NO_RESPONSE
        if request.function_code not in (READ, WRITE):
            self._refusal = f"the PLC uses function {request.function_code}, but only 3 and 16 are served"
            return ExcCodes.ILLEGAL_FUNCTION
        asked = range(request.address, request.address + request.count)
        if request.function_code == WRITE:
            fits = asked == theirs and len(request.registers) == len(theirs)
        else:
            fits = any(asked.start in block and asked.stop <= block.stop for block in (theirs, ours))
        if fits:
            return None
        self._refusal = (
            f"the PLC asks for {len(asked)} words at address {asked.start}, but it must write {len(theirs)} "
            f"at read_address = {theirs.start} and read {len(ours)} at write_address = {ours.start}"
        )
        return ExcCodes.ILLEGAL_ADDRESS

    async def _serve(
        self, _function: int, first: int, _address: int, _count: int, registers: list[int], values: list[Any] | None
    ) -> None:
        if values:
            self._theirs, self._heard_at, self._refusal = list(values), time.monotonic(), None
        else:
            ours = self._blocks.ours
            registers[ours.start - first : ours.stop - first] = self._ours

    async def _listen(self) -> None:
        await self._shut_down()
        plc, blocks = self._settings, (self._blocks.theirs, self._blocks.ours)
        memory = [SimData(block.start, count=len(block), datatype=DataType.REGISTERS) for block in blocks]
        device = SimDevice(0, simdata=sorted(memory, key=lambda data: data.address), action=self._serve)
        server: ModbusBaseServer
        if plc.serial_port:
            server = ModbusSerialServer(
                device, port=plc.serial_port, baudrate=plc.baud, parity=plc.parity, stopbits=plc.stop_bits
            )
        else:
            server = ModbusTcpServer(
                device,
                address=(plc.host or "127.0.0.1", plc.port),
                max_connections=MOST_CONNECTIONS,
                max_silence=IDLE_CONNECTION_S,
            )
        server.callback_new_connection = lambda: _Connection(server, self, shared=bool(plc.serial_port))  # type: ignore[method-assign]
        if not await server.listen():
            raise LinkError(f"cannot serve on {describe(plc)}: check that it belongs to this PC, and is not in use")
        self._server = server

    async def _shut_down(self) -> None:
        if self._server:
            await self._server.shutdown()
            await asyncio.sleep(0)  # The sockets close in the loop's next round.
            self._server = None


class _Connection(ServerRequestHandler):
    """pymodbus answers any peer, and serves diagnostic functions without asking the device."""

    def __init__(self, server: ModbusBaseServer, link: ServerLink, shared: bool) -> None:
        super().__init__(server, None, None, None)
        self._link = link
        self._shared = shared

    def callback_connected(self) -> None:
        super().callback_connected()
        if not self._shared and not self._link.admits(self.transport.get_extra_info("peername")[0]):
            self.close()

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        refusal = self._link.screen(pdu)
        if refusal is None:
            await super().handle_request(pdu, addr)
        # On a serial bus, a request for another unit is that unit's to answer.
        elif not (self._shared and refusal is ExcCodes.GATEWAY_NO_RESPONSE):
            reply = PDUexception(pdu.dev_id, pdu.function_code, refusal, transaction_id=pdu.transaction_id)
            self.server_send(reply, addr)
