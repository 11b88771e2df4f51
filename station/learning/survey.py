"""A first look at every picture of DATA, before any slow work: can it be read, how is it lit, what is it like."""

from dataclasses import dataclass

import numpy as np

from station.errors import InputError
from station.grading.familiarity import Floats
from station.grading.manifest import MAX_GRADES, MIN_GRADES
from station.imaging.checks import measure
from station.imaging.slab_files import read_slab
from station.learning.data import Data
from station.learning.groups import Numbers, find_groups, vein_pattern
from station.learning.parallel import ahead
from station.learning.progress import Progress, silently

MIN_PER_GRADE = 4
MIN_GROUPS = 4
_LISTED = 10


@dataclass(frozen=True)
class Survey:
    """One entry a slab, in DATA's order."""

    grades: tuple[str, ...]
    labels: Numbers
    """Indices into `grades`."""
    groups: Numbers
    readings: list[dict[str, float]]
    patterns: Floats
    """Kept in the bundle, so that retraining can tell which new slabs look like learned ones."""

    def only(self, slabs: Numbers) -> Survey:
        readings = [self.readings[slab] for slab in slabs]
        return Survey(self.grades, self.labels[slabs], self.groups[slabs], readings, self.patterns[slabs])


def take_survey(data: Data, progress: Progress = silently) -> Survey:
    require_enough(data)
    readings, patterns, unreadable = [], [], []
    for read in ahead(read_slab, progress(data.paths, "Reading pictures")):
        try:
            picture = read.result()
        except InputError as error:
            unreadable.append(str(error))
            continue
        readings.append(measure(picture))
        patterns.append(vein_pattern(picture))
    if unreadable:
        raise InputError(
            "\n  ".join(
                [f"{len(unreadable)} of the pictures cannot be read, or show no whole slab:", *unreadable[:_LISTED]]
            )
        )

    groups = find_groups(np.stack(patterns), data.group_names)
    require_groups(data, groups)
    return Survey(data.grades, data.labels, groups, readings, np.stack(patterns))


def require_groups(data: Data, groups: Numbers) -> None:
    if groups.max() + 1 < MIN_GROUPS:
        raise InputError(
            f"The pictures of {data.source} form only {groups.max() + 1} groups of look-alikes, and an honest score "
            f"needs {MIN_GROUPS}. Add slabs from other blocks, or give the groups in a CSV's group column."
        )


def require_enough(data: Data) -> None:
    if not MIN_GRADES <= len(data.grades) <= MAX_GRADES:
        raise InputError(
            f"A model has {MIN_GRADES} to {MAX_GRADES} grades, and {data.source} has {len(data.grades)} "
            f"({', '.join(data.grades[:_LISTED])}). Check its subfolders, or its grade column."
        )
    if few := [f"{grade} has {count}" for grade, count in sorted(data.counts.items()) if count < MIN_PER_GRADE]:
        raise InputError(
            f"{data.source} has too few pictures: {', '.join(few)}. Each grade needs at least {MIN_PER_GRADE}, and "
            "about 100 for a useful model. Add pictures, or correct a misspelt grade."
        )
