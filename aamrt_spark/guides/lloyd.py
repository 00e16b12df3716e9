"""k-means: greedy k-means++ starts, then Lloyd's algorithm.

It makes the same draws and steps as scikit-learn's `KMeans`, whose import alone takes as long as a
fit of a small table, and whose checks take as long as a run on a few thousand rows.
"""

from typing import NamedTuple

import numpy as np

from aamrt_spark.numeric.kernels import group_indicator

_MAX_STEPS = 30
_SAME_ERROR = 1e-12  # relative


class Clustering(NamedTuple):
    labels: np.ndarray
    error: float


class KMeans:
    """A run ends when its centres' squared moves are within `tolerance` of a column's variance."""

    def __init__(self, points: np.ndarray, tolerance: float, weights: np.ndarray | None = None):
        self._weights = np.ones(len(points)) if weights is None else weights
        self._points = np.subtract(points, points.mean(axis=0), order="C", dtype=float)
        self._columns = np.ascontiguousarray(self._points.T)
        self._weighted = self._points if weights is None else self._points * weights[:, None]
        self._lengths = _squared_lengths(self._points)
        self._least_move = tolerance * self._lengths.mean() / points.shape[1]

    def run(self, size: int, seed: int, n_starts: int = 1) -> Clustering:
        """The best of the starts. With too few distinct rows, some labels go unused."""
        rng = np.random.RandomState(seed)
        runs = [self._descend(self._start(size, rng)) for _ in range(n_starts)]
        least = min(run.error for run in runs)
        return next(run for run in runs if run.error <= least * (1 + _SAME_ERROR))

    def _start(self, size: int, rng: np.random.RandomState) -> np.ndarray:
        """Each further centre is the best of a few rows, drawn by their squared distance."""
        weights, n_trials = self._weights, 2 + int(np.log(size))
        chosen = [rng.choice(len(weights), p=weights / weights.sum())]
        (nearest,) = self._squared_distances(self._points[chosen])
        for _ in range(size - 1):
            draws = rng.uniform(size=n_trials) * (nearest @ weights)
            trials = np.minimum((weights * nearest).cumsum().searchsorted(draws), len(weights) - 1)
            distances = self._squared_distances(self._points[trials])
            np.minimum(distances, nearest, out=distances)
            best = (distances @ weights).argmin()
            chosen.append(trials[best])
            nearest = distances[best]
        return self._points[chosen]

    def _descend(self, centres: np.ndarray) -> Clustering:
        size, labels = len(centres), self._nearest(centres)
        sums = group_indicator(labels, size) @ self._weighted
        numbers = np.arange(size)[:, None]
        for _ in range(_MAX_STEPS):
            before, centres = centres, self._means(sums, labels, centres)
            old, labels = labels, self._nearest(centres)
            moved = np.flatnonzero(labels != old)
            if not len(moved) or np.square(centres - before).sum() <= self._least_move:
                break
            changes = np.subtract(labels[moved] == numbers, old[moved] == numbers, dtype=float)
            sums += changes @ self._weighted.take(moved, axis=0)
        return Clustering(labels, float(self._errors(centres, labels) @ self._weights))

    def _means(self, sums: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """An empty cluster takes the row that is furthest from its centre."""
        weights = np.bincount(labels, self._weights, len(sums))
        if weights.all():
            return sums * (1 / weights)[:, None]
        empty, errors = np.flatnonzero(weights == 0), self._errors(centres, labels)
        if errors.any():
            labels = labels.copy()
            labels[np.argsort(-errors, kind="stable")[: len(empty)]] = empty
            sums = group_indicator(labels, len(sums)) @ self._weighted
            weights = np.bincount(labels, self._weights, len(sums))
        return np.divide(sums, weights[:, None], out=centres.copy(), where=weights[:, None] > 0)

    def _nearest(self, centres: np.ndarray) -> np.ndarray:
        costs = (-2 * centres) @ self._columns
        costs += _squared_lengths(centres)[:, None]
        return first_least(costs)

    def _squared_distances(self, centres: np.ndarray) -> np.ndarray:
        distances = (-2 * centres) @ self._columns
        distances += _squared_lengths(centres)[:, None]
        distances += self._lengths
        return np.maximum(distances, 0, out=distances)

    def _errors(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        offsets = centres.take(labels, axis=0)
        offsets -= self._points
        return _squared_lengths(offsets)


def first_least(costs: np.ndarray) -> np.ndarray:
    """`costs.argmin(axis=0)`, several times faster where the lines are few and long."""
    size = len(costs)
    from_end = np.arange(size, 0, -1, dtype=np.min_scalar_type(size))[:, None]
    return size - ((costs == costs.min(axis=0)) * from_end).max(axis=0).astype(np.intp)


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
