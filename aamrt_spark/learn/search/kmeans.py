"""k-means on sampled rows: the centres that guide trees. Centres are in the targets' channels."""

import numpy as np

from aamrt_spark.guides.kmeans import k_means
from aamrt_spark.numeric.kernels import group_indicator
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.rows import RowsInMemory

_RUNS = 24
_STEPS_TO_NEAREST = 10


def k_means_optima(rows: RowsInMemory, n_clusters: int, seed: int) -> list[np.ndarray]:
    """The centres of each distinct run, the lowest inertia first."""
    block = rows.block
    is_wide = block.encoding.projection is not None
    points = block.histogram_values[:, 1:] if is_wide else deviations(block, rows.criterion)
    by_error = {}
    for run_seed in np.random.default_rng(seed).integers(2**31, size=_RUNS).tolist():
        found = k_means(points, n_clusters, run_seed, weights=block.weights)
        by_error[float(f"{found.inertia_:.3e}")] = found.labels_
    return [_centres_of(by_error[error], rows) for error in sorted(by_error)]


def nearest_optimum(centres: np.ndarray, rows: RowsInMemory) -> np.ndarray:
    """Lloyd's algorithm from `centres`, under the model's error, where a missing value costs 0."""
    labels = np.zeros(0, dtype=int)
    for _ in range(_STEPS_TO_NEAREST):
        costs = rows.criterion.centre_costs(centres).T @ rows.block.values.T
        before, labels = labels, costs.argmin(axis=0)
        if np.array_equal(before, labels):
            break
        centres = _centres_of(labels, rows)
    return centres


def _centres_of(labels: np.ndarray, rows: RowsInMemory) -> np.ndarray:
    is_used = np.bincount(labels) > 0
    sums = group_indicator(labels, len(is_used), rows.block.weights) @ rows.block.values
    return rows.criterion.means(sums[is_used])
