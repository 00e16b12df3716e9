"""The in-process backend, for pandas DataFrames and Arrow tables. Needs no Java."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends.base import BatchBackend
from aamrt_spark.backends.batches import in_batches_of, on_threads, sampled_positions
from aamrt_spark.backends.labelling import Labelling, refuse_existing
from aamrt_spark.backends.plain_arrays import CONVERSION_ERRORS, from_pandas, plain
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import ColumnType, Feature, column_type
from aamrt_spark.numeric.scan import Gather, Pack, add_into
from aamrt_spark.stats.requests import SampleRequest

IN_MEMORY = (pd.DataFrame, pa.Table, pa.RecordBatch)


def not_a_table(given: Any) -> AamrtError:
    return AamrtError(
        "Expected a Spark, pandas or polars DataFrame, a DuckDB relation, a path, or an "
        f"Arrow table, dataset or stream, not {type(given).__name__}. Wrap an array in "
        "pandas.DataFrame(...)."
    )


def add_up(gather: Gather, batches: Iterable[pa.Table]) -> dict[Any, Any]:
    totals: dict[Any, Any] = {}
    for results in on_threads(lambda batch: list(gather(batch)), batches):
        add_into(totals, results)
    return totals


class LocalBackend(BatchBackend):
    def __init__(self, table: Any) -> None:
        if not isinstance(table, IN_MEMORY):
            raise not_a_table(table)
        self._table = table
        self._arrays: dict[str, pa.Array | pa.ChunkedArray] = {}
        is_pandas = isinstance(table, pd.DataFrame)
        self.names = [str(name) for name in (table.columns if is_pandas else table.schema.names)]

    def type_of(self, name: str) -> ColumnType | None:
        try:
            kind = self._array(name).type
        except AamrtError:
            return None
        return "float64" if pa.types.is_null(kind) else column_type(kind)

    def count(self) -> int:
        return len(self._table)

    def select(self, names: Sequence[str]) -> pa.Table:
        if not names:  # a table's length lives in its columns
            return pa.table({"": pa.nulls(self.count())})
        return pa.table({name: self._array(name) for name in names})

    def with_arrays(self, arrays: Mapping[str, pa.Array | pa.ChunkedArray]) -> "LocalBackend":
        """One that reads these in place of its own columns, and still labels the given table."""
        other = copy(self)
        other._arrays = {**self._arrays, **arrays}
        return other

    def filtered(self, mask: np.ndarray) -> "LocalBackend":
        table = self._table
        rows = table[mask] if isinstance(table, pd.DataFrame) else table.filter(mask)
        return LocalBackend(rows).with_arrays(
            {n: a.filter(pa.array(mask)) for n, a in self._arrays.items()}
        )

    def check_types(self, features: Sequence[Feature]) -> None:
        """For an empty table that stands for rows to come, so that they cannot fail it later."""
        for feature, name in zip(features, self.names_of(features), strict=True):
            if not pa.types.is_null(kind := self._array(name).type):
                feature.check_type(column_type(kind), kind)

    def labelled(self, labelling: Labelling) -> Any:
        refuse_existing(self.names, labelling.names)
        arrays = labelling.arrays(self.select(self.names_of(labelling.features)))
        return self._with_columns(dict(zip(labelling.names, arrays, strict=True)))

    def _with_columns(self, columns: Mapping[str, pa.Array]) -> Any:
        """The table as it was given, plus these."""
        table = self._table
        if isinstance(table, pd.DataFrame):
            extended = table.copy(deep=False)
            for name, array in columns.items():
                extended[name] = array.to_numpy(zero_copy_only=False, writable=True)
            return extended
        added = (pa.field(name, array.type) for name, array in columns.items())
        schema = pa.schema([*table.schema, *added], table.schema.metadata)
        return type(table).from_arrays([*table.columns, *columns.values()], schema=schema)

    def sample(self, request: SampleRequest) -> pa.Table:
        table = self.select(request.names)
        if table.num_rows <= request.size:
            return table
        return table.take(sampled_positions(len(table), request))

    def pays_to_cache(self, names: Sequence[str], by_histograms: bool) -> bool:
        return False

    def cache_columns(self, names: Sequence[str]) -> AbstractContextManager[None]:
        return nullcontext()

    def _add_up(self, names: Sequence[str], gather: Gather, rows: int) -> dict[Any, Any]:
        return add_up(gather, in_batches_of(rows, [self.select(names)]))

    def _cache_cells(
        self, names: Sequence[str], pack: Pack, rows: int
    ) -> AbstractContextManager["LocalBackend"]:
        cells = self._add_up(names, lambda batch: [(None, [pack(batch)])], rows)[None]
        return nullcontext(LocalBackend(pa.table({"cells": pa.chunked_array(cells)})))

    def _array(self, name: str) -> pa.Array | pa.ChunkedArray:
        """Columns are converted one by one, so that an unused one cannot fail a fit."""
        if name not in self._arrays:
            position = self.names.index(name)
            try:
                if isinstance(self._table, pd.DataFrame):
                    self._arrays[name] = plain(from_pandas(self._table.iloc[:, position]))
                else:
                    self._arrays[name] = plain(self._table.column(position))
            except CONVERSION_ERRORS as error:
                raise AamrtError(
                    f"Column {name!r} does not hold one type of plain value ({error}). Convert it, "
                    "for example with pandas.to_numeric or astype(str)."
                ) from None
        return self._arrays[name]
