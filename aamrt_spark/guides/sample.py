"""The rows in which groups are sought: a few thousand points, made from the columns' profiles.

Copies count once, and stray values and irrelevant columns are left out. Rounding, categories and
heaps of one value leave gaps in any table, so each column has a *step*: a gap that is no evidence.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import inf
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.utils.extmath import randomized_svd

from aamrt_spark.guides.cleaning import count_copies, imputed, repeats_a_few_rows, without_strays
from aamrt_spark.guides.graph import Graph
from aamrt_spark.guides.kmeans import group_means
from aamrt_spark.model.columns import Column
from aamrt_spark.model.targets import Easing, Target
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.encoder import encode
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.easing import is_rating
from aamrt_spark.prepare.scaling import unit_for
from aamrt_spark.prepare.selection import ColumnProfile, Selection
from aamrt_spark.prepare.valley import BLUR, step_of
from aamrt_spark.sampling.draw import few_rows
from aamrt_spark.sampling.resamples import rows_by_weight
from aamrt_spark.tree.criterion import SquaredError

MAX_ROWS = 4000  # enough for 64 groups of 60 rows
_NEGLIGIBLE = 0.02  # of the variation
_RELEVANT = 0.5  # a column with less relevance only hides the groups
# Further principal axes are mostly noise, and a mixture needs so many rows for each.
_MAX_DIMENSIONS, _ROWS_PER_DIMENSION = 20, 20


@dataclass(frozen=True, eq=False)
class ClusteringSample:
    """Distinct rows in random order. A column is one channel, or one for each category."""

    block: Block  # the rows, binned as the tree sees them
    counts: np.ndarray  # (rows,) how many copies each stands for
    channels: np.ndarray  # (rows, channels) centred, and weighted as in the tree's error
    axes: np.ndarray  # (channels, dimensions) the principal ones
    steps: np.ndarray  # (channels,)
    first_channels: np.ndarray  # (columns,)
    seed: int
    is_sparse: bool = False

    def __len__(self) -> int:
        return len(self.channels)

    @cached_property
    def points(self) -> np.ndarray:
        return self.channels @ self.axes

    @property
    def n_columns(self) -> int:
        return len(self.first_channels)

    @property
    def is_continuous(self) -> bool:
        """Whether steps make up next to none of the variation."""
        return bool(self.blur.trace() < _NEGLIGIBLE * self.points.var(axis=0).sum())

    def take(self, rows: np.ndarray) -> "ClusteringSample":
        block, counts, channels = self.block.take(rows), self.counts[rows], self.channels[rows]
        return replace(self, block=block, counts=counts, channels=channels)

    def labelled_rows(self, labels: np.ndarray) -> tuple[Block, np.ndarray]:
        """The rows that are in a group, each with its copies, and their groups."""
        rows = np.repeat(np.arange(len(self)), self.counts * (labels >= 0))
        return self.block.take(rows), labels[rows]

    @cached_property
    def blur(self) -> np.ndarray:
        """The covariance that rounding to the steps hides (Sheppard's correction)."""
        steps = self.steps
        if self.is_sparse:  # a rare column's step would hide more than it has: as an even flag's
            steps = np.minimum(steps, 2 * self.channels.std(axis=0))
        return (self.axes.T * steps**2) @ self.axes / 12

    def largest_step(self, direction: np.ndarray) -> float:
        """How far the step of any one column moves a row along a direction."""
        moves, firsts = self.steps * (self.axes @ direction), self.first_channels
        highest, lowest = np.maximum.reduceat(moves, firsts), np.minimum.reduceat(moves, firsts)
        return float((highest.clip(min=0) - lowest.clip(max=0)).max())

    def without(self, channels: np.ndarray) -> "ClusteringSample":
        """With these channels, given as a mask, made constant."""
        return replace(self, channels=self.channels * ~channels, steps=self.steps * ~channels)

    def most_telling(self, labels: np.ndarray) -> np.ndarray:
        """The channels, as a mask, of the column whose variance the groups explain best."""
        variances = group_means(self.channels, labels).var(axis=0), self.channels.var(axis=0)
        between, total = (np.add.reduceat(each, self.first_channels) for each in variances)
        widths = np.diff(self.first_channels, append=len(self.steps))
        return np.repeat(np.arange(len(widths)) == (between / total.clip(1e-12)).argmax(), widths)

    @cached_property
    def graph(self) -> Graph:
        noise = np.random.default_rng(self.seed).normal(0, BLUR, (len(self), len(self.steps)))
        return Graph(self.points + (noise * self.steps) @ self.axes)


class _Channels(NamedTuple):
    """The first two are (rows, channels), and NaN where a value is missing."""

    values: np.ndarray  # in standard deviations, and within the column's limits
    beyond: np.ndarray  # how far past a limit, in the column's own units
    steps: np.ndarray
    scales: np.ndarray  # that give each channel its part of the tree's error


def clustering_sample(
    selection: Selection, criterion: SquaredError, in_logs: bool = False
) -> ClusteringSample | None:
    """None if no column varies. `in_logs` takes logarithms of positive columns, and eases none."""
    encoding, seed = criterion.encoding, selection.settings.seed
    table, weights = weighted_rows(selection.sample, encoding.row_weights)
    rows = np.arange(len(table)) if weights is None else rows_by_weight(weights, encoding)
    size = min(MAX_ROWS, few_rows(encoding.n_values))
    table = table.take(np.random.default_rng(seed).permutation(rows)[:size])

    targets = [target for target in criterion.targets if target.share]
    profiles = {t: selection.profiles.get(t.feature.name, ColumnProfile()) for t in targets}
    relevant = [t for t in targets if _relevance(t, profiles[t]) >= _RELEVANT] or targets
    by_column: dict[object, list[_Channels]] = {}  # the dummies of a category make one
    for t in relevant:
        if own := _channels(t, table.column(t.feature.name), profiles[t], in_logs):
            by_column.setdefault(profiles[t].part_of or t, []).append(own)
    if not by_column:
        return None
    every = chain.from_iterable(by_column.values())
    values, beyond, steps, scales = (np.hstack(parts) for parts in zip(*every, strict=True))
    widths = [sum(len(each.steps) for each in own) for own in by_column.values()]
    firsts = np.cumsum([0, *widths[:-1]])
    counts = count_copies(values + beyond)
    for t in relevant:  # rows that lack the same values are alike, but no copies
        if t.of_presence and not profiles[t].is_tick_box:
            counts[Column(t.feature, table.column(t.feature.name)).missing] = 1
    kept = np.flatnonzero(counts)
    values = imputed(without_strays(values[kept] * scales, beyond[kept]))
    steps = np.zeros_like(steps) if repeats_a_few_rows(values) else steps * scales
    values -= values.mean(axis=0)
    n_axes = np.clip(len(kept) // _ROWS_PER_DIMENSION, 2, _MAX_DIMENSIONS)
    axes = np.eye(len(steps))
    if len(steps) > n_axes:
        axes = randomized_svd(values, n_axes, n_iter=3, random_state=seed)[2].T
    if selection.is_sparse:  # an axis with less spread than its steps shows only their heaps
        spreads = (values @ axes).var(axis=0)
        axes = axes[:, (spreads > steps**2 @ axes**2 / 12) | (spreads == spreads.max())]
    block = encode(replace(encoding, row_weights=None), table.take(kept), late_flags=False)
    return ClusteringSample(
        block, counts[kept], values, axes, steps, firsts, seed, selection.is_sparse
    )


def _relevance(target: Target, profile: ColumnProfile) -> float:
    return profile.presence if target.of_presence and not profile.is_tick_box else profile.relevance


def _channels(
    target: Target, array: pa.ChunkedArray, profile: ColumnProfile, in_logs: bool
) -> _Channels | None:
    """None if the column does not vary."""
    column = Column(target.feature, array)
    if not (present := ~target.missing(column)).any():
        return None
    if target.is_nominal:
        codes = column.codes(target.feature.categories)[present]
        limited = (codes[:, None] == np.unique(codes)).astype(float)
        excess = np.zeros_like(limited)
        steps = np.ones(limited.shape[1])
    else:
        is_placed = bool(target.of_presence or profile.placed)
        plain = target if is_placed else Target(target.feature)
        numbers = plain.transformed(column)[present, None]
        easing = (None if is_placed else profile.easing) or Easing(-inf, inf)
        if in_logs and not (is_placed or (target.scale == "auto" and is_rating(numbers))):
            easing = replace(easing, origin=0.0, width=max(0.0, numbers.min()))
        limited = easing.apply(numbers)
        limited = limited / unit_for(np.ptp(limited / 2))  # so that squares stay finite
        excess = numbers - numbers.clip(easing.low, easing.high)
        steps = np.array([step_of(limited[excess == 0])])
    if not (deviation := np.sqrt(limited.var(axis=0).sum())):
        return None
    values, beyond = np.full((2, len(present), len(steps)), np.nan)
    if profile.presence:  # such rows are a group of their own, and like no others
        values[:] = beyond[:] = 0
    values[present] = (limited - limited.mean(axis=0)) / deviation
    beyond[present] = excess
    return _Channels(values, beyond, steps / deviation, np.full(len(steps), np.sqrt(target.share)))
