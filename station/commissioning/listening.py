"""Both register blocks as they are now, without writing either."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from station.alarms import Alarm
from station.config import Config
from station.control.channel import NotRunningError, ask
from station.line.docket import VERDICTS
from station.plc.client import ClientLink
from station.plc.link import Blocks, open_link
from station.plc.registers import PlcBlock, State, StationBlock, decode_plc, decode_station
from station.status import Status

# The PLC's words and the station's. It raises LinkError when the PLC does not answer.
Reader = Callable[[], tuple[list[int], list[int]]]


def station_status(config: Config) -> dict[str, Any] | None:
    """None unless a station is running."""
    try:
        return dict(ask(config.line.state_dir, "status"))
    except NotRunningError:
        return None


@contextmanager
def listen(config: Config, both: bool = True) -> Iterator[Reader]:
    # A running station has the serial port or the server's socket, and many PLCs take only one connection.
    if station_status(config):
        yield lambda: tuple(ask(config.line.state_dir, "registers"))
        return
    with closing(open_link(config.plc, Blocks.of_station(config.plc))) as link:
        yield lambda: (link.read(), link.read(ours=True) if both and isinstance(link, ClientLink) else [])


def name_words(words: Sequence[int], kind: type[PlcBlock | StationBlock]) -> list[tuple[str, int, str]]:
    """Each word's name, value and meaning. A block that must be ignored has no meanings."""
    valid = (decode_plc if kind is PlcBlock else decode_station)(words) is not None
    names = ("magic", *kind._fields, "check")
    return [(name, word, _meaning(name, word) if valid else "") for name, word in zip(names, words, strict=False)]


def _meaning(name: str, word: int) -> str:
    match name:
        case "check":
            return "valid"
        case "state":
            return State(word).name.lower()
        case "status" if word:
            return Status(word).words
        case "ack_verdict":
            return VERDICTS.get(word, "")
        case "alarm":
            return next((alarm.cause for alarm in Alarm if alarm.code == word), "")
        case "confidence" if word:
            return f"{word / 10000:.0%}"
    return ""
