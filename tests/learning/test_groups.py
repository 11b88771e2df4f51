import numpy as np

from station.learning.groups import deal_folds, find_groups, vein_pattern
from station.simulator.slabs import draw_slab


def patterns(count):
    return np.random.default_rng(0).standard_normal((count, 40, 72), np.float32)


def test_slab_is_grouped_with_its_flipped_shifted_and_darker_twin():
    slabs = [draw_slab("C", seed) for seed in range(6)]
    twin = (np.roll(slabs[2][::-1], 25, axis=1) * 0.7).astype(np.uint8)
    groups = find_groups(np.stack([vein_pattern(slab) for slab in [*slabs, twin]]), [""] * 7)
    assert groups[6] == groups[2]
    assert len(set(groups)) >= 4


def test_named_groups_are_kept_and_an_unnamed_slab_joins_its_look_alike():
    veins = patterns(5)
    veins[2], veins[4] = veins[0], veins[3]
    groups = find_groups(veins, ["x", "x", "y", "z", ""])
    assert groups[0] == groups[1] != groups[2] != groups[3] == groups[4]


def test_what_every_picture_shares_joins_nothing():
    veins = patterns(30)
    veins[:, 5:9] += 20
    assert len(set(find_groups(veins, [""] * 30))) == 30


def test_folds_keep_groups_whole_and_grades_even():
    groups = np.repeat(np.arange(90), np.random.default_rng(0).integers(1, 5, 90))
    labels = groups % 3
    folds = deal_folds(labels, groups, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in range(90))
    assert all(np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 2 for label in range(3))
    assert not np.array_equal(folds, deal_folds(labels, groups, 5, seed=1))


def test_no_fold_is_empty_when_groups_are_few():
    assert sorted(set(deal_folds(np.array([0, 0, 1, 1]), np.array([5, 5, 7, 9]), 10))) == [0, 1, 2]
