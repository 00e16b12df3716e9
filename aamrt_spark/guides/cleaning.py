"""Keeping copies, stray values and missing ones from looking like groups.

Values are (rows, channels), in random order, with NaN where missing.
"""

import numpy as np

MIN_GROUP_ROWS = 5  # fewer cannot show a valley
_MIN_GROUP_SHARE = 0.005  # a smaller one is a clump in a tail
_FEW_ROWS = MIN_GROUP_ROWS**2  # so few distinct ones may be the groups themselves
_TIGHT = 0.5  # of the usual squared distance from the centre
_DONORS = 1000


def count_copies(values: np.ndarray) -> np.ndarray:
    """How many rows each stands for: 0 for a duplicate, where values are too precise for ties.

    Joins and resampling make such copies, and each set of them would look like a tight group.
    """
    distinct, first, counts = np.unique(
        np.nan_to_num(values), axis=0, return_index=True, return_counts=True
    )
    n_precise = sum(2 * len(np.unique(column)) > len(first) for column in distinct.T)
    if n_precise < 2 or len(first) < _FEW_ROWS:
        return np.ones(len(values), dtype=int)
    return np.bincount(first, counts, len(values)).astype(int)


def without_strays(values: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Values past a limit pile up there. They become missing, unless their rows form a group.

    The rows of a group are alike in the other columns too, and those of a tail or a slip are not.
    """
    filled, kept = np.nan_to_num(values), values.copy()
    squares = np.square(filled - np.median(filled, axis=0))
    distances = squares.sum(axis=1)
    for is_beyond in (beyond < 0, beyond > 0):
        for channel in np.flatnonzero(is_beyond.any(axis=0)):
            rows = np.flatnonzero(is_beyond[:, channel])
            offsets = filled[rows] - np.median(filled[rows], axis=0)
            spread = np.median(np.square(offsets).sum(axis=1))
            usual = np.median(distances - squares[:, channel])
            if len(rows) < smallest_group(len(values)) or spread > _TIGHT * usual:
                kept[rows, channel] = np.nan
    return kept


def smallest_group(n_rows: int) -> float:
    return max(MIN_GROUP_ROWS, _MIN_GROUP_SHARE * n_rows)


def repeats_a_few_rows(values: np.ndarray) -> bool:
    """Whether two columns each tell all rows apart, and so are exact and not rounded."""
    n_distinct = [len(np.unique(column)) for column in values.T]
    most = sorted(n_distinct)[-2:][0]
    return len(n_distinct) > 1 and 2 < most == len(np.unique(values, axis=0)) < _FEW_ROWS


def imputed(values: np.ndarray) -> np.ndarray:
    """Each missing value is that of the nearest row that has one.

    A mean would put rows in the empty space between groups, as a new group.
    """
    missing, filled = np.isnan(values), np.nan_to_num(values)
    rows, donors = np.flatnonzero(missing.any(axis=1)), np.s_[:_DONORS]
    # A value that a donor lacks is expected to differ by the column's variance more.
    squares = filled[donors] ** 2 + missing[donors] * filled.var(axis=0)
    distances = ~missing[rows] @ squares.T - 2 * filled[rows] @ filled[donors].T
    for channel in np.flatnonzero(missing.any(axis=0)):
        lacking = missing[rows, channel]
        nearest = np.where(missing[donors, channel], np.inf, distances[lacking]).argmin(axis=1)
        filled[rows[lacking], channel] = filled[nearest, channel]
    return filled
