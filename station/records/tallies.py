"""Counts of slabs over a span of time or a lot, from the log's roll-ups."""

import math
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from station.config import Shift
from station.records.clock import Window, shift_at
from station.records.decisions import reading
from station.records.schema import QUARTER_S
from station.status import Status

# The stretches that reach into the time from :began to just before :ended, and whether one lies wholly in it.
TOUCHING = (
    f"quarter BETWEEN CAST(:began / {QUARTER_S} AS INTEGER) AND CAST(:ended / {QUARTER_S} AS INTEGER)"
    " AND ended >= :began AND began < :ended"
)
WHOLE = "(began >= :began AND ended < :ended)"
# The rows in that time from the other stretches: at most a quarter of an hour at each end.
EDGE_ROWS = (
    f"FROM (SELECT first_id, last_id, quarter FROM stretches WHERE {TOUCHING} AND NOT {WHOLE})"
    " CROSS JOIN decisions ON id BETWEEN first_id AND last_id WHERE time >= :began AND time < :ended"
)

# Why a slab that had its grade did not get its lane, by the PLC's verdict.
NOT_TAKEN = {"refused": "refused by the PLC", "unknown": "not acknowledged", "not sent": "not sent"}


class Quarter(NamedTuple):
    began: float
    slabs: int
    manual: int


@dataclass
class Tally:
    grades: Counter[str] = field(default_factory=Counter)
    """Slabs that went to a grade's lane."""
    reasons: Counter[str] = field(default_factory=Counter)
    """The others: by `Status.words`, or by the words of NOT_TAKEN."""
    latencies: Counter[int] = field(default_factory=Counter)
    """By milliseconds, rounded up to two digits."""
    products: Counter[int] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)

    @property
    def manual(self) -> int:
        return self.reasons.total()

    @property
    def slabs(self) -> int:
        return self.grades.total() + self.manual

    def latency_ms(self, share: float) -> int | None:
        """The time within which this share of the slabs was answered."""
        left = math.ceil(share * self.latencies.total())
        for ms, slabs in sorted(self.latencies.items()):
            if (left := left - slabs) <= 0:
                return ms
        return None


def shift_summary(state_dir: Path, shifts: Sequence[Shift], now: float | None = None) -> tuple[Window, Tally]:
    """The current shift and its counts."""
    window = shift_at(shifts, time.time() if now is None else now)
    with reading(state_dir) as db:
        return window, tally_between(db, window.began, window.ended)


def tally_between(db: sqlite3.Connection, began: float, ended: float) -> Tally:
    parts = (
        "SELECT kind, latency_step, stretch_tallies.slabs FROM stretches CROSS JOIN stretch_tallies USING (first_id)"
        f" WHERE {TOUCHING} AND {WHOLE} UNION ALL SELECT kind, latency_step, 1 {EDGE_ROWS}"
    )
    return _tally(db, parts, {"began": began, "ended": ended})


def tally_of_lot(db: sqlite3.Connection, lot: str) -> Tally:
    return _tally(db, "SELECT kind, latency_step, slabs FROM lot_tallies WHERE lot = :lot", {"lot": lot})


def quarters_between(db: sqlite3.Connection, began: float, ended: float) -> list[Quarter]:
    whole = f"SELECT quarter, slabs, manual FROM stretches WHERE {TOUCHING} AND {WHOLE}"
    edges = f"SELECT quarter, count(*), sum(manual) {EDGE_ROWS} GROUP BY quarter"
    return _quarters(db.execute(f"{whole} UNION ALL {edges}", {"began": began, "ended": ended}))


def quarters_of_lot(db: sqlite3.Connection, lot: str) -> list[Quarter]:
    return _quarters(db.execute("SELECT quarter, slabs, manual FROM stretches WHERE lot = ?", (lot,)))


def _quarters(found: Iterable[tuple[int, int, int]]) -> list[Quarter]:
    return [Quarter(quarter * QUARTER_S, slabs, manual) for quarter, slabs, manual in found]


def _tally(db: sqlite3.Connection, parts: str, values: dict[str, float | str]) -> Tally:
    tally = Tally()
    query = (
        "SELECT product, model, grade, status, verdict, latency_step, total FROM"
        f" (SELECT kind, latency_step, sum(slabs) AS total FROM ({parts}) WHERE slabs GROUP BY kind, latency_step)"
        " CROSS JOIN kinds USING (kind)"
    )
    for product, model, grade, number, verdict, latency_step, slabs in db.execute(query, values):
        if not (status := Status(number)).graded:
            tally.reasons[status.words] += slabs
        elif verdict != "taken":
            tally.reasons[NOT_TAKEN[verdict]] += slabs
        else:
            tally.grades[grade] += slabs
        if latency_step >= 0:
            tally.latencies[latency_step] += slabs
        tally.products[product] += slabs
        if model:
            tally.models[model] += slabs
    return tally
