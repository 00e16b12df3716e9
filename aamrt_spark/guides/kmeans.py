"""k-means by scikit-learn, and the error of any labelling."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from aamrt_spark.numeric.kernels import group_indicator

MAX_STEPS = 30  # of Lloyd's algorithm or of EM; later ones move hardly a label


def k_means(
    points: np.ndarray, size: int, seed: int, n_starts: int = 1, weights: np.ndarray | None = None
) -> KMeans:
    """With too few distinct rows, some labels go unused."""
    model = KMeans(min(size, len(points)), n_init=n_starts, max_iter=MAX_STEPS, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(points, sample_weight=weights)


def k_means_labels(
    points: np.ndarray, size: int, rng: np.random.Generator, n_starts: int = 1
) -> np.ndarray:
    return k_means(points, size, int(rng.integers(2**31)), n_starts).labels_


def group_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the mean of its group."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return (group_indicator(own, len(sizes)) @ points / sizes[:, None])[own]


def within_error(points: np.ndarray, labels: np.ndarray) -> float:
    """The sum of squared distances from rows to their group's mean."""
    return float(((points - group_means(points, labels)) ** 2).sum())
