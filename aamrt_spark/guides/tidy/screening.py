"""Leave out columns that cannot carry clusters: unimodal, and independent of all the others."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from aamrt_spark.guides.points import MAX_INDICATORS, Points, one_hot
from aamrt_spark.guides.tidy.columns import Columns, reshape_columns

# The chance that a column of noise is kept, for each of the two tests: one in 500 columns.
FALSE_KEEP_RATE = 0.002
# The narrow outer bins reveal a small group that is extreme in several columns.
_FINE_QUANTILES = (0.03, 0.25, 0.5, 0.75, 0.97)
_COARSE_QUANTILES = (1 / 3, 2 / 3)
_BAND = 512


def informative_columns(columns: Columns) -> Columns:
    """The columns that have a valley or depend on another column."""
    n_smooth, codes = columns.smooth.shape[1], _codes(columns)
    dependent = depends_on_others(codes)
    keep = dependent[:n_smooth] | columns.has_valley
    keep &= ~_is_absent_somewhere(codes[:, :n_smooth] < 0, codes)
    keep_codes = dependent[n_smooth:]
    sources = np.compress([*keep, *keep_codes], columns.sources).tolist()
    return Columns(
        columns.smooth[:, keep], columns.has_valley[keep], columns.codes[:, keep_codes], sources
    )


def relevant_columns(points: Points, false_keep_rate: float, rng: np.random.Generator) -> list[int]:
    """Positions in `points` of the columns that have a valley or depend on another column.

    `false_keep_rate` is family-wise: the dependence tests are Bonferroni-corrected.
    """
    columns = reshape_columns(points, rng)
    if not columns.sources:
        return []
    kept = depends_on_others(_codes(columns), false_keep_rate / (2 * len(columns.sources)))
    kept[: len(columns.has_valley)] |= columns.has_valley
    return [columns.sources[position] for position in np.flatnonzero(kept)]


def _codes(columns: Columns) -> np.ndarray:
    """Every column as categories, the smooth ones first."""
    n_rows, n_smooth = columns.smooth.shape
    is_fine = n_rows >= 500 and n_smooth * (len(_FINE_QUANTILES) + 1) <= MAX_INDICATORS
    binned = np.full(columns.smooth.shape, -1)
    for index, column in enumerate(columns.smooth.T):
        observed = ~np.isnan(column)
        edges = np.quantile(column[observed], _FINE_QUANTILES if is_fine else _COARSE_QUANTILES)
        binned[observed, index] = np.searchsorted(edges, column[observed])
    return np.hstack([binned, columns.codes])


def _is_absent_somewhere(missing: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Per column, whether it is missing in nearly all rows of some bin of another column.

    Such rows could only be imputed from dissimilar rows, which would scatter them into false
    groups.
    """
    if not missing.any():
        return np.zeros(missing.shape[1], dtype=bool)
    indicators, _ = one_hot(codes, min_count=20)
    rates = (missing.T @ indicators) / indicators.sum(axis=0)
    return (rates > 0.9).any(axis=1)


def depends_on_others(codes: np.ndarray, rate: float = FALSE_KEEP_RATE) -> np.ndarray:
    """Per column, whether it depends clearly on one other column, or faintly on many."""
    dependent = np.zeros(codes.shape[1], dtype=bool)
    indicators, owner = one_hot(codes, min_count=3)
    present, starts = np.unique(owner, return_index=True)
    if len(present) < 2:
        return dependent
    statistic, freedom = _pairwise_g_tests(indicators, starts)
    np.fill_diagonal(statistic, 0)
    np.fill_diagonal(freedom, 0)
    on_one = _p_value(statistic, freedom).min(axis=1) * (len(present) - 1)
    on_many = _p_value(statistic.sum(axis=1), freedom.sum(axis=1))
    dependent[present] = np.minimum(on_one, on_many) < rate
    return dependent


def _pairwise_g_tests(indicators: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """G statistics and degrees of freedom of every cross table, on the rows both columns have."""

    def by_column(table: np.ndarray, axis: int) -> np.ndarray:
        return np.add.reduceat(table, starts, axis=axis, dtype=np.float64)

    def n_log_n(counts: np.ndarray) -> np.ndarray:
        return counts * np.log(np.maximum(counts, 1), dtype=np.float64)

    # In bands, since the whole of a wide table's cells would take most of a gigabyte.
    bands = []
    for start in range(0, indicators.shape[1], _BAND):
        cells = indicators[:, start : start + _BAND].T @ indicators
        bands.append((by_column(cells, 1), by_column(n_log_n(cells), 1)))
    margins, row_terms = map(np.vstack, zip(*bands, strict=True))
    del bands
    totals = by_column(margins, 0)
    margin_terms = by_column(n_log_n(margins), 0)
    cell_terms = by_column(row_terms, 0)
    del row_terms
    statistic = 2 * (cell_terms - margin_terms - margin_terms.T + n_log_n(totals))
    levels = np.maximum(by_column(margins > 0, 0) - 1, 0)
    freedom = levels * levels.T
    # Williams' correction: sparse tables inflate G.
    thinness = np.maximum(totals * by_column((margins > 0) / np.maximum(margins, 1), 0) - 1, 0)
    return statistic / (1 + thinness * thinness.T / np.maximum(6 * totals * freedom, 1)), freedom


def _p_value(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    return chdtrc(np.maximum(freedom, 1), np.maximum(statistic, 0))
