"""The files of an imported bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from station.config import CUT
from station.errors import InputError
from station.grading.bundle import LEARNED, load_bundle
from station.grading.decision import Decision, Policy
from station.grading.grader import Grader
from station.grading.manifest import FORMAT, Manifest
from station.imaging.checks import learn_limits
from station.imaging.pictures import read_picture
from station.imaging.prepare import Step
from station.imaging.slab_files import read_slab
from station.learning.destination import REPORT
from station.learning.importing.findings import Findings
from station.learning.importing.source import Source
from station.learning.progress import Progress
from station.learning.report import render_report, worst_mistakes
from station.learning.scores import Scores, score
from station.learning.survey import Survey
from station.learning.trunks import stamped
from station.learning.writing import new_run, write_manifest, write_references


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
    run = new_run()
    manifest = Manifest(
        format=FORMAT,
        run=run,
        grades=survey.grades,
        steps=steps,
        limits=learn_limits(survey.readings),
        members=tuple(member.entry for member in members),
    )
    write_manifest(folder, manifest)
    for source, member in zip(sources, members, strict=True):
        (folder / member.entry.file).write_bytes(stamped(source.model, run))
    # The grader wants this file before the votes that it will hold are known.
    learned: dict[str, Any] = {"format": FORMAT, "run": run, "grades": survey.grades}
    np.savez_compressed(folder / LEARNED, allow_pickle=False, **learned)

    decisions = _grade(folder, paths, progress)
    references = write_references(folder, survey, np.arange(len(paths)), lambda slab: read_slab(paths[slab]))
    learned |= {"reference/slabs": list(references), "reference/files": list(references.values())}
    for number, entry in enumerate(manifest.members):
        votes = [list(decisions[slab].votes[number].probabilities.values()) for slab in references]
        learned[f"members/{entry.name}/reference_probabilities"] = np.array(votes, np.float32)
    np.savez_compressed(folder / LEARNED, allow_pickle=False, **learned)
    scores = score(decisions, survey.grades, survey.labels, survey.groups)
    mistakes = worst_mistakes(dict(enumerate(decisions)), survey, paths, lambda slab: read_picture(paths[slab]))
    page = render_report(manifest, scores, len(paths), mistakes, "imported.html", members=members)
    (folder / REPORT).write_text(page, encoding="utf-8")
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
