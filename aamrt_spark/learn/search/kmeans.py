"""k-means on sampled rows: the centres that guide trees. Centres are in the targets' channels."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from aamrt_spark.backends.executor.kernels import group_indicator
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.rows import RowsInMemory

_RUNS = 24
_ITERATIONS = 30


def k_means_optima(rows: RowsInMemory, n_clusters: int, seed: int) -> list[np.ndarray]:
    """The centres of each distinct run, the lowest inertia first."""
    block = rows.block
    is_wide = block.encoding.projection is not None
    points = block.histogram_values[:, 1:] if is_wide else deviations(block, rows.criterion)
    by_error = {}
    for run_seed in np.random.default_rng(seed).integers(2**31, size=_RUNS).tolist():
        k_means = KMeans(
            min(n_clusters, len(block)), n_init=1, max_iter=_ITERATIONS, random_state=run_seed
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than centres
            labels = k_means.fit_predict(points, sample_weight=block.weights)
        by_error[float(f"{k_means.inertia_:.3e}")] = _centres_of(labels, rows)
    return [by_error[error] for error in sorted(by_error)]


def nearest_optimum(centres: np.ndarray, rows: RowsInMemory) -> np.ndarray:
    """Lloyd's algorithm from `centres`, under the model's error, where a missing value costs 0."""
    for _ in range(_ITERATIONS // 3):
        costs = rows.block.values @ rows.criterion.centre_costs(centres)
        centres = _centres_of(costs.argmin(axis=1), rows)
    return centres


def _centres_of(labels: np.ndarray, rows: RowsInMemory) -> np.ndarray:
    is_used = np.bincount(labels) > 0
    sums = group_indicator(labels, len(is_used), rows.block.weights) @ rows.block.values
    return rows.criterion.means(sums[is_used])
