"""Which of a column's values enough rows have for a model or a message to name them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import may_be_named
from aamrt_spark.model.features import Feature, Value
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Category
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.scheduler import Scheduler


def common_values(
    backend: Backend, feature: Feature, values: Sequence[Value], row_weights: Feature | None = None
) -> list[Value]:
    """Those of `values` that enough rows have. Takes a scan, if there are any."""
    if not values:
        return []
    key = Category(replace(feature, kind="nominal", categories=tuple(values)))
    scheduler = Scheduler(backend, Encoding(row_weights=row_weights))
    (found,) = scheduler.answer([MomentsRequest([key], ())])
    return _named(values, found.n_rows, int(found.n_rows.sum()))


def rare_values(
    backend: Backend, sample: Column, values: Sequence[Value], row_weights: Feature | None
) -> tuple[list[Value], int]:
    """The others, and the scans that this took: none if the sample shows all to be common."""
    counts = np.bincount(sample.codes(values) + 1, minlength=len(values) + 1)[1:]
    sure = _named(values, counts, backend.count())
    unsure = [value for value in values if value not in sure]
    common = common_values(backend, sample.feature, unsure, row_weights)
    return [value for value in unsure if value not in common], int(bool(unsure))


def _named(values: Sequence[Value], counts: np.ndarray, n_rows: int) -> list[Value]:
    kind = pa.uint64() if all(type(value) is int and value >= 0 for value in values) else None
    return list(
        compress(values, may_be_named(pa.array(values, kind), counts[: len(values)], n_rows))
    )
