"""Merge mixture components into groups, the pair with the faintest valley between them first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from aamrt_spark.guides.cleaning import MIN_GROUP_ROWS, smallest_group
from aamrt_spark.guides.mixture import regularised
from aamrt_spark.guides.sample import ClusteringSample
from aamrt_spark.prepare.valley import BLUR, valley_score


@dataclass(frozen=True)
class _Part:
    points: np.ndarray
    noise: np.ndarray  # a normal number for each
    mean: np.ndarray
    scatter: np.ndarray


class Stage(NamedTuple):
    labels: np.ndarray  # -1 in a component that is too small to count
    separation: float  # the z-score of the faintest valley between two groups
    n_rows: int  # of those two


def merge_components(sample: ClusteringSample, labels: np.ndarray) -> Iterator[Stage]:
    """Each labelling from the components down to two groups."""
    noise = np.random.default_rng(sample.seed).normal(0, BLUR, len(labels))

    def part(label: int) -> _Part:
        points = sample.points[labels == label]
        offsets = points - points.mean(axis=0)
        return _Part(points, noise[labels == label], points.mean(axis=0), offsets.T @ offsets)

    least = smallest_group(len(labels))
    parts = {label: part(label) for label in np.flatnonzero(np.bincount(labels) >= least).tolist()}
    labels = np.where(np.isin(labels, list(parts)), labels, -1)
    pooled = np.sum([each.scatter for each in parts.values()], axis=0) / len(labels)
    scores: dict[tuple[int, int], float] = {}
    while len(parts) > 1:
        for a, b in combinations(parts, 2):
            if (a, b) not in scores:
                scores[a, b] = _valley(parts[a], parts[b], pooled, sample)
        a, b = min(scores, key=scores.__getitem__)
        yield Stage(labels, scores[a, b], len(parts[a].points) + len(parts[b].points))
        labels = np.where(labels == b, a, labels)
        parts[a] = part(a)
        del parts[b]
        scores = {pair: score for pair, score in scores.items() if a not in pair and b not in pair}


def _valley(a: _Part, b: _Part, pooled: np.ndarray, sample: ClusteringSample) -> float:
    """The score of the valley between two groups' means, along Fisher's discriminant.

    The rows are blurred by the largest step of any column, so no one heap or category makes it.
    """
    # Lean to the pooled covariance, since a small group's own would overfit the direction.
    prior_rows = MIN_GROUP_ROWS * len(pooled)
    n_rows = len(a.points) + len(b.points) + prior_rows
    covariance = regularised((a.scatter + b.scatter + prior_rows * pooled) / n_rows, sample)
    direction = np.linalg.solve(covariance, b.mean - a.mean)
    step, low, high = sample.largest_step(direction), a.mean @ direction, b.mean @ direction
    places = np.concatenate([part.points @ direction + step * part.noise for part in (a, b)])
    # Wide enough to hold both peaks; the margin keeps the valley between the means.
    return valley_score(places, low - 0.75 * (high - low), high + 0.75 * (high - low), 0.33)
