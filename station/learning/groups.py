"""Slabs sawn from one block look alike, so a score is honest only when they stay on one side of every split."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from station.grading.familiarity import Floats
from station.imaging.pictures import Frame
from station.imaging.prepare import resize

type Numbers = NDArray[np.intp]

FLIPS = (np.s_[:, :], np.s_[::-1, :], np.s_[:, ::-1], np.s_[::-1, ::-1])
"""The four ways in which a slab can lie, as indices into a picture. The first is as photographed."""

_THUMBNAIL = (72, 40)
_SHIFT = 3
_ALIKE, _TWIN, _COPY = 0.4, 0.8, 0.9
_CANDIDATES = 12
_BLOCK = 512


def vein_pattern(picture: Frame) -> Floats:
    """A thumbnail without its lighting."""
    grey = cv2.cvtColor(resize(picture, _THUMBNAIL), cv2.COLOR_BGR2GRAY).astype(np.float32)
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), 3), np.float32)


def find_groups(patterns: Floats, named: Sequence[str]) -> Numbers:
    """Number each slab's group: the one that it is `named` to, or failing that, the slabs whose veins match its own."""
    groups = DisjointSet(range(len(named)))
    first: dict[str, int] = {}
    for slab, name in enumerate(named):
        if name:
            groups.merge(slab, first.setdefault(name, slab))
    if not all(named):
        # In a very regular stone, chains of chance matches would join everything and leave nothing to score.
        largest = max(4, len(named) // 5)
        for likeness, one, other in sorted(_matches(patterns), reverse=True):
            if likeness < _ALIKE or (named[one] and named[other]):
                continue
            if likeness >= _COPY or groups.subset_size(one) + groups.subset_size(other) <= largest:
                groups.merge(one, other)
    return np.unique([groups[slab] for slab in range(len(named))], return_inverse=True)[1]


def find_twins(patterns: Floats) -> list[tuple[int, int]]:
    """Pairs of pictures that show one slab. Neighbours in a block match well, but not this well."""
    return [(one, other) for likeness, one, other in _matches(patterns) if likeness >= _TWIN and one != other]


def _matches(patterns: Floats) -> Iterator[tuple[float, int, int]]:
    """Each slab's correlation with its likeliest look-alikes, at the best flip and shift."""
    if len(patterns) >= 20:
        # What all pictures share, such as the belt's edge, comes from the camera.
        patterns = patterns - np.median(patterns, axis=0).astype(np.float32)
    for slab, others in enumerate(_candidates(patterns)):
        poses = _unit(np.stack([moved for flip in FLIPS for moved in _shifts(patterns[slab][flip], _SHIFT)]))
        middles = _unit(patterns[others, _SHIFT:-_SHIFT, _SHIFT:-_SHIFT])
        for other, likeness in zip(others, (middles @ poses.T).max(axis=1), strict=True):
            yield float(likeness), slab, int(other)


def _candidates(patterns: Floats) -> Iterator[Numbers]:
    """The same search at half size, which is twenty times cheaper, so that it can try every pair."""
    small = np.stack([cv2.resize(pattern, None, fx=0.5, fy=0.5) for pattern in patterns]).astype(np.float32)
    middles = _unit(small[:, 1:-1, 1:-1])
    for start in range(0, len(small), _BLOCK):
        block = small[start : start + _BLOCK]
        best = np.full((len(block), len(small)), -1, np.float32)
        for flip in FLIPS:
            for moved in _shifts(block[:, *flip], 1):
                np.maximum(best, _unit(moved) @ middles.T, out=best)
        yield from np.argsort(-best, axis=1)[:, :_CANDIDATES]


def _shifts(patterns: Floats, reach: int) -> Iterator[Floats]:
    height, width = (side - 2 * reach for side in patterns.shape[-2:])
    for top, left in product(range(2 * reach + 1), repeat=2):
        yield patterns[..., top : top + height, left : left + width]


def _unit(patterns: Floats) -> Floats:
    rows = patterns.reshape(len(patterns), -1)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6), np.float32)


def deal_folds(labels: Numbers, groups: Numbers, count: int, seed: int = 0) -> Numbers:
    """Deal whole groups into at most `count` folds, each with about the same mix of grades."""
    groups = np.unique(groups, return_inverse=True)[1]
    mixes = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(mixes, (groups, labels), 1)
    dealt = np.zeros((min(count, len(mixes)), mixes.shape[1]))
    fold_of = np.zeros(len(mixes), np.intp)
    for group in sorted(np.random.default_rng(seed).permutation(len(mixes)), key=lambda group: -mixes[group].sum()):
        fold_of[group] = np.lexsort((dealt.sum(axis=1), dealt @ mixes[group]))[0]
        dealt[fold_of[group]] += mixes[group]
    return fold_of[groups]
