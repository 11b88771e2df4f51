"""Notices a slow change in light, confidence or grade mix."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import NamedTuple

from station.alarms import Alarm
from station.records.row import Row

WINDOW = 200
# Each is several times what chance gives between two windows.
LIGHT_LIMIT = 0.12
CONFIDENCE_LIMIT = 0.10
MIX_LIMIT = 0.25
# A warning clears well below its limit, or it would come and go with every slab.
CLEARS_AT = 0.7


class _Sample(NamedTuple):
    brightness: float
    confidence: float
    grade: str


class _Summary(NamedTuple):
    brightness: float
    confidence: float
    mix: Counter[str]

    @classmethod
    def of(cls, samples: Sequence[_Sample]) -> _Summary:
        brightness, confidence, grades = zip(*samples, strict=True)
        return cls(max(median(brightness), 1), fmean(confidence), Counter(grades))


class Drift:
    """Compares the latest slabs of one product and model with its first ones."""

    def __init__(self, model: str, first_rows: Iterable[Row]) -> None:
        self.model = model
        self.warnings: dict[Alarm, str] = {}
        self._first: _Summary | None = None
        self._latest: deque[_Sample] = deque(maxlen=WINDOW)
        for row in first_rows:
            if self._first is None:
                self.add(row)

    def add(self, row: Row) -> None:
        if not row.probabilities or "brightness" not in row.readings:
            return
        grade = max(row.probabilities, key=row.probabilities.__getitem__)
        self._latest.append(_Sample(row.readings["brightness"], row.probabilities[grade], grade))
        if len(self._latest) < WINDOW:
            return
        now = _Summary.of(self._latest)
        if (first := self._first) is None:
            self._first = now
            self._latest.clear()
            return
        light = now.brightness / first.brightness - 1
        moved = (now.mix - first.mix).total() / WINDOW
        sureness = f"mean confidence is {now.confidence:.2f}, and was {first.confidence:.2f}"
        for alarm, excess, detail in (
            (Alarm.LIGHT_DRIFT, abs(light) / LIGHT_LIMIT, f"brightness has changed by {light:+.0%}"),
            (Alarm.CONFIDENCE_DRIFT, (first.confidence - now.confidence) / CONFIDENCE_LIMIT, sureness),
            (Alarm.GRADE_DRIFT, moved / MIX_LIMIT, f"{moved:.0%} of the slabs have moved to other grades"),
        ):
            if excess > (CLEARS_AT if alarm in self.warnings else 1):
                self.warnings[alarm] = f"product {row.product}: {detail}"
            else:
                self.warnings.pop(alarm, None)
