"""Where a quantitative column's bin edges go. Runs on the driver, on the sample.

A column with no more distinct values than bins gets an edge between each pair. Otherwise half the
edges are quantiles, which follow the rows, and half are evenly spaced, which find the gaps between
clusters and the small groups in the tails.
"""

import sys
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from aamrt_spark.binning.rounding import roundest
from aamrt_spark.model.columns import EPOCH, MICROSECONDS_A_DAY, Column
from aamrt_spark.model.features import TIME_TYPES

# Guard edges lie up to this many sample ranges beyond the sample, so that a distant group that the
# sample missed can still be split off.
_GUARD_DISTANCES = (1 / 32, 1 / 2, 4, 32)
_SLACK = 0.3  # how far towards its neighbours an edge may move to become round


def place_edges(
    column: Column, values: np.ndarray, counts: np.ndarray, max_bins: int, complete: bool
) -> np.ndarray:
    """Sorted keys, given the distinct `values`. `complete` says that no other values exist."""
    budget = max_bins - 1
    if len(values) == 0:
        return values
    low, high = column.unpack(values[[0, -1]])
    guards = [] if complete else _guard_edges(column, low, high)
    if len(values) <= max_bins:
        edges = _edges_in_gaps(column, values, np.arange(len(values) - 1), 0, 0)
        if not complete:
            for extra in (*guards, *_unseen_integers(column, low, high, budget)):
                if len(edges) < budget:
                    edges.add(extra)
    else:
        edges = set(guards if budget >= 4 * len(guards) else [])
        edges |= _uniform_edges(column, values, (budget - len(edges)) // 2, complete)
        edges |= _quantile_edges(column, values, counts, budget - len(edges))
    least, most = _key_limits(column)
    return column.pack(sorted(edge for edge in edges if least <= edge <= most))


def _edges_in_gaps(
    column: Column, values: np.ndarray, gaps: np.ndarray, down: Any, up: Any
) -> set[Any]:
    """An edge for each gap i, between values i and i + 1, rounded.

    To become rounder, an edge may move past `down` values below or `up` values above.
    """
    lows, highs = column.unpack(values[gaps - down]), column.unpack(values[gaps + 1 + up])
    return {roundest(*pair, column.feature.type) for pair in zip(lows, highs, strict=True)}


def _uniform_edges(column: Column, values: np.ndarray, count: int, complete: bool) -> set[Any]:
    low, high = column.unpack(values[[0, -1]])
    if count == 0:
        return set()

    def at(step: float) -> Any:
        share = step / (count + 1)
        return (
            low * (1 - share) + high * share if column.is_float else low + int((high - low) * share)
        )

    kind = column.feature.type
    edges = sorted({roundest(at(i - _SLACK), at(i + _SLACK), kind) for i in range(1, count + 1)})
    if not complete:
        return set(edges)
    # Edges with no rows between them are redundant: replace them with one in the middle.
    gaps = np.searchsorted(values, column.pack(edges), side="right") - 1
    distinct, first, repeats = np.unique(gaps, return_index=True, return_counts=True)
    shared = distinct[(repeats > 1) & (distinct >= 0) & (distinct < len(values) - 1)]
    return {edges[i] for i in first[repeats == 1]} | _edges_in_gaps(column, values, shared, 0, 0)


def _quantile_edges(column: Column, values: np.ndarray, counts: np.ndarray, count: int) -> set[Any]:
    # A common value, such as zero, gets a bin of its own and no more.
    common = counts > 2 * counts.sum() / max(count, 1)
    beside_common = np.flatnonzero(common[:-1] | common[1:])[:count]
    cumulative = np.cumsum(np.where(common, 0, counts))
    levels = np.linspace(0, cumulative[-1], count - len(beside_common) + 2)[1:-1]
    gaps = np.union1d(beside_common, np.searchsorted(cumulative, levels).clip(0, len(values) - 2))
    room = (np.diff(np.concatenate([[0], gaps, [len(values) - 2]])) * _SLACK).astype(int)
    free = ~np.isin(gaps, beside_common)
    above_zero = ~free & (values[gaps] == column.pack([0]))
    edges = _edges_in_gaps(
        column, values, *(a[~above_zero] for a in (gaps, room[:-1] * free, room[1:] * free))
    )
    return edges | {0} if above_zero.any() else edges


def _guard_edges(column: Column, low: Any, high: Any) -> list[Any]:
    span = (high - low) or abs(high) or 1
    steps = [0, *(span * d if column.is_float else int(span * d) + 1 for d in _GUARD_DISTANCES)]
    least, most = _key_limits(column)
    pairs = [
        pair
        for near, far in pairwise(steps)
        for pair in ((high + near, high + far), (low - far, low - near))
    ]
    return [roundest(a, b, column.feature.type) for a, b in pairs if least <= a and b <= most]


def _unseen_integers(column: Column, low: Any, high: Any, budget: int) -> range:
    """Spare bins go to whole numbers that the sample may have missed, like the tail of a count."""
    if column.is_float or high - low > budget:
        return range(0)
    return range(low, low + min(budget, 3 * (high - low)))


def _key_limits(column: Column) -> tuple[Any, Any]:
    """The least and greatest threshold that the column's type can express."""
    if column.is_float:
        return -sys.float_info.max, sys.float_info.max
    if column.feature.type in TIME_TYPES:
        tick = timedelta(microseconds=MICROSECONDS_A_DAY if column.feature.type == "date" else 1)
        return (datetime.min - EPOCH) // tick, (datetime.max - EPOCH) // tick
    if column.feature.type == "decimal":
        return 1 - 10**column.array.type.precision, 10**column.array.type.precision - 1
    limits = np.iinfo(column.keys.dtype)
    return limits.min, limits.max
