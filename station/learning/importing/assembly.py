"""The files of an imported bundle."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from onnx import helper

from station.config import CUT
from station.errors import InputError
from station.grading.bundle import LEARNED, MANIFEST, load_bundle
from station.grading.decision import Decision, Policy
from station.grading.grader import Grader
from station.grading.manifest import FORMAT, RUN_KEY, Manifest
from station.imaging.checks import learn_limits
from station.imaging.pictures import read_picture
from station.imaging.prepare import Step
from station.imaging.slab_files import encode_cut, read_slab
from station.learning.destination import REFERENCE, REPORT, folder_name
from station.learning.importing.findings import Findings
from station.learning.importing.report import render_import_report
from station.learning.importing.source import Source
from station.learning.progress import Progress
from station.learning.report import worst_mistakes
from station.learning.scores import Scores, score
from station.learning.survey import Survey
from station.learning.writing import _pick_references


def assemble(
    folder: Path,
    sources: Sequence[Source],
    members: Sequence[Findings],
    steps: tuple[Step, ...],
    paths: Sequence[Path],
    survey: Survey,
    progress: Progress,
) -> Scores:
    """Write the bundle, and score it through the line's own grader."""
    run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
    manifest = Manifest(
        format=FORMAT,
        run=run,
        grades=survey.grades,
        steps=steps,
        limits=learn_limits(survey.readings),
        members=tuple(member.entry for member in members),
    )
    (folder / MANIFEST).write_text(tomlkit.dumps(manifest.model_dump(mode="json", exclude_none=True)), encoding="utf-8")
    for source, member in zip(sources, members, strict=True):
        known = {entry.key: entry.value for entry in source.model.metadata_props}
        helper.set_model_props(source.model, known | {RUN_KEY: run})
        (folder / member.entry.file).write_bytes(source.model.SerializeToString())
    # The grader wants this file before the votes that it will hold are known.
    learned: dict[str, Any] = {"format": FORMAT, "run": run, "grades": survey.grades}
    np.savez_compressed(folder / LEARNED, allow_pickle=False, **learned)

    decisions = _grade(folder, paths, progress)
    references = _write_references(folder, paths, survey)
    learned |= {"reference/slabs": list(references), "reference/files": list(references.values())}
    for number, entry in enumerate(manifest.members):
        votes = [list(decisions[slab].votes[number].probabilities.values()) for slab in references]
        learned[f"members/{entry.name}/reference_probabilities"] = np.array(votes, np.float32)
    np.savez_compressed(folder / LEARNED, allow_pickle=False, **learned)
    scores = score(decisions, survey.grades, survey.labels, survey.groups)
    mistakes = worst_mistakes(dict(enumerate(decisions)), survey, paths, lambda slab: read_picture(paths[slab]))
    (folder / REPORT).write_text(render_import_report(manifest, scores, members, mistakes), encoding="utf-8")
    return scores


def _grade(folder: Path, paths: Sequence[Path], progress: Progress) -> list[Decision]:
    grader = Grader(load_bundle(folder), "cpu")
    grader.warm()
    decisions = []
    for path in progress(paths, "Grading"):
        decisions.append(grader.grade(read_slab(path), Policy(min_confidence=0), CUT))
        if fault := decisions[-1].fault:
            raise InputError(f"No bundle was written. On {path}, {fault}. Export that member again.")
    return decisions


def _write_references(folder: Path, paths: Sequence[Path], survey: Survey) -> dict[int, str]:
    files = {}
    for slab in _pick_references(survey, np.arange(len(paths))):
        files[slab] = f"{REFERENCE}/{folder_name(survey.grades[survey.labels[slab]])}/{slab:05}.jpg"
        (folder / files[slab]).parent.mkdir(parents=True, exist_ok=True)
        picture = read_slab(paths[slab])
        (folder / files[slab]).write_bytes(encode_cut(picture, 92))
    return files
