"""Join mixture components into clusters, until each is set apart from every other."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aamrt_spark.learn.structure.mixture import MixedRows
from aamrt_spark.learn.structure.rows import MIN_GROUP_ROWS
from aamrt_spark.learn.structure.valley import valley_score

# Separation is a valley's z-score, or a contrast of categories in standard deviations.
# Two groups at least this far apart stay apart.
DISTINCT = 1.5
MIN_GROUP_SHARE = 0.002


@dataclass(frozen=True)
class Grouping:
    """One step of the merging."""

    labels: np.ndarray  # (n,) the group of each row; -1 for strays
    separation: float  # of the two groups that are hardest to tell apart
    by_categories: bool  # whether categories, not a valley, gave that figure


@dataclass(frozen=True)
class _Group:
    members: np.ndarray  # row numbers
    smooth: np.ndarray  # those rows
    mean: np.ndarray
    scatter: np.ndarray
    category_counts: np.ndarray


def merge_components(rows: MixedRows, memberships: np.ndarray) -> dict[int, Grouping]:
    """The grouping at each size from the number of components down to 2."""
    labels = memberships.argmax(axis=0)
    min_rows = max(MIN_GROUP_ROWS, MIN_GROUP_SHARE * len(labels))
    # Counting by membership, not by label, keeps overlapping components from looking distinct.
    category_counts = memberships @ rows.indicators
    groups = {
        int(label): _group(rows, np.flatnonzero(labels == label), category_counts[label])
        for label in np.flatnonzero(np.bincount(labels) >= min_rows)
    }
    if len(groups) < 2:
        return {}
    labels = np.where(np.isin(labels, list(groups)), labels, -1)
    covariance = sum(group.scatter for group in groups.values()) / len(labels)
    covariance = covariance + 1e-3 * np.eye(rows.smooth.shape[1])

    groupings = {}
    known: dict[tuple[int, int], tuple[float, float, float]] = {}
    while len(groups) > 1:
        for a, b in combinations(groups, 2):
            if (a, b) not in known:
                known[a, b] = _compare(rows, groups[a], groups[b], covariance)
        separations = {pair: max(valley, contrast) for pair, (valley, contrast, _) in known.items()}
        a, b = min(separations, key=separations.__getitem__)
        groupings[len(groups)] = Grouping(
            labels, separations[a, b], by_categories=known[a, b][1] > known[a, b][0]
        )
        members = np.concatenate([groups[a].members, groups[b].members])
        groups[a] = _group(rows, members, groups[a].category_counts + groups.pop(b).category_counts)
        labels = np.where(labels == b, a, labels)
        known = {pair: found for pair, found in known.items() if not {a, b} & set(pair)}
    return groupings


def _group(rows: MixedRows, members: np.ndarray, category_counts: np.ndarray) -> _Group:
    smooth = rows.smooth[members]
    mean = smooth.mean(axis=0)
    return _Group(members, smooth, mean, (smooth - mean).T @ (smooth - mean), category_counts)


def _compare(
    rows: MixedRows, a: _Group, b: _Group, covariance: np.ndarray
) -> tuple[float, float, float]:
    """The valley score and the contrast of categories between two groups."""
    # Small groups borrow the common covariance; their own would let the direction overfit.
    borrowed = 5 * len(covariance)
    pooled = (a.scatter + b.scatter + borrowed * covariance) / (
        len(a.members) + len(b.members) + borrowed
    )
    direction = np.linalg.solve(pooled, b.mean - a.mean) if len(pooled) else a.mean
    squared_distance = float(direction @ (b.mean - a.mean))

    valley = contrast = -np.inf
    if squared_distance > 0:
        # Fisher's discriminant, with the two means at 0 and 1.
        positions = (np.vstack([a.smooth, b.smooth]) - a.mean) @ direction / squared_distance
        valley = valley_score(positions, -0.75, 1.75, margin=0.33)
    if len(rows.owner):
        contrast = _category_contrast(rows, a, b, squared_distance)
    return valley, contrast, squared_distance


def _category_contrast(rows: MixedRows, a: _Group, b: _Group, squared_distance: float) -> float:
    """How far apart two unit Gaussians would be that overlap as much as the groups' categories.

    Any one categorical column splits rows perfectly, so the contrast must also hold in the rest
    of the table, without the most telling of them.
    """
    shares = rows.category_shares(np.array([a.category_counts, b.category_counts]))
    overlaps = np.bincount(rows.owner, np.sqrt(shares[0] * shares[1]))[np.unique(rows.owner)]
    # Gaussians d standard deviations apart have a Bhattacharyya overlap of exp(-d^2 / 8).
    squared = -8 * np.log(np.minimum(overlaps, 1))
    contrast = float(np.sqrt(min(squared.sum(), squared.sum() - squared.max() + squared_distance)))
    return contrast if contrast >= 1 else -np.inf
