"""From the running bundle and a product's reviews to a new bundle with the same trunks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from station.config import AUTO, Framing
from station.errors import InputError
from station.grading.bundle import Bundle, load_bundle
from station.imaging.checks import find_flaw
from station.imaging.pictures import Frame
from station.imaging.slab_files import read_slab
from station.learning.destination import new_bundle
from station.learning.ensemble import as_photographed, fit_ensemble
from station.learning.groups import find_groups
from station.learning.progress import Progress, silently
from station.learning.retraining.earlier import Earlier, Example, take_apart
from station.learning.retraining.margins import STRAYS, ReviewedMargins, widened_limits
from station.learning.retraining.outcome import Outcome, moved_limits, showing
from station.learning.retraining.reviewed import look_at, sort_out
from station.learning.survey import MIN_GROUPS, Survey
from station.learning.writing import REFERENCE_PICTURES, Lesson, write_bundle
from station.records.reviews import standing_reviews, withdrawn_pictures


def retrain(
    bundle: Bundle,
    state_dir: Path,
    product: int,
    out: Path,
    framing: Framing = AUTO,
    min_confidence: float = 0.5,
    progress: Progress = silently,
) -> Outcome:
    earlier = take_apart(bundle)
    reviews = standing_reviews(state_dir, product=product)
    kept, waiting = sort_out(earlier.examples, reviews, withdrawn_pictures(state_dir), bundle.grades)
    read = look_at(waiting, earlier, state_dir, framing, progress)
    added = _without_outliers(read, kept)
    before = {(example.name, example.grade) for example in earlier.examples}
    regraded = sum((example.name, example.grade) not in before for example in kept)
    removed = len(earlier.examples) - len(kept)
    if not (added or regraded or removed):
        raise InputError(_nothing_new(product, len(waiting), len(read)))

    if len({example.group for example in kept if example.unseen and not example.reviewed}) < MIN_GROUPS:
        raise InputError(
            "Too few of the slabs that this model was trained on still have their review. "
            "Write those that stand with `station data export`, and make a model with `station train`."
        )

    examples = kept + added
    # BLAS's threads spin while they wait for each other, which at idle priority takes many times longer than one.
    with new_bundle(out) as folder, threadpool_limits(1):
        lesson = _learn(earlier, examples, progress)
        for _ in progress([folder], "Writing the model"):
            write_bundle(folder, lesson)

    groups = lesson.survey.groups
    known = set(groups[: len(kept)].tolist())
    fair = [slab for slab in range(len(kept), len(examples)) if groups[slab] not in known]
    grades = [examples[slab].grade for slab in fair]
    by_old = [earlier.ensemble.decide(as_photographed(lesson.features, slab), examples[slab].readings) for slab in fair]
    older = [slab for slab in lesson.trials if slab < len(kept)]
    return Outcome(
        old_model=bundle.hash,
        model=load_bundle(out).hash,
        out=str(out),
        added=len(added),
        regraded=regraded,
        removed=removed,
        unreadable=len(waiting) - len(read),
        outlying=len(read) - len(added),
        learned=len(examples),
        old=showing(by_old, grades, min_confidence),
        new=showing([lesson.trials[slab] for slab in fair], grades, min_confidence),
        earlier=showing([lesson.trials[slab] for slab in older], [kept[slab].grade for slab in older], min_confidence),
        moved=moved_limits(bundle.manifest.limits, lesson.ensemble.limits),
    )


def _without_outliers(read: Sequence[Example], kept: Sequence[Example]) -> list[Example]:
    """A picture that the new limits would still refuse has nothing to teach."""
    limits = widened_limits(
        [example.readings for example in kept if not example.reviewed],
        [example.readings for example in (*kept, *read) if example.reviewed],
    )
    return [example for example in read if find_flaw(example.readings, limits) is None]


def _nothing_new(product: int, waiting: int, read: int) -> str:
    if read:
        return (
            f"The {read} newly reviewed pictures of product {product} lie outside the picture limits, and it takes "
            f"{STRAYS + 1} alike to move a limit. Review more of them."
        )
    if waiting:
        return (
            f"None of the {waiting} newly reviewed pictures of product {product} can be read. "
            "Check the state folder's pictures, and that `station camera snap` finds the slab."
        )
    return f"The model of product {product} has nothing new to learn. Grade some slabs on the console's Review page."


def _learn(earlier: Earlier, examples: Sequence[Example], progress: Progress) -> Lesson:
    grades, patterns = earlier.ensemble.grades, np.stack([example.pattern for example in examples])
    # Not by lot: a new stone's only lot would fall into one fold, and tell nothing of its next slabs.
    (groups,) = (
        find_groups(patterns, [example.group for example in examples]) for _ in progress([0], "Finding look-alikes")
    )
    labels = np.array([grades.index(example.grade) for example in examples], np.intp)
    survey = Survey(grades, labels, groups, [example.readings for example in examples], patterns)
    features = {
        name: np.stack([example.features[name] for example in examples], dtype=np.float32)
        for name in earlier.ensemble.heads
    }
    reviewed = np.array([example.reviewed for example in examples])
    unseen = np.flatnonzero([example.unseen for example in examples])
    margins = ReviewedMargins(reviewed, groups, unseen)
    ensemble, decisions = fit_ensemble(features, survey, earlier.recipe, unseen, progress, margins)
    return Lesson(
        recipe=earlier.recipe,
        paths=[Path(example.name) for example in examples],
        survey=survey,
        trunks=earlier.trunks,
        features=features,
        ensemble=ensemble,
        trials=dict(zip(unseen.tolist(), decisions, strict=True)),
        pictures=_reference_candidates(examples),
        reviewed=np.flatnonzero(reviewed).tolist(),
    )


def _reference_candidates(examples: Sequence[Example]) -> dict[int, Frame]:
    """The earlier references and as many new slabs, so that a successor is tried on both."""
    pictured = {slab: example.picture for slab, example in enumerate(examples) if example.picture}
    old = [slab for slab in pictured if examples[slab].group]
    new = np.random.default_rng(0).permutation([slab for slab in pictured if not examples[slab].group]).tolist()
    return {slab: read_slab(pictured[slab], examples[slab].framing) for slab in old + new[:REFERENCE_PICTURES]}
