"""The in-process backend, for pandas DataFrames and Arrow tables. Needs no Java."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends.base import BatchBackend
from aamrt_spark.backends.executor.scan import Gather, Pack, add_into
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import ColumnType, column_type
from aamrt_spark.stats.requests import SampleRequest

_MAX_THREADS = 8  # each holds a batch and its statistics


class LocalBackend(BatchBackend):
    def __init__(self, table: Any) -> None:
        if not isinstance(table, pd.DataFrame | pa.Table | pa.RecordBatch):
            raise AamrtError(
                f"Expected a Spark DataFrame, a pandas DataFrame or an Arrow table, not "
                f"{type(table).__name__}. Wrap an array in pandas.DataFrame(...)."
            )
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

    def with_columns(self, columns: Mapping[str, pa.Array]) -> Any:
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
        rows = np.random.default_rng(request.seed).choice(len(table), request.size, False)
        return table.take(np.sort(rows))

    def pays_to_cache(self, names: Sequence[str]) -> bool:
        return False

    def cache_columns(self, names: Sequence[str]) -> AbstractContextManager[None]:
        return nullcontext()

    def _add_up(self, names: Sequence[str], gather: Gather, rows: int) -> dict[Any, Any]:
        table = self.select(names)
        threads = min(_MAX_THREADS, os.cpu_count() or 1)
        totals: dict[Any, Any] = {}
        running: deque[Future[list[Any]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, table.num_rows, rows):
                batch = table.slice(start, rows)
                running.append(pool.submit(lambda batch: list(gather(batch)), batch))
                if len(running) > threads:
                    add_into(totals, running.popleft().result())
            for future in running:
                add_into(totals, future.result())
        return totals

    def _cache_cells(
        self, names: Sequence[str], pack: Pack, rows: int
    ) -> AbstractContextManager["LocalBackend"]:
        cells = self._add_up(names, lambda batch: [(None, [pack(batch)])], rows)[None]
        return nullcontext(LocalBackend(pa.table({"cells": pa.chunked_array(cells)})))

    def _array(self, name: str) -> pa.Array | pa.ChunkedArray:
        """Columns are converted one by one, so that an unused one cannot fail a fit."""
        if not isinstance(self._table, pd.DataFrame):
            return self._table.column(self.names.index(name))
        if name not in self._arrays:
            series = self._table.iloc[:, self.names.index(name)]
            try:
                self._arrays[name] = pa.array(series, from_pandas=True)
            except (pa.ArrowException, OverflowError, TypeError) as error:
                raise AamrtError(
                    f"Column {name!r} does not hold one type of value ({error}). Convert it, "
                    "for example with pandas.to_numeric or astype(str)."
                ) from None
        return self._arrays[name]
