"""Whether a bundle with some members in INT8 still decides as the original does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from station.grading.decision import Decision
from station.learning.groups import Numbers

MOST_LOST = 0.01
# Accuracy on a few pictures can hold by luck. Probabilities that stay put cannot.
MOST_SHIFT = 0.05
MOST_NEWLY_UNFAMILIAR = 0.02


@dataclass(frozen=True)
class Agreement:
    pictures: int
    accuracy_before: float
    accuracy_after: float
    lost: int
    """Pictures that were graded right, and now are not."""
    gained: int
    changed: int
    """Pictures with another likeliest grade, right or wrong."""
    shift: float
    """How much of a picture's probability moved to other grades, on average."""
    unfamiliar_before: int
    unfamiliar_after: int

    @property
    def fault(self) -> str | None:
        if self.lost - self.gained > MOST_LOST * self.pictures:
            return f"accuracy fell from {self.accuracy_before:.1%} to {self.accuracy_after:.1%}"
        if self.shift > MOST_SHIFT:
            return f"the probabilities moved by {self.shift:.2f} on average"
        if abs(self.unfamiliar_after - self.unfamiliar_before) > max(1, MOST_NEWLY_UNFAMILIAR * self.pictures):
            return f"{self.unfamiliar_after} pictures were unfamiliar, in place of {self.unfamiliar_before}"
        return None


def compare(exact: Sequence[Decision], rough: Sequence[Decision], int8: Collection[str], labels: Numbers) -> Agreement:
    """The original's decisions, against those that it would make with the `int8` members' votes from `rough`."""
    swapped = np.array([vote.member in int8 for vote in exact[0].votes])
    before, after = _votes(exact).mean(axis=1), np.where(swapped[:, None], _votes(rough), _votes(exact)).mean(axis=1)
    was, now = before.argmax(axis=1), after.argmax(axis=1)
    return Agreement(
        pictures=len(labels),
        accuracy_before=float((was == labels).mean()),
        accuracy_after=float((now == labels).mean()),
        lost=int(((was == labels) & (now != labels)).sum()),
        gained=int(((was != labels) & (now == labels)).sum()),
        changed=int((was != now).sum()),
        shift=_shift(before, after),
        unfamiliar_before=_unfamiliar(exact),
        # The first member is the judge of that.
        unfamiliar_after=_unfamiliar(rough if swapped[0] else exact),
    )


def shift_of(exact: Sequence[Decision], rough: Sequence[Decision], member: str) -> float:
    place = [vote.member for vote in exact[0].votes].index(member)
    return _shift(_votes(exact)[:, place], _votes(rough)[:, place])


def _votes(decisions: Sequence[Decision]) -> NDArray[np.float64]:
    """Picture x member x grade."""
    return np.array([[list(vote.probabilities.values()) for vote in decision.votes] for decision in decisions])


def _shift(before: NDArray[np.float64], after: NDArray[np.float64]) -> float:
    return float(np.abs(after - before).sum(axis=1).mean() / 2)


def _unfamiliar(decisions: Sequence[Decision]) -> int:
    return sum(decision.readings.get("strangeness", 0) > 1 for decision in decisions)
