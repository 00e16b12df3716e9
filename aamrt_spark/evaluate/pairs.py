"""Validity indices that need all pairwise distances. Runs on the driver, on a sample."""

import math

import numpy as np

from aamrt_spark.evaluate.centres import ratio
from aamrt_spark.evaluate.space import impute_means

_ROUNDING = 1e-13


def distances_between(points: np.ndarray) -> np.ndarray:
    """(rows, rows): Euclidean distances over the columns that both rows have.

    Each is scaled up for those columns' share of the variance; otherwise a row with missing values
    would be near every other. Two rows with no column in common are the root mean square distance
    apart.
    """
    centred, present = impute_means(points), (~np.isnan(points)).astype(float)
    squares = centred**2
    lengths = squares @ present.T
    lengths = lengths + lengths.T
    squared = lengths - 2 * centred @ centred.T
    squared[squared < _ROUNDING * lengths] = 0.0
    if not present.all():
        variances = squares.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        shared, total = present * variances @ present.T, variances.sum()
        typical = np.full_like(squared, 2 * total)
        squared = np.divide(squared * total, shared, out=typical, where=shared > 0)
    np.fill_diagonal(squared, 0.0)
    return np.sqrt(squared)


def pair_indices(distances: np.ndarray, codes: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """The indices, and each row's silhouette. Every row must be in a cluster."""
    from sklearn.metrics import silhouette_samples

    if not 1 < len(np.unique(codes)) < len(codes):
        undefined = dict.fromkeys(("silhouette", "dunn", "hubert_gamma"), math.nan)
        return undefined, np.full(len(codes), np.nan)
    silhouettes = silhouette_samples(distances, codes, metric="precomputed")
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
