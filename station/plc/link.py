"""What the line needs of a Modbus connection."""

import logging
import termios
from dataclasses import dataclass
from typing import Protocol

from station.config import PLC_BLOCK_WORDS, STATION_BLOCK_WORDS, PlcSettings

# pymodbus would report a dead peer at every poll. The links say it once, as an alarm.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

# pyserial lets the last two through when a port refuses its settings, and a misspelt host name gives ValueError too.
PORT_ERRORS = (OSError, ValueError, termios.error)


class LinkError(Exception):
    """A request failed. The message gives the likeliest cause."""


class MisaddressedError(LinkError):
    """The peer is there, but the two sides disagree about a unit or an address."""


class Link(Protocol):
    """Carries the peer's block in and ours out. One thread uses it, and it reconnects by itself."""

    def read(self) -> list[int]: ...

    def write(self, words: list[int]) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Blocks:
    """The registers that one side reads, and those that it writes."""

    theirs: range
    ours: range

    @classmethod
    def of_station(cls, settings: PlcSettings) -> Blocks:
        return cls(
            range(settings.read_address, settings.read_address + PLC_BLOCK_WORDS),
            range(settings.write_address, settings.write_address + STATION_BLOCK_WORDS),
        )


def open_link(settings: PlcSettings, blocks: Blocks) -> Link:
    from station.plc.client import ClientLink
    from station.plc.server import ServerLink

    return ClientLink(settings, blocks) if settings.role == "client" else ServerLink(settings, blocks)


def frame_gap_s(settings: PlcSettings) -> float:
    """The silence that must come before a frame on RTU: 3.5 characters, and at least 1.75 ms. pymodbus keeps none."""
    return max(3.5 * 11 / settings.baud, 0.00175)


def describe(settings: PlcSettings) -> str:
    return settings.serial_port or f"{settings.host or '127.0.0.1'}:{settings.port}"
