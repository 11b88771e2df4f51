"""What a bundle has yet to learn. This is quick, and light enough for the console's own process."""

import zipfile
from pathlib import Path

import numpy as np

from station.errors import InputError
from station.grading.bundle import LEARNED
from station.records.reviews import picture_grades, withdrawn_pictures


def can_retrain(bundle: Path) -> bool:
    """An imported bundle has this file too, but no recipe in it."""
    try:
        with zipfile.ZipFile(bundle / LEARNED) as learned:
            return "recipe.npy" in learned.namelist()
    except FileNotFoundError:
        return False
    except OSError, zipfile.BadZipFile:
        raise InputError(f"{bundle / LEARNED} cannot be read. Copy the whole bundle again.") from None


def name_of(picture: str) -> str:
    """By which a bundle knows a slab from the line."""
    return picture.rpartition("/")[2]


def backlog(bundle: Path, state_dir: Path, product: int) -> int:
    """How many slabs have been graded, graded otherwise or withdrawn since the bundle learned."""
    try:
        with np.load(bundle / LEARNED, allow_pickle=False) as stored:
            learned = dict(zip(stored["names"].tolist(), stored["grades"][stored["labels"]].tolist(), strict=True))
    except OSError, KeyError, IndexError, ValueError, zipfile.BadZipFile:
        raise InputError(f"{bundle / LEARNED} lacks what retraining needs. Train the model again.") from None
    grades = dict.fromkeys(withdrawn_pictures(state_dir)) | picture_grades(state_dir, product)
    return sum(learned.get(name_of(picture)) != grade for picture, grade in grades.items())
