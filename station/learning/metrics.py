"""The published measures, from confusion matrices: a row for each true grade and a column for each given one."""

import numpy as np
from numpy.typing import NDArray

from station.learning.groups import Numbers
from station.learning.scores import accuracy_interval, percent

METRICS = {
    "accuracy": "accuracy",
    "error_rate": "error rate",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "F1",
    "mcc": "MCC",
    "accuracy_one_against_rest": "accuracy, one against rest",
}
"""All but the first two take each grade against the rest, and average over the grades."""
_RESAMPLES = 2000
_Array = NDArray[np.float64]


def confusion_of(labels: Numbers, given: Numbers, grades: int) -> Numbers:
    return np.bincount(labels * grades + given, minlength=grades**2).reshape(grades, grades)


def measures(confusion: Numbers | _Array) -> dict[str, _Array]:
    """Of one matrix or a stack of them. A grade's ratio with nothing to divide by counts as 0, as in scikit-learn."""
    counts = confusion.astype(np.float64)
    hit, total = np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=(-2, -1))[..., None]
    true, given = counts.sum(axis=-1), counts.sum(axis=-2)
    passed = total - true - given + hit

    def macro(above: _Array, below: _Array) -> _Array:
        return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below > 0).mean(axis=-1))

    accuracy = np.asarray((hit / total).sum(axis=-1))
    return {
        "accuracy": accuracy,
        "error_rate": 1 - accuracy,
        "sensitivity": macro(hit, true),
        "specificity": macro(passed, total - true),
        "precision": macro(hit, given),
        "f1": macro(2 * hit, true + given),
        "mcc": macro(hit * total - true * given, np.sqrt(true * given * (total - true) * (total - given))),
        "accuracy_one_against_rest": macro(hit + passed, total),
    }


def intervals(labels: Numbers, given: Numbers, groups: Numbers, grades: int) -> dict[str, tuple[float, float]]:
    """95%, by resampling whole groups: neither look-alikes nor a slab scored in several splits count as news."""
    groups = np.unique(groups, return_inverse=True)[1]
    count, cells, rng = groups.max() + 1, labels * grades + given, np.random.default_rng(0)
    draws = (np.bincount(rng.integers(count, size=count), minlength=count)[groups] for _ in range(_RESAMPLES))
    stack = np.stack([np.bincount(cells, times, grades**2) for times in draws]).reshape(-1, grades, grades)
    found = {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in measures(stack).items()}
    low, high = accuracy_interval((labels == given).astype(np.intp), groups)
    found |= {"accuracy": [low, high], "error_rate": [1 - high, 1 - low]}
    return {name: (ends[0], ends[1]) for name, ends in found.items()}


def written(metric: str, value: float) -> str:
    return f"{value:.2f}" if metric == "mcc" else percent(value)
