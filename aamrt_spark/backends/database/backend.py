"""The backend of a table in a database. Only the sample and sums leave it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import pyarrow as pa

from aamrt_spark.backends.database.table import DatabaseTable
from aamrt_spark.backends.sql.conditions import TableConditions
from aamrt_spark.backends.sql.fetching import as_stored, fetched
from aamrt_spark.backends.sql.query import Columns, Query
from aamrt_spark.backends.sql.routes import is_resampled, scan_in_sql
from aamrt_spark.model.features import ColumnType
from aamrt_spark.sql.literals import double_literal
from aamrt_spark.sql.steps import Step
from aamrt_spark.stats.backend import Answers
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.requests import Request, SampleRequest
from aamrt_spark.stats.scheduler import table_changed


class DatabaseBackend:
    can_resample = False

    def __init__(self, table: DatabaseTable) -> None:
        self._table, self._conditions = table, TableConditions(table._dialect, table._stored)
        self._functions = self._conditions.functions
        self._count: int | None = None
        self._source = f"{table._source} {table._alias}"
        self.names = table.columns

    def type_of(self, name: str) -> ColumnType | None:
        return self._conditions.column_named(name).kind

    def count(self) -> int:
        if self._count is None:
            (columns,) = self._run([Query([self._functions.count.format("*")], groups=())])
            self._count = int(columns[0][0])
        return self._count

    def sample(self, request: SampleRequest) -> pa.Table:
        functions, n_rows, source = self._functions, self.count(), self._source
        slots = {"seed": request.seed, "fraction": f"{request.seed / 2**31:.12f}"}
        where, before, most = None, [], request.size + 1
        if n_rows > request.size:
            share, most = request.size / n_rows, 2 * request.size + 100
            if functions.table_sample and self._table._is_stored:
                source += " " + functions.table_sample.format(
                    percent=f"{100 * share:.15f}", **slots
                )
            else:
                chance = double_literal(share, self._table._dialect)
                where = f"{functions.random.format(**slots)} < {chance}"
                before = [functions.set_seed.format(**slots)] if functions.set_seed else []
        stored = [self._conditions.column_named(name) for name in request.names]
        prefix = self._conditions.unused_prefix
        outputs = [f"{fetched(c, self._conditions)} AS {prefix}{i}" for i, c in enumerate(stored)]
        query = Query(outputs, where=where, limit=most)  # bounded even if the table has grown
        rows = self._table._rows(*before, query.text(source, functions))
        if len(rows) == most:
            raise table_changed(f"it has more than the {n_rows:,} rows that were counted")
        columns = zip(*rows, strict=True) if rows else ([] for _ in stored)
        arrays = [as_stored(column, values) for column, values in zip(stored, columns, strict=True)]
        return pa.table(dict(zip(request.names, arrays, strict=True)))

    def scan(self, encoding: Encoding, requests: Sequence[Request], n_leaves: int = 1) -> Answers:
        assert not any(map(is_resampled, requests))
        return scan_in_sql(self._conditions, self._run, encoding, requests)

    def pays_to_cache(self, names: Sequence[str], by_histograms: bool) -> bool:
        return False

    def cache_columns(self, names: Sequence[str]) -> AbstractContextManager[None]:
        return nullcontext()

    def cache_encoded(self, encoding: Encoding, n_leaves: int) -> AbstractContextManager[None]:
        return nullcontext()

    @cached_property
    def has_loose_text(self) -> bool:
        return self._table._dialect.loose_collation or self._table._may_have_loose_text()

    def derived(
        self, steps: Sequence[Step], types: Mapping[str, pa.DataType | None]
    ) -> DatabaseTable:
        return self._table._derived(steps, types)

    def _run(self, queries: Sequence[Query]) -> list[Columns]:
        texts = (query.text(self._source, self._functions, self._table._alias) for query in queries)
        before = [*filter(None, [self._functions.before_sums])]
        return [list(zip(*self._table._rows(*before, text), strict=True)) for text in texts]
