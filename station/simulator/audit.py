"""Holds what the PLC did with each slab against what the station says that it saw."""

import threading
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from station.simulator.controller import Passage
from station.status import Status

# A slab's log event, or its row as JSON.
Record = Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    passage: Passage
    record: Record | None
    mixed_up: bool

    @property
    def late(self) -> bool:
        """No result in time, or one that says so. A refused result is one that came after the gate."""
        result = self.passage.tracked and self.passage.tracked.result
        return not result or result.status in (Status.NO_PICTURE, Status.OVER_BUDGET)

    @property
    def reason(self) -> str:
        taken = self.passage.tracked and self.passage.tracked.result
        return str(self.record["reason"]) if self.record and taken else "no result reached the PLC"


class Audit:
    """Its memory does not grow with the number of slabs: only the `kept` latest outcomes stay."""

    def __init__(self, lanes: Mapping[int, Mapping[str, int]], kept: int) -> None:
        self.outcomes: deque[Outcome] = deque(maxlen=kept)
        self._lanes = lanes
        self._lock = threading.Lock()
        self._records: dict[tuple[int, int], Record] = {}
        self._waiting: dict[tuple[int, int], Passage] = {}
        self._counts: Counter[str] = Counter()
        self._reported_ms: Counter[int] = Counter()
        self._measured_ms: Counter[int] = Counter()

    def hear(self, record: Record) -> None:
        key = (record["epoch"], record["slab"])
        with self._lock:
            if passage := self._waiting.pop(key, None):
                self._judge(passage, record)
            else:
                self._records[key] = record

    def at_gate(self, passage: Passage) -> None:
        with self._lock:
            tracked = passage.tracked
            record = self._records.pop(tracked.key, None) if tracked else None
            if tracked and tracked.result and record is None:
                self._waiting[tracked.key] = passage
            else:
                self._judge(passage, record)

    def close(self, rows: Iterable[Record]) -> None:
        """Judge the slabs whose event never came, as after a kill, by the log's rows."""
        with self._lock:
            found = {key: row for row in rows if (key := (row["epoch"], row["slab"])) in self._waiting}
            while self._waiting:
                key, passage = self._waiting.popitem()
                self._judge(passage, found.get(key))

    def latest(self) -> list[Outcome]:
        with self._lock:
            return list(self.outcomes)

    def summary(self) -> dict[str, Any]:
        with self._lock:
            counts: dict[str, Any] = {
                name: self._counts[name] for name in ("slabs", "graded", "manual", "late", "mixed_up")
            }
            return counts | {"latency_ms": _spread(self._reported_ms), "named_to_taken_ms": _spread(self._measured_ms)}

    def _judge(self, passage: Passage, record: Record | None) -> None:
        # A slab in a grade's lane is taken as mixed up until a record shows that the grade came from its own picture.
        own = (
            record is not None
            and record["checksum"] == passage.picture.checksum
            and passage.lane == self._lanes.get(passage.piece.product, {}).get(record["grade"])
        )
        outcome = Outcome(passage, record, mixed_up=bool(passage.lane) and not own)
        self.outcomes.append(outcome)
        self._counts.update(slabs=1, late=int(outcome.late), mixed_up=int(outcome.mixed_up))
        self._counts["graded" if passage.lane else "manual"] += 1
        if (tracked := passage.tracked) and tracked.result and tracked.taken_at:
            self._reported_ms[tracked.result.latency_ms] += 1
            self._measured_ms[round(1000 * (tracked.taken_at - tracked.named_at))] += 1


def _spread(times: Counter[int]) -> dict[str, int | None]:
    if not times:
        return dict.fromkeys(("p50", "p99", "max"))
    marks = np.percentile(list(times), [50, 99, 100], weights=list(times.values()), method="inverted_cdf")
    return dict(zip(("p50", "p99", "max"), map(int, marks), strict=True))
