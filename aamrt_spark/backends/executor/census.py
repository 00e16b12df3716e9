"""What must be known of all rows before a fit is planned: their weight, and the targets' classes.

This pass reads only those columns. Runs on executors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.backends.executor.weights import weighted_rows
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature

BATCH_ROWS = 250_000


@dataclass(frozen=True)
class Census:
    """`counts_rows` says that every weight is whole. `classes` stop at one more than `most`."""

    n_rows: int
    weight: float
    counts_rows: bool
    classes: tuple[frozenset[Any], ...]
    most: int

    def __add__(self, other: "Census") -> "Census":
        pairs = zip(self.classes, other.classes, strict=True)
        return Census(
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.counts_rows and other.counts_rows,
            tuple(ours if len(ours) > self.most else ours | theirs for ours, theirs in pairs),
            self.most,
        )


def take_census(
    table: pa.Table, nominal: Sequence[Feature], row_weights: Feature | None, most: int
) -> Iterator[tuple[None, Census]]:
    table, weights = weighted_rows(table, row_weights)
    columns = (Column(feature, table.column(feature.name)) for feature in nominal)
    classes = (
        pc.unique(column.array.filter(pa.array(~column.missing)))[: most + 1] for column in columns
    )
    yield (
        None,
        Census(
            table.num_rows,
            table.num_rows if weights is None else float(weights.sum()),
            weights is None or bool(np.all(weights % 1 == 0)),
            tuple(frozenset(values.to_pylist()) for values in classes),
            most,
        ),
    )
