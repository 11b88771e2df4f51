"""Reviewed slabs as DATA: a folder of pictures for each grade, and a CSV that lists them."""

import csv
import secrets
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from station.config import AUTO, Framing
from station.errors import InputError
from station.imaging.slab_files import encode_cut, read_slab
from station.learning.destination import folder_name
from station.learning.ensemble import FOLDS
from station.learning.groups import find_groups, vein_pattern
from station.learning.progress import Progress, silently
from station.records.pictures import find_picture
from station.records.reviews import Review, standing_reviews

LIST = "slabs.csv"
Grouping = Literal["auto", "lots", "look-alikes"]
_JPEG_QUALITY = 95


@dataclass(frozen=True)
class Exported:
    data: str
    """What to give `station train`."""
    pictures: int
    grades: dict[str, int]
    groups: int
    grouped_by: Grouping
    unusable: int
    unreadable: int


def export_reviews(
    state_dir: Path,
    product: int,
    out: Path,
    framing: Framing = AUTO,
    grouping: Grouping = "auto",
    progress: Progress = silently,
) -> Exported:
    """The folder appears whole or not at all."""
    reviews = standing_reviews(state_dir, product=product)
    graded = [review for review in reviews if review.grade is not None]
    if not graded:
        raise InputError(f"No slab of product {product} has been graded yet. Grade some on the console's Review page.")
    out = out.resolve()
    workshop = out.parent / f".{out.name}.{secrets.token_hex(4)}"
    try:
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{out} is not empty, so it is left alone. Give a new folder as --out.")
        workshop.mkdir(parents=True)
        files, patterns, trouble = {}, [], "its picture is gone"
        for review in progress(graded, "Writing pictures"):
            if review.picture and (path := find_picture(state_dir, review.picture)):
                try:
                    picture = read_slab(path, framing)
                except InputError as error:
                    trouble = str(error)
                    continue
                # Retraining knows by this name that a model has learned the slab already.
                files[review] = file = f"{folder_name(review.grade or '')}/{path.name}"
                (workshop / file).parent.mkdir(exist_ok=True)
                (workshop / file).write_bytes(encode_cut(picture, _JPEG_QUALITY))
                patterns.append(vein_pattern(picture))
        if not files:
            raise InputError(f"None of the {len(graded)} graded slabs can be written. With the last one: {trouble}")
        if grouping == "auto":
            grouping = "lots" if _lots_suffice(list(files)) else "look-alikes"
        with threadpool_limits(1):  # At idle priority, BLAS's threads would mostly wait for each other.
            groups = find_groups(np.stack(patterns), [(grouping == "lots" and review.lot) or "" for review in files])
        _write_list(workshop / LIST, files, groups.tolist())
        workshop.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Give another --out.") from None
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
    return Exported(
        data=str(out / LIST),
        pictures=len(files),
        grades=dict(sorted(Counter(review.grade or "" for review in files).items())),
        groups=int(groups.max()) + 1,
        grouped_by=grouping,
        unusable=len(reviews) - len(graded),
        unreadable=len(graded) - len(files),
    )


def _lots_suffice(reviews: Sequence[Review]) -> bool:
    """A few large lots would leave folds empty, or whole grades in one fold."""
    sizes = Counter(review.lot for review in reviews if review.lot)
    return len(sizes) >= FOLDS and max(sizes.values()) <= len(reviews) / 4


def _write_list(path: Path, files: dict[Review, str], groups: Sequence[int]) -> None:
    # Lots and reviewers' names stay out, and paths begin with a dot, so that nothing typed at the line is a formula.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(("path", "grade", "group"))
        for (review, file), group in zip(files.items(), groups, strict=True):
            grade = review.grade or ""
            # The reader drops a leading space, and a spreadsheet takes it as the mark of text.
            writer.writerow((f"./{file}", f" {grade}" if grade[0] in "=+-@" else grade, group))
