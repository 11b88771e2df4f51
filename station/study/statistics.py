"""Whether two models differ, and how well a network's features part the grades."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from station.grading.familiarity import Floats
from station.learning.groups import Numbers


@dataclass(frozen=True)
class Difference:
    mean: float
    p: float | None
    """Of the two-sided paired t-test, as published. None with one split, or where every split differs alike."""
    corrected_p: float | None
    """With Nadeau and Bengio's allowance for splits that share their slabs."""


def paired_test(first: Sequence[float], second: Sequence[float], scored_per_kept: float) -> Difference:
    """Of `first` minus `second`, which have a value for each split."""
    gaps = np.subtract(first, second)
    if np.ptp(gaps) < 1e-12:
        return Difference(float(gaps.mean()), None, None)

    def p(share_of_variance: float) -> float:
        return float(2 * stats.t.sf(abs(gaps.mean()) / np.sqrt(share_of_variance * gaps.var(ddof=1)), len(gaps) - 1))

    return Difference(float(gaps.mean()), p(1 / len(gaps)), p(1 / len(gaps) + scored_per_kept))


def embed(features: Floats, labels: Numbers) -> tuple[Floats, float] | None:
    """t-SNE with the published settings, and its silhouette. None where there are too few distinct slabs."""
    if len(np.unique(features, axis=0)) < 4 or not 2 <= len(np.unique(labels)) < len(labels):
        return None
    reduced = PCA(min(50, *features.shape), random_state=0).fit_transform(features)
    points = TSNE(
        method="barnes_hut",
        perplexity=min(30, len(features) - 1),
        early_exaggeration=4,
        learning_rate=500,
        max_iter=1000,
        random_state=0,
    ).fit_transform(reduced)
    return np.asarray(points, np.float32), float(silhouette_score(points, labels))
