"""Runs a bundle on pictures, as the line would, and times it."""

import time
from collections.abc import Sequence

import numpy as np

from station.config import CUT
from station.errors import InputError
from station.grading.decision import Decision, Policy
from station.grading.grader import Grader
from station.imaging.pictures import Frame

# The rest of the budget is for the camera and the PLC.
SHARE_OF_BUDGET = 0.8
FEWEST_TIMINGS = 8


class TooSlowError(Exception):
    """There is no point in waiting for the other pictures."""


class Trial:
    def __init__(self, grader: Grader, allowed_ms: float = np.inf) -> None:
        self.grader = grader
        self.allowed_ms = allowed_ms
        self.times_ms: list[float] = []

    @property
    def ms(self) -> float:
        """What a slab would take at the line's priority: the runs that were least held up tell that."""
        return float(np.quantile(self.times_ms, 0.25))

    def grade(self, frames: Sequence[Frame]) -> list[Decision]:
        decisions = []
        for frame in frames:
            began, used = time.perf_counter(), time.process_time()
            decisions.append(decision := self.grader.grade(frame, Policy(), CUT))
            seconds = time.perf_counter() - began
            # This process waits for all others. On a CPU, it cannot need longer than its threads have worked.
            if self.grader.device == "cpu":
                seconds = min(seconds, time.process_time() - used)
            self.times_ms.append(1000 * seconds)
            if decision.fault:
                raise InputError(
                    f"The model {self.grader.bundle.folder} does not work: {decision.fault}. Export that member again."
                )
            if len(self.times_ms) >= FEWEST_TIMINGS and min(self.times_ms) > 2 * self.allowed_ms:
                raise TooSlowError
        return decisions
