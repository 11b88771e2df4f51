"""The geometry of the reports' column charts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

MOST_LATENCY_COLUMNS = 28


@dataclass(frozen=True)
class Columns:
    """In the units of the SVG. Columns stand on `bottom`, between `left` and `width`."""

    count: int
    highest: float
    width: int
    bottom: int
    left: int = 68
    top: int = 24

    @property
    def pitch(self) -> float:
        return (self.width - self.left) / self.count

    @property
    def ticks(self) -> range:
        step = round_step(self.highest / 4)
        return range(0, max(1, math.ceil(self.highest / step)) * step + 1, step)

    def x(self, column: float) -> float:
        return round(self.left + column * self.pitch, 1)

    def height(self, value: float) -> float:
        """What is there stays visible, however small."""
        return value and max(1.5, round(value / self.ticks[-1] * (self.bottom - self.top), 1))

    def labelled(self, label_width: int) -> range:
        return range(0, self.count, next(n for n in (1, 2, 4, 6, 8, 12, 24) if n * self.pitch >= label_width))


def round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is large enough."""
    return next(step for power in range(20) for digit in (1, 2, 5) if (step := digit * int(10**power)) >= least)


def latency_columns(latencies: Counter[int], budget_ms: int) -> tuple[int, Sequence[int]]:
    """A column's width in milliseconds, and the slabs in each. The last one has all that took longer."""
    width = round_step(budget_ms / (MOST_LATENCY_COLUMNS - 2))
    slabs = [0] * (math.ceil(budget_ms / width) + 1)
    for ms, count in latencies.items():
        slabs[min(max(0, ms - 1) // width, len(slabs) - 1)] += count
    return width, slabs
