"""Merge mixture components into groups, the pair with the faintest valley between them first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from aamrt_spark.guides.mixture import MixedRows
from aamrt_spark.guides.tidy.columns import JITTER
from aamrt_spark.guides.tidy.rows import MIN_GROUP_ROWS
from aamrt_spark.prepare.valley import DEPTH, valley_score

# Flags and heaps that share one continuous cause pile up at both ends, which leaves a shallow
# valley. One that rests on categories is firm only below this share of the lower peak.
_CATEGORY_DEPTH = 0.4
# A reader takes "gap" to mean a valley clearly below half of the lower peak.
_GAP_DEPTH, _GAP_SCORE = 0.5, 1.0
_MIN_GROUP_SHARE = 0.002  # a smaller component is a clump in a tail
_RIDGE = 1e-3  # for columns that are constant within groups


class Valleys(NamedTuple):
    """Z-scores of the valley between two groups."""

    separation: float
    firm: float  # with categories counted only where the valley is deep
    smooth: float  # without categories


@dataclass(frozen=True)
class Stage:
    """One step of the merging."""

    labels: np.ndarray  # (n,) the group of each row; -1 in a component too small to count
    faintest: Valleys  # of all pairs
    rows_per_dimension: float  # of the least separated pair


@dataclass(frozen=True)
class _Part:
    members: np.ndarray  # row numbers
    smooth: np.ndarray  # those rows
    mean: np.ndarray
    scatter: np.ndarray
    category_counts: np.ndarray


def merge_components(
    rows: MixedRows, memberships: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, Stage]]:
    """Every grouping from the components down to two groups, with its size."""
    labels = memberships.argmax(axis=0)
    min_rows = max(MIN_GROUP_ROWS, _MIN_GROUP_SHARE * len(labels))
    # Counting by membership, not by label, keeps overlapping components from looking distinct.
    category_counts = rows.category_counts(memberships)
    parts = {
        int(label): _part(rows.smooth, np.flatnonzero(labels == label), category_counts[label])
        for label in np.flatnonzero(np.bincount(labels) >= min_rows)
    }
    labels = np.where(np.isin(labels, list(parts)), labels, -1)
    covariance = _pooled_covariance(list(parts.values()), len(labels), rows.smooth.shape[1])
    jitter = rng.normal(0, JITTER, len(labels))

    def valleys(a: _Part, b: _Part) -> Valleys:
        odds = _smooth_odds(a, b, covariance)
        smooth = _valley(odds, a, DEPTH)
        if not len(rows.owner):
            return Valleys(smooth, smooth, smooth)
        odds += _category_odds(rows, a, b, jitter)
        joint, deep = (_valley(odds, a, depth) for depth in (DEPTH, _CATEGORY_DEPTH))
        return Valleys(max(smooth, joint), max(smooth, deep), smooth)

    scores: dict[tuple[int, int], Valleys] = {}
    while len(parts) > 1:
        for a, b in combinations(parts, 2):
            if (a, b) not in scores:
                scores[a, b] = valleys(parts[a], parts[b])
        a, b = min(scores, key=scores.__getitem__)
        members = np.concatenate([parts[a].members, parts[b].members])
        faintest = Valleys(*map(min, zip(*scores.values(), strict=True)))
        yield len(parts), Stage(labels, faintest, len(members) / max(1, len(covariance)))

        absorbed = parts.pop(b)
        parts[a] = _part(rows.smooth, members, parts[a].category_counts + absorbed.category_counts)
        labels = np.where(labels == b, a, labels)
        scores = {pair: score for pair, score in scores.items() if a not in pair and b not in pair}


def have_gaps(smooth: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the density falls clearly below half between every two groups. -1 is no group."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0]))
    parts = [_part(smooth, rows, np.zeros(0)) for rows in members]
    covariance = _pooled_covariance(parts, len(labels), smooth.shape[1])
    return all(
        _valley(_smooth_odds(a, b, covariance), a, _GAP_DEPTH) >= _GAP_SCORE
        for a, b in combinations(parts, 2)
    )


def _pooled_covariance(parts: list[_Part], n_rows: int, width: int) -> np.ndarray:
    return _RIDGE * np.eye(width) + sum(part.scatter for part in parts) / n_rows


def _part(values: np.ndarray, members: np.ndarray, category_counts: np.ndarray) -> _Part:
    smooth = values[members]
    mean = smooth.mean(axis=0)
    return _Part(members, smooth, mean, (smooth - mean).T @ (smooth - mean), category_counts)


def _smooth_odds(a: _Part, b: _Part, covariance: np.ndarray) -> np.ndarray:
    """For the rows of both, the log odds of being in `b` by Fisher's discriminant."""
    # Shrink towards the pooled covariance, since a small group's own would overfit the direction.
    prior_rows = 5 * len(covariance)
    scatter = a.scatter + b.scatter + prior_rows * covariance
    n_rows = len(a.members) + len(b.members) + prior_rows
    direction = np.linalg.solve(scatter / n_rows, b.mean - a.mean)
    return np.concatenate([a.smooth @ direction, b.smooth @ direction])


def _category_odds(rows: MixedRows, a: _Part, b: _Part, jitter: np.ndarray) -> np.ndarray:
    """The same by categories. Any one column parts rows perfectly, so its step is jittered away."""
    shares = rows.category_shares(np.array([a.category_counts, b.category_counts]))
    odds = np.log(shares[1] / shares[0])
    steps = np.bincount(rows.owner, odds * (shares[1] - shares[0]))
    steps = steps / np.bincount(rows.owner, np.abs(shares[1] - shares[0]) / 2).clip(1e-9)
    by_row = rows.compact_indicators @ odds.astype(np.float32) + steps.max() * jitter
    return by_row[np.concatenate([a.members, b.members])]


def _valley(odds: np.ndarray, first: _Part, depth: float) -> float:
    """The score of the valley in the middle of the way between the two groups' means."""
    low, high = (part.mean() for part in np.split(odds, [len(first.members)]))
    if not high > low:
        return -np.inf
    # Wide enough to hold both peaks; the margin keeps the valley between the means.
    return valley_score((odds - low) / (high - low), -0.75, 1.75, 0.33, depth)
