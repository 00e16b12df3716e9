"""Merge mixture components into clusters, until every pair is well separated."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aamrt_spark.choose_k.mixture import MixedRows
from aamrt_spark.choose_k.rows import MIN_GROUP_ROWS
from aamrt_spark.prepare.valley import DEPTH, valley_score

# Two groups with at least this separation stay apart. Separation is the z-score of the valley
# between them, or the contrast of their categories on a scale with the same threshold.
DISTINCT = 2.8
# The contrast, in standard deviations, that earns that separation.
DISTINCT_CONTRAST = 1.5
# A mixture that needs few components beyond one per group has found simple shapes, so a fainter
# valley inside a group is unlikely to be an artefact of cutting it up. Small tables need this.
FAINT = 1.8
FEW_SPARE_COMPONENTS = 3
# With fewer rows than this, some direction always shows a faint valley.
FAINT_ROWS_PER_DIMENSION = 10
# A valley is called a gap if it is below this share of the lower peak, by this z-score.
GAP_DEPTH, GAP_SCORE = 0.5, 1.0
MIN_GROUP_SHARE = 0.002
_RIDGE = 1e-3


@dataclass(frozen=True)
class Groups:
    """The most groups that are all distinct from each other; one, if no two are."""

    size: int
    labels: np.ndarray  # (n,) the group of each row; -1 in a component too small to count
    separations: dict[int, float]  # by number of groups, of the two that are hardest to tell apart
    by_categories: bool = False  # whether those, not a valley, set the closest two apart
    are_simple: bool = False  # whether about one component describes each group


@dataclass(frozen=True)
class _Stage:
    """One step of the merging, with the scores of its least separated pair."""

    labels: np.ndarray
    valley: float
    contrast: float
    rows_per_dimension: float

    def has_faint_valley(self) -> bool:
        return self.valley >= FAINT and self.rows_per_dimension >= FAINT_ROWS_PER_DIMENSION


@dataclass(frozen=True)
class _Part:
    members: np.ndarray  # row numbers
    smooth: np.ndarray  # those rows
    mean: np.ndarray
    scatter: np.ndarray
    category_counts: np.ndarray


def merge_components(rows: MixedRows, memberships: np.ndarray) -> Groups:
    """Agglomerative merging of the least separated pair; keeps the first distinct grouping."""
    groups = _choose(_merge(rows, memberships, single_category_counts=False), memberships)
    if groups.size == 1 and rows.smooth.size and rows.indicators.size:
        # Weaker evidence, which beside real clusters would split each of them by, say, sex.
        return _choose(_merge(rows, memberships, single_category_counts=True), memberships)
    return groups


def have_gaps(smooth: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the density falls clearly below half between every two groups. -1 is no group."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0]))
    parts = [_part(smooth, rows, np.zeros(0)) for rows in members]
    covariance = _pooled_covariance(parts, len(labels), smooth.shape[1])
    pairs = combinations(parts, 2)
    return all(_valley_between(a, b, covariance, GAP_DEPTH)[0] >= GAP_SCORE for a, b in pairs)


def _choose(stages: dict[int, _Stage], memberships: np.ndarray) -> Groups:
    separations = {
        size: max(stage.valley, stage.contrast) for size, stage in sorted(stages.items())
    }
    size = max((size for size in stages if separations[size] >= DISTINCT), default=1)
    if size == 1:
        return Groups(1, np.zeros(memberships.shape[1], dtype=int), separations)
    are_simple = len(memberships) - size <= FEW_SPARE_COMPONENTS
    while are_simple and size + 1 in stages and stages[size + 1].has_faint_valley():
        size += 1
    stage = stages[size]
    return Groups(size, stage.labels, separations, stage.contrast > stage.valley, are_simple)


def _merge(
    rows: MixedRows, memberships: np.ndarray, single_category_counts: bool
) -> dict[int, _Stage]:
    """Every grouping from the components down to two groups, by its size."""
    labels = memberships.argmax(axis=0)
    min_rows = max(MIN_GROUP_ROWS, MIN_GROUP_SHARE * len(labels))
    # Counting by membership, not by label, keeps overlapping components from looking distinct.
    category_counts = rows.category_counts(memberships)
    parts = {
        int(label): _part(rows.smooth, np.flatnonzero(labels == label), category_counts[label])
        for label in np.flatnonzero(np.bincount(labels) >= min_rows)
    }
    labels = np.where(np.isin(labels, list(parts)), labels, -1)
    covariance = _pooled_covariance(list(parts.values()), len(labels), rows.smooth.shape[1])

    stages = {}
    scores: dict[tuple[int, int], tuple[float, float]] = {}
    while len(parts) > 1:
        for a, b in combinations(parts, 2):
            if (a, b) not in scores:
                valley, distance = _valley_between(parts[a], parts[b], covariance)
                support = distance if single_category_counts else 0.0
                scores[a, b] = valley, _contrast_between(rows, parts[a], parts[b], support)
        a, b = min(scores, key=lambda pair: max(scores[pair]))
        members = np.concatenate([parts[a].members, parts[b].members])
        stages[len(parts)] = _Stage(labels, *scores[a, b], len(members) / max(1, len(covariance)))

        absorbed = parts.pop(b)
        parts[a] = _part(rows.smooth, members, parts[a].category_counts + absorbed.category_counts)
        labels = np.where(labels == b, a, labels)
        scores = {pair: score for pair, score in scores.items() if not {a, b} & set(pair)}
    return stages


def _pooled_covariance(parts: list[_Part], n_rows: int, width: int) -> np.ndarray:
    return _RIDGE * np.eye(width) + sum(part.scatter for part in parts) / n_rows


def _part(values: np.ndarray, members: np.ndarray, category_counts: np.ndarray) -> _Part:
    smooth = values[members]
    mean = smooth.mean(axis=0)
    return _Part(members, smooth, mean, (smooth - mean).T @ (smooth - mean), category_counts)


def _valley_between(
    a: _Part, b: _Part, covariance: np.ndarray, depth: float = DEPTH
) -> tuple[float, float]:
    """The valley score along Fisher's discriminant, and the distance in standard deviations."""
    difference = b.mean - a.mean
    if not difference.any():
        return -np.inf, 0.0
    # Shrink towards the pooled covariance, since a small group's own would overfit the direction.
    prior_rows = 5 * len(covariance)
    scatter = a.scatter + b.scatter + prior_rows * covariance
    direction = np.linalg.solve(
        scatter / (len(a.members) + len(b.members) + prior_rows), difference
    )
    squared_distance = float(direction @ difference)
    # The two means lie at 0 and 1.
    positions = (np.vstack([a.smooth, b.smooth]) - a.mean) @ direction / squared_distance
    return valley_score(positions, -0.75, 1.75, 0.33, depth), squared_distance**0.5


def _contrast_between(rows: MixedRows, a: _Part, b: _Part, support: float) -> float:
    """Separation by categories, from the distance of two unit Gaussians that overlap as much.

    Any one categorical column splits rows perfectly, so the contrast must hold without the most
    discriminating one. `support` is a distance in the smooth columns that may stand in for it.
    """
    if not len(rows.owner):
        return -np.inf
    shares = rows.category_shares(np.array([a.category_counts, b.category_counts]))
    overlaps = np.bincount(rows.owner, np.sqrt(shares[0] * shares[1]))[np.unique(rows.owner)]
    # Gaussians d standard deviations apart have a Bhattacharyya overlap of exp(-d^2 / 8).
    squared = np.sort(-8 * np.log(np.minimum(overlaps, 1)))
    contrast = np.sqrt(squared[:-1].sum() + min(squared[-1], support**2))
    return float(contrast * DISTINCT / DISTINCT_CONTRAST)
