"""Score a finished bundle, through the line's own grader."""

import numpy as np

from station.config import AUTO, Framing
from station.errors import InputError
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.imaging.pictures import read_picture
from station.imaging.prepare import place
from station.imaging.slab_files import framing_of
from station.learning.data import Data
from station.learning.groups import Numbers, find_groups, vein_pattern
from station.learning.progress import Progress, silently
from station.learning.scores import Scores, score


def evaluate_bundle(grader: Grader, data: Data, progress: Progress = silently, framing: Framing = AUTO) -> Scores:
    grades = grader.bundle.grades
    labels = labels_for(grades, data)
    decisions, patterns = [], []
    for slab in progress(data.slabs, "Grading"):
        frame, own = read_picture(slab.path), framing_of(slab.path, framing)
        picture = place(frame, own).fitted()
        decision = grader.grade(frame, Policy(min_confidence=0), own)
        if decision.fault:
            raise InputError(f"The model fails on {slab.path}: {decision.fault}. Train or export it again.")
        decisions.append(decision)
        patterns.append(vein_pattern(picture))
    return score(
        decisions, grades, labels, find_groups(np.stack(patterns), data.group_names), grader.bundle.manifest.ordered
    )


def labels_for(grades: tuple[str, ...], data: Data) -> Numbers:
    """Each slab's place among a model's grades."""
    if unknown := [grade for grade in data.grades if grade not in grades]:
        raise InputError(
            f"{data.source} has grades that the model does not know: {', '.join(unknown)}. "
            f"Rename them to the model's ({', '.join(grades)}), or give another model."
        )
    return np.array([grades.index(slab.grade) for slab in data.slabs], np.intp)
