"""Loopback ports, pty pairs and peers for the tests of the links."""

import re
import socket
import subprocess
import time

from station.config import PlcSettings
from station.plc.link import LinkError
from station.plc.registers import PlcBlock, StationBlock, encode

PLC_WORDS = encode(PlcBlock(7, 5, 1, 42, 1, 41, 1, 0))
STATION_WORDS = encode(StationBlock(6, 1, 0, 1, 42, 1, 41, 1, 3, 9100, 38, 1))
# Far longer than a loaded machine needs. No test waits this long unless it fails.
PATIENCE_S = 20


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def settings(**changes):
    where = {"parity": "N"} if "serial_port" in changes else {"host": "127.0.0.1"}
    return PlcSettings(**{"timeout_ms": 5000, "silence_s": 30, **where, **changes})


def eventually(look):
    """The first true value of `look`. A link may fail meanwhile."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            if seen := look():
                return seen
            failure = None
        except LinkError as error:
            failure = error
        assert time.monotonic() < deadline, f"it never happened ({failure})"
        time.sleep(0.005)


def complaint(request):
    """The error of a request, or None."""
    try:
        request()
    except LinkError as error:
        return error
    return None


class Cable:
    """A serial cable: two pseudo-terminals that socat joins."""

    def __init__(self, folder):
        self.ends = (folder / "station-tty", folder / "plc-tty")
        self.station_end, self.plc_end = map(str, self.ends)
        self.plug()

    def plug(self):
        self._socat = subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={end}" for end in self.ends)])
        eventually(lambda: all(end.exists() for end in self.ends))

    def pull(self):
        self._socat.kill()
        self._socat.wait()
        for end in self.ends:
            end.unlink(missing_ok=True)


def mbpoll(target, *options, write=()):
    """One request by an independent client. Returns the words read, or its complaint."""
    where = ["-p", str(target), "127.0.0.1"]
    if isinstance(target, str):
        where = ["-m", "rtu", "-b", "115200", "-P", "none", target]
    command = ["mbpoll", "-0", "-1", "-o", "10", *map(str, options), *where, *map(str, write)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    if done.returncode:
        return done.stderr
    return [int(word) for word in re.findall(r"^\[\d+\]:\s+(\d+)", done.stdout, re.MULTILINE)]
