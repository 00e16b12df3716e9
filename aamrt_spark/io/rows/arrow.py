"""Rows that this process reads as Arrow tables, a chunk at a time, and parses with DuckDB."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.spool import Scratch, keep_alive
from aamrt_spark.io.local_engine import connect
from aamrt_spark.io.parts.local import parquet_relation
from aamrt_spark.io.rows import Parsers, Transform
from aamrt_spark.io.text.spellings import DUCKDB_PRELUDE, Parser
from aamrt_spark.io.writing.local import write_parquet
from aamrt_spark.model.features import column_type

_CHUNK_BYTES = 32 << 20


class ArrowRows:
    """`tables` reads all rows anew, in at least one table. `whole` gives them with no copy."""

    def __init__(
        self,
        schema: pa.Schema,
        tables: Callable[[], Iterable[pa.Table]],
        whole: Callable[[], Any] | None = None,
    ) -> None:
        self._tables, self._whole = tables, whole
        self.names: list[str] = schema.names
        self.types = {field.name: column_type(field.type) for field in schema}

    def labelled(self, read: Parsers, transform: Transform) -> Iterator[pa.Table]:
        def extended(chunk: pa.Table) -> pa.Table:
            labelled = transform(self._parsed(chunk, read))
            added = list(labelled.schema)[len(read) :]
            columns = [*chunk.columns, *labelled.columns[len(read) :]]
            return pa.table(columns, schema=pa.schema([*chunk.schema, *added]))

        chunks = map(extended, self._chunks())
        return chain([next(chunks)], chunks)  # so that a wrong model fails before any writing

    def select(self, parsers: Parsers) -> Any:
        if self._whole and not any(parsers.values()):
            return self._whole()
        chunks = (self._parsed(chunk, parsers) for chunk in self._chunks())
        first = list(islice(chunks, 2))
        if len(first) == 1:
            return first[0]
        scratch = Scratch()
        with scratch.writing() as path:
            write_parquet(chain(first, chunks), path, use_dictionary=False, compression="none")
        relation = parquet_relation([path], list(parsers))
        keep_alive(scratch, relation)
        return relation

    def query_cells(self, names: Sequence[str], sql: Callable[[str], str]) -> Iterator[Any]:
        for chunk in self._chunks():
            positions = np.repeat(np.arange(len(names), dtype=np.int32), chunk.num_rows)
            cells = pa.table({"i": positions, "v": _stacked(chunk, names)})
            yield from zip(
                *(c.to_pylist() for c in _query(cells, sql("cells")).columns), strict=True
            )

    def _parsed(self, chunk: pa.Table, parsers: Parsers) -> pa.Table:
        """Columns that are parsed alike go as one, since DuckDB's memory grows with its SQL."""
        columns = dict(zip(self.names, chunk.columns, strict=True))
        alike: dict[tuple[Parser, pa.DataType], list[str]] = defaultdict(list)
        for name, parser in parsers.items():
            if parser:
                alike[parser, columns[name].type].append(name)
        n_rows = chunk.num_rows
        for (parser, _), names in alike.items():
            sql = parser.sql("v") if parser.spelling else f"({parser.sql('v')}) IS NULL"
            found = _query(pa.table({"v": _stacked(chunk, names)}), f"SELECT {sql} FROM cells")[0]
            for position, name in enumerate(names):
                own = found.slice(position * n_rows, n_rows)
                if not parser.spelling:  # it keeps its very type
                    own = columns[name].take(pa.array(np.arange(n_rows), mask=own.to_numpy()))
                columns[name] = own
        return pa.table({name: columns[name] for name in parsers})

    def _chunks(self) -> Iterator[pa.Table]:
        """The stored rows in at least one table, each large enough to be worth a query."""
        held: list[pa.Table] = []
        n_bytes = 0
        for table in self._tables():
            if n_bytes > _CHUNK_BYTES:
                yield pa.concat_tables(held)
                held, n_bytes = [], 0
            held.append(table)
            n_bytes += table.nbytes
        yield pa.concat_tables(held)


def _stacked(chunk: pa.Table, names: Sequence[str]) -> pa.ChunkedArray:
    columns = [chunk[name] for name in names]
    plain = {"string": pa.string(), "float32": pa.float32()}.get(str(column_type(columns[0].type)))
    columns = [column.cast(plain) for column in columns] if plain else columns
    return pa.chunked_array([part for c in columns for part in c.chunks], columns[0].type)


def _query(cells: pa.Table, sql: str) -> pa.Table:
    with connect() as connection:
        connection.register("cells", cells)
        connection.execute(DUCKDB_PRELUDE)
        # It would turn an IN list into a join, whose rows come back in any order.
        connection.execute("SET disabled_optimizers = 'in_clause'")
        return pa.table(connection.sql(sql))
