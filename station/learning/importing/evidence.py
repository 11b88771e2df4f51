"""Whether graded pictures tell two ways of using a network apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from station.grading.familiarity import Floats
from station.grading.member import softmax
from station.learning.groups import Numbers

Order = tuple[int, ...]
"""The grade that each output stands for."""

# A wrong scaling can make a network surer without making it right, so each trial is judged at its best sharpness.
_DOUBLINGS = np.arange(-3, 4)
# People misgrade some slabs, and one such picture must not outweigh the rest.
_MISGRADED = 0.05
_ODDS = 100
_STANDARD_ERRORS = 2.33
_SAME_SHARES = 0.05
_EVERY_ORDER_UP_TO = 4


@dataclass(frozen=True)
class Trial:
    """What one way of using a network made of the pictures."""

    given: Numbers
    """Each picture's likeliest grade."""
    confidence: Floats
    right: int
    fit: Floats
    """The log-likelihood of each picture's true grade."""
    merit: float
    """Their sum, less a little for each change of sharpness that it took."""


def judge(shares: Floats, labels: Numbers, order: Order | None = None) -> dict[Order, Trial]:
    """A trial of these outputs (picture x output) in each order worth trying, and in `order`."""
    pictures, grades = np.arange(len(shares)), shares.shape[1]
    sharpened = softmax(np.log(np.maximum(shares, 1e-30)) * 2.0 ** _DOUBLINGS[:, None, None])
    likelihoods = np.log((1 - _MISGRADED) * sharpened + _MISGRADED / grades)
    likeliest, confidence = shares.argmax(axis=1), shares.max(axis=1)
    trials = {}
    for tried in (*_orders(shares, labels), *([order] if order else [])):
        fits = likelihoods[:, pictures, np.argsort(tried)[labels]]
        merits = fits.sum(axis=1) - np.abs(_DOUBLINGS) / 2
        given = np.array(tried)[likeliest]
        right = int((given == labels).sum())
        trials[tried] = Trial(given, confidence, right, fits[merits.argmax()].copy(), float(merits.max()))
    return trials


def blind_fit(labels: Numbers) -> Floats:
    """The `fit` of a guess that knows only how common each grade is."""
    return np.log(np.bincount(labels)[labels] / len(labels)).astype(np.float32)


def clearly_better(fit: Floats, rival: Floats, groups: Numbers) -> bool:
    """The lead must be large, and come from many groups of look-alikes instead of a few lucky ones."""
    leads = np.bincount(groups, fit - rival)
    # Unweighted, one large block would swamp what all the others say.
    weighted = leads / np.sqrt(np.maximum(np.bincount(groups), 1))
    return bool(leads.sum() > np.log(_ODDS) and weighted.sum() > _STANDARD_ERRORS * np.linalg.norm(weighted))


def same_answers(one: Trial, other: Trial) -> bool:
    """The same grade for every picture, and about as surely, since confidence decides the manual lane."""
    return bool((one.given == other.given).all() and np.abs(one.confidence - other.confidence).mean() <= _SAME_SHARES)


def _orders(shares: Floats, labels: Numbers) -> Iterator[Order]:
    """Every order of a few grades. Of many, the best match and each exchange of two grades in it."""
    grades = shares.shape[1]
    if grades <= _EVERY_ORDER_UP_TO:
        yield from permutations(range(grades))
        return
    best = linear_sum_assignment(shares.T @ np.eye(grades)[labels], maximize=True)[1].tolist()
    yield tuple(best)
    for one, other in combinations(range(grades), 2):
        yield tuple({one: other, other: one}.get(grade, grade) for grade in best)
