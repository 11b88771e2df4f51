"""This side as Modbus server, over TCP or RTU: functions 3 and 16, two blocks, known peers, and nothing else."""

import asyncio
import ipaddress
import threading
from contextlib import suppress
from time import monotonic
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.server.base import ModbusBaseServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from station.config import PlcSettings
from station.plc.link import PORT_ERRORS, Blocks, LinkError, MisaddressedError, describe, frame_gap_s

READ, WRITE = 3, 16
MOST_CONNECTIONS = 16
# A PLC that lost its power never closes its connection.
IDLE_CONNECTION_S = 10
# Over a hundred requests. A peer that sends more at once is not waiting for replies.
MOST_WAITING_BYTES = 4096
# A serial frame that pauses for this long was torn. USB adapters pause for up to 16 ms within a whole one.
TORN_AFTER_S = 0.05


class ServerLink:
    def __init__(self, settings: PlcSettings, blocks: Blocks) -> None:
        self._settings = settings
        self._blocks = blocks
        self._ours = [0] * len(blocks.ours)
        self._theirs = [0] * len(blocks.theirs)
        self._heard_at = self._written_at = -settings.silence_s
        self._refusal: str | None = None
        self._server: ModbusBaseServer | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="modbus", daemon=True)
        self._thread.start()

    def read(self) -> list[int]:
        if not self._is_listening():
            asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        if monotonic() - self._heard_at < self._settings.silence_s:
            return self._theirs
        if self._refusal:
            raise MisaddressedError(self._refusal)
        raise LinkError(f"the PLC writes nothing to {describe(self._settings)}: check the cable and its Modbus client")

    def write(self, words: list[int]) -> None:
        self._ours, self._written_at = words, monotonic()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _is_listening(self) -> bool:
        # A serial port is the server's one connection, and only that notices when the adapter is pulled.
        return bool(self._server and (self._server.active_connections or not self._settings.serial_port))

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
        # pymodbus hands over a request that it cannot decode as an exception, which sets the function's top bit.
        if (function := request.function_code & 0x7F) not in (READ, WRITE):
            self._refusal = f"the PLC uses function {function}, but only 3 and 16 are served"
            return ExcCodes.ILLEGAL_FUNCTION
        if isinstance(request, PDUexception):
            self._refusal = f"the PLC sent a malformed request for function {function}: check its count of words"
            return ExcCodes.ILLEGAL_VALUE
        asked = range(request.address, request.address + request.count)
        if request.function_code == WRITE:
            fits = asked == theirs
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
        # A result must not wait out a silence, because its slab number comes round again.
        if monotonic() - max(self._heard_at, self._written_at) > self._settings.silence_s:
            self._ours = [0] * len(self._ours)
        if values:
            self._theirs, self._heard_at, self._refusal = list(values), monotonic(), None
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
            server = ModbusTcpServer(device, address=(plc.host or "127.0.0.1", plc.port), max_silence=IDLE_CONNECTION_S)
        connection = _SerialConnection if plc.serial_port else _TcpConnection
        server.callback_new_connection = lambda: connection(server, self, plc)  # type: ignore[method-assign]
        with suppress(*PORT_ERRORS):
            if await server.listen():
                self._server = server
                for _ in range(2):
                    await asyncio.sleep(0)  # A serial port becomes a connection two rounds of the loop later.
                return
        also = ", then its permissions, baud and parity" if plc.serial_port else ""
        raise LinkError(f"cannot serve on {describe(plc)}: check that it belongs to this PC and is not in use{also}")

    async def _shut_down(self) -> None:
        if self._server:
            await self._server.shutdown()
            # The sockets close in the loop's next round, and requests that were being served come to their end.
            await asyncio.sleep(0)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
            self._server = None


class _Connection(ServerRequestHandler):
    """Screens each request, because pymodbus serves diagnostic functions without asking the device."""

    def __init__(self, server: ModbusBaseServer, link: ServerLink, settings: PlcSettings) -> None:
        super().__init__(server, None, None, None)
        self._link = link
        self._settings = settings

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        if refusal := self._link.screen(pdu):
            self.server_send(pdu.respondExp(refusal), addr)
        else:
            await super().handle_request(pdu, addr)


class _TcpConnection(_Connection):
    def callback_connected(self) -> None:
        peer = self.transport.get_extra_info("peername")
        if not (peer and self._link.admits(peer[0])):
            self.close()
            return
        super().callback_connected()
        # Refusing the newest would lock out a PLC that reconnects without closing.
        connections = [each for each in self.server.active_connections.values() if isinstance(each, _TcpConnection)]
        if len(connections) > MOST_CONNECTIONS:
            min(connections, key=lambda each: each.last_request).drop()

    def data_received(self, data: bytes) -> None:
        if len(data) > MOST_WAITING_BYTES:
            self.drop()
        else:
            super().data_received(data)

    def pause_writing(self) -> None:
        """asyncio calls this when unread replies pile up."""
        self.drop()

    def drop(self) -> None:
        if isinstance(self.transport, asyncio.WriteTransport):
            self.transport.abort()
        self.connection_lost(None)


class _SerialConnection(_Connection):
    def data_received(self, data: bytes) -> None:
        if monotonic() - self.last_request > TORN_AFTER_S:
            self.recv_buffer = b""
        super().data_received(data)

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        await asyncio.sleep(frame_gap_s(self._settings))
        await super().handle_request(pdu, addr)

    def server_send(self, pdu: ModbusPdu | None, addr: tuple[Any, ...] | None) -> None:
        # On a serial bus, a request for another unit is that unit's to answer.
        if pdu and pdu.dev_id == self._settings.unit:
            super().server_send(pdu, addr)
