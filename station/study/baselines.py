"""Karaali and Eminagaoglu's five classical baselines."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from station.grading.familiarity import Floats
from station.learning.groups import Numbers


def _mlp(hidden: tuple[int, ...], rate: float, momentum: float, seed: int) -> Any:
    return MLPClassifier(
        hidden,
        activation="logistic",
        solver="sgd",
        batch_size=16,
        learning_rate_init=rate,
        momentum=momentum,
        nesterovs_momentum=False,
        max_iter=500,
        # Sigmoid layers sit on a plateau at first, which the usual rule would take for the end.
        n_iter_no_change=100,
        random_state=seed,
    )


BASELINES: dict[str, Callable[[int], Any]] = {
    "naive-bayes": lambda seed: GaussianNB(),
    "nearest-neighbour": lambda seed: KNeighborsClassifier(1),
    "tree": lambda seed: DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed),
    "mlp-64": lambda seed: _mlp((64,), 0.1, 0.2, seed),
    "mlp-256-128": lambda seed: _mlp((256, 128), 0.03, 0.1, seed),
}


def try_baseline(name: str, features: Floats, labels: Numbers, kept: Numbers, scored: Numbers, seed: int) -> Floats:
    """The probabilities of the `scored` slabs. Every grade must be among the `kept` ones."""
    model = make_pipeline(StandardScaler(), BASELINES[name](seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Got `batch_size`")
        model.fit(features[kept], labels[kept])
    return np.asarray(model.predict_proba(features[scored]), np.float32)
