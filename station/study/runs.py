"""A finished run: one arm on one split. Each is a file, named for all that decides its result."""

import zipfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from station.errors import InputError
from station.files import replacing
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


@dataclass(frozen=True)
class Cost:
    parameters: int
    core_ms: float
    """Processor time for one picture in ONNX Runtime, added up over its threads."""


def keep(path: Path, result: Run | Cost) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format=FORMAT, **asdict(result))


def read[Kept: (Run, Cost)](path: Path, kind: type[Kept]) -> Kept:
    try:
        with np.load(path, allow_pickle=False) as stored:
            if stored["format"] != FORMAT:
                raise InputError(f"{path} has format {stored['format']}. Upgrade the station, or give another --out.")
            return kind(*(stored[part.name][()] for part in fields(kind)))
    except EOFError, ValueError, KeyError, zipfile.BadZipFile:
        raise InputError(f"{path} is damaged. Delete it and start again: only that run is repeated.") from None
