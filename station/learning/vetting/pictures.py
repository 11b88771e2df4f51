"""The graded pictures on which a new model is tried."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, Literal

import numpy as np

from station.config import AUTO, Framing
from station.errors import InputError
from station.grading.bundle import LEARNED, Bundle
from station.imaging.pictures import Frame, find_pictures
from station.imaging.slab_files import read_slab
from station.learning.destination import REFERENCE, folder_name
from station.records.reviews import reviewed_slabs

MOST_REFERENCES = 120
MOST_REVIEWED = 48
RECENT_REVIEWS = 500

Shares = dict[str, float]


@dataclass(frozen=True)
class Sample:
    frame: Frame
    grade: str
    votes: dict[str, Shares] = field(default_factory=dict)
    """What the bundle that the picture came with made of it, by member, if it says."""
    learned: bool = False
    """Whether the new model was trained on it, so that getting it right proves nothing."""


@dataclass(frozen=True)
class Pictures:
    kind: Literal["reference", "reviewed"]
    samples: list[Sample]
    flattering: bool = False
    """Whether the model to compare with may have been trained on them."""


def references(bundle: Bundle, most: int = MOST_REFERENCES) -> Pictures:
    """A trained bundle is right about its own pictures, so its votes are those of heads that had not seen them."""
    learned = _learned(
        bundle, "reference/files", "unseen", *(_votes_key(each.name) for each in bundle.manifest.members)
    )
    folders = {folder_name(grade): grade for grade in bundle.grades}
    listed = [bundle.folder / file for file in learned.get("reference/files", ())]
    # A folder that was copied over another holds the pictures of both.
    present = [path for path in find_pictures(bundle.folder / REFERENCE) if not listed or path in listed]

    def votes(path: Path) -> dict[str, Shares]:
        return {
            member.name: dict(zip(bundle.grades, shares[listed.index(path)].tolist(), strict=True))
            for member in bundle.manifest.members
            if listed and (shares := learned.get(_votes_key(member.name))) is not None
        }

    graded = [(path, folders[path.parent.name]) for path in present if path.parent.name in folders]
    samples = [Sample(frame, grade, votes(path)) for path, grade, frame in _evenly(graded, most, AUTO)]
    return Pictures("reference", samples, flattering="unseen" not in learned)


def reviewed(state_dir: Path, product: int, new: Bundle, framing: Framing, old: Bundle | None) -> Pictures:
    """The latest of each grade, without those that the running model was trained on."""
    grades, seen, learned = new.grades, _names(old) if old else set(), _names(new)
    slabs = []
    with suppress(InputError):  # The reference pictures are still there.
        slabs = reviewed_slabs(state_dir, product, RECENT_REVIEWS)
    graded = [
        (slab.path, slab.grade) for slab in reversed(slabs) if slab.grade in grades and slab.path.name not in seen
    ]
    most = max(MOST_REVIEWED, 8 * len(grades))
    chosen = _evenly(graded, most, framing)
    return Pictures("reviewed", [Sample(frame, grade, learned=path.name in learned) for path, grade, frame in chosen])


def _names(bundle: Bundle) -> set[str]:
    return set(_learned(bundle, "names").get("names", ()))


def _evenly(graded: list[tuple[Path, str]], most: int, framing: Framing) -> list[tuple[Path, str, Frame]]:
    """The first of each grade in turn. A picture that cannot be read is no fault of the new model."""
    by_grade: dict[str, list[tuple[Path, str]]] = {}
    for path, grade in graded:
        by_grade.setdefault(grade, []).append((path, grade))
    found = []
    for path, grade in islice(filter(None, chain.from_iterable(zip_longest(*by_grade.values()))), most):
        with suppress(InputError):
            found.append((path, grade, read_slab(path, framing)))
    return found


def _votes_key(member: str) -> str:
    return f"members/{member}/reference_probabilities"


def _learned(bundle: Bundle, *keys: str) -> dict[str, Any]:
    if LEARNED not in bundle.digests:
        return {}
    with np.load(bundle.folder / LEARNED, allow_pickle=False) as learned:
        return {key: learned[key] for key in keys if key in learned}
