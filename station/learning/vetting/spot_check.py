"""The quality check in short, for a model that a station is about to start with and that has never been checked."""

import zipfile
import zlib
from dataclasses import replace

from station.errors import InputError
from station.grading.bundle import LEARNED
from station.grading.decision import Decision
from station.grading.grader import Grader
from station.learning.vetting.pictures import MOST_REFERENCES, references
from station.learning.vetting.quality import Quality
from station.learning.vetting.trial import Trial

OF_A_GRADE = 8
MOST_MS = 400


def spot_check(grader: Grader) -> str | None:
    """What is clearly wrong with it on its own reference pictures, if it has any."""
    bundle, trial = grader.bundle, Trial(grader)
    try:
        pictures = references(bundle, min(MOST_REFERENCES, OF_A_GRADE * len(bundle.grades)))
    except EOFError, ValueError, IndexError, zipfile.BadZipFile, zlib.error:
        raise InputError(f"{bundle.folder / LEARNED} is damaged. Copy the whole bundle again.") from None
    decisions: list[Decision] = []
    for sample in pictures.samples:
        if sum(trial.times_ms) < MOST_MS:
            decisions += trial.grade([sample.frame])
    few = replace(pictures, samples=pictures.samples[: len(decisions)])
    if not (decisions and Quality(trial).judge_alone(few, decisions)):
        return None
    # So few pictures can wrong an honest model. Before the line is kept from starting, all of them have their say.
    pictures = references(bundle)
    return Quality(trial).judge_alone(pictures, trial.grade([sample.frame for sample in pictures.samples]))
