"""Columns that give an outcome away. Runs on the driver, on the sample.

A column does so if it alone nearly determines the outcome, as a copy or a classifier's score does,
or if it is blank unless the event happened, as a refund is. Each test counts a little evidence
against the column before it starts, so that a few rows cannot pass it by chance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit, xlogy

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FEW_VALUES
from aamrt_spark.prepare.quantiles import mid_ranks

_SCREENED_ROWS = 5000
# Of the classes' entropy. A predictor with an AUC of 0.97 removes up to 0.7.
_ENTROPY_REMOVED = 0.8
# Of what exact bands of an amount would explain. A rank correlation of 0.95 reaches 0.9.
_LIKE_BANDS = 0.96
_MIN_EXPLAINED = 0.2  # of an amount's ranks: a flag for a few extreme rows gives little away
_MIN_PRECISION = 0.75  # of the rows that are not blank, those with the event
_MIN_LIKELIHOOD_RATIO = 25
# A group that is wholly of a commoner class is one in which nobody has the event.
_COMMONEST_EVENT = 0.6


def leaking(columns: Sequence[Column], outcome: np.ndarray, is_amount: bool) -> list[str]:
    """`outcome` has each row's amount, or the number of its class from 0, or NaN for none."""
    known = np.flatnonzero(~np.isnan(outcome))
    values = outcome[known]
    if len(known) == 0 or values.min() == values.max():
        return []
    classes = np.unique(values != 0 if is_amount else values, return_inverse=True)[1]
    events = _events(np.bincount(classes) / len(classes))

    def among(suspects: Sequence[Column], rows: np.ndarray) -> list[Column]:
        ranks, found = mid_ranks(values[rows]), []
        for column in suspects:
            cells, fillings = _cells(Column(column.feature, column.array.take(known[rows])))
            if is_amount:
                is_leak = _tells_amount(cells, fillings, ranks)
            else:
                is_leak = _tells_class(cells, fillings, classes[rows], events)
            if is_leak:
                found.append(column)
        return found

    if len(known) > _SCREENED_ROWS:
        columns = among(columns, _some_of_each(classes))
    return [column.feature.name for column in among(columns, np.arange(len(known)))]


def _events(shares: np.ndarray) -> np.ndarray:
    """(events, classes): which classes each event is. One is all but the commonest class."""
    each = np.eye(len(shares), dtype=int)
    events = np.vstack([each, 1 - each[shares.argmax()]])
    return events[events @ shares < _COMMONEST_EVENT]


def _some_of_each(classes: np.ndarray) -> np.ndarray:
    """Rows from all over the table, as many of a rare class as of a common one."""
    order = np.random.default_rng(0).permutation(len(classes))
    shuffled, n_classes = classes[order], classes.max() + 1
    most = _SCREENED_ROWS // n_classes
    return np.concatenate([order[shuffled == each][:most] for each in range(n_classes)])


def _cells(column: Column) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's category or bin, 0 if it is missing; and two readings of which rows are filled in.

    The second takes the commonest value, such as 0 or "none", for a blank too.
    """
    feature, present = column.feature, ~column.missing
    cells = np.zeros(len(present), dtype=int)
    if not present.any():
        return cells, []
    values = column.numbers if feature.kind == "quantitative" else column.codes(feature.categories)
    _, codes, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    bins = np.arange(len(counts))
    if feature.kind != "nominal" and len(counts) > FEW_VALUES:
        # Bins narrow towards both ends, where a rare class would be.
        quantiles = (np.cumsum(counts) - counts / 2) / len(codes)
        bins = np.floor(logit(quantiles) / max(0.2, 5 / np.sqrt(len(codes))))
    cells[present] = 1 + np.unique(bins, return_inverse=True)[1][codes]
    is_unusual = present.copy()
    is_unusual[present] = codes != counts.argmax()
    return cells, [present, is_unusual]


def _tells_class(
    cells: np.ndarray, fillings: list[np.ndarray], classes: np.ndarray, events: np.ndarray
) -> bool:
    n_classes = events.shape[1]
    table = np.bincount(cells * n_classes + classes, minlength=(cells.max() + 1) * n_classes)
    table = table.reshape(-1, n_classes)
    if _determines(table) or _determines(table[1:]):
        return True
    n_events = events @ table.sum(axis=0)
    for filled in fillings:
        hits = events @ np.bincount(classes[filled], minlength=n_classes)
        strays = filled.sum() - hits + 1
        ratio = (hits / n_events) / (strays / (len(classes) - n_events))
        if np.any(
            (hits / (hits + strays + 1) >= _MIN_PRECISION) & (ratio >= _MIN_LIKELIHOOD_RATIO)
        ):
            return True
    return False


def _determines(table: np.ndarray) -> bool:
    """From counts by (cell, class). Each row's class is predicted from the cell's other rows."""
    totals = table.sum(axis=0)
    shares = totals / max(1, totals.sum())
    predicted = (table - 1 + shares) / table.sum(axis=1, keepdims=True).clip(min=1)
    loss = 3 - xlogy(table, predicted.clip(min=0)).sum()
    return bool(loss < (1 - _ENTROPY_REMOVED) * -xlogy(totals, shares).sum())


def _tells_amount(cells: np.ndarray, fillings: list[np.ndarray], ranks: np.ndarray) -> bool:
    if any(_are_bands(each.astype(int), ranks) for each in (cells, *fillings)):
        return True
    present = cells > 0
    return 0 < present.mean() < 1 and _are_bands(cells[present], mid_ranks(ranks[present]))


def _are_bands(cells: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether each cell holds one stretch of the ranks, and the others hardly enter it."""
    n_rows, sizes = len(cells), np.bincount(cells)
    centred = ranks - ranks.mean()
    explained = (np.bincount(cells, centred) ** 2 / sizes.clip(min=1)).sum()
    total = centred @ centred
    if explained <= _MIN_EXPLAINED * total or sizes.max() == n_rows:
        return False
    by_bands = (n_rows**3 - (sizes**3.0).sum()) / 12
    return bool(explained / min(by_bands, total) >= _LIKE_BANDS + 1 / (n_rows - sizes.max()))
