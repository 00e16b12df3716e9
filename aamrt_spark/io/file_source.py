"""A table in a file or a catalog: its layout, and the options that a model remembers of it."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from aamrt_spark.io.location import Location, ReadOptions, input_format
from aamrt_spark.io.source import Source
from aamrt_spark.io.text.csv_layout import CsvLayout, find_layout
from aamrt_spark.io.workbooks.reading import read_workbook
from aamrt_spark.io.workbooks.values import HOLDS_VALUES
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import TextOptions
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
        if self.format == "csv" and self.options.encoding != options.encoding:
            progress(f"taking the text as {self.options.codec}, as the fit did; see --encoding")
        self._layout: CsvLayout | None = None

    @abstractmethod
    def write(self, table: Any, out: Location, format: str | None, overwrite: bool) -> None:
        """Write a table that `labelled` made."""

    def _remembered(self) -> TextOptions:
        options = self._with_layout()
        kept = TextOptions(**{f.name: getattr(options, f.name) for f in fields(TextOptions)})
        return replace(
            kept,
            delimiter=None if kept.delimiter == "," else kept.delimiter,
            encoding=None if kept.encoding == "utf-8" or not self._layout else kept.encoding,
        )

    def _find_layout(self, file: Location, head: list[str]) -> CsvLayout:
        layout = find_layout(file, head, self.options, self._fitted.options, self._known)
        self._layout = self._layout or layout
        return layout

    def _with_layout(self) -> ReadOptions:
        """The options that would give the layout that was found. Titles are found anew."""
        if (layout := self._layout) is None:
            return self.options
        fitted, n_titles = self._fitted.options, len(layout.titles)
        return replace(
            self.options,
            delimiter=layout.delimiter,
            quotes=None if layout.escape else False,
            skip=n_titles if n_titles == fitted.skip else self.options.skip,
            header=(self.options.header or fitted.header or None) if layout.header else False,
        )

    def _read_workbook(self, file: Path) -> pa.Table:
        """A workbook is too slow to read twice, so an earlier fit's layout holds outright."""
        fitted, given = self._fitted.options, self.options
        if fitted.sheet or fitted.header is False:
            given = given.filled_from(fitted, "skip", "header")
        table, sheet = read_workbook(
            file, sheet=given.sheet, skip=given.skip, header=given.header, usual=fitted.sheet
        )
        self.options = replace(given, sheet=sheet)
        self._mixed_cells = {f.name: HOLDS_VALUES in (f.metadata or {}) for f in table.schema}
        return table
