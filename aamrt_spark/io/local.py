"""Files read and written in process, with no Java."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet

from aamrt_spark.io.atomic import staged
from aamrt_spark.io.csv_layout import HEAD_LINES, not_in_encoding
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


class LocalSource(Source):
    def __init__(self, location: Location, options: ReadOptions) -> None:
        files = location.files()
        if not files:
            raise AamrtError(f"There is no file at {location}.")
        super().__init__(location, options)
        if self.format in TEXT_FORMATS and any("=" in file.parent.name for file in files[1:]):
            raise AamrtError(f"{location} is split into partition folders. Pass --engine spark.")
        with _explain_errors(f"Cannot read {location} as {self.format}"):
            try:
                self.stored = self._read(files)
            except UnicodeError:
                raise not_in_encoding(location, options) from None
        self.names = self.stored.column_names
        self.string_columns = [f.name for f in self.stored.schema if f.type == pa.string()]

    def write(self, table: pa.Table, out: Location, format: str | None, overwrite: bool) -> None:
        assert out.path is not None
        format = output_format(out, format)
        with _explain_errors(f"Cannot write {out} as {format}"), staged(out.path) as path:
            if format in TEXT_FORMATS:  # Arrow's own writer would quote every number of a CSV
                layout = f", HEADER, DELIMITER '{output_delimiter(out)}'" if format == "csv" else ""
                quoted = str(path).replace("'", "''")
                with _duckdb(table) as connection:
                    connection.execute(f"COPY stored TO '{quoted}' (FORMAT {format}{layout})")
            elif format == "orc":
                from pyarrow import orc  # absent from some builds

                orc.write_table(table, str(path))
            else:
                pa.parquet.write_table(table, path)

    def _read(self, files: list[Path]) -> pa.Table:
        if self.format == "json":
            return _read_json(files)
        if self.format == "csv":
            tables = [
                self._read_csv(file) for file in files if file.stat().st_size or not files[1:]
            ]
            if len({tuple(table.column_names) for table in tables}) != 1:
                raise AamrtError(f"The files of {self.location} do not have the same header.")
            return pa.concat_tables(tables)
        return pa.dataset.dataset(
            [str(file) for file in files],
            format=self.format,
            partitioning="hive",
            partition_base_dir=str(self.location.path),
        ).to_table()

    def _read_csv(self, file: Path) -> pa.Table:
        encoding = self.options.encoding
        with io.TextIOWrapper(pa.input_stream(file), encoding) as lines:
            layout = self._find_layout([line.rstrip("\n") for line in islice(lines, HEAD_LINES)])
        table = pa.csv.read_csv(
            file,
            pa.csv.ReadOptions(
                column_names=layout.names, skip_rows=layout.lines_above_data, encoding=encoding
            ),
            pa.csv.ParseOptions(
                delimiter=layout.delimiter,
                escape_char=layout.escape != '"' and layout.escape,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))

    def _labelled(self, read: Mapping[str, str], transform: Transform) -> pa.Table:
        labelled = transform(self._select(read))
        columns = [*self.stored.columns, *labelled.columns[len(read) :]]
        return pa.table(columns, [*self.names, *labelled.column_names[len(read) :]])

    def _select(self, expressions: Mapping[str, str]) -> pa.Table:
        columns = dict(zip(self.names, self.stored.columns, strict=True))
        parsed = {name: sql for name, sql in expressions.items() if sql != self._alias(name)}
        if parsed:
            table = self._query(f"SELECT {', '.join(parsed.values())} FROM stored")
            columns.update(zip(parsed, table.columns, strict=True))
        return pa.table({name: columns[name] for name in expressions})

    def _count_spellings(self, aliases: Sequence[str]) -> Iterable[Sequence[Any]]:
        cells = f"unnest(range({len(aliases)})) AS i, unnest([{', '.join(aliases)}]) AS v"
        table = self._query(
            count_spellings_sql(f"(SELECT {cells} FROM stored)", self.options.missing)
        )
        return zip(*(column.to_pylist() for column in table.columns), strict=True)

    def _query(self, sql: str) -> pa.Table:
        aliased = self.stored.rename_columns([f"c{i}" for i in range(len(self.names))])
        with _duckdb(aliased) as connection:
            connection.execute(DUCKDB_PRELUDE)
            return pa.table(connection.sql(sql))


def _read_json(files: list[Path]) -> pa.Table:
    """Text stays text, to be typed as it is on Spark, rather than by DuckDB's guesses."""
    with duckdb.connect() as connection:
        names: Any = [str(file) for file in files]
        guessed = connection.sql(
            "FROM read_json($files, format = 'newline_delimited', records = true, "
            "sample_size = -1, union_by_name = true)",
            params={"files": names},
        )
        kept = ("bigint", "ubigint", "double", "boolean", "struct", "list", "map")
        types = {
            name: str(found) if found.id in kept else "VARCHAR"
            for name, found in zip(guessed.columns, guessed.types, strict=True)
        }
        return pa.table(connection.read_json(names, format="newline_delimited", columns=types))


@contextmanager
def _duckdb(stored: pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        connection.register("stored", stored)
        yield connection


@contextmanager
def _explain_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, duckdb.Error, csv.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        if "invalid UTF8" in cause:
            cause += ". Pass --encoding; Windows programs often write cp1252"
        elif action.endswith("json") and isinstance(error, duckdb.Error):
            cause = f"each line must hold one JSON object. {cause}"
        raise AamrtError(f"{action}: {cause}") from error
