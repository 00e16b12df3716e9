"""Weighted counts and quantiles of a sampled column. A weight of 3 acts as three rows."""

import numpy as np


def value_counts(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted, and the weight of each."""
    if weights is None:
        return np.unique(values, return_counts=True)
    distinct, positions = np.unique(values, return_inverse=True)
    return distinct, np.bincount(positions, weights, len(distinct))


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1. Equal values share the mean of theirs."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[positions]


def median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The upper median, so that it is one of the values."""
    if weights is None:
        return float(np.partition(values, len(values) // 2)[len(values) // 2])
    distinct, counts = value_counts(values, weights)
    return float(distinct[np.searchsorted(np.cumsum(counts), counts.sum() / 2, side="right")])


def quartile_range(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The interquartile range, as `np.percentile` would give it for the repeated rows."""
    distinct, counts = value_counts(values, weights)
    cumulative = np.cumsum(counts / min(1.0, counts.mean()))
    places = (cumulative[-1] - 1) * np.array([0.25, 0.75])
    below, above = (
        distinct.take(np.searchsorted(cumulative, step(places), side="right"), mode="clip")
        for step in (np.floor, np.ceil)
    )
    low, high = below + (above - below) * (places % 1)
    return float(high - low)
