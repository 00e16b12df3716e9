"""A sample without what only looks like groups: copies, rounding, lone rows and noise columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aamrt_spark.guides.graph import Graph
from aamrt_spark.guides.mixture import MixedRows
from aamrt_spark.guides.points import Points, leading_components, one_hot
from aamrt_spark.guides.tidy.columns import reshape_columns
from aamrt_spark.guides.tidy.rows import count_copies, fill_from_neighbours, is_lone
from aamrt_spark.guides.tidy.screening import informative_columns
from aamrt_spark.guides.tidy.skew import standardise, unskew

_SAMPLE_ROWS = 6000  # enough for 50 groups of 100 rows, and few enough to take a second or two
# Wide tables get fewer rows. A nominal column costs several cells, for its indicators.
_SAMPLE_CELLS, _CELLS_PER_NOMINAL, _MIN_SAMPLE_ROWS = 600_000, 4, 600
# Further principal axes are mostly noise, and a mixture needs rows for each.
_MAX_DIMENSIONS, _MAX_MIXTURE_DIMENSIONS, _ROWS_PER_DIMENSION = 50, 20, 20


@dataclass(frozen=True, eq=False)
class Tidy:
    """Rows in random order, with the columns that could carry groups, or all if none could."""

    rows: np.ndarray  # (n,) positions among the points that were given
    counts: np.ndarray  # (n,) how many copies each stands for
    points: Points  # those rows as they were
    smooth: np.ndarray  # (n, a) continuous columns, standardised and complete
    spreads: np.ndarray  # (a,) their deviations in the tree's error
    codes: np.ndarray  # (n, b) categories, flags and columns with a heap; -1 is missing
    coded: Points  # the same columns as they were
    is_informative: bool
    seed: int

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> "Tidy":
        return replace(
            self,
            rows=self.rows[rows],
            counts=self.counts[rows],
            points=self.points.take(rows),
            smooth=self.smooth[rows],
            codes=self.codes[rows],
            coded=self.coded.take(rows),
        )

    @cached_property
    def matrix(self) -> np.ndarray:
        """All kept columns, weighted as in the tree's error."""
        return self._reduced(np.hstack([self.smooth * self.spreads, self.coded.to_matrix()]))

    @cached_property
    def _is_mostly_smooth(self) -> bool:
        return bool(self.spreads @ self.spreads > self.coded.to_matrix().var(axis=0).sum())

    @property
    def has_shapes(self) -> bool:
        """Whether gaps in the graph mean anything. Along one line, chance leaves many."""
        return self._is_mostly_smooth and len(self.spreads) > 1

    @cached_property
    def graph(self) -> Graph:
        """Each category leaves a gap in any table, so they count only if they are most of it."""
        is_smooth = self._is_mostly_smooth
        return Graph(self._reduced(self.smooth * self.spreads) if is_smooth else self.matrix)

    def mixed(self, smooth: np.ndarray) -> MixedRows:
        """For a mixture. `smooth` is the table's own, perhaps transformed."""
        count = int(np.clip(len(smooth) // _ROWS_PER_DIMENSION, 2, _MAX_MIXTURE_DIMENSIONS))
        return MixedRows(self._reduced(smooth, count), *one_hot(self.codes))

    def _reduced(self, matrix: np.ndarray, count: int = _MAX_DIMENSIONS) -> np.ndarray:
        return leading_components(matrix, count, np.random.default_rng(self.seed))


def tidy_sample(points: Points, seed: int) -> Tidy | None:
    """None if no column varies."""
    if points.is_constant():
        return None
    rng = np.random.default_rng(seed)
    width = points.numeric.shape[1] + _CELLS_PER_NOMINAL * points.nominal.shape[1]
    size = max(_MIN_SAMPLE_ROWS, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))
    rows = rng.permutation(len(points))[:size]
    counts = count_copies(points.numeric[rows])
    rows, counts = rows[counts > 0], counts[counts > 0]
    sample = points.take(rows)
    every = reshape_columns(sample, rng)
    informative = informative_columns(every) if every.sources else every
    columns = informative if informative.sources else every
    filled = fill_from_neighbours(columns.smooth, rng)
    smooth_sources, code_sources = np.split(np.array(columns.sources, int), [filled.shape[1]])
    spreads = np.nanstd(sample.numeric[:, smooth_sources], axis=0)
    coded, is_informative = sample.columns(code_sources), bool(informative.sources)
    whole = Tidy(rows, counts, sample, filled, spreads, columns.codes, coded, is_informative, seed)
    kept = whole.take(~is_lone(unskew(filled)))
    return replace(kept, smooth=standardise(kept.smooth))
