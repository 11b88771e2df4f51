"""This side as Modbus client, over TCP or RTU."""

import os
import select
import socket
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import monotonic, sleep

import serial
from pymodbus.client.mixin import ModbusClientMixin
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.framer.base import FramerRTU, FramerSocket
from pymodbus.pdu import ModbusPdu, PDUexception

from station.config import PlcSettings
from station.plc.link import PORT_ERRORS, Blocks, LinkError, MisaddressedError, describe, frame_gap_s


class _Client(ModbusClientMixin[ModbusPdu]):
    """pymodbus's requests and frames over one blocking connection.

    Its own clients wait in an event loop, which doubles the cost of a poll, or by the wall clock, which can jump.
    """

    def __init__(self, plc: PlcSettings) -> None:
        self._plc = plc
        self._framer = (FramerRTU if plc.serial_port else FramerSocket)(False, None)
        self._transaction = 0
        self.port: socket.socket | serial.Serial
        if plc.serial_port:
            self.port = serial.Serial(plc.serial_port, plc.baud, 8, plc.parity, plc.stop_bits, exclusive=True)
        else:
            self.port = socket.create_connection((str(plc.host), plc.port), plc.timeout_ms / 1000)
            self.port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = select.poll()
        self._replies.register(self.port, select.POLLIN)

    def execute(self, no_response_expected: bool, request: ModbusPdu) -> ModbusPdu:
        if not isinstance(self.port, socket.socket):
            sleep(frame_gap_s(self._plc))
            self.port.reset_input_buffer()
        request.transaction_id = self._transaction = self._framer.next_transaction_id(self._transaction)
        # Neither kind of port blocks. A request that is not taken whole goes unanswered.
        os.write(self.port.fileno(), self._framer.buildFrame(request))
        heard, sent_at = b"", monotonic()
        while (left_ms := self._plc.timeout_ms - 1000 * (monotonic() - sent_at)) > 0 and self._replies.poll(left_ms):
            if not (more := os.read(self.port.fileno(), self._framer.MAX_SIZE)):
                raise ConnectionResetError
            used, reply = self._framer.handleFrame(heard := heard + more, request.dev_id, request.transaction_id)
            if reply and reply.function_code & 0x7F == request.function_code:
                return reply
            heard = heard[used:]
        raise TimeoutError


class ClientLink:
    def __init__(self, settings: PlcSettings, blocks: Blocks) -> None:
        self._settings = settings
        self._blocks = blocks
        self._client: _Client | None = None
        self._resting_until = 0.0
        # Looking up a host's name has no time-out, and the caller keeps the slabs' deadlines.
        self._caller = ThreadPoolExecutor(1, "connect")
        self._call: Future[_Client] | None = None

    def read(self, ours: bool = False) -> list[int]:
        block, unit = self._blocks.ours if ours else self._blocks.theirs, self._settings.unit
        reply = self._ask(
            lambda client: client.read_holding_registers(block.start, count=len(block), device_id=unit),
            f"{'write' if ours else 'read'}_address = {block.start}",
        )
        if len(reply.registers) != len(block):
            self.close()
            raise LinkError(f"the PLC sent {len(reply.registers)} words in place of {len(block)}")
        return list(reply.registers)

    def write(self, words: list[int]) -> None:
        start, unit = self._blocks.ours.start, self._settings.unit
        self._ask(lambda client: client.write_registers(start, words, device_id=unit), f"write_address = {start}")

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(*PORT_ERRORS):
                client.port.close()

    def _ask(self, request: Callable[[_Client], ModbusPdu], address: str) -> ModbusPdu:
        plc = self._settings
        if monotonic() < self._resting_until:
            raise self._unanswered()
        client = self._client = self._client or self._connect()
        try:
            reply = request(client)
        except (ModbusException, *PORT_ERRORS) as error:
            # A late reply would be taken for the answer to the next request.
            self.close()
            if plc.serial_port:
                # Closing a serial port does not stop a reply, so let it arrive while the port is closed.
                self._resting_until = monotonic() + plc.timeout_ms / 1000
            elif not isinstance(error, TimeoutError):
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

    def _connect(self) -> _Client:
        plc = self._settings
        call = self._call = self._call or self._caller.submit(_Client, plc)
        if wait([call], plc.timeout_ms / 1000).done:
            self._call = None
            with suppress(*PORT_ERRORS):
                return call.result()
        check = "the port's name, its permissions, baud and parity" if plc.serial_port else "the cable, host and port"
        raise LinkError(f"cannot connect to {describe(plc)}: check {check}")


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
