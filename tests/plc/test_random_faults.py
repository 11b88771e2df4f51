"""The promise under random faults. benchmarks/handshake.py runs the same lines for a million slabs."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.plc.world import FAULTS, Line, World


@pytest.mark.parametrize("first_seed", range(4), ids=["hardware", "software", "hardware, clock", "software, clock"])
def test_no_slab_gets_anothers_grade_and_most_get_their_own(first_seed):
    counts = Counter()
    for seed in range(first_seed, 20, 4):
        referee = World(seed).run(750)
        assert not referee.breaches, f"seed {seed}"
        counts += referee.counts
    assert counts["slabs"] == 3750
    assert counts["graded"] > 0.7 * counts["slabs"]
    assert FAULTS.keys() <= counts.keys()


@pytest.mark.parametrize("seed", range(8))
def test_no_slab_gets_anothers_grade_when_faults_never_let_up(seed):
    referee = World(seed, dict.fromkeys(FAULTS, 0.02)).run(300)
    assert not referee.breaches
    assert referee.counts["graded"]


@pytest.mark.parametrize("seed", range(16))
def test_documented_time_in_the_zone_is_enough_for_every_slab(seed):
    referee = World(seed, {"product change": 0.5}, replace(Line.from_seed(seed), slack=1)).run(100)
    assert not referee.breaches
    assert referee.counts["graded"] == 100


def test_a_seed_always_gives_the_same_run():
    assert World(5).run(200).counts == World(5).run(200).counts
