"""Detect groups that overlap too much to leave a dip in density.

The table is compared with reference tables that have the same values in each column and the same
correlations, but no groups (a Gaussian copula).
"""

from __future__ import annotations

import numpy as np

from aamrt_spark.guides.kmeans import k_means_labels, within_error
from aamrt_spark.guides.tidy.skew import unskew

_MAX_ROWS, _MAX_COLUMNS = 1500, 40  # k-means runs 51 times
_N_REFERENCES = 16  # enough to estimate their spread
_MATCHING_ROUNDS = 2  # after which the correlations hardly move
# By number of clusters, the least gap statistic that counts. With more than two, k-means also gains
# from the corners of a cloud that has none.
_MIN_GAPS = {2: 0.03, 3: 0.08, 4: 0.08}
_MIN_GAP_SCORE = 4.0  # standard errors; high, since the references imitate the table only roughly


def copula_gap(values: np.ndarray, rng: np.random.Generator) -> float | None:
    """How much lower k-means' log error is than on the references; None unless it is clearly so.

    `values` must be standardised, complete and in random order.
    """
    values = unskew(values[:_MAX_ROWS, rng.permutation(values.shape[1])[:_MAX_COLUMNS]])
    values = values - values.mean(axis=0)
    _, spreads, axes = np.linalg.svd(values, full_matrices=False)
    ordered, covariance_root = np.sort(values, axis=0), axes.T * spreads @ axes
    references = [
        _log_errors(_reference(ordered, covariance_root, rng), rng) for _ in range(_N_REFERENCES)
    ]
    gaps = np.mean(references, axis=0) - _log_errors(values, rng)
    errors = np.std(references, axis=0, ddof=1)
    is_clear = gaps >= np.maximum([*_MIN_GAPS.values()], _MIN_GAP_SCORE * errors)
    return float(gaps[is_clear].max()) if is_clear.any() else None


def _reference(
    ordered: np.ndarray, covariance_root: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Start from Gaussian noise, and impose the covariance and the sorted values in turn."""
    table = rng.normal(size=ordered.shape)
    for _ in range(_MATCHING_ROUNDS):
        left, _, right = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
        order = (left @ right @ covariance_root).argsort(axis=0)
        np.put_along_axis(table, order, ordered, axis=0)
    return table


def _log_errors(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    errors = [within_error(values, k_means_labels(values, size, rng)) for size in _MIN_GAPS]
    return np.log(np.maximum(errors, 1e-300))
