"""The station as Modbus client, against a real server and against a PLC that answers from a script."""

import os
import select
import socket
import struct
import termios
import threading

import pytest
from pymodbus.framer import FramerRTU

from station.plc.link import LinkError, MisaddressedError
from station.plc.registers import PlcBlock, encode
from tests.plc.wires import PATIENCE_S, PLC_WORDS, STATION_WORDS, complaint, eventually, free_port

OLD_WORDS = encode(PlcBlock(beat=1, epoch=1, slab=41))


def registers(words):
    return struct.pack(f">BB{len(words)}H", 3, 2 * len(words), *words)


def tcp_reply(request, pdu):
    return request[:4] + struct.pack(">H", len(pdu) + 1) + request[6:7] + pdu


def rtu_reply(pdu):
    return FramerRTU(False, None).intern_encode(b"\x01" + pdu, 0)


def sound(connection, request):
    connection.sendall(tcp_reply(request, registers(PLC_WORDS)))


class ScriptedPlc:
    """Gives the first request to `first`, and answers all later ones soundly."""

    def __init__(self, first):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.requests = []
        self._first = first
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        try:
            while True:
                with self._listener.accept()[0] as connection:
                    self._converse(connection)
        except OSError:
            self._listener.close()

    def _converse(self, connection):
        try:
            while request := connection.recv(300):
                self.requests.append((connection, request))
                (self._first if len(self.requests) == 1 else sound)(connection, request)
        except OSError:
            pass

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def scripted():
    plcs = []
    yield lambda first: plcs.append(ScriptedPlc(first)) or plcs[-1]
    for plc in plcs:
        plc.close()


@pytest.fixture(params=["tcp", "rtu"])
def ends(request):
    """The settings that name the station's end and the PLC's end of one wire."""
    if request.param == "tcp":
        return [{"port": free_port()}] * 2
    cable = request.getfixturevalue("cable")
    return [{"serial_port": cable.station_end}, {"serial_port": cable.plc_end}]


def test_both_blocks_cross_the_wire_unchanged(link, ends):
    plc, station = link(mirrored=True, role="server", **ends[1]), link(**ends[0])
    plc.write(PLC_WORDS)
    assert station.read() == PLC_WORDS
    station.write(STATION_WORDS)
    assert plc.read() == STATION_WORDS


def test_wrong_addresses_name_their_setting(link, ends):
    link(mirrored=True, role="server", **ends[1])
    station = link(read_address=40, write_address=200, **ends[0])
    with pytest.raises(MisaddressedError, match="read_address = 40 is probably wrong"):
        station.read()
    with pytest.raises(MisaddressedError, match="write_address = 200 is probably wrong"):
        station.write(STATION_WORDS)


def test_wrong_unit_is_named(link, ends):
    link(mirrored=True, role="server", **ends[1])
    station = link(unit=9, timeout_ms=100, **ends[0])
    eventually(lambda: "unit = 9" in str(complaint(station.read)))


def test_a_read_is_one_function_3_for_the_whole_block(link, scripted):
    plc = scripted(sound)
    assert link(port=plc.port, unit=7, read_address=300).read() == PLC_WORDS
    assert [request[6:] for _, request in plc.requests] == [struct.pack(">BBHH", 7, 3, 300, 10)]


def test_plc_that_is_absent_at_first_is_found_later(link):
    port = free_port()
    station = link(port=port)
    with pytest.raises(LinkError, match=f"cannot connect to 127.0.0.1:{port}"):
        station.read()
    link(mirrored=True, role="server", port=port).write(PLC_WORDS)
    assert station.read() == PLC_WORDS


def test_late_reply_never_answers_a_later_request(link, scripted):
    gave_up = threading.Event()

    def late(connection, request):
        gave_up.wait(PATIENCE_S)
        connection.sendall(tcp_reply(request, registers(OLD_WORDS)))

    plc = scripted(late)
    station = link(port=plc.port, timeout_ms=100)
    eventually(lambda: complaint(station.read) and plc.requests)
    gave_up.set()
    assert eventually(station.read) == PLC_WORDS
    connections = [connection for connection, _ in plc.requests]
    assert connections.count(connections[0]) == 1


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(lambda request: tcp_reply(request, registers(OLD_WORDS))[:15], id="torn"),
        pytest.param(lambda request: tcp_reply(request, registers(OLD_WORDS[:9])), id="a word short"),
        pytest.param(lambda request: tcp_reply(request, registers(OLD_WORDS)[:-3]), id="wrong byte count"),
        pytest.param(lambda request: tcp_reply(request, b"\x63\x00\x00"), id="unknown function"),
        pytest.param(lambda request: tcp_reply(b"\x77\x77" + request[2:], registers(OLD_WORDS)), id="other request"),
        pytest.param(lambda request: b"HTTP/1.1 400 Bad Request\r\n\r\n", id="not Modbus"),
    ],
)
def test_damaged_reply_is_never_taken_and_the_link_recovers(link, scripted, reply):
    plc = scripted(lambda connection, request: connection.sendall(reply(request)))
    assert eventually(link(port=plc.port, timeout_ms=100).read) == PLC_WORDS


def test_reply_in_two_pieces_is_put_together(link, scripted):
    def in_pieces(connection, request):
        reply = tcp_reply(request, registers(PLC_WORDS))
        connection.sendall(reply[:11])
        select.select([], [], [], 0.02)
        connection.sendall(reply[11:])

    assert link(port=scripted(in_pieces).port).read() == PLC_WORDS


def test_plc_that_hangs_up_is_not_blamed_on_the_unit(link, scripted):
    station = link(port=scripted(lambda connection, _: connection.close()).port)
    with pytest.raises(LinkError, match="closed the connection"):
        station.read()
    assert station.read() == PLC_WORDS


@pytest.mark.parametrize(
    ("code", "kind", "advice"),
    [
        (1, LinkError, "functions 3 and 16"),
        (2, MisaddressedError, "read_address = 0"),
        (4, LinkError, "in RUN"),
        (6, LinkError, "busy"),
        (10, MisaddressedError, "unit = 1"),
        (11, MisaddressedError, "unit = 1"),
        (99, LinkError, "exception 99"),
    ],
)
def test_exception_reply_says_what_is_likely(link, scripted, code, kind, advice):
    plc = scripted(lambda connection, request: connection.sendall(tcp_reply(request, bytes([0x83, code]))))
    station = link(port=plc.port)
    error = complaint(station.read)
    assert type(error) is kind
    assert advice in str(error)
    assert station.read() == PLC_WORDS


@pytest.fixture
def plc_tty(cable):
    tty = os.open(cable.plc_end, os.O_RDWR | os.O_NOCTTY)
    yield tty
    os.close(tty)


def read_while_answering(station, tty):
    """Answer every request soundly until one read succeeds."""
    done = threading.Event()

    def answer():
        while not done.is_set():
            if select.select([tty], [], [], 0.01)[0] and os.read(tty, 300):
                os.write(tty, rtu_reply(registers(PLC_WORDS)))

    thread = threading.Thread(target=answer)
    thread.start()
    try:
        return eventually(station.read)
    finally:
        done.set()
        thread.join()


def test_serial_line_rests_after_a_time_out_so_that_a_late_reply_is_lost(link, cable, plc_tty, monkeypatch):
    station = link(serial_port=cable.station_end, timeout_ms=100)
    monkeypatch.setattr("station.plc.client.monotonic", lambda: 0.0)
    for _ in range(3):
        assert "baud or parity" in str(complaint(station.read))
    assert select.select([plc_tty], [], [], PATIENCE_S)[0]
    assert len(os.read(plc_tty, 300)) == 8, "only the first request is sent"

    watcher = os.open(cable.station_end, os.O_RDONLY | os.O_NOCTTY)
    os.write(plc_tty, rtu_reply(registers(OLD_WORDS)))
    assert select.select([watcher], [], [], PATIENCE_S)[0]
    monkeypatch.undo()
    assert read_while_answering(station, plc_tty) == PLC_WORDS
    os.close(watcher)


@pytest.mark.parametrize("damage", [lambda reply: reply[:9], lambda reply: reply[:-1] + bytes([reply[-1] ^ 1])])
def test_torn_or_noisy_serial_reply_is_never_taken(link, cable, plc_tty, damage):
    station = link(serial_port=cable.station_end, timeout_ms=100)
    answer = threading.Thread(
        target=lambda: os.read(plc_tty, 300) and os.write(plc_tty, damage(rtu_reply(registers(OLD_WORDS))))
    )
    answer.start()
    eventually(lambda: complaint(station.read) and not answer.is_alive())
    assert read_while_answering(station, plc_tty) == PLC_WORDS


def test_both_roles_find_a_serial_adapter_that_was_pulled_and_returned(link, cable):
    plc = link(mirrored=True, role="server", serial_port=cable.plc_end)
    station = link(serial_port=cable.station_end, timeout_ms=300)
    plc.write(PLC_WORDS)
    assert eventually(station.read) == PLC_WORDS
    cable.pull()
    eventually(lambda: "cannot connect" in str(complaint(station.read)))
    eventually(lambda: "cannot serve" in str(complaint(plc.read)))
    cable.plug()
    complaint(plc.read)
    assert eventually(station.read) == PLC_WORDS


@pytest.mark.parametrize("role", ["client", "server"])
def test_serial_port_that_refuses_its_settings_is_an_error_and_no_crash(link, cable, role, monkeypatch):
    def refuse(*_):
        raise termios.error(22, "Invalid argument")

    # Only some kernels refuse parity on a pseudo-terminal.
    monkeypatch.setattr(termios, "tcsetattr", refuse)
    with pytest.raises(LinkError, match="parity"):
        link(role=role, serial_port=cable.station_end, parity="E").read()


def test_slow_name_server_does_not_hold_up_the_caller(link, monkeypatch):
    plc, look_up, answered = ScriptedPlc(sound), socket.getaddrinfo, threading.Event()

    def slowly(host, *rest):
        answered.wait(PATIENCE_S)
        return look_up("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", slowly)
    station = link(host="localhost", port=plc.port, timeout_ms=200)
    with pytest.raises(LinkError, match="cannot connect"):
        station.read()
    answered.set()
    assert eventually(station.read) == PLC_WORDS
