"""Which slabs are learned from and which are scored. Every model of a study gets the same splits."""

from dataclasses import dataclass

import numpy as np

from station.errors import InputError
from station.learning.groups import Numbers, deal_folds

TEST_SHARE = 0.23


@dataclass(frozen=True)
class Split:
    kept: Numbers
    scored: Numbers


def make_splits(labels: Numbers, groups: Numbers, repeats: int, folds: int | None, seed: int) -> list[Split]:
    """`folds` folds, or else `repeats` balanced splits. No group is on both sides of one."""
    if folds is None:
        splits = [_balanced(labels, groups, np.random.default_rng([seed, repeat])) for repeat in range(repeats)]
    else:
        dealt = deal_folds(labels, groups, folds, seed)
        splits = [Split(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in np.unique(dealt)]
    if any(len(np.unique(labels[split.kept])) <= labels.max() for split in splits):
        raise InputError(
            "The slabs of one grade come from too few groups of look-alikes to be both learned and scored. "
            "Add slabs from other blocks; `station data check` lists the groups."
        )
    return splits


def _balanced(labels: Numbers, groups: Numbers, rng: np.random.Generator) -> Split:
    """As many slabs of each grade are scored: about 23% in all, but at most half of the rarest grade."""
    counts = np.bincount(labels)
    quota = max(1, min(round(TEST_SHARE * len(labels) / len(counts)), counts.min() // 2))
    mixes = np.zeros((groups.max() + 1, len(counts)), np.intp)
    np.add.at(mixes, (groups, labels), 1)
    taken, wanted = np.zeros(len(mixes), bool), np.full(len(counts), quota)
    order = rng.permutation(len(mixes))
    # First the groups that fit whole. If those fall short, a larger group's surplus is neither learned nor scored.
    for overfill in (False, True):
        for group in order[~taken[order]]:
            if mixes[group][wanted > 0].any() if overfill else (mixes[group] <= wanted).all():
                taken[group] = True
                wanted -= mixes[group]
    held = rng.permutation(np.flatnonzero(taken[groups]))
    scored = np.concatenate([held[labels[held] == label][:quota] for label in range(len(counts))])
    return Split(np.flatnonzero(~taken[groups]), np.sort(scored))
