"""What each value of min_confidence would have done: accuracy against the share sent to the manual lane."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from station.config import read_toml
from station.errors import InputError
from station.grading.bundle import LEARNED, MANIFEST
from station.grading.decision import choose
from station.grading.manifest import Manifest
from station.records.reviews import Guess, guesses

ENOUGH = 50
STEPS = 100
Source = Literal["sample", "training", "reviewed"]


@dataclass(frozen=True)
class Point:
    min_confidence: float
    manual: float
    accuracy: float | None  # Of the slabs that still get a grade.
    wrong: int


def weigh(tried: Sequence[Guess]) -> list[Point]:
    confidence = np.array([guess.confidence for guess in tried])
    right = np.array([guess.right for guess in tried])
    points = []
    for step in range(STEPS + 1):
        graded = right[confidence >= step / STEPS]
        accuracy = float(graded.mean()) if len(graded) else None
        points.append(Point(step / STEPS, 1 - len(graded) / len(tried), accuracy, int((~graded).sum())))
    return points


def evidence(state_dir: Path, product: int, model: str | None, folder: Path | None) -> dict[Source, list[Guess]]:
    """The most telling first. All reviewed slabs come last, because reviewers are shown the hard ones first."""
    reviewed = guesses(state_dir, product=product, model=model) if model else []
    sample = [guess for guess in reviewed if guess.sampled]
    found: dict[Source, list[Guess]] = {
        "sample": sample if len(sample) >= ENOUGH else [],
        "training": _out_of_fold(folder) if folder else [],
        "reviewed": reviewed if len(reviewed) >= ENOUGH and len(reviewed) > len(sample) else [],
    }
    return {source: tried for source, tried in found.items() if tried}


def _out_of_fold(folder: Path) -> list[Guess]:
    """None for a bundle that was made elsewhere."""
    try:
        with np.load(folder / LEARNED, allow_pickle=False) as learned:
            votes, labels = learned["unseen_probabilities"], learned["labels"][learned["unseen"]]
        manifest, tried = read_toml(folder / MANIFEST, Manifest), []
        for vote, label in zip(votes, labels, strict=True):
            if vote.any():
                grade, confidence = choose(dict(zip(manifest.grades, vote.tolist(), strict=True)), manifest.ordered)
                tried.append(Guess(confidence, grade == manifest.grades[label], False))
        return tried
    except InputError, OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile, zlib.error:
        return []
