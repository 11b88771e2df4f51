"""How far reviewed slabs move the picture limits and the edge of familiar stone.

Training forgives a share of its slabs. Here that would forget the first stone once it is outnumbered, and never
learn a new one that is rare. So trained and reviewed slabs each set a margin, and the wider one holds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from station.grading.familiarity import Familiarity, Floats
from station.imaging.checks import Measure, Range, learn_limits
from station.learning.ensemble import Margins, fit_familiarity
from station.learning.groups import Numbers
from station.learning.heads import standardise
from station.learning.recipe import Recipe
from station.learning.survey import Survey

# It takes more slabs than this to move a margin, so that a few slips of a finger cannot switch a check off.
STRAYS = 4
_STRAY_SHARE = 0.005
_BEYOND = 1.1
# A block that falls wholly into one fold is far from all the others, and would make any stone familiar.
_WIDEST = 1.5
_MANY = 800


class ReviewedMargins(Margins):
    def __init__(self, reviewed: NDArray[np.bool_], groups: Numbers, unseen: Numbers) -> None:
        # Every fold is another fit, and two thirds of many slabs teach nearly as much as all of them.
        self.folds = 5 if len(reviewed) < _MANY else 3
        self._reviewed = reviewed
        self._groups = groups
        self._unseen = unseen

    def limits(self, survey: Survey, slabs: Numbers) -> dict[Measure, Range]:
        reviewed = self._reviewed[slabs]
        return widened_limits(survey.only(slabs[~reviewed]).readings, survey.only(slabs[reviewed]).readings)

    def familiarity(self, features: Floats, slabs: Numbers) -> Familiarity:
        # Measured over both, the step from one lamp to the other would pass for spread, and let strangers in.
        # So the trained slabs set each feature's scale, unless the reviewed ones vary more than the edge can allow for.
        reviewed = self._reviewed[slabs]
        parts = ((slabs[~reviewed], 1.0), (slabs[reviewed], 1 / _WIDEST))
        scales = [standardise(features[part])[2] * share for part, share in parts if len(part)]
        return fit_familiarity(features[slabs], np.max(scales, axis=0))

    def edge(self, distances: list[float], recipe: Recipe) -> np.float32:
        far, reviewed, groups = np.array(distances), self._reviewed[self._unseen], self._groups[self._unseen]
        trained = super().edge(far[~reviewed].tolist(), recipe)
        furthest = np.zeros(groups.max() + 1)
        np.maximum.at(furthest, groups[reviewed], far[reviewed])
        furthest = np.sort(furthest[np.unique(groups[reviewed])])
        if len(furthest) <= STRAYS:
            return trained
        wanted = furthest[-1 - _strays(len(furthest))] * _BEYOND * recipe.unfamiliar_margin
        return np.float32(float(np.clip(wanted, trained, _WIDEST * trained)))


def widened_limits(
    trained: Sequence[Mapping[str, float]], reviewed: Sequence[Mapping[str, float]]
) -> dict[Measure, Range]:
    if not trained:
        return learn_limits(reviewed)
    limits = learn_limits(trained)
    if len(reviewed) <= STRAYS:
        return limits
    ordered = {measure: sorted(reading[measure] for reading in reviewed) for measure in reviewed[0]}
    strays = _strays(len(reviewed))
    lows, highs = (
        learn_limits([{measure: values[place] for measure, values in ordered.items()}])
        for place in (strays, -1 - strays)
    )
    return {
        measure: Range(
            low=min((low for low in (old.low, lows[measure].low) if low is not None), default=None),
            high=max((high for high in (old.high, highs[measure].high) if high is not None), default=None),
        )
        for measure, old in limits.items()
    }


def _strays(count: int) -> int:
    return max(STRAYS, int(_STRAY_SHARE * count))
