"""INT8 helps some networks and CPUs and hurts others, so it is used only where a trial shows that it helps."""

from collections.abc import Callable, Sequence
from functools import partial
from time import process_time

import numpy as np

from station.grading.runtime import open_session
from station.imaging.pictures import Frame
from station.learning.integers import in_integers
from station.learning.trunks import Trunk, pool

MIN_SPEED_UP = 1.2
# Heads are fitted on the INT8 features, so these need only follow the fp32 ones from slab to slab.
_MIN_CORRELATION = 0.9
_FEWEST_ROUNDS, _MOST_ROUNDS, _ENOUGH_S = 3, 15, 3.0


def quantise(trunk: Trunk, pictures: Sequence[Frame]) -> Trunk:
    return Trunk(trunk.entry, in_integers(trunk.model, (np.ascontiguousarray(one[None]) for one in pictures)))


def quicker_of(trunk: Trunk, pictures: Sequence[Frame]) -> Trunk:
    """The trunk in INT8 if that is faithful and clearly quicker on this CPU, or else as it is."""
    small = quantise(trunk, pictures)
    sessions = [open_session(one.model, threads=1) for one in (trunk, small)]
    exact, rough = (features - features.mean(axis=0) for features in (pool(one, pictures) for one in sessions))
    correlation = (exact * rough).sum() / (np.linalg.norm(exact) * np.linalg.norm(rough) + 1e-12)
    slow, quick = least_ms([partial(pool, session, pictures[:1]) for session in sessions])
    return small if correlation >= _MIN_CORRELATION and slow >= MIN_SPEED_UP * quick else trunk


def least_ms(rivals: Sequence[Callable[[], object]]) -> list[float]:
    """The least processor time of interleaved runs: the measure that other work on the machine disturbs least."""

    def seconds(rival: Callable[[], object]) -> float:
        started = process_time()
        rival()
        return process_time() - started

    rounds: list[list[float]] = []
    while len(rounds) < _FEWEST_ROUNDS or (len(rounds) < _MOST_ROUNDS and np.sum(rounds) < _ENOUGH_S):
        rounds.append([seconds(rival) for rival in rivals])
    return [1000 * min(own) for own in zip(*rounds, strict=True)]
