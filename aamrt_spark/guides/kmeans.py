"""Plain k-means segmentations, for tables whose number of clusters is not evident."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from aamrt_spark.guides.lloyd import KMeans
from aamrt_spark.guides.points import draw_seed
from aamrt_spark.numeric.kernels import group_indicator

_TOLERANCE = 1e-3


def count_distinct_rows(matrix: np.ndarray) -> int:
    """Distinct rows, where those that differ only by rounding error count as one."""
    centred = matrix - matrix.mean(axis=0)
    extent = np.abs(centred).max(initial=0)
    if extent == 0:
        return 1
    # Adding zero turns -0.0 into 0.0.
    return len({row.tobytes() for row in np.round(centred / extent, 6) + 0.0})


def k_means_labels(
    matrix: np.ndarray, size: int, rng: np.random.Generator, n_starts: int = 1
) -> np.ndarray:
    """Labels of `size` clusters, or of fewer when there are not so many distinct rows."""
    if count_distinct_rows(matrix[: 4 * size]) < size:
        size = min(size, count_distinct_rows(matrix))
    if size == 1:
        return np.zeros(len(matrix), dtype=int)
    return KMeans(matrix, _TOLERANCE).run(size, draw_seed(rng), n_starts).labels


def cluster_means(matrix: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each cluster that occurs, and each row's position among those means."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return group_indicator(own, len(sizes)) @ matrix / sizes[:, None], own


def within_error(matrix: np.ndarray, labels: np.ndarray) -> float:
    """The sum of squared distances from rows to their cluster's mean."""
    means, own = cluster_means(matrix, labels)
    return float(((matrix - means[own]) ** 2).sum())


def centroid_silhouette(matrix: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette, with distances to cluster means standing for distances to rows."""
    means, own = cluster_means(matrix, labels)
    if len(means) < 2:
        return 0.0
    distances = np.array([np.linalg.norm(matrix - mean, axis=1) for mean in means])
    rows = np.arange(len(matrix))
    to_own = distances[own, rows]
    distances[own, rows] = np.inf
    to_next = distances.min(axis=0)
    return float(np.mean((to_next - to_own) / np.maximum(np.maximum(to_own, to_next), 1e-300)))


def segment_silhouettes(
    matrix: np.ndarray, sizes: Iterable[int], rng: np.random.Generator
) -> dict[int, float]:
    """The centroid silhouette of k-means at each size."""
    return {
        size: centroid_silhouette(matrix, k_means_labels(matrix, size, rng, n_starts=3))
        for size in sizes
    }
