"""How sampled columns relate to each other: in rank order, in any way at all, or as copies."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FEW_VALUES
from aamrt_spark.prepare.quantiles import mid_ranks

# Measured pairs, such as tenure and total charges, reach 0.9; a noisy copy is above this.
_COPY = 0.95
_COPY_BESIDE_MODES = 0.9
_MIN_SHARED_ROWS = 30  # with fewer, columns agree by chance
_MIN_ROWS_TO_RELATE = 200  # with fewer, chance hides a weak dependence
_LEVELS = 6
FALSE_ALARMS = 0.02  # the chance that some two independent columns are taken to be related
_MAX_INDICATORS = 6000


class Associations:
    """The columns' rows must be in random order."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._is_ordered = np.array([c.feature.kind != "nominal" for c in columns])
        self._present = np.array([~column.missing for column in columns])
        self._ranks = np.array([ranks_of(column) for column in columns])
        self._n_values = np.array([len(np.unique(r[r >= 0])) for r in self._ranks])
        self.has_enough_rows = self._ranks.shape[1] >= _MIN_ROWS_TO_RELATE
        self.has_few_values: list[bool] = (self._n_values <= FEW_VALUES).tolist()

    @cached_property
    def monotone(self) -> np.ndarray:
        """The size of Spearman's correlation for each pair; 0 for a nominal, and with itself."""
        ordered = np.flatnonzero(self._is_ordered)
        present = self._present[ordered].astype(np.float32)
        ranks = ((self._ranks[ordered] - 0.5) * present).astype(np.float32)
        counts, sums = np.maximum(present @ present.T, 1), ranks @ present.T
        spreads = np.maximum(ranks**2 @ present.T - sums**2 / counts, 1e-3)
        correlations = (ranks @ ranks.T - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)
        result = np.zeros((len(self._ranks),) * 2, np.float32)
        result[np.ix_(ordered, ordered)] = np.abs(correlations) * (counts >= _MIN_SHARED_ROWS)
        np.fill_diagonal(result, 0)
        return result

    @cached_property
    def dependence(self) -> np.ndarray:
        """Pearson's phi squared of each pair's cross table, less what chance could give.

        For two normal columns it is about their squared correlation. Missing is a level too.
        """
        n_levels = int(np.clip(_MAX_INDICATORS // len(self._ranks), 2, _LEVELS))
        tables = [self._indicators(i, n_levels) for i in range(len(self._ranks))]
        sizes, n_rows = np.array([len(table) for table in tables]), self._ranks.shape[1]
        indicators, starts = np.vstack(tables), np.cumsum(sizes) - sizes
        cells = np.square(indicators @ indicators.T)
        phi = np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1) - 1
        freedom, pairs = np.unique(np.outer(sizes - 1, sizes - 1), return_inverse=True)
        by_chance = chdtri(freedom.clip(min=1), FALSE_ALARMS / max(1, math.comb(len(sizes), 2)))
        phi -= by_chance[pairs].reshape(phi.shape) / n_rows
        np.fill_diagonal(phi, 0)
        return phi

    def _indicators(self, column: int, n_levels: int) -> np.ndarray:
        """(levels, rows), each of length 1. Rare levels pool, since they agree by chance."""
        ranks = self._ranks[column]
        if self._is_ordered[column] and self._n_values[column] > n_levels:
            ranks = np.floor(ranks * n_levels)
        _, levels, counts = np.unique(ranks, return_inverse=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: 4 * n_levels]
        table = levels == commonest[counts[commonest] >= _MIN_SHARED_ROWS / 3, None]
        if (pooled := ~table.any(axis=0)).sum() >= _MIN_SHARED_ROWS / 3 or not len(table):
            table = np.vstack([table, pooled])
        else:
            table[0] |= pooled
        return (table / np.sqrt(table.sum(axis=1, keepdims=True))).astype(np.float32)

    def source_of(self, copy: int, among: Sequence[int]) -> int | None:
        """The first of `among` beside which `copy` tells next to nothing."""
        may_be = self.dependence[copy] >= 0.1
        if self._is_ordered[copy] and not self.has_few_values[copy]:  # so it is no one's bands
            may_be &= ~self._is_ordered
        may_be |= self.monotone[copy] >= _COPY
        sources = np.array(among, dtype=int)
        return next((int(j) for j in sources[may_be[sources]] if self._repeats(copy, j)), None)

    def _repeats(self, copy: int, source: int) -> bool:
        shared = self._present[copy] & self._present[source]
        if shared.sum() < _MIN_SHARED_ROWS:
            return False
        a, b = self._ranks[copy, shared], self._ranks[source, shared]
        if self.monotone[copy, source] >= _COPY and _agree_beside_modes(a, b):
            return True
        if self._is_ordered[source] and self._n_values[source] > self._n_values[copy]:
            is_band = not self._is_ordered[copy] or self.has_few_values[copy]
            return is_band and _follows(a, b)
        # A category is a copy only of one that it determines too: a country is no copy of a city.
        return not self._is_ordered[[copy, source]].all() and _follows(a, b) and _follows(b, a)


def ranks_of(column: Column) -> np.ndarray:
    """Between 0 and 1, the same for equal values, and -1 where missing."""
    feature = column.feature
    values = column.numbers if feature.kind == "quantitative" else column.codes(feature.categories)
    ranks, present = np.full(len(values), -1.0), ~column.missing
    ranks[present] = (mid_ranks(values[present]) - 0.5) / max(1, present.sum())
    return ranks


def _agree_beside_modes(a: np.ndarray, b: np.ndarray) -> bool:
    """Shared zeros alone make a count and an amount correlate, so look at the other rows too."""
    rest = (a != np.median(a)) | (b != np.median(b))
    rest &= ((a != a.min()) | (b != b.min())) & ((a != a.max()) | (b != b.max()))
    a, b = mid_ranks(a[rest]), mid_ranks(b[rest])
    if not rest.any() or not (np.ptp(a) or np.ptp(b)):
        return True
    return bool(np.ptp(a) and np.ptp(b) and abs(np.corrcoef(a, b)[0, 1]) >= _COPY_BESIDE_MODES)


def _follows(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether `b` determines `a`, and each value of `a` keeps to one stretch of `b`'s."""
    (_, a), (distinct, b) = (np.unique(each, return_inverse=True) for each in (a, b))
    n_values, order = a.max() + 1, np.argsort(b, kind="stable")
    one_each = a[order][np.searchsorted(b[order], np.arange(len(distinct)))]

    def changes_seldom(values: np.ndarray) -> bool:
        counts = np.bincount(values)
        by_chance = len(values) - counts @ counts / len(values)
        return np.count_nonzero(np.diff(values)) - (n_values - 1) < (1 - _COPY) * by_chance

    return bool(n_values <= len(a) / 5 and changes_seldom(a[order]) and changes_seldom(one_each))
