"""A finished run: one arm on one split. Each is a file, named for all that decides its result."""

import zipfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from station.errors import InputError
from station.grading.familiarity import Floats
from station.learning.groups import Numbers

FORMAT = 1


@dataclass(frozen=True)
class Run:
    slabs: Numbers
    """The slab behind each scored picture."""
    probabilities: Floats
    features: Floats
    """A row for each scored picture; with no columns where the arm is not one network."""
    cpu_seconds: float


def keep_run(path: Path, run: Run) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format=FORMAT, **asdict(run))
    partial.replace(path)


def read_run(path: Path) -> Run:
    try:
        with np.load(path, allow_pickle=False) as stored:
            if stored["format"] != FORMAT:
                raise InputError(f"{path} has format {stored['format']}. Upgrade the station, or give another --out.")
            return Run(*(stored[part.name][()] for part in fields(Run)))
    except (EOFError, ValueError, KeyError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged. Delete it and start again: only that run is repeated.") from None
