"""Files read and written in process, with no Java. Only a small one is ever whole in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.spool import Scratch, Spool, keep_alive
from aamrt_spark.io.local_engine import connect, explain_errors
from aamrt_spark.io.location import (
    TEXT_FORMATS,
    Location,
    ReadOptions,
    only_file,
    output_delimiter,
    output_format,
)
from aamrt_spark.io.parts.local import Parts, parquet_relation
from aamrt_spark.io.source import Parsers, Source, Transform
from aamrt_spark.io.text.local_csv import CsvParts
from aamrt_spark.io.text.local_json import read_json
from aamrt_spark.io.text.spellings import DUCKDB_PRELUDE, Parser
from aamrt_spark.io.workbooks.writing import write_workbook
from aamrt_spark.io.writing.atomic import staged
from aamrt_spark.io.writing.local import copy_rows, write_chunks, write_parquet
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import column_type
from aamrt_spark.model.fit import Fit
from aamrt_spark.stats.steps import Progress, silently

_CHUNK_BYTES = 32 << 20


class LocalSource(Source):
    """`stored` is a spool of a text file's cells, or else `Parts`."""

    def __init__(
        self,
        location: Location,
        options: ReadOptions,
        fit: Fit | None = None,
        progress: Progress = silently,
    ) -> None:
        if not location.files():
            raise AamrtError(f"There is no file at {location}.")
        super().__init__(location, options, fit, progress)
        self._csv = None
        with self._reading():
            if self.format == "csv":  # its rows can wait until its header has passed
                self._csv = CsvParts(location, self.options, self._find_layout)
            schema = (self._csv or self.stored).schema
        self.names = schema.names
        self.types = {field.name: column_type(field.type) for field in schema}

    @cached_property
    def stored(self) -> Any:
        if self._csv:
            return Spool(self._csv)
        if self.format == "json":
            return Spool(read_json(self.location))
        if self.format == "xlsx":
            return Spool([self._read_workbook(only_file(self.location))])
        return Parts(self.location, str(self.format))

    def write(
        self, table: Iterator[pa.Table], out: Location, format: str | None, overwrite: bool
    ) -> None:
        assert out.path is not None
        format, options = output_format(out, format), self._with_layout()
        delimiter = output_delimiter(out, self.location, options.delimiter)
        with (
            explain_errors(f"Cannot write {out} as {format}"),
            staged(out.path, overwrite=overwrite) as path,
        ):
            if format == "xlsx":
                write_workbook(self._as_cells(table), path, options.sheet)
            elif format == "csv" and self._csv and self._csv.can_be_copied_with(delimiter):
                copy_rows(self._csv, table, path, options.codec, self.decimal_mark)
            else:
                write_chunks(table, path, format, delimiter)

    def _labelled(self, read: Parsers, transform: Transform) -> Iterator[pa.Table]:
        def extended(chunk: pa.Table) -> pa.Table:
            labelled = transform(self._parsed(chunk, read))
            added = list(labelled.schema)[len(read) :]
            columns = [*chunk.columns, *labelled.columns[len(read) :]]
            return pa.table(columns, schema=pa.schema([*chunk.schema, *added]))

        chunks = map(extended, self._chunks())
        return chain([next(chunks)], chunks)  # so that a wrong model fails before any writing

    def _select(self, parsers: Parsers) -> Any:
        if self.format not in TEXT_FORMATS and not any(parsers.values()):
            with self._reading():
                return self.stored.table()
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

    def _query_cells(self, names: Sequence[str], sql: Callable[[str], str]) -> Iterator[Any]:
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
        with self._reading():
            for table in self.stored:
                if n_bytes > _CHUNK_BYTES:
                    yield pa.concat_tables(held)
                    held, n_bytes = [], 0
                held.append(table)
                n_bytes += table.nbytes
            yield pa.concat_tables(held)

    def _reading(self) -> Any:
        return explain_errors(f"Cannot read {self.location} as {self.format}")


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
