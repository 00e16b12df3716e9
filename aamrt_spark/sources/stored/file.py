"""A table in a file or a catalog: its layout, and the options that a model remembers of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.io.csv.layout import CsvLayout
from aamrt_spark.io.header import Hints, Start
from aamrt_spark.io.location import Location, ReadOptions, input_format, warn
from aamrt_spark.io.workbooks.reading import read_workbook
from aamrt_spark.io.workbooks.values import HOLDS_FRACTIONS
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import TextOptions
from aamrt_spark.settings import Settings
from aamrt_spark.sources.rows import Rows
from aamrt_spark.sources.text.cautions import refuse_unparted
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.stats.steps import Progress


class FileSource(Source, ABC):
    """`stored` holds the rows in the subclass's own form; every column of a CSV file is text."""

    stored: Any

    def __init__(
        self, location: Location, options: ReadOptions, fit: Fit | None, progress: Progress
    ) -> None:
        super().__init__(options, fit, progress)
        self.location = location
        self.format = None if location.table is not None else input_format(location, options)
        self._hints = Hints(self.options, self._fitted.options, self._known)
        self._found = self.options
        self._cell_names: set[str] = set()  # of a CSV file or a sheet, and in lower case

    @abstractmethod
    def write(
        self, table: Any, out: Location, format: str | None, overwrite: bool, is_copy: bool = True
    ) -> None:
        """A copy is what `labelled` made, and keeps the layout of this source's file.

        Any other table was computed from the source by its engine.
        """

    @abstractmethod
    def _without_empty_rows(self, names: list[str]) -> tuple[Rows, int]:
        """The rows with a value in any of these columns, and the number of the others."""

    def for_fit(self, settings: Settings, with_others: bool = False) -> Any:
        table = super().for_fit(settings, with_others=with_others)
        name, *others = self.names
        is_named = settings.features or settings.nominal or self.options.delimiter
        is_typed = name in self._choices and self._choices[name].spelling
        if self.format == "csv" and not (others or is_named or is_typed):
            refuse_unparted(name, self.rows.sample([name])[name].drop_null().to_pylist())
        return table

    def _filled_rows(self) -> Rows:
        return self._filled

    @cached_property
    def _filled(self) -> Rows:
        names = [name for name in self.names if name.casefold() in self._cell_names]
        rows, n_empty = self._without_empty_rows(names) if names else (self.rows, 0)
        if n_empty:
            warn(
                f"Passed over {n_empty:,} row(s) of {self.location} in which every cell is empty. "
                "Labelling keeps them."
            )
        return rows

    def _with_layout(self) -> ReadOptions:
        return self._found

    def _remembered(self) -> TextOptions:
        kept = TextOptions(**{f.name: getattr(self._found, f.name) for f in fields(TextOptions)})
        is_chosen = self.options.sheet or kept.sheet == self._fitted.options.sheet
        return replace(
            kept,
            delimiter=None if kept.delimiter == "," else kept.delimiter,
            encoding=kept.encoding if kept.encoding != "utf-8" and self.format == "csv" else None,
            sheet=kept.sheet if is_chosen else None,
        )

    def _note_csv(self, layouts: Sequence[CsvLayout]) -> None:
        dialect, names = layouts[0].dialect, [name for each in layouts for name in each.names]
        quotes = None if dialect.escape else False
        self._note(layouts[0].start, names, delimiter=dialect.delimiter, quotes=quotes)

    def _read_workbook(self, files: Sequence[Path]) -> pa.Table:
        if len(files) > 1:
            raise AamrtError(
                f"{self.location} holds several workbooks. Name one, or save them as CSV."
            )
        table, sheet, start = read_workbook(files[0], self._hints)
        self._note(start, table.column_names, sheet=sheet)
        self._mixed_cells = {f.name: HOLDS_FRACTIONS in (f.metadata or {}) for f in table.schema}
        return table

    def _note(self, start: Start, names: Sequence[str], **found: Any) -> None:
        """Keeps the options that give this layout. Titles that were guessed are found anew."""
        options, fitted = self.options, self._fitted.options
        self._cell_names = set(map(str.casefold, names))
        self._found = replace(
            options,
            skip=start.skip if start.skip == fitted.skip else options.skip,
            header=(options.header or None) if start.has_header else False,
            **found,
        )


def is_filled(table: pa.Table, names: Sequence[str]) -> pa.ChunkedArray:
    return reduce(pc.or_, (table[name].is_valid() for name in names))
