"""Files read and written in process, with no Java. Only a small one is ever whole in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset

from aamrt_spark.backends.spool import Scratch, Spool, keep_alive
from aamrt_spark.io.atomic import staged
from aamrt_spark.io.csv_layout import not_in_encoding
from aamrt_spark.io.local_csv import read_csv
from aamrt_spark.io.local_engine import connect, explain_errors
from aamrt_spark.io.local_json import read_json
from aamrt_spark.io.local_parts import Parts, parquet_relation
from aamrt_spark.io.local_writing import write_chunks, write_parquet
from aamrt_spark.io.location import (
    TEXT_FORMATS,
    Location,
    ReadOptions,
    output_delimiter,
    output_format,
)
from aamrt_spark.io.source import Source, Transform
from aamrt_spark.io.spellings import DUCKDB_PRELUDE
from aamrt_spark.io.text_types import count_spellings_sql
from aamrt_spark.model.errors import AamrtError

_CHUNK_BYTES = 32 << 20


class LocalSource(Source):
    """`stored` is a spool of a text file's cells, or else `Parts`."""

    def __init__(self, location: Location, options: ReadOptions) -> None:
        files = location.files()
        if not files:
            raise AamrtError(f"There is no file at {location}.")
        super().__init__(location, options)
        if self.format not in TEXT_FORMATS:
            with self._reading():
                self.stored = Parts(location, str(self.format))
        elif self.format == "csv" and any("=" in file.parent.name for file in files[1:]):
            raise AamrtError(f"{location} is split into partition folders. Pass --engine spark.")
        else:
            self.stored = Spool(self._read_text(files))
        self.names = self.stored.schema.names
        self.string_columns = [f.name for f in self.stored.schema if f.type == pa.string()]

    def write(
        self, table: Iterator[pa.Table], out: Location, format: str | None, overwrite: bool
    ) -> None:
        assert out.path is not None
        format = output_format(out, format)
        with explain_errors(f"Cannot write {out} as {format}"), staged(out.path) as path:
            write_chunks(table, path, format, output_delimiter(out))

    def _labelled(self, read: Mapping[str, str], transform: Transform) -> Iterator[pa.Table]:
        def extended(chunk: pa.Table) -> pa.Table:
            labelled = transform(self._parsed(chunk, read))
            columns = [*chunk.columns, *labelled.columns[len(read) :]]
            return pa.table(columns, [*self.names, *labelled.column_names[len(read) :]])

        chunks = map(extended, self._chunks())
        return chain([next(chunks)], chunks)  # so that a wrong model fails before any writing

    def _select(self, expressions: Mapping[str, str]) -> Any:
        if self.format not in TEXT_FORMATS:  # nothing is parsed
            with self._reading():
                return self.stored.table()
        chunks = (self._parsed(chunk, expressions) for chunk in self._chunks())
        first = list(islice(chunks, 2))
        if len(first) == 1:
            return first[0]
        scratch = Scratch()
        with scratch.writing() as path:
            write_parquet(chain(first, chunks), path, use_dictionary=False, compression="none")
        relation = parquet_relation([path], list(expressions))
        keep_alive(scratch, relation)
        return relation

    def _count_spellings(self, aliases: Sequence[str]) -> Iterable[Sequence[Any]]:
        cells = f"unnest(range({len(aliases)})) AS i, unnest([{', '.join(aliases)}]) AS v"
        sql = count_spellings_sql(f"(SELECT {cells} FROM stored)", self.options.missing)
        tallies: dict[tuple[int, int], tuple[int, str, str]] = {}
        for chunk in self._chunks():
            rows = zip(*(column.to_pylist() for column in _query(chunk, sql).columns), strict=True)
            for position, kind, count, lowest, highest in rows:
                before, low, high = tallies.get((position, kind), (0, lowest, highest))
                tallies[position, kind] = before + count, min(low, lowest), max(high, highest)
        return [(*key, *tally) for key, tally in tallies.items()]

    def _parsed(self, chunk: pa.Table, expressions: Mapping[str, str]) -> pa.Table:
        columns = dict(zip(self.names, chunk.columns, strict=True))
        parsed = {name: sql for name, sql in expressions.items() if sql != self._alias(name)}
        if parsed:
            table = _query(chunk, f"SELECT {', '.join(parsed.values())} FROM stored")
            columns.update(zip(parsed, table.columns, strict=True))
        return pa.table({name: columns[name] for name in expressions})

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

    def _read_text(self, files: list[Path]) -> Iterator[pa.Table]:
        with self._reading():
            if self.format == "json":
                yield from read_json(self.location)
                return
            headers = set()
            for file in [file for file in files if file.stat().st_size] or files[:1]:
                for table in read_csv(file, self.options.encoding, self._find_layout):
                    headers.add(tuple(table.column_names))
                    if len(headers) > 1:
                        raise AamrtError(
                            f"The files of {self.location} do not have the same header."
                        )
                    yield table

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with explain_errors(f"Cannot read {self.location} as {self.format}"):
            try:
                yield
            except UnicodeError:
                raise not_in_encoding(self.location, self.options) from None


def _query(chunk: pa.Table, sql: str) -> pa.Table:
    aliased = chunk.rename_columns([f"c{i}" for i in range(chunk.num_columns)])
    with connect() as connection:
        connection.register("stored", aliased)
        connection.execute(DUCKDB_PRELUDE)
        # It would turn an IN list into a join, whose rows come back in any order.
        connection.execute("SET disabled_optimizers = 'in_clause'")
        return pa.table(connection.sql(sql))
