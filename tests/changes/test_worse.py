"""The rule for "clearly worse", on simulated models whose true accuracy is known."""

import numpy as np
import pytest

from station.learning.vetting.worse import ENSEMBLE_MARGIN, MEMBER_MARGIN, clearly_fewer, why_worse

TRUTH = np.repeat(np.arange(3), 20)


def grades(rng, accuracy):
    return np.where(rng.random(60) < accuracy, TRUTH, (TRUTH + rng.integers(1, 3, 60)) % 3)


def share_refused(new, accuracy, margin):
    """The two err independently, which is the hardest case: real models find the same slabs hard."""
    rng = np.random.default_rng(0)
    return np.mean([why_worse(new(rng), grades(rng, accuracy), TRUTH, 3, margin) is not None for _ in range(400)])


@pytest.mark.parametrize("accuracy", [0.65, 0.8, 0.97])
def test_equally_good_model_passes(accuracy):
    assert share_refused(lambda rng: grades(rng, accuracy), accuracy, ENSEMBLE_MARGIN) <= 0.01


@pytest.mark.parametrize("accuracy", [0.65, 0.97])
@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_member_with_shuffled_classes_is_refused(accuracy, order):
    assert share_refused(lambda rng: np.array(order)[grades(rng, accuracy)], accuracy, MEMBER_MARGIN) >= 0.95


@pytest.mark.parametrize("accuracy", [0.65, 0.97])
def test_member_that_guesses_is_refused(accuracy):
    assert share_refused(lambda rng: rng.integers(3, size=60), accuracy, MEMBER_MARGIN) >= 0.95


def test_model_that_loses_a_quarter_of_the_slabs_is_refused():
    assert share_refused(lambda rng: grades(rng, 0.7), 0.97, ENSEMBLE_MARGIN) >= 0.9


def test_a_handful_of_pictures_proves_nothing():
    truth = np.array([0, 1, 2, 0])
    assert why_worse(np.array([0, 1, 0, 1]), truth, truth, 3, ENSEMBLE_MARGIN) is None


def test_only_a_model_that_gives_under_half_as_many_lanes_is_refused_for_that():
    every = np.ones(60, bool)
    assert clearly_fewer(np.arange(60) < 25, every)
    assert not clearly_fewer(np.arange(60) < 40, every)
