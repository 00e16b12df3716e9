"""An input table, as it is stored and as a fit or a model reads it."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from aamrt_spark.io.csv_layout import CsvLayout, find_layout
from aamrt_spark.io.location import TEXT_FORMATS, Location, ReadOptions, input_format
from aamrt_spark.io.spellings import Parser, Spelling
from aamrt_spark.io.tallies import added_up, example_sql, tallies_sql
from aamrt_spark.io.text_types import (
    TextColumn,
    TextTypes,
    is_ambiguous,
    warn_of_na,
    warn_of_totals,
)
from aamrt_spark.io.workbook_reading import read_workbook
from aamrt_spark.io.workbook_values import HOLDS_VALUES
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import ColumnType, Feature, find_columns, refuse_too_many
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import Reading, Spelled, TextOptions, values_of_words
from aamrt_spark.settings import CLASS_CRITERIA, Settings
from aamrt_spark.stats.steps import Progress

Transform = Callable[[Any], Any]
Parsers = Mapping[str, Parser | None]


class Source(ABC):
    """`stored` holds the rows in the subclass's own form; every column of a CSV file is text in it.

    With a `fit`, it is read as that fit's table was, unless it or an option says otherwise.
    """

    stored: Any
    names: list[str]
    types: dict[str, ColumnType | None]

    def __init__(
        self, location: Location, options: ReadOptions, fit: Fit | None, progress: Progress
    ) -> None:
        self.location, self._given, self._progress = location, options, progress
        self._fitted = fit.reading if fit else Reading()
        self._known = {feature.name.casefold(): feature for feature in fit.columns} if fit else {}
        self.options = options.after(self._fitted.options)
        self.format = None if location.table is not None else input_format(location, options)
        if self.format == "csv" and self.options.encoding != options.encoding:
            progress(f"taking the text as {self.options.codec}, as the fit did; see --encoding")
        self._layout: CsvLayout | None = None
        self._spellings: dict[str, Spelling] = {}
        self._spelled: dict[str, Spelled] = {}
        self._words_in: dict[str, tuple[str, ...]] = {}

    @property
    def decimal_mark(self) -> str:
        spelled = (*self._spelled.values(), *self._fitted.columns.values())
        is_comma = any(each.convention == "," for each in spelled[: len(self._spelled) or None])
        return self.options.decimal or ("," if is_comma else ".")

    @property
    def reading(self) -> Reading:
        """How the table has been read, for a model to keep."""
        options = self._with_layout()
        kept = TextOptions(**{f.name: getattr(options, f.name) for f in fields(TextOptions)})
        columns = self._spelled
        conventions = {spelled.convention for spelled in columns.values()}
        if not ("," in conventions or options.decimal or options.delimiter == ";"):
            plain = (name for name, spelled in columns.items() if spelled == Spelled("."))
            columns = columns | dict.fromkeys(plain, Spelled())
        return Reading(
            replace(
                kept,
                delimiter=None if kept.delimiter == "," else kept.delimiter,
                encoding=None if kept.encoding == "utf-8" or not self._layout else kept.encoding,
            ),
            {name: spelled for name, spelled in columns.items() if spelled != Spelled()},
        )

    def for_fit(self, settings: Settings, with_others: bool = False) -> Any:
        """The table, with the columns that the fit may use given their types.

        `with_others` types the rest too, for a profile: those that cannot be read stay text.
        """
        excluded = set(find_columns(settings.exclude, self.names))
        used = [
            n
            for n in find_columns(settings.features or self.names, self.names)
            if n not in excluded
        ]
        aside = find_columns(
            [*settings.set_aside, *settings.must_split_on, *settings.values], self.names
        )
        refuse_too_many(set(used) - set(aside))
        classes = (
            settings.predicted if settings.explain or settings.criterion in CLASS_CRITERIA else []
        )
        ordinal = settings.ordinal or {}
        worded = [name for name, levels in ordinal.items() if isinstance(levels[0], str)]
        text = [name for name, type in self.types.items() if type == "string"]
        columns = self._tallied(
            text if self.format in TEXT_FORMATS else [],
            dict.fromkeys(find_columns(worded, self.names), "string"),
            find_columns([*settings.nominal, *classes], self.names),
        )
        warn_of_totals(columns.values())
        needed = {*used, *aside}
        self._choose(columns, needed, needed, with_others)
        if "NA" not in self.options.missing:
            warn_of_na(columns, needed - self._spellings.keys())
        # Spark sorts the keys of JSON objects, and the order of columns breaks ties.
        order = sorted(self.names) if self.format == "json" else self.names
        return self._select(
            {n: self._parser(n) if with_others or n in needed else None for n in order}
        )

    def for_model(self, fit: Fit, *more: Feature, with_others: bool = False) -> Any:
        """The table, with the columns that a model was fitted on typed as they were then."""
        weights = [Feature(n, "float64") for n in filter(None, [fit.settings.get("row_weights")])]
        return self._select(self._model_columns([*fit.columns, *weights, *more], with_others))

    def labelled(self, features: Sequence[Feature], transform: Transform) -> Any:
        """The stored table, unchanged, and the columns that `transform` makes of `features`."""
        return self._labelled(self._model_columns(features), transform)

    def kept(self, table: Any, wanted: bool | None) -> AbstractContextManager[Any]:
        """A table from this source, for a while in which it is read many times."""
        return nullcontext(table)

    @abstractmethod
    def write(self, table: Any, out: Location, format: str | None, overwrite: bool) -> None:
        """Write a table that `labelled` made."""

    @abstractmethod
    def _labelled(self, read: Parsers, transform: Transform) -> Any:
        """`read` holds the columns to show `transform`."""

    @abstractmethod
    def _select(self, parsers: Parsers) -> Any:
        """A table of these columns. One with no parser is as it is stored."""

    @abstractmethod
    def _query_cells(
        self, names: Sequence[str], sql: Callable[[str], str]
    ) -> Iterable[Sequence[Any]]:
        """The rows of `sql(cells)` for each chunk. `cells` has `i` and `v` of these columns."""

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
        if fitted.sheet:
            unset = (name for name in ("skip", "header") if getattr(given, name) is None)
            given = replace(given, **{name: getattr(fitted, name) for name in unset})
        table, sheet = read_workbook(
            file, sheet=given.sheet, skip=given.skip, header=given.header, usual=fitted.sheet
        )
        self.options = replace(given, sheet=sheet)
        return table

    def _model_columns(self, features: Sequence[Feature], with_others: bool = False) -> Parsers:
        expected = self._types_by_own_name(features)
        is_text = self.format in TEXT_FORMATS
        stored_as_text = [name for name, type in self.types.items() if type == "string"]
        to_type = [
            name
            for name in stored_as_text
            if expected.get(name, None if with_others and is_text else "string") != "string"
        ]
        columns = self._tallied(to_type, expected)
        witnesses = set(expected)
        if any(is_ambiguous(columns[name], self.options) for name in columns.keys() & expected):
            known = self._types_by_own_name(self._known.values())
            witnesses |= {name for name in stored_as_text if known.get(name, "string") != "string"}
            columns |= self._tallied(sorted(witnesses - {*columns, *expected}), known)
        self._choose(columns, expected, witnesses, with_others)
        for name in expected:
            if self._holds_codes_of_the_model(name):
                self._spellings[name] = Spelling("string")
        # The model says which absent columns it needs, and suggests among the others.
        return {n: self._parser(n) if with_others or n in expected else None for n in self.names}

    def _holds_codes_of_the_model(self, name: str) -> bool:
        """A sheet's cells or a partition's values may all look like numbers or dates this time."""
        known = self._known.get(name.casefold())
        if known is None or known.type != "string" or self.types[name] not in ("integer", "date"):
            return False
        return any(re.fullmatch("[-0-9]+", str(category)) for category in known.categories)

    def _as_cells(self, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """For a workbook: a CSV's plain numbers and dates become its own, but codes stay text."""
        columns = self._tallied(self.names if self.format == "csv" else [], {})
        self._choose(columns, (), columns, with_others=True)
        typed = {name for name, spelled in self._spelled.items() if spelled.convention != ","}
        for chunk in chunks:
            marked = (
                f.with_metadata({HOLDS_VALUES: "true"}) if f.name in typed else f
                for f in chunk.schema
            )
            yield pa.table(chunk.columns, schema=pa.schema(marked))

    def _types_by_own_name(self, features: Iterable[Feature]) -> dict[str, ColumnType]:
        present = {name.casefold() for name in self.names}
        types = {f.name: f.type for f in features if f.name.casefold() in present}
        return dict(zip(find_columns(types, self.names), types.values(), strict=True))

    def _tallied(
        self,
        names: Sequence[str],
        expected: Mapping[str, ColumnType],
        categories: Collection[str] = (),
    ) -> dict[str, TextColumn]:
        if not names:
            return {}
        self._progress(f"finding the types of {len(names):,} column(s) of text")
        rows = self._query_cells(names, partial(tallies_sql, missing=self._words()))
        return {
            name: TextColumn(name, tallies, expected.get(name), name in categories)
            for name, tallies in zip(names, added_up(rows, len(names)), strict=True)
        }

    def _choose(
        self,
        columns: Mapping[str, TextColumn],
        needed: Collection[str],
        witnesses: Collection[str],
        with_others: bool,
    ) -> None:
        """The spelling of each column. One that is not `needed` stays text if it is unclear."""
        shown = [column for name, column in columns.items() if name in witnesses]
        options = self._with_layout()
        types = TextTypes(shown, options, self._fitted, self._example)
        unexplained = TextTypes(shown, options, self._fitted, lambda _, stand_in: stand_in)
        self._spellings, self._spelled = {}, {}
        for name, column in columns.items():
            spelling = types.spelling(column) if name in needed else None
            if with_others and name not in needed:
                with warnings.catch_warnings(), suppress(AamrtError):
                    warnings.simplefilter("ignore")
                    spelling = unexplained.spelling(column)
            if spelling:
                self._spelled[name] = spelled = types.spelled(column, spelling)
                is_plain = not (spelling.is_amount or spelled.marks or spelling.type == "timestamp")
                self._spellings[name] = Spelling(spelling.type) if is_plain else spelling
        # Only what the rows need, since Spark plans all of it again for each query.
        for name, column in columns.items():
            kept = column.values if name in self._spellings else column.present
            self._words_in[name] = tuple(t.marks for t in column.tallies if t not in kept)

    def _example(self, name: str, stand_in: str) -> str:
        sql = partial(example_sql, missing=self._words(), stand_in=stand_in)
        return next((row[0] for row in self._query_cells([name], sql)), stand_in)

    def _words(self) -> tuple[str, ...]:
        return ("", *self.options.missing_words)

    def _parser(self, name: str) -> Parser | None:
        spelling, stored = self._spellings.get(name), self.types[name]
        type = spelling.type if spelling else stored
        if type is None:
            return None
        words: tuple[str, ...] = ()
        if spelling or (stored == "string" and self.format in TEXT_FORMATS):
            words = self._words_in.get(name, self._words())
        elif stored == "string":
            words = tuple(map(str.strip, self.options.missing))
        if known := self._known.get(name.casefold()):  # NA is real if the fit had it as a category
            real = {str(each).strip() for each in known.categories} - set(self._given.missing)
            words = tuple(word for word in words if word not in real or type != "string")
        convention = self._spelled.get(name, Spelled()).convention
        values = values_of_words(self.options.missing, type, convention)
        return Parser(type, spelling, words, values) if spelling or words or values else None
