"""Reading and checking row weights."""

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature

MAX_WEIGHT = 1e15  # whole numbers stay exact
MIN_WEIGHT = 1e-100  # products of two stay above 0


def weighted_rows(table: pa.Table, weights: Feature | None) -> tuple[pa.Table, np.ndarray | None]:
    """The rows whose weight is not 0, and their weights."""
    if weights is None:
        return table, None
    column = Column(weights, table.column(weights.name))
    numbers = column.numbers
    allowed = ((numbers >= MIN_WEIGHT) & (numbers <= MAX_WEIGHT)) | (numbers == 0)
    if (wrong := column.missing | ~allowed).any():
        value = column.array[int(wrong.argmax())].as_py()
        raise AamrtError(
            f"Column {weights.name!r} has the row weight {'NULL' if value is None else value}. "
            f"Give each row a weight from {MIN_WEIGHT:g} to {MAX_WEIGHT:g}, or 0 to leave it "
            "out."
        )
    return (
        (table, numbers)
        if numbers.all()
        else (table.filter(pa.array(numbers > 0)), numbers[numbers > 0])
    )
