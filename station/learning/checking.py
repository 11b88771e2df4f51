"""What is wrong with DATA. Unlike training, this goes on past every fault and lists them all."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from station.errors import InputError
from station.grading.familiarity import Floats
from station.imaging.pictures import read_picture
from station.imaging.slab_files import read_slab
from station.learning.data import Data, Slab
from station.learning.descriptors import lbp_histograms
from station.learning.groups import find_groups, find_twins, vein_pattern
from station.learning.label_check import second_opinions
from station.learning.progress import Progress, silently
from station.learning.survey import require_enough, require_groups

IMBALANCE = 3
"""How many times more pictures one grade may have than another before it is worth a warning."""


@dataclass(frozen=True)
class Suspect:
    slab: Slab
    suggested: str
    confidence: float
    """The vote for the suggested grade."""
    own_confidence: float


@dataclass(frozen=True)
class Findings:
    counts: dict[str, int]
    """The readable pictures of each grade."""
    faults: list[str]
    """What keeps DATA from being trained on."""
    unreadable: list[tuple[Slab, str]]
    duplicates: list[list[Slab]]
    """Sets of pictures with the very same pixels."""
    retakes: list[list[Slab]]
    """Sets of pictures of one slab that are not all duplicates."""
    conflicts: list[list[Slab]]
    """Those sets of either kind that have more than one grade."""
    look_alikes: list[list[Slab]]
    """The groups of more than one picture, largest first."""
    groups: int
    suspects: list[Suspect]
    """Likeliest first."""
    agreement: float | None
    """The share of labels with which the label check agrees; None where it could not run."""

    @property
    def imbalance(self) -> str | None:
        rarest, commonest = (pick(self.counts, key=self.counts.__getitem__) for pick in (min, max))
        if self.counts[commonest] <= IMBALANCE * self.counts[rarest]:
            return None
        return (
            f"{commonest} has {self.counts[commonest]} pictures and {rarest} only {self.counts[rarest]}, so a model "
            f"will seldom give {rarest}. Add pictures of it."
        )


def check_data(data: Data, progress: Progress = silently) -> Findings:
    slabs, unreadable, digests, patterns, features = [], [], [], [], []
    for slab in progress(data.slabs, "Reading pictures"):
        try:
            frame, picture = read_picture(slab.path), read_slab(slab.path)
        except InputError as error:
            unreadable.append((slab, str(error)))
            continue
        slabs.append(slab)
        digests.append((frame.shape, hashlib.sha256(frame.tobytes()).digest()))
        patterns.append(vein_pattern(picture))
        features.append(lbp_histograms(picture))
    readable = Data(data.source, tuple(slabs))
    counts = {grade: readable.counts[grade] for grade in data.grades}
    faults = [f"{len(unreadable)} of the pictures cannot be read. Replace or remove them."] if unreadable else []
    if not slabs:
        return Findings(counts, faults, unreadable, [], [], [], [], 0, [], None)

    duplicates = _sets(digests)
    same = _joined(len(slabs), [*duplicates, *find_twins(np.stack(patterns))])
    groups = find_groups(np.stack(patterns), readable.group_names)
    suspects: list[Suspect] = []
    agreement = None
    try:
        require_enough(readable)
        require_groups(readable, groups)
    except InputError as error:
        faults.append(str(error))
    else:
        # A slab's other picture would vouch for its label, even where the CSV puts the two in different groups.
        apart = np.zeros(len(slabs), np.intp)
        for number, together in enumerate(_joined(len(slabs), [*same, *_sets(groups.tolist())], least=1)):
            apart[together] = number
        votes = second_opinions(np.stack(features), readable.labels, apart, progress)
        suspects = _suspects(readable, votes)
        agreement = 1 - len(suspects) / len(slabs)

    def named(sets: Iterable[Sequence[int]]) -> list[list[Slab]]:
        return [[slabs[slab] for slab in own] for own in sets]

    return Findings(
        counts=counts,
        faults=faults,
        unreadable=unreadable,
        duplicates=named(duplicates),
        retakes=named(own for own in same if len({digests[slab] for slab in own}) > 1),
        conflicts=named(own for own in same if len({slabs[slab].grade for slab in own}) > 1),
        look_alikes=named(sorted(_sets(groups.tolist()), key=len, reverse=True)),
        groups=int(groups.max()) + 1,
        suspects=suspects,
        agreement=agreement,
    )


def _sets(keys: Sequence[Hashable]) -> list[list[int]]:
    """The slabs that share a key with another."""
    by_key = defaultdict(list)
    for slab, key in enumerate(keys):
        by_key[key].append(slab)
    return [own for own in by_key.values() if len(own) > 1]


def _joined(count: int, sets: Iterable[Sequence[int]], least: int = 2) -> list[list[int]]:
    """Sets that overlap become one."""
    joined = DisjointSet(range(count))
    for first, *others in sets:
        for other in others:
            joined.merge(first, other)
    return sorted(sorted(own) for own in joined.subsets() if len(own) >= least)


def _suspects(data: Data, votes: Floats) -> list[Suspect]:
    grades = data.grades
    suspects = [
        Suspect(slab, grades[shares.argmax()], float(shares.max()), float(shares[label]))
        for slab, label, shares in zip(data.slabs, data.labels, votes, strict=True)
        if shares.max() > shares[label]
    ]
    return sorted(suspects, key=lambda suspect: suspect.own_confidence - suspect.confidence)
