"""What retraining did, and how the old and the new model compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import NamedTuple

from station.grading.decision import Decision
from station.imaging.checks import Measure, Range


@dataclass(frozen=True)
class Showing:
    """What one model makes of some slabs, at the product's min_confidence."""

    slabs: int
    refused: int
    """As a bad picture or as unfamiliar stone."""
    unsure: int
    right: int
    wrong: int
    """Sent to another grade's lane."""
    accuracy: float | None
    """By the likeliest grade of every slab, as `station evaluate` counts."""


class Moved(NamedTuple):
    """A picture limit that has changed."""

    measure: Measure
    side: str
    old: float
    new: float


@dataclass(frozen=True)
class Outcome:
    old_model: str
    model: str
    out: str
    added: int
    regraded: int
    removed: int
    """Learned before, but their review has been undone or says that the picture is not usable."""
    unreadable: int
    outlying: int
    """Left out, because too few other pictures are as dark, blurred or the like."""
    learned: int
    old: Showing
    new: Showing
    """Both on the added slabs that have no look-alike among those that the old model learned.

    Each is graded for the new model by a fit that had neither it nor its look-alikes.
    """
    earlier: Showing
    """The new model on the earlier slabs, out of fold too."""
    moved: list[Moved]


def showing(decisions: Sequence[Decision], grades: Sequence[str], min_confidence: float) -> Showing:
    """The decisions must be made at any confidence."""
    hits = [
        max(decision.probabilities, key=decision.probabilities.__getitem__) == grade
        for decision, grade in zip(decisions, grades, strict=True)
    ]
    passed = [(decision, hit) for decision, hit in zip(decisions, hits, strict=True) if decision.status.graded]
    sure = [hit for decision, hit in passed if decision.confidence >= min_confidence]
    return Showing(
        slabs=len(hits),
        refused=len(hits) - len(passed),
        unsure=len(passed) - len(sure),
        right=sum(sure),
        wrong=len(sure) - sum(sure),
        accuracy=sum(hits) / len(hits) if hits else None,
    )


def moved_limits(before: Mapping[Measure, Range], after: Mapping[Measure, Range]) -> list[Moved]:
    return [
        Moved(measure, side, old, new)
        for measure in sorted(after.keys() & before.keys())
        for (side, old), (_, new) in zip(before[measure], after[measure], strict=True)
        if old is not None and new is not None and not isclose(old, new, rel_tol=0.01)
    ]
