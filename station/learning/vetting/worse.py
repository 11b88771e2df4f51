"""When one model is clearly worse than another, from the grades that both gave to the same pictures."""

from math import comb

import numpy as np
from numpy.typing import NDArray

Grades = NDArray[np.intp]

# Each member is tested as well as the ensemble, and an equally good model must pass them all.
CLEAR = 0.005
# Enough for a model that also shows a fault that no honest one has.
SUSPECT = 0.15
ENSEMBLE_MARGIN, MEMBER_MARGIN = 0.1, 0.2
# Added where the running model may have been trained on the pictures.
FLATTERY = 0.15


def why_worse(given: Grades, before: Grades | None, truth: Grades, grades: int, margin: float) -> str | None:
    """None unless the new grades are clearly worse. They may lose `margin` of the pictures in any case.

    Sixty pictures are few, so a mere loss must be very unlikely by chance. Mixed-up classes and random weights leave
    other marks, and those need less. With no model `before`, only they count.
    """
    right = given == truth
    was_right = np.ones_like(right) if before is None else before == truth
    if right.sum() >= was_right.sum():
        return None
    by_chance = _luck(was_right, right)
    # Where grades are hard to tell apart, two models agree better with each other than either does with people.
    by_model = before is not None and _renaming_luck(given, before, grades) < 0.02
    if by_model or (by_chance < SUSPECT and _renaming_luck(given, truth, grades) < 0.05):
        return "its classes seem to be in the wrong order"
    if by_chance > SUSPECT:
        return None
    if not beats_guessing(given, truth, 1 / grades) and (before is None or beats_guessing(before, truth, 1 / grades)):
        return "that is no better than guessing"
    if before is not None and by_chance < CLEAR and was_right.mean() - right.mean() >= margin:
        return "chance does not explain that"
    return None


def beats_guessing(given: Grades, truth: Grades, chance: float) -> bool:
    return _at_least(int((given == truth).sum()), len(truth), chance) < 0.02


def clearly_fewer(graded: NDArray[np.bool_], before: NDArray[np.bool_]) -> bool:
    """Whether under half as many pictures get a lane. A model is always surer of those that it was trained on."""
    return 2 * int(graded.sum()) < int(before.sum()) and _luck(before, graded) < CLEAR


def _luck(winner: NDArray[np.bool_], loser: NDArray[np.bool_]) -> float:
    """McNemar's exact test: how often one of two equals leads by so much."""
    return _at_least(int((winner & ~loser).sum()), int((winner != loser).sum()), 0.5)


def _at_least(hits: int, tries: int, chance: float) -> float:
    return sum(comb(tries, k) * chance**k * (1 - chance) ** (tries - k) for k in range(hits, tries + 1))


def _renaming_luck(given: Grades, wanted: Grades, grades: int) -> float:
    """Small where the grades would match clearly better with the classes in another order."""
    confusion = np.zeros((grades, grades))
    np.add.at(confusion, (given, wanted), 1)
    if (confusion.diagonal() == confusion.max(axis=1)).all():
        return 1
    # Imported late: that takes as long as all the rest of a small model's check.
    from scipy.optimize import linear_sum_assignment

    return _luck(linear_sum_assignment(confusion, maximize=True)[1][given] == wanted, given == wanted)
