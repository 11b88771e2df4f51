"""The files of a bundle."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from station.config import CUT
from station.grading.bundle import LEARNED, MANIFEST
from station.grading.decision import Decision
from station.grading.familiarity import Floats
from station.grading.manifest import FORMAT, Manifest
from station.imaging.pictures import Frame
from station.imaging.prepare import SIZE, Size, fit
from station.imaging.slab_files import encode_cut, read_slab
from station.learning.destination import REFERENCE, REPORT, folder_name
from station.learning.ensemble import Ensemble
from station.learning.groups import Numbers
from station.learning.recipe import Recipe
from station.learning.report import render_report, worst_mistakes
from station.learning.scores import Scores, score
from station.learning.survey import Survey
from station.learning.trunks import Trunk, attach_head

REFERENCE_PICTURES = 60


@dataclass(frozen=True)
class Lesson:
    """What was learned, and from what."""

    recipe: Recipe
    paths: Sequence[Path]
    survey: Survey
    trunks: Sequence[Trunk]
    features: dict[str, Floats]
    ensemble: Ensemble
    trials: dict[int, Decision]
    """Out-of-fold decisions, by slab."""
    pictures: dict[int, Frame] = field(default_factory=dict)
    """Retraining has pictures of only some slabs, and gives them here to pick references from."""
    reviewed: Sequence[int] = ()
    """The slabs that reviewers graded at the line."""

    def picture(self, slab: int) -> Frame:
        return self.pictures[slab] if self.pictures else read_slab(self.paths[slab])

    def score(self) -> Scores:
        tried = self.survey.only(np.array(list(self.trials)))
        return score(list(self.trials.values()), tried.grades, tried.labels, tried.groups, self.recipe.ordered)


def new_run() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(tomlkit.dumps(manifest.model_dump(mode="json", exclude_none=True)), encoding="utf-8")


def write_bundle(folder: Path, lesson: Lesson) -> None:
    run = new_run()
    manifest = Manifest(
        format=FORMAT,
        run=run,
        recipe=lesson.recipe.name,
        grades=lesson.survey.grades,
        ordered=lesson.recipe.ordered,
        steps=lesson.recipe.steps,
        limits=lesson.ensemble.limits,
        members=tuple(trunk.entry for trunk in lesson.trunks),
    )
    write_manifest(folder, manifest)
    for trunk in lesson.trunks:
        (folder / trunk.entry.file).write_bytes(attach_head(trunk, lesson.ensemble.heads[trunk.entry.name], run))
    at_hand = np.array(list(lesson.pictures or lesson.trials))
    references = write_references(folder, lesson.survey, at_hand, lesson.picture, lesson.recipe.reference_size)
    _write_learned(folder / LEARNED, lesson, run, references)
    pictured = {slab: trial for slab, trial in lesson.trials.items() if slab in (lesson.pictures or lesson.trials)}
    mistakes = worst_mistakes(pictured, lesson.survey, lesson.paths, lesson.picture)
    (folder / REPORT).write_text(render_report(manifest, lesson.score(), len(lesson.paths), mistakes), encoding="utf-8")


def write_references(
    folder: Path, survey: Survey, slabs: Numbers, picture: Callable[[int], Frame], size: Size = SIZE
) -> dict[int, str]:
    """Save some of these slabs as reference pictures, and give each one's file by slab."""
    files = {}
    for slab in _pick_references(survey, slabs):
        files[slab] = f"{REFERENCE}/{folder_name(survey.grades[survey.labels[slab]])}/{slab:05}.jpg"
        (folder / files[slab]).parent.mkdir(parents=True, exist_ok=True)
        (folder / files[slab]).write_bytes(encode_cut(fit(picture(slab), CUT, size), 92))
    return files


def _pick_references(survey: Survey, slabs: Numbers) -> list[int]:
    """As many of each grade, from as many groups as there are, and without regard to how they were graded."""
    share = max(2, REFERENCE_PICTURES // len(survey.grades))
    shuffled = np.random.default_rng(0).permutation(slabs)
    picked: list[int] = []
    for label in range(len(survey.grades)):
        own = shuffled[survey.labels[shuffled] == label]
        repeats = np.ones(len(own), bool)
        repeats[np.unique(survey.groups[own], return_index=True)[1]] = False
        picked += own[np.argsort(repeats, kind="stable")][:share].tolist()
    return picked


def _write_learned(path: Path, lesson: Lesson, run: str, references: dict[int, str]) -> None:
    survey = lesson.survey
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "run": run,
        "recipe": lesson.recipe.model_dump_json(),
        "grades": survey.grades,
        "labels": survey.labels,
        "groups": survey.groups,
        "names": [path.name for path in lesson.paths],
        "patterns": np.clip(survey.patterns.round(), -127, 127).astype(np.int8),
        "reviewed": np.array(lesson.reviewed, np.intp),
        "unseen": list(lesson.trials),
        "unseen_probabilities": np.array(
            [[trial.probabilities.get(grade, 0) for grade in survey.grades] for trial in lesson.trials.values()],
            np.float32,
        ),
        "reference/slabs": list(references),
        "reference/files": list(references.values()),
    }
    for measure in survey.readings[0]:
        arrays[f"readings/{measure}"] = np.array([reading[measure] for reading in survey.readings], np.float32)
    for number, (name, features) in enumerate(lesson.features.items()):
        votes = [list(lesson.trials[slab].votes[number].probabilities.values()) for slab in references]
        own = {"features": features.astype(np.float16), "reference_probabilities": np.array(votes, np.float32)}
        own |= asdict(lesson.ensemble.familiarity[name])
        arrays |= {f"members/{name}/{key}": array for key, array in own.items()}
    np.savez_compressed(path, allow_pickle=False, **arrays)
