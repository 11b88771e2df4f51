"""DeepMarbleVision's check of the labels: a voting ensemble on LBP features, out of fold."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from station.grading.familiarity import Floats
from station.learning.groups import Numbers, deal_folds
from station.learning.progress import Progress, silently

_FOLDS = 5


def _voters(slabs: int) -> Any:
    voters = [
        ("linear", LogisticRegression(max_iter=1000, class_weight="balanced")),
        ("forest", RandomForestClassifier(100, min_samples_leaf=2, class_weight="balanced", random_state=0)),
        ("neighbours", KNeighborsClassifier(min(7, slabs), weights="distance")),
    ]
    return make_pipeline(StandardScaler(), VotingClassifier(voters, voting="soft"))


def second_opinions(features: Floats, labels: Numbers, groups: Numbers, progress: Progress = silently) -> Floats:
    """Slab x grade: the mean vote of models that learned nothing from the slab's group. Zeros where there are none."""
    folds = deal_folds(labels, groups, _FOLDS)
    votes = np.zeros((len(labels), labels.max() + 1), np.float32)
    for fold in progress(np.unique(folds).tolist(), "Checking the labels"):
        own = folds == fold
        if len(known := np.unique(labels[~own])) > 1:
            model = _voters(int((~own).sum())).fit(features[~own], labels[~own])
            votes[np.ix_(np.flatnonzero(own), known)] = model.predict_proba(features[own])
    return votes
