"""Files read and written in process, with no Java. Only a small one is ever whole in memory."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from aamrt_spark.backends import in_process
from aamrt_spark.backends.spool import Spool
from aamrt_spark.io.csv.local import local_parts
from aamrt_spark.io.local_engine import explain_errors
from aamrt_spark.io.location import (
    TEXT_FORMATS,
    Location,
    ReadOptions,
    output_delimiter,
    output_format,
)
from aamrt_spark.io.parts.local import Parts
from aamrt_spark.io.parts.local_json import read_json
from aamrt_spark.io.workbooks.writing import write_workbook
from aamrt_spark.io.writing.atomic import staged
from aamrt_spark.io.writing.local import copy_rows, write_chunks
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.sources.rows import Rows
from aamrt_spark.sources.rows.arrow import ArrowRows
from aamrt_spark.sources.rows.chunks import columns_of, in_chunks
from aamrt_spark.sources.stored.file import FileSource, is_filled
from aamrt_spark.stats.steps import Progress, silently


class LocalSource(FileSource):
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
                self._csv = local_parts(location, self._hints)
                self._note_csv(self._csv.layouts)
            schema = (self._csv or self.stored).schema
        whole = None if self.format in TEXT_FORMATS else self._whole
        self.rows = ArrowRows(schema, self._tables, whole)

    @cached_property
    def stored(self) -> Any:
        if self._csv:
            return Spool(self._csv)
        if self.format == "json":
            return Spool(read_json(self.location))
        if self.format == "xlsx":
            return Spool([self._read_workbook(self.location.files())])
        return Parts(self.location, str(self.format))

    def write(
        self, table: Any, out: Location, format: str | None, overwrite: bool, is_copy: bool = True
    ) -> None:
        assert out.path is not None
        format = output_format(out, format)
        options, csv = (self._with_layout(), self._csv) if is_copy else (ReadOptions(), None)
        delimiter = output_delimiter(out, self.location, options.delimiter)
        if not is_copy:
            backend = in_process.backend_for(table)
            table = in_chunks(columns_of(backend, backend.names))
        with (
            explain_errors(f"Cannot write {out} as {format}"),
            staged(out.path, overwrite=overwrite) as path,
        ):
            if format == "xlsx":
                write_workbook(self._as_cells(table) if is_copy else table, path, options.sheet)
            elif format == "csv" and csv and csv.can_be_copied_with(delimiter):
                copy_rows(csv, table, path, options.codec, self.decimal_mark)
            else:
                write_chunks(table, path, format, delimiter)

    def _without_empty_rows(self, names: list[str]) -> tuple[Rows, int]:
        def filled() -> Iterator[pa.Table]:
            return (table.filter(is_filled(table, names)) for table in self._tables())

        may_be = any(all(table[name].null_count for name in names) for table in self._tables())
        n_empty = self.stored.n_rows - sum(map(len, filled())) if may_be else 0
        return ArrowRows(self.stored.schema, filled) if n_empty else self.rows, n_empty

    def _tables(self) -> Iterator[pa.Table]:
        with self._reading():
            yield from self.stored

    def _whole(self) -> Any:
        with self._reading():
            return self.stored.table()

    def _reading(self) -> Any:
        return explain_errors(f"Cannot read {self.location} as {self.format}")
