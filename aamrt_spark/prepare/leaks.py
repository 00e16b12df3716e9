"""Columns that give an outcome away. Runs on the driver, on the sample.

A column does so if it alone nearly determines the outcome, as a copy or a classifier's score does,
or if it is blank unless the event happened, as a refund is. Each test starts with a little evidence
against it, so that a few rows cannot pass it by chance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FEW_VALUES
from aamrt_spark.prepare.quantiles import mid_ranks

_SCREENED_ROWS = 5000
# Of two classes' entropy; a predictor with an AUC of 0.97 leaves about 0.45. Several classes are
# often kinds of thing, which a plain measurement tells apart, so less may be left of theirs.
_ENTROPY_LEFT = 0.2
# Of the rows without the event few are filled in, and those with it are far likelier to be.
_MOST_STRAYS, _MIN_LIKELIHOOD_RATIO = 0.02, 20
# Of the filled rows, this times the share of the events that they hold may lack the event. A flag
# for a small group at high risk, such as those who complained, has more that do.
_MOST_MISSES = 1 / 3
_N_BINS = 20
_LIKE_BANDS = 0.96  # of what exact bands would explain; a rank correlation of 0.95 reaches 0.9
_MIN_EXPLAINED = 0.2  # of an amount's ranks: a flag for a few extreme rows gives little away


def leaking(
    columns: Sequence[Column], outcome: np.ndarray, is_amount: bool, event: int
) -> list[str]:
    """`outcome` has each row's amount, or the number of its class from 0, or NaN for none.

    `event` is the number of the class of interest. An amount's event is not being 0.
    """
    known = np.flatnonzero(~np.isnan(outcome))
    values = outcome[known]
    if len(known) == 0 or values.min() == values.max():
        return []
    numbers, classes = np.unique(values != 0 if is_amount else values, return_inverse=True)
    shares, is_of_interest = np.bincount(classes) / len(classes), numbers == (is_amount or event)

    def among(suspects: Sequence[Column], rows: np.ndarray) -> list[Column]:
        taken, ranks, labels = known[rows], mid_ranks(values[rows]), classes[rows]

        def leaks(codes: _Codes) -> bool:
            events = _events(shares, is_of_interest, codes.needs_bins)
            if _needs_an_event(codes, labels, events[:, events[0] == 0] if is_amount else events):
                return True
            if is_amount:
                return _tells_amount(codes, ranks, labels)
            return _tells_class(codes, labels, len(shares))

        return [column for column in suspects if leaks(_Codes(column, taken))]

    if len(known) > _SCREENED_ROWS:
        columns = among(columns, _some_of_each(classes))
    return [column.feature.name for column in among(columns, np.arange(len(known)))]


class _Codes:
    """Some rows of a column, as the position of each value from 1, and 0 for a missing one."""

    def __init__(self, column: Column, rows: np.ndarray) -> None:
        feature = column.feature
        column = Column(feature, column.array.take(rows))
        is_number, self.present = feature.kind == "quantitative", ~column.missing
        values = column.numbers if is_number else column.codes(feature.categories)
        self.codes = np.zeros(len(rows), dtype=int)
        self.codes[self.present] = 1 + np.unique(values[self.present], return_inverse=True)[1]
        counts = np.bincount(self.codes[self.present], minlength=1)
        self.is_nominal = feature.kind == "nominal"
        self.needs_bins = not self.is_nominal and len(counts) - 1 > FEW_VALUES
        self.quantiles = ((np.cumsum(counts) - counts / 2) / max(1, counts.sum()))[self.codes]
        # Which rows are filled in, if 0 or the commonest value, such as "none", is a blank too.
        self.fillings = [self.present, self.present & (self.codes != counts.argmax())]
        if is_number:
            self.fillings.append(self.present & (values != 0))

    def bins(self, edges: np.ndarray) -> np.ndarray:
        """Between these quantiles, from 1."""
        return (1 + np.searchsorted(edges, self.quantiles)) * self.present


def _events(shares: np.ndarray, is_of_interest: np.ndarray, is_measured: bool) -> np.ndarray:
    """(classes, events): the class of interest, and all but the commonest class together.

    Rows that are all of a common class are only a group in which nobody has the event, unless
    something `is_measured` for them alone, such as a date.
    """
    events = np.column_stack([is_of_interest, np.arange(len(shares)) != shares.argmax()]) * 1
    sizes = shares @ events
    largest = np.where(is_of_interest @ events, 2 / 3, 1 / 2 if is_measured else 1 / 3)
    return events[:, (sizes > 0) & (sizes < largest)]


def _some_of_each(classes: np.ndarray) -> np.ndarray:
    """Rows from all over the table, with as many of a rare class as of a common one."""
    order = np.random.default_rng(0).permutation(len(classes))
    shuffled, n_classes = classes[order], classes.max() + 1
    most = _SCREENED_ROWS // n_classes
    return np.concatenate([order[shuffled == each][:most] for each in range(n_classes)])


def _tells_class(column: _Codes, classes: np.ndarray, n_classes: int) -> bool:
    cells = column.codes
    if column.needs_bins:  # cut where the classes would end if the column sorted them
        sizes = np.bincount(classes[column.present], minlength=n_classes)
        middles = np.bincount(classes, column.quantiles, n_classes) / sizes.clip(min=1)
        cells = column.bins(np.cumsum(sizes[np.argsort(middles)]) / sizes.sum())
    table = _cross_table(cells, classes, n_classes)
    return _determines(table) or _determines(table[1:])


def _cross_table(cells: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    counts = np.bincount(cells * n_classes + classes, minlength=(cells.max() + 1) * n_classes)
    return counts.reshape(-1, n_classes)


def _determines(table: np.ndarray) -> bool:
    """From counts by (cell, class). Each row's class is predicted from its cell's other rows."""
    totals = table.sum(axis=0)
    shares = totals / max(1, totals.sum())
    predicted = (table - 1 + shares) / table.sum(axis=1, keepdims=True).clip(min=1)
    loss = 5 - xlogy(table, predicted.clip(min=0)).sum()
    return bool(loss < _ENTROPY_LEFT / (len(totals) - 1) * -xlogy(totals, shares).sum())


def _needs_an_event(column: _Codes, classes: np.ndarray, events: np.ndarray) -> bool:
    """Whether the column is blank but for rows with one of the events."""
    n_classes = len(events)
    totals = np.bincount(classes, minlength=n_classes)
    filled = np.array([np.bincount(classes[rows], minlength=n_classes) for rows in column.fillings])
    if column.is_nominal:  # a status has one value for most rows with the event
        table = _cross_table(column.codes, classes, n_classes)
        filled = np.vstack([filled, table[(2 * table @ events >= totals @ events).any(axis=1)]])
    hits, strays = filled @ events, filled @ (1 - events)
    n_with, n_without = totals @ events, totals @ (1 - events)
    return bool(
        np.any(
            (strays <= _MOST_STRAYS * n_without)
            & (hits / n_with >= _MIN_LIKELIHOOD_RATIO * (strays + 1) / n_without)
            & ((strays + 2) / (hits + strays + 2) <= _MOST_MISSES * hits / n_with)
        )
    )


def _tells_amount(column: _Codes, ranks: np.ndarray, is_not_zero: np.ndarray) -> bool:
    cells = column.bins(np.arange(1, _N_BINS) / _N_BINS) if column.needs_bins else column.codes
    fillings = (filled * 1 for filled in column.fillings)
    alike = [each for each in fillings if np.mean(each == is_not_zero) >= 1 - _MOST_STRAYS]
    if any(_are_bands(each, ranks) for each in (cells, *alike)):
        return True
    present = column.present
    return 0 < present.mean() < 1 and _are_bands(cells[present], mid_ranks(ranks[present]))


def _are_bands(cells: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether each cell holds one stretch of the ranks, which the others hardly enter."""
    n_rows, sizes = len(cells), np.bincount(cells)
    centred = ranks - ranks.mean()
    explained = (np.bincount(cells, centred) ** 2 / sizes.clip(min=1)).sum()
    total = centred @ centred
    if explained <= _MIN_EXPLAINED * total or sizes.max() == n_rows:
        return False
    by_bands = (n_rows**3 - (sizes**3.0).sum()) / 12
    n_telling = n_rows - max(sizes.max(), np.bincount(ranks.astype(int)).max())  # ties tell nothing
    return bool(explained / min(by_bands, total) >= _LIKE_BANDS + 1 / n_telling)
