"""The two register blocks of the handshake, version 1. The fields below are the layout, word for word."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple

PLC_MAGIC = 20481
STATION_MAGIC = 21249
LARGEST = 32767


class State(IntEnum):
    STARTING = 0
    READY = 1
    FAULT = 2
    STOPPING = 3


TAKEN, REFUSED = 1, 2


class Key(NamedTuple):
    """The name that the PLC gives a slab."""

    epoch: int
    slab: int


class PlcBlock(NamedTuple):
    beat: Annotated[int, "counter; steps at least every 100 ms"] = 0
    beat_echo: Annotated[int, "the beat of the latest valid station block"] = 0
    epoch: Annotated[int, "retentive counter; steps when the PLC restarts or forgets its slabs"] = 0
    slab: Annotated[int, "counter naming the slab that is alone in the camera zone, else 0"] = 0
    product: Annotated[int, "that slab's stone, which selects the model"] = 0
    ack_slab: Annotated[int, "the slab of the latest result dealt with; 0 in a new epoch"] = 0
    ack_verdict: Annotated[int, "1 taken, 2 refused; 0 while `ack_slab` is 0"] = 0
    unanswered: Annotated[int, "slabs that reached the gate without a result, mod 32768"] = 0

    @property
    def key(self) -> Key | None:
        return Key(self.epoch, self.slab) if self.slab else None


class StationBlock(NamedTuple):
    beat: Annotated[int, "counter; steps with each block, and one is written at least every 100 ms"] = 0
    state: Annotated[int, "0 starting (also during a quiet time), 1 ready, 2 fault, 3 stopping"] = 0
    alarm: Annotated[int, "code of the gravest active alarm, else 0"] = 0
    armed_epoch: Annotated[int, "epoch of the slab that the camera is armed for"] = 0
    armed_slab: Annotated[int, "that slab; both words are 0 once the PLC stops showing it"] = 0
    result_epoch: Annotated[int, "epoch of the result; words 6 to 12 are 0 while none waits"] = 0
    result_slab: Annotated[int, "the slab that the result is for"] = 0
    status: Annotated[int, "what became of the slab"] = 0
    grade: Annotated[int, "the lane of the slab's grade; 0, the manual lane, unless the status is 1 or 2"] = 0
    confidence: Annotated[int, "0 to 10000"] = 0
    latency_ms: Annotated[int, "budget used when the result was first sent, at most 32767"] = 0
    product: Annotated[int, "the product that the PLC gave with the slab"] = 0


def step(counter: int) -> int:
    """Counters run from 1 to 32767 and wrap to 1, because 0 means none."""
    return counter % LARGEST + 1


def check_word(words: Sequence[int]) -> int:
    check = 1
    for word in words:
        check = (check * 31 + word) % 32749
    return check


def encode(block: PlcBlock | StationBlock) -> list[int]:
    words = [PLC_MAGIC if isinstance(block, PlcBlock) else STATION_MAGIC, *block]
    words.append(check_word(words))
    return words


def _is_whole(words: Sequence[int], magic: int, fields: int) -> bool:
    return (
        len(words) == fields + 2 and words[0] == magic and max(words) <= LARGEST and words[-1] == check_word(words[:-1])
    )


def decode_plc(words: Sequence[int]) -> PlcBlock | None:
    """The block, or None if it must be ignored whole."""
    if not _is_whole(words, PLC_MAGIC, len(PlcBlock._fields)):
        return None
    block = PlcBlock._make(words[1:-1])
    return block if block.ack_verdict <= REFUSED and (block.epoch or not block.slab) else None


def decode_station(words: Sequence[int]) -> StationBlock | None:
    """The block, or None if it must be ignored whole."""
    if not _is_whole(words, STATION_MAGIC, len(StationBlock._fields)):
        return None
    block = StationBlock._make(words[1:-1])
    return block if block.state <= State.STOPPING and block.status <= 10 and block.confidence <= 10000 else None


def why_ignored(words: Sequence[int], address: int) -> str:
    """The likeliest reason that the words read at `address` are not a PLC block."""
    if words[0] == PLC_MAGIC:
        if words[-1] != check_word(words[:-1]):
            return "the check word is wrong: the PLC must compute it in DINT and publish its block in one move"
        return "a value in the block is out of range: check epoch and ack_verdict in the PLC program"
    if PLC_MAGIC in words:
        return f"the block starts later: read_address is probably {address + list(words).index(PLC_MAGIC)}"
    if decode_plc([PLC_MAGIC, *words[:-1]]):
        return f"the block starts one word earlier: read_address is probably {address - 1}"
    if words[0] == STATION_MAGIC:
        return "that is the station's own block: read_address and write_address are probably swapped"
    if words[0] == int.from_bytes(PLC_MAGIC.to_bytes(2, "big"), "little"):
        return "the two bytes of each word are swapped: correct the byte order in the PLC"
    if not any(words):
        return f"all words at {address} are 0: read_address is probably wrong, or the PLC program has not run"
    if words[-1] == check_word(words[:-1]):
        return f"the magic word is {words[0]}, not {PLC_MAGIC}: correct it in the PLC program"
    return f"word {address} is {words[0]}, not the magic {PLC_MAGIC}: read_address or unit is probably wrong"
