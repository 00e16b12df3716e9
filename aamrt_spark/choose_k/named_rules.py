"""The textbook rules for choosing among partitions of several sizes."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from aamrt_spark.guides.kmeans import k_means_labels, within_error

# The gap statistic and the silhouette are computed on a sample of at most this many rows.
SAMPLE_ROWS = 2000
N_REFERENCES = 10

# Clusters a matrix at each of the sizes, giving size -> labels.
Partitioner = Callable[[np.ndarray, Sequence[int]], dict[int, np.ndarray]]


def choose_by_rule(
    rule: str,
    matrix: np.ndarray,
    partitions: dict[int, np.ndarray],
    seed: int,
    partition: Partitioner | None = None,
) -> tuple[int, dict[int, float]]:
    """The size that `rule` picks, and its score at each size where it is defined.

    `matrix` is (n, m) without NaN, and `partitions` maps each size to its labels. When no size has
    a score the largest is returned. The gap statistic clusters its reference tables with
    `partition`, which should be the method that made `partitions`; the default is k-means.
    """
    partitions = dict(sorted(partitions.items()))
    if rule == "gap":
        gaps = _gaps(matrix, partitions, seed, partition)
        chosen = _one_standard_error_rule(gaps) if gaps else max(partitions)
        return chosen, {size: gap for size, (gap, _) in gaps.items()}
    if rule == "elbow":
        scores = _elbow(matrix, partitions)
    elif rule == "calinski_harabasz":
        scores = _calinski_harabasz(matrix, partitions)
    else:
        scores = _silhouettes(matrix, partitions, seed)
    return max(scores, key=scores.__getitem__, default=max(partitions)), scores


def gap_statistic(
    matrix: np.ndarray, labels: np.ndarray, seed: int, partition: Partitioner | None = None
) -> tuple[float, float]:
    """One labelling's gap statistic and standard error; NaN if the rows are too few or alike."""
    size = len(np.unique(labels))
    return _gaps(matrix, {size: labels}, seed, partition).get(size, (np.nan, np.nan))


def _gaps(
    matrix: np.ndarray, partitions: dict[int, np.ndarray], seed: int, partition: Partitioner | None
) -> dict[int, tuple[float, float]]:
    """The gap statistic (Tibshirani et al.), against a uniform box on the principal axes."""
    rng = np.random.default_rng(seed)
    rows = _sample_rows(len(matrix), rng)
    centred = matrix[rows] - matrix[rows].mean(axis=0)
    sizes = [size for size in partitions if size < len(rows)]
    if not sizes or not np.ptp(centred, axis=0).any():
        return {}
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    rotated = centred @ axes.T
    floor = _error_floor(centred)

    reference_logs: dict[int, list[float]] = {size: [] for size in sizes}
    for _ in range(N_REFERENCES):
        reference = rng.uniform(rotated.min(axis=0), rotated.max(axis=0), rotated.shape) @ axes
        if partition is None:
            found = {size: k_means_labels(reference, size, rng) for size in sizes}
        else:
            found = partition(reference, sizes)
        for size in found.keys() & reference_logs.keys():
            reference_logs[size].append(np.log(max(within_error(reference, found[size]), floor)))
    return {
        size: (
            float(
                np.mean(logs) - np.log(max(within_error(centred, partitions[size][rows]), floor))
            ),
            float(np.std(logs) * np.sqrt(1 + 1 / len(logs))),
        )
        for size, logs in reference_logs.items()
        if logs
    }


def _one_standard_error_rule(gaps: dict[int, tuple[float, float]]) -> int:
    sizes = list(gaps)
    for size, following in pairwise(sizes):
        next_gap, next_error = gaps[following]
        if gaps[size][0] >= next_gap - next_error:
            return size
    return sizes[-1]


def _elbow(matrix: np.ndarray, partitions: dict[int, np.ndarray]) -> dict[int, float]:
    """How far the error curve lies below the chord between its ends, as a share of its fall."""
    sizes = list(partitions)
    errors = [within_error(matrix, labels) for labels in partitions.values()]
    fall = errors[0] - errors[-1]
    if fall <= 0:
        return {}
    return {
        size: (errors[0] - error) / fall - (size - sizes[0]) / (sizes[-1] - sizes[0])
        for size, error in zip(sizes[1:-1], errors[1:-1], strict=True)
    }


def _calinski_harabasz(matrix: np.ndarray, partitions: dict[int, np.ndarray]) -> dict[int, float]:
    total = within_error(matrix, np.zeros(len(matrix), dtype=int))
    floor = _error_floor(matrix)
    scores = {}
    for size, labels in partitions.items():
        if 1 < size < len(matrix) and total > 0:
            within = max(within_error(matrix, labels), floor)
            scores[size] = (total - within) / (size - 1) / (within / (len(matrix) - size))
    return scores


def _silhouettes(
    matrix: np.ndarray, partitions: dict[int, np.ndarray], seed: int
) -> dict[int, float]:
    from sklearn.metrics import pairwise_distances, silhouette_score

    rows = _sample_rows(len(matrix), np.random.default_rng(seed))
    distances = pairwise_distances(matrix[rows])
    return {
        size: float(silhouette_score(distances, labels[rows], metric="precomputed"))
        for size, labels in partitions.items()
        if 1 < len(np.unique(labels[rows])) < len(rows)
    }


def _sample_rows(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(n_rows)[:SAMPLE_ROWS])


def _error_floor(matrix: np.ndarray) -> float:
    """A stand-in for the zero error of a perfect partition, which keeps its score finite."""
    return 1e-12 * len(matrix) * float(matrix.var(axis=0).sum())
