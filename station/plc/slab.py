"""What the handshake knows of one slab, and what it asks of the rest of the station."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from station.plc.registers import Key
from station.status import Status


@dataclass(frozen=True, slots=True)
class Answer:
    status: Status
    reason: str
    lane: int = 0
    confidence: float = 0.0


@dataclass(eq=False, slots=True)
class Slab:
    """Times are seconds of a monotonic clock, and None until the thing has happened."""

    key: Key
    product: int
    count: int  # Counts the keys that the station has seen. Unlike the key, it never comes round again.
    named_at: float
    arm_ordered: bool = False
    armed_at: float | None = None
    frame_at: float | None = None
    confirmed_at: float | None = None
    answered_at: float | None = None
    sent_at: float | None = None
    written_at: float | None = None  # When the request that first carried the result had its reply.
    started_at: float | None = None  # When the budget began to run.
    deadline: float = math.inf
    armed_clock: int | None = None  # The camera's clock at the arm.
    echo_at_frame: int = 0
    beats_since_frame: set[int] = field(default_factory=set)
    proposed: Answer | None = None  # What grading says. It counts only once the frame is confirmed.
    partial: Answer | None = None
    answer: Answer | None = None
    hold_until: float | None = None  # How long the answer may wait for its row to be committed.
    verdict: int = 0


class Do(Enum):
    ARM = auto()  # Read the camera's clock, hand over the frames that it holds, then call `armed`.
    RESTART_STREAM = auto()
    CANCEL = auto()  # Nobody waits for this slab's grade any more.
    RECORD = auto()  # Commit the slab's row, then call `recorded`.
    FINISH = auto()  # The handshake is done with this slab.


class Order(NamedTuple):
    do: Do
    slab: Slab | None = None
