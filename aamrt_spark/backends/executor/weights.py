"""Row weights: reading them, and summaries in which a weight of 3 acts as three rows."""

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature

_HEAVIEST = 1e15  # whole numbers stay exact
_LIGHTEST = 1e-100  # products of two stay above 0


def weighted_rows(table: pa.Table, weights: Feature | None) -> tuple[pa.Table, np.ndarray | None]:
    """The rows whose weight is not 0, and their weights."""
    if weights is None:
        return table, None
    column = Column(weights, table.column(weights.name))
    numbers = column.numbers
    allowed = ((numbers >= _LIGHTEST) & (numbers <= _HEAVIEST)) | (numbers == 0)
    if (wrong := column.missing | ~allowed).any():
        value = column.array[int(wrong.argmax())].as_py()
        raise AamrtError(
            f"Column {weights.name!r} has the row weight {'NULL' if value is None else value}. "
            f"Give each row a weight from {_LIGHTEST:g} to {_HEAVIEST:g}, or 0 to leave it out."
        )
    return (
        (table, numbers)
        if numbers.all()
        else (table.filter(pa.array(numbers > 0)), numbers[numbers > 0])
    )


def value_counts(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted, and the weight of each."""
    if weights is None:
        return np.unique(values, return_counts=True)
    distinct, positions = np.unique(values, return_inverse=True)
    return distinct, np.bincount(positions, weights, len(distinct))


def median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The upper one, so that it is one of the values."""
    if weights is None:
        return float(np.partition(values, len(values) // 2)[len(values) // 2])
    distinct, counts = value_counts(values, weights)
    return float(distinct[np.searchsorted(np.cumsum(counts), counts.sum() / 2, side="right")])


def quartile_range(values: np.ndarray, weights: np.ndarray | None) -> float:
    """As `np.percentile` gives it for the repeated rows."""
    distinct, counts = value_counts(values, weights)
    reach = np.cumsum(counts / min(1.0, counts.mean()))
    places = (reach[-1] - 1) * np.array([0.25, 0.75])
    below, above = (
        distinct.take(np.searchsorted(reach, step(places), side="right"), mode="clip")
        for step in (np.floor, np.ceil)
    )
    low, high = below + (above - below) * (places % 1)
    return float(high - low)
