"""How well decisions match the grades that people gave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.grading.decision import Decision, choose
from station.learning.groups import Numbers

MIN_CONFIDENCES = (0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_RESAMPLES = 2000
_BINS = 10


@dataclass(frozen=True)
class Setting:
    """What one value of `min_confidence` would have done."""

    min_confidence: float
    manual_share: float
    accuracy: float | None
    """Among the slabs that were graded; None when there were none."""
    mean_confidence: float | None
    """Close to `accuracy` when the probabilities are calibrated."""


@dataclass(frozen=True)
class Distance:
    """How far off the chosen grade is, over every picture."""

    ordered: tuple[str, ...]
    mean_grades_off: float
    far_off_share: float
    """Two grades or more."""


@dataclass(frozen=True)
class Scores:
    pictures: int
    groups: int
    grades: tuple[str, ...]
    accuracy: float
    """By the likeliest grade of every picture, whether or not the line would have sent it to the manual lane."""
    accuracy_interval: tuple[float, float]
    """95%, allowing for the likeness of the slabs in a group."""
    mcc: float
    confusion: list[list[int]]
    """A row for each true grade and a column for each likeliest grade, in the order of `grades`."""
    member_accuracy: dict[str, float]
    refused: dict[str, int]
    """How many pictures each check sent to the manual lane."""
    settings: list[Setting]
    calibration_error: float
    """The mean gap between the likeliest grade's probability and how often it is right, in ten bins."""
    distance: Distance | None
    """For ordered grades."""


def score(
    decisions: Sequence[Decision],
    grades: tuple[str, ...],
    labels: Numbers,
    groups: Numbers,
    ordered: tuple[str, ...] | None = None,
) -> Scores:
    """The decisions must have every member's vote, and be made with a `min_confidence` of 0."""

    def likeliest(probabilities: Sequence[dict[str, float]]) -> Numbers:
        return np.array([np.argmax([shares[grade] for grade in grades]) for shares in probabilities], np.intp)

    given = likeliest([decision.probabilities for decision in decisions])
    right = given == labels
    confusion = np.zeros((len(grades), len(grades)), np.intp)
    np.add.at(confusion, (labels, given), 1)
    confidence = np.array([decision.confidence for decision in decisions])
    passed = np.array([decision.status.graded for decision in decisions])
    chosen = np.array([grades.index(choose(decision.probabilities, ordered)[0]) for decision in decisions])
    places = np.array([(ordered or grades).index(grade) for grade in grades])
    off = np.abs(places[chosen] - places[labels])

    def setting(least: float) -> Setting:
        graded = passed & (confidence >= least)
        if not graded.any():
            return Setting(least, 1.0, None, None)
        return Setting(
            least, float(1 - graded.mean()), float((off[graded] == 0).mean()), float(confidence[graded].mean())
        )

    return Scores(
        pictures=len(decisions),
        groups=len(np.unique(groups)),
        grades=grades,
        accuracy=float(right.mean()),
        accuracy_interval=accuracy_interval(right.astype(np.intp), groups),
        mcc=_mcc(confusion),
        confusion=confusion.tolist(),
        member_accuracy={
            votes[0].member: float((likeliest([vote.probabilities for vote in votes]) == labels).mean())
            for votes in zip(*(decision.votes for decision in decisions), strict=True)
        },
        refused=dict(Counter(decision.refusal for decision in decisions if decision.refusal)),
        settings=[setting(least) for least in MIN_CONFIDENCES],
        calibration_error=_calibration_error([max(one.probabilities.values()) for one in decisions], right.tolist()),
        distance=Distance(ordered, float(off.mean()), float((off > 1).mean())) if ordered else None,
    )


def _calibration_error(probabilities: Sequence[float], right: Sequence[bool]) -> float:
    bins = np.minimum(np.multiply(probabilities, _BINS).astype(np.intp), _BINS - 1)
    return float(np.abs(np.bincount(bins, np.subtract(probabilities, right))).sum() / len(right))


def _mcc(confusion: Numbers) -> float:
    """Matthews's correlation for several classes; 0 where one side has a single grade."""
    shares = confusion / confusion.sum()
    true, given = shares.sum(axis=1), shares.sum(axis=0)
    spread = (1 - true @ true) * (1 - given @ given)
    return float((shares.trace() - true @ given) / np.sqrt(spread)) if spread > 1e-12 else 0.0


def accuracy_interval(right: Numbers, groups: Numbers) -> tuple[float, float]:
    """A bootstrap over groups, widened to Wilson's interval, which stays honest when every slab is right."""
    groups = np.unique(groups, return_inverse=True)[1]
    hits, sizes = np.bincount(groups, right), np.bincount(groups)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([hits[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    share, doubt = right.mean(), 1.96**2 / len(right)
    middle, reach = share + doubt / 2, np.sqrt(doubt * share * (1 - share) + doubt**2 / 4)
    return max(0.0, float(min(low, (middle - reach) / (1 + doubt)))), min(
        1.0, float(max(high, (middle + reach) / (1 + doubt)))
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
