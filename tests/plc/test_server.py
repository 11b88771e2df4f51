"""The station as Modbus server, against mbpoll and raw sockets."""

import os
import select
import shutil
import socket
import struct
import time
from contextlib import ExitStack, suppress

import pytest

from station.plc import server
from station.plc.link import LinkError, MisaddressedError
from tests.plc.wires import PATIENCE_S, PLC_WORDS, STATION_WORDS, complaint, eventually, free_port, mbpoll

READ_STATION = struct.pack(">BHH", 3, 100, 14)
WRITE_PLC = struct.pack(">BHHB10H", 16, 0, 10, 20, *PLC_WORDS)
STATION_REPLY = struct.pack(">BB14H", 3, 28, *STATION_WORDS)


@pytest.fixture(params=["tcp", "rtu"])
def served(request, link):
    """A serving station, and where mbpoll finds it."""
    if not shutil.which("mbpoll"):
        pytest.fail("needs mbpoll, which `make test` installs")
    if request.param == "tcp":
        station = link(role="server", port=(target := free_port()))
    else:
        cable = request.getfixturevalue("cable")
        station, target = link(role="server", serial_port=cable.station_end), cable.plc_end
    station.write(STATION_WORDS)
    return station, target


@pytest.fixture
def serve(link):
    """Starts a station on TCP. Returns it with a function that connects to it."""
    with ExitStack() as sockets:

        def started(**changes):
            port = free_port()
            station = link(role="server", port=port, **changes)
            station.write(STATION_WORDS)

            def connect(source="127.0.0.1"):
                return sockets.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S, (source, 0)))

            return station, connect

        yield started


def framed(pdu, unit=1):
    return struct.pack(">HHHB", 1, 0, len(pdu) + 1, unit) + pdu


def ask(connection, pdu, unit=1):
    """The reply without its header, or nothing if the station hung up."""
    with suppress(ConnectionError):
        connection.sendall(framed(pdu, unit))
        return connection.recv(300)[7:]
    return b""


def test_mbpoll_writes_the_plc_block_and_reads_the_station_block(served):
    station, target = served
    assert mbpoll(target, "-r", 0, write=PLC_WORDS) == []
    assert station.read() == PLC_WORDS
    assert mbpoll(target, "-r", 100, "-c", 14) == STATION_WORDS
    assert mbpoll(target, "-r", 102, "-c", 2) == STATION_WORDS[2:4]
    assert mbpoll(target, "-r", 0, "-c", 10) == PLC_WORDS


def test_mbpoll_is_refused_everything_else(served):
    station, target = served
    for options in (["-t", 0], ["-t", 1], ["-t", 3]):
        assert "Illegal function" in mbpoll(target, *options, "-r", 0)
    assert "Illegal function" in mbpoll(target, "-r", 0, write=[1])
    assert "Illegal data address" in mbpoll(target, "-r", 0, "-c", 11)
    assert "Illegal data address" in mbpoll(target, "-r", 50, "-c", 1)
    assert "Illegal data address" in mbpoll(target, "-r", 0, write=PLC_WORDS[:5])
    assert "Illegal data address" in mbpoll(target, "-r", 100, write=[0] * 14)
    assert mbpoll(target, "-r", 100, "-c", 14) == STATION_WORDS
    assert complaint(station.read)


def test_plc_that_counts_addresses_from_one_is_told_the_right_ones(served):
    station, target = served
    mbpoll(target, "-r", 1, write=PLC_WORDS)
    with pytest.raises(MisaddressedError, match=r"10 words at address 1, .* read_address = 0"):
        station.read()


def test_request_for_another_unit_is_reported_and_not_served(served):
    station, target = served
    assert "failed" in mbpoll(target, "-o", 0.2, "-a", 5, "-r", 0, write=PLC_WORDS)
    eventually(lambda: "asks for unit 5, but unit is 1" in str(complaint(station.read)))


@pytest.mark.parametrize(
    "pdu",
    [
        pytest.param(b"\x08\x00\x04\x00\x00", id="listen only"),
        pytest.param(b"\x11", id="server id"),
        pytest.param(b"\x2b\x0e\x01\x00", id="identification"),
        pytest.param(b"\x16\x00\x00\x00\x00\x00\x01", id="mask write"),
        pytest.param(struct.pack(">BHHHHB10H", 23, 100, 14, 0, 10, 20, *PLC_WORDS), id="read and write"),
        pytest.param(b"\x63\x00", id="unknown"),
    ],
)
def test_other_functions_get_exception_1(serve, pdu):
    connection = serve()[1]()
    assert ask(connection, pdu) == bytes([pdu[0] | 0x80, 1])
    assert ask(connection, READ_STATION) == STATION_REPLY


@pytest.mark.parametrize(
    "pdu", [struct.pack(">BHH", 3, 100, 0), struct.pack(">BHH", 3, 0, 126), struct.pack(">BHHBH", 16, 0, 10, 2, 1)]
)
def test_impossible_count_gets_exception_3(serve, pdu):
    station, connect = serve()
    assert ask(connect(), pdu) == bytes([pdu[0] | 0x80, 3])
    assert "malformed" in str(complaint(station.read))


def test_only_the_configured_peers_are_served(serve):
    station, connect = serve(peers=["127.0.0.2"])
    for _ in range(2 * server.MOST_CONNECTIONS):
        assert ask(connect("127.0.0.3"), WRITE_PLC) == b""
    with pytest.raises(MisaddressedError, match=r"127\.0\.0\.3 tried to connect"):
        station.read()
    assert ask(connect("127.0.0.2"), WRITE_PLC) == WRITE_PLC[:5]
    assert station.read() == PLC_WORDS


def test_server_without_a_host_listens_on_loopback_only(link):
    port = free_port()
    link(role="server", host=None, port=port)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port)).close()


def test_abandoned_connections_make_room_for_the_plc(serve):
    _, connect = serve()
    busy, abandoned = connect(), []
    for _ in range(server.MOST_CONNECTIONS + 3):
        abandoned.append(connect())
        assert ask(abandoned[-1], READ_STATION) == STATION_REPLY
        assert ask(busy, READ_STATION) == STATION_REPLY
    assert sum(bool(ask(each, READ_STATION)) for each in abandoned) == server.MOST_CONNECTIONS - 1


def test_idle_connection_is_closed(serve, monkeypatch):
    monkeypatch.setattr(server, "IDLE_CONNECTION_S", 0.05)
    assert serve()[1]().recv(1) == b""


def test_peer_that_asks_without_waiting_for_replies_is_dropped(serve):
    _, connect = serve()
    hasty = connect()
    with pytest.raises(ConnectionError):
        for _ in range(2000):
            hasty.sendall(framed(READ_STATION) * 1000)
    assert ask(connect(), READ_STATION) == STATION_REPLY


@pytest.mark.parametrize("rubbish", [b"GET / HTTP/1.1\r\n\r\n", framed(WRITE_PLC)[:20], framed(bytes(300)), bytes(9)])
def test_rubbish_changes_nothing(serve, rubbish):
    station, connect = serve()
    connect().sendall(rubbish)
    assert ask(connect(), READ_STATION) == STATION_REPLY
    assert complaint(station.read)


def test_result_is_not_kept_for_a_plc_that_returns_after_a_silence(serve, monkeypatch):
    station, connect = serve()
    connection = connect()
    ask(connection, WRITE_PLC)
    monkeypatch.setattr(server, "monotonic", lambda: time.monotonic() + 31)
    with pytest.raises(LinkError, match="writes nothing"):
        station.read()
    # By now the PLC may have given the result's slab number to another slab.
    assert ask(connection, READ_STATION) == b"\x03\x1c" + bytes(28)


def test_port_in_use_is_reported_and_taken_once_it_is_free(link):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        station = link(role="server", port=port)
        with pytest.raises(LinkError, match="cannot serve"):
            station.read()
    complaint(station.read)
    link(mirrored=True, port=port).write(PLC_WORDS)
    assert station.read() == PLC_WORDS


def test_torn_serial_request_does_not_swallow_the_next(link, cable, monkeypatch):
    monkeypatch.setattr(server, "TORN_AFTER_S", 0)
    link(role="server", serial_port=cable.station_end).write(STATION_WORDS)
    tty = os.open(cable.plc_end, os.O_RDWR | os.O_NOCTTY)
    # This start of a write announces 246 more bytes, which 20 requests would not fill.
    os.write(tty, struct.pack(">BBHHB", 1, 16, 0, 123, 246))
    for _ in range(20):
        if select.select([tty], [], [], 0.3)[0]:
            break
        os.write(tty, b"\x01" + READ_STATION + b"\x85\xd1")
    assert select.select([tty], [], [], PATIENCE_S)[0]
    assert os.read(tty, 3) == b"\x01\x03\x1c"
    os.close(tty)
