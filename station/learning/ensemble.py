"""All that a bundle learns once its trunks are fixed: heads, calibration, familiarity and picture limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from station.grading.decision import Decision, Policy, Vote, decide
from station.grading.familiarity import Familiarity, Floats
from station.grading.member import softmax
from station.imaging.checks import Measure, Range, find_flaw, learn_limits
from station.learning.groups import Numbers, deal_folds
from station.learning.heads import Head, calibrate, fit_head, standardise
from station.learning.progress import Progress, silently
from station.learning.recipe import Recipe
from station.learning.survey import Survey

FOLDS = 10
_AXES = 64
# From a few slabs the edge of familiar stone is underestimated, by about this much over their number.
_FEW_SLABS = 4


@dataclass(frozen=True)
class Ensemble:
    grades: tuple[str, ...]
    heads: dict[str, Head]
    familiarity: dict[str, Familiarity]
    limits: dict[Measure, Range]
    ordered: tuple[str, ...] | None = None

    def decide(self, features: Mapping[str, Floats], readings: Mapping[str, float]) -> Decision:
        """What the line would decide for a slab with these features, at any confidence."""
        votes = [
            Vote(name, dict(zip(self.grades, softmax(head.logits(features[name])).tolist(), strict=True)), 0.0)
            for name, head in self.heads.items()
        ]
        judge = votes[0].member
        return decide(
            votes,
            Policy(min_confidence=0),
            len(votes),
            flaw=find_flaw(readings, self.limits),
            strangeness=self.familiarity[judge].strangeness(features[judge]),
            ordered=self.ordered,
        )


def fit_familiarity(features: Floats, yardstick: Floats | None = None) -> Familiarity:
    """Probabilistic PCA: the main axes keep their own variance, and all other directions share what is left."""
    rows, centre, scale = standardise(features)
    if yardstick is not None:
        rows, scale = rows * (scale / yardstick), yardstick
    count = max(1, min(_AXES, len(features) // 2, rows.shape[1] // 2))
    _, lengths, axes = randomized_svd(rows, count, n_iter=2, random_state=0)
    variances = lengths**2 / len(rows)
    left = max(float(np.square(rows).sum() / len(rows) - variances.sum()), 1e-4) / (rows.shape[1] - count)
    forgiven = np.sqrt(1 - left / np.maximum(variances, left))
    return Familiarity(centre, scale, (axes * forgiven[:, None]).astype(np.float32))


class Margins:
    """How many folds are fitted, and how far beyond the learned slabs a new one may lie. Retraining has its own."""

    folds = FOLDS

    def limits(self, survey: Survey, slabs: Numbers) -> dict[Measure, Range]:
        return learn_limits(survey.only(slabs).readings)

    def familiarity(self, features: Floats, slabs: Numbers) -> Familiarity:
        return fit_familiarity(features[slabs])

    def edge(self, distances: list[float], recipe: Recipe) -> np.float32:
        return _edge(distances, recipe)


# numpy and SciPy each bring a pool of BLAS threads, and one spins on the cores that the other needs.
@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def fit_ensemble(
    features: Mapping[str, Floats],
    survey: Survey,
    recipe: Recipe,
    unseen: Numbers,
    progress: Progress = silently,
    margins: Margins | None = None,
    trained: Mapping[str, Head] | None = None,
) -> tuple[Ensemble, list[Decision]]:
    """Learn from every slab. Also gives an out-of-fold decision for each of `unseen`.

    `unseen` lists the slabs that the trunks were not trained on. Only those tell how new slabs will fare,
    so they alone set the calibration and the edge of familiar stone. Heads that were `trained` with their trunks
    stay as they are.
    """
    margins, ordered = margins or Margins(), recipe.for_grades(survey.grades).ordered
    folds = deal_folds(survey.labels, survey.groups, margins.folds)

    def fit_on(slabs: Numbers) -> Ensemble:
        labels, grades = survey.labels[slabs], survey.grades
        return Ensemble(
            grades,
            dict(trained)
            if trained
            else {name: fit_head(rows[slabs], labels, len(grades), recipe.ridge) for name, rows in features.items()},
            {name: margins.familiarity(rows, slabs) for name, rows in features.items()},
            margins.limits(survey, slabs),
            ordered,
        )

    without = {
        fold: fit_on(np.flatnonzero(folds != fold))
        for fold in progress(np.unique(folds[unseen]).tolist(), "Fitting heads")
    }
    trials = [(without[folds[slab]], as_photographed(features, slab)) for slab in unseen]
    sharpness = calibrate(
        [np.stack([rough.heads[name].logits(seen[name]) for rough, seen in trials]) for name in features],
        survey.labels[unseen],
    )
    edges = {
        name: margins.edge([rough.familiarity[name].strangeness(seen[name]) for rough, seen in trials], recipe)
        for name in features
    }

    def calibrated(rough: Ensemble) -> Ensemble:
        return replace(
            rough,
            heads=rough.heads if trained else {name: head.sharpened(sharpness) for name, head in rough.heads.items()},
            familiarity={name: replace(one, scale=one.scale * edges[name]) for name, one in rough.familiarity.items()},
        )

    without = {fold: calibrated(rough) for fold, rough in without.items()}
    decisions = [without[folds[slab]].decide(as_photographed(features, slab), survey.readings[slab]) for slab in unseen]
    return calibrated(fit_on(np.arange(len(folds)))), decisions


def as_photographed(features: Mapping[str, Floats], slab: int) -> dict[str, Floats]:
    """Each member's features for one slab, unflipped: all that the line has."""
    return {name: rows[slab, 0] for name, rows in features.items()}


def _edge(distances: list[float], recipe: Recipe) -> np.float32:
    edge = np.quantile(distances, 1 - recipe.unfamiliar_share)
    return np.float32(max(edge, 1e-6) * recipe.unfamiliar_margin * (1 + _FEW_SLABS / len(distances)))
