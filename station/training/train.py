"""Follow a recipe: to make a bundle, or to cross-validate it."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from station.config import CUT
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Decision, Policy
from station.grading.familiarity import Floats
from station.grading.grader import warm_grader
from station.imaging.slab_files import read_slab
from station.learning.data import Data
from station.learning.destination import new_bundle
from station.learning.ensemble import FOLDS, Ensemble, as_photographed, fit_ensemble
from station.learning.groups import FLIPS, Numbers, deal_folds
from station.learning.heads import Head
from station.learning.progress import Progress, silently
from station.learning.recipe import Recipe
from station.learning.scores import Scores, score
from station.learning.survey import Survey, take_survey
from station.learning.trunks import Trunk, extract_features
from station.learning.writing import Lesson, write_bundle
from station.training.members import CHECKED, make_trunks

_TOLERANCE = 0.01
# Tuned networks leave one part in so many unseen.
_PARTS, _PUBLISHED_PARTS = 3, 5
_MOST_FLIPPED = 4000
_MAX_FOLDS = 50


@dataclass(frozen=True)
class Fold:
    """What was learned without the `scored` slabs."""

    scored: Numbers
    trunks: Sequence[Trunk]
    features: dict[str, Floats]
    ensemble: Ensemble


def train(data: Data, recipe: Recipe, out: Path, progress: Progress = silently) -> Scores:
    """Write a bundle, and say how it should do on new slabs. After an interruption, it goes on from a checkpoint."""
    if data.source.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the pictures to learn from. Give another --out.")
    checkpoints = out.resolve().parent / f".{out.resolve().name}.checkpoints"
    with new_bundle(out) as folder:
        lesson = _learn(data, recipe, checkpoints, progress)
        write_bundle(folder, lesson)
        scores, fitted = lesson.score(), _first_answers(lesson)
        del lesson  # Its weights may take a gigabyte, and are about to be loaded again.
        _require_same_answers(folder, fitted)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return scores


def _learn(data: Data, recipe: Recipe, checkpoints: Path, progress: Progress) -> Lesson:
    survey = take_survey(data, progress)
    seen = _for_tuning(survey, recipe)
    trunks = make_trunks(recipe, data.paths, survey, np.flatnonzero(seen), checkpoints, progress)
    features = _features(recipe, trunks, data.paths, progress)
    unseen = np.flatnonzero(~seen)
    ensemble, decisions = fit_ensemble(features, survey, recipe, unseen, progress, trained=_own_heads(trunks))
    trials = dict(zip(unseen.tolist(), decisions, strict=True))
    return Lesson(recipe, data.paths, survey, trunks, features, ensemble, trials)


def cross_validate(data: Data, recipe: Recipe, column: str | None = None, progress: Progress = silently) -> Scores:
    """Score a recipe on the folds in a column of DATA, or on folds that keep look-alikes together."""
    survey = take_survey(data, progress)
    folds = choose_folds(data, survey, column)
    decisions: dict[int, Decision] = {}
    for fold in learn_folds(recipe, data.paths, survey, folds, progress):
        for slab in fold.scored.tolist():
            decisions[slab] = fold.ensemble.decide(as_photographed(fold.features, slab), survey.readings[slab])
    return score(
        [decisions[slab] for slab in sorted(decisions)], survey.grades, survey.labels, survey.groups, recipe.ordered
    )


def learn_folds(
    recipe: Recipe, paths: Sequence[Path], survey: Survey, folds: Numbers, progress: Progress = silently
) -> Iterator[Fold]:
    """Leave out each fold in turn. Weights, heads, calibration and limits all come from the other folds."""
    tried = progress(np.unique(folds).tolist(), "Cross-validating")
    splits = ((np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in tried)
    return learn_splits(recipe, paths, survey, splits, progress)


def learn_splits(
    recipe: Recipe,
    paths: Sequence[Path],
    survey: Survey,
    splits: Iterable[tuple[Numbers, Numbers]],
    progress: Progress = silently,
) -> Iterator[Fold]:
    """A split is the slabs to learn from, and those to score."""
    trunks: list[Trunk] = []
    for kept, scored in splits:
        part = survey.only(kept)
        if len(np.unique(part.groups)) < _PARTS:
            raise InputError(
                "One fold holds nearly every group, which leaves too little to learn from. Use more folds."
            )
        seen = _for_tuning(part, recipe)
        # Without epochs the trunks learn nothing from the grades, so one set serves every fold.
        if recipe.epochs or not trunks:
            with TemporaryDirectory() as scratch:
                own = [paths[slab] for slab in kept.tolist()]
                trunks = make_trunks(recipe, own, part, np.flatnonzero(seen), Path(scratch), progress)
            features = _features(recipe, trunks, paths, progress)
        known = {name: rows[kept] for name, rows in features.items()}
        ensemble, _ = fit_ensemble(known, part, recipe, np.flatnonzero(~seen), trained=_own_heads(trunks))
        yield Fold(scored, trunks, features, ensemble)


def choose_folds(data: Data, survey: Survey, column: str | None) -> Numbers:
    if column is None:
        return deal_folds(survey.labels, survey.groups, FOLDS)
    names, folds = np.unique(data.column(column), return_inverse=True)
    if not 2 <= len(names) <= _MAX_FOLDS:
        raise InputError(f"The column {column} makes {len(names)} folds. Give a column that makes 2 to {_MAX_FOLDS}.")
    return folds


def _for_tuning(survey: Survey, recipe: Recipe) -> NDArray[np.bool_]:
    """Which slabs the networks may train on. A network is too sure of those, so some are kept back to score it."""
    parts = _PUBLISHED_PARTS if recipe.published else _PARTS
    return (deal_folds(survey.labels, survey.groups, parts) > 0) & (recipe.epochs > 0)


def _features(recipe: Recipe, trunks: Sequence[Trunk], paths: Sequence[Path], progress: Progress) -> dict[str, Floats]:
    """Flips are examples for a head that is yet to be fitted. Many slabs need none, and would not fit in memory."""
    flips = 1 if recipe.published or len(paths) > _MOST_FLIPPED else len(FLIPS)
    return extract_features(trunks, paths, recipe.steps, progress, flips)


def _own_heads(trunks: Sequence[Trunk]) -> dict[str, Head]:
    return {trunk.entry.name: trunk.head for trunk in trunks if trunk.head}


def _first_answers(lesson: Lesson) -> dict[Path, Decision]:
    return {
        path: lesson.ensemble.decide(as_photographed(lesson.features, slab), lesson.survey.readings[slab])
        for slab, path in enumerate(lesson.paths[:CHECKED])
    }


def _require_same_answers(folder: Path, answers: dict[Path, Decision]) -> None:
    """Load the bundle as the line will, and compare it with what was fitted."""
    grader = warm_grader(load_bundle(folder), "cpu")
    for path, fitted in answers.items():
        loaded = grader.grade(read_slab(path), Policy(), CUT).probabilities
        if any(not abs(loaded.get(grade, -1) - share) <= _TOLERANCE for grade, share in fitted.probabilities.items()):
            raise InputError(f"The exported members disagree with the fitted ones on {path}, so no bundle was written.")
