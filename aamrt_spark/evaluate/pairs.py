"""Validity indices that need all pairwise distances. Runs on the driver, on a sample."""

import math

import numpy as np

from aamrt_spark.evaluate.centres import ratio
from aamrt_spark.evaluate.space import impute_means
from aamrt_spark.numeric.kernels import group_indicator

_ROUNDING = 1e-13
_BAND_ROWS = 32  # their distances stay in the processor's cache


def distances_between(points: np.ndarray) -> np.ndarray:
    """(rows, rows): Euclidean distances over the columns that both rows have.

    Each is scaled up for those columns' share of the variance; otherwise a row with missing values
    would be near every other. Two rows with no column in common are the root mean square distance
    apart.
    """
    from threadpoolctl import threadpool_limits  # scoring imports this module, and needs none

    centred, present = impute_means(points), (~np.isnan(points)).astype(float)
    squares, is_complete = centred**2, present.all()
    variances = squares.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    distances, total = np.empty((len(points), len(points))), variances.sum()
    with threadpool_limits(1):  # threads would spin between such small products
        for start in range(0, len(points), _BAND_ROWS):  # the upper triangle, and its mirror image
            band, rest = slice(start, start + _BAND_ROWS), slice(start, None)
            lengths = squares[band] @ present[rest].T + present[band] @ squares[rest].T
            squared = lengths - 2 * centred[band] @ centred[rest].T
            squared[squared < _ROUNDING * lengths] = 0.0
            if not is_complete:
                shared = present[band] * variances @ present[rest].T
                typical = np.full_like(squared, 2 * total)
                squared = np.divide(squared * total, shared, out=typical, where=shared > 0)
            distances[band, rest] = np.sqrt(squared, out=squared)
            distances[rest, band] = squared.T
    np.fill_diagonal(distances, 0.0)
    return distances


def silhouettes_of(distances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's: 0 if it is alone in its cluster, and NaN with one cluster or one for each row."""
    _, own, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(codes):
        return np.full(len(codes), np.nan)
    sums, rows = group_indicator(own, len(sizes)) @ distances, np.arange(len(codes))
    to_own = sums[own, rows] / np.maximum(sizes[own] - 1, 1)
    sums[own, rows] = np.inf
    to_next = (sums / sizes[:, None]).min(axis=0)
    larger = np.maximum(to_own, to_next)
    is_defined = (sizes[own] > 1) & (larger > 0)
    return np.divide(to_next - to_own, larger, out=np.zeros(len(codes)), where=is_defined)


def pair_indices(distances: np.ndarray, codes: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """The indices, and each row's silhouette. Every row must be in a cluster."""
    silhouettes = silhouettes_of(distances, codes)
    if np.isnan(silhouettes).all():
        return dict.fromkeys(("silhouette", "dunn", "hubert_gamma"), math.nan), silhouettes
    same = codes[:, None] == codes
    within, between = distances[np.triu(same, 1)], distances[np.triu(~same, 1)]
    return {
        "silhouette": float(silhouettes.mean()),
        "dunn": ratio(between.min(), within.max()),
        "hubert_gamma": _hubert_gamma(within, between),
    }, silhouettes


def _hubert_gamma(within: np.ndarray, between: np.ndarray) -> float:
    """The correlation, over pairs of rows, of their distance with being in different clusters."""
    every = np.concatenate([within, between])
    balance = math.sqrt(len(within) * len(between)) / len(every)
    return ratio((between.mean() - within.mean()) * balance, every.std())
