"""From pooled features to grades: a ridge regression a member, and one calibration for the ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize_scalar

from station.grading.familiarity import Floats
from station.grading.member import softmax
from station.learning.groups import Numbers


@dataclass(frozen=True)
class Head:
    weights: Floats
    """Feature x grade."""
    bias: Floats
    hidden: tuple[Head, ...] = ()
    """A published network's dense layers, each followed by a ReLU, through which the features pass first."""

    def logits(self, features: Floats) -> Floats:
        for layer in self.hidden:
            features = np.maximum(layer.logits(features), 0)
        return np.asarray(features @ self.weights + self.bias)

    def sharpened(self, factor: float) -> Head:
        return Head(self.weights * np.float32(factor), self.bias * np.float32(factor), self.hidden)


def standardise(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Slab x flip x feature as standard rows, with their centre and scale. The rows' mean square length is about 1."""
    rows = features.reshape(-1, features.shape[-1])
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    # The floor keeps a channel that hardly ever fires from deciding alone on the day that it does.
    scale = (spread + 0.05 * spread.mean() + 1e-6) * np.float32(np.sqrt(rows.shape[1]))
    return (rows - centre) / scale, centre, scale


def fit_head(features: Floats, labels: Numbers, grades: int, ridge: float) -> Head:
    """`features` is slab x flip x feature, and every flip is an example."""
    rows, centre, scale = standardise(features)
    targets = np.eye(grades, dtype=np.float32)[np.repeat(labels, features.shape[1])]
    shares = targets.mean(axis=0)
    # Two forms of one solution: take the one with the smaller matrix.
    if len(rows) < rows.shape[1]:
        weights = rows.T @ _solve(rows @ rows.T, targets - shares, ridge)
    else:
        weights = _solve(rows.T @ rows, rows.T @ (targets - shares), ridge)
    weights /= scale[:, None]
    return Head(weights, shares - centre @ weights)


def _solve(gram: Floats, right: Floats, ridge: float) -> Floats:
    return np.asarray(solve(gram + ridge * np.eye(len(gram)), right, assume_a="pos"), np.float32)


def calibrate(logits: Sequence[Floats], labels: Numbers) -> float:
    """The factor on every member's out-of-fold logits at which the plain mean of their probabilities is truest."""
    stacked = np.stack(logits)
    slabs, grades = stacked.shape[1:]
    # Laplace's rule: a few slabs, all graded right, are no proof of certainty.
    targets = (np.eye(grades)[labels] * slabs + 1 / grades) / (slabs + 1)

    def surprise(log_factor: float) -> float:
        mean = softmax(stacked * np.exp(log_factor)).mean(axis=0)
        return float(-(targets * np.log(mean + 1e-12)).sum())

    return float(np.exp(minimize_scalar(surprise, bounds=(-2, 5), method="bounded").x))
