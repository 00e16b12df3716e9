"""A table whose text is given the types that a fit or a model needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa

from aamrt_spark.io.location import TEXT_FORMATS, ReadOptions
from aamrt_spark.io.rows import Parsers, Rows, Transform
from aamrt_spark.io.text.columns import Choice, TextColumns
from aamrt_spark.io.text.spellings import Parser, TextFormat
from aamrt_spark.io.text.types import (
    is_ambiguous,
    warn_of_na,
    warn_of_totals,
)
from aamrt_spark.io.workbooks.values import HOLDS_VALUES
from aamrt_spark.model.features import ColumnType, Feature, find_columns, refuse_too_many
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import ColumnFormat, Reading, TextOptions, values_of_words
from aamrt_spark.settings import CLASS_CRITERIA, Settings
from aamrt_spark.stats.steps import Progress


class Source:
    """With a `fit`, text is read as that fit's was, unless it or an option says otherwise."""

    rows: Rows
    format: str | None = None

    def __init__(self, options: ReadOptions, fit: Fit | None, progress: Progress) -> None:
        self._given, self._progress = options, progress
        self._fitted = fit.reading if fit else Reading()
        self._known = {feature.name.casefold(): feature for feature in fit.columns} if fit else {}
        self.options = options.after(self._fitted.options)
        self._choices: dict[str, Choice] = {}
        self._mixed_cells: dict[str, bool | None] = {}

    @property
    def names(self) -> list[str]:
        return self.rows.names

    @property
    def types(self) -> dict[str, ColumnType | None]:
        return self.rows.types

    @property
    def decimal_mark(self) -> str:
        own = [choice.spelled for choice in self._choices.values()]
        is_comma = any(each.convention == "," for each in own or self._fitted.columns.values())
        return self.options.decimal or ("," if is_comma else ".")

    @property
    def reading(self) -> Reading:
        """How the table has been read, for a model to keep."""
        options = self._with_layout()
        columns = {name: choice.spelled for name, choice in self._choices.items()}
        conventions = {spelled.convention for spelled in columns.values()}
        if not ("," in conventions or options.decimal or options.delimiter == ";"):
            plain = (name for name, spelled in columns.items() if spelled == ColumnFormat("."))
            columns = columns | dict.fromkeys(plain, ColumnFormat())
        return Reading(
            self._remembered(),
            {name: spelled for name, spelled in columns.items() if spelled != ColumnFormat()},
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
        text = self._text_columns()
        text.tally(
            self._stored_as_text() if self.format in TEXT_FORMATS else [],
            dict.fromkeys(find_columns(worded, self.names), "string"),
            find_columns([*settings.nominal, *classes], self.names),
        )
        warn_of_totals(text.columns.values())
        needed = {*used, *aside}
        self._choices = text.choices(needed, needed, self._fitted)
        if "NA" not in self.options.missing:
            warn_of_na(
                text.columns, {n for n, c in self._choices.items() if not c.spelling} & needed
            )
        # Spark sorts the keys of JSON objects, and the order of columns breaks ties.
        order = sorted(self.names) if self.format == "json" else self.names
        return self._filled_rows().select(
            {n: self._parser(n) if with_others or n in needed else None for n in order}
        )

    def for_model(self, fit: Fit, *more: Feature, with_others: bool = False) -> Any:
        """The table, with the columns that a model was fitted on typed as they were then."""
        weights = [Feature(n, "float64") for n in filter(None, [fit.settings.get("row_weights")])]
        return self._filled_rows().select(
            self._model_columns([*fit.columns, *weights, *more], with_others)
        )

    def labelled(self, features: Sequence[Feature], transform: Transform) -> Any:
        """The stored table, unchanged, and the columns that `transform` makes of `features`."""
        return self.rows.labelled(self._model_columns(features), transform)

    def kept(self, table: Any, wanted: bool | None) -> AbstractContextManager[Any]:
        """A table from this source, for a while in which it is read many times."""
        return nullcontext(table)

    def _filled_rows(self) -> Rows:
        """Without the rows of a file in which every cell is empty."""
        return self.rows

    def _with_layout(self) -> ReadOptions:
        """The options, with what a file showed of itself."""
        return self.options

    def _remembered(self) -> TextOptions:
        """The options for a model to keep."""
        return TextOptions(missing=self.options.missing, not_missing=self.options.not_missing)

    def _model_columns(self, features: Sequence[Feature], with_others: bool = False) -> Parsers:
        expected = self._types_by_own_name(features)
        stored, text = self._stored_as_text(), self._text_columns()
        others = None if with_others and self.format in TEXT_FORMATS else "string"
        text.tally([name for name in stored if expected.get(name, others) != "string"], expected)
        witnesses = set(expected)
        if any(
            is_ambiguous(c, self.options) for name, c in text.columns.items() if name in expected
        ):
            known = self._types_by_own_name(self._known.values())
            witnesses |= {name for name in stored if known.get(name, "string") != "string"}
            text.tally(sorted(witnesses - {*text.columns, *expected}), known)
        self._choices = text.choices(expected, witnesses, self._fitted)
        for name in filter(self._holds_codes_of_the_model, expected):
            self._choices[name] = Choice((), TextFormat("string"))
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
        text = self._text_columns()
        text.tally(self.names if self.format == "csv" else [], {})
        choices = text.choices((), self.names, self._fitted)
        typed = {n for n, c in choices.items() if c.spelling and c.spelled.convention != ","}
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

    def _stored_as_text(self) -> list[str]:
        return [name for name, type in self.types.items() if type == "string"]

    def _text_columns(self) -> TextColumns:
        mixed = dict.fromkeys(self.names) if self.format == "json" else self._mixed_cells
        return TextColumns(self.rows.query_cells, self._with_layout(), self._progress, mixed)

    def _parser(self, name: str) -> Parser | None:
        stored, options = self.types[name], self.options
        given = tuple(map(str.strip, options.missing))
        usual = options.missing_words if self.format in TEXT_FORMATS else given
        choice = self._choices.get(name, Choice(usual if stored == "string" else ()))
        words, spelling = choice.words, choice.spelling
        if (type := spelling.type if spelling else stored) is None:
            return None
        if known := self._known.get(name.casefold()):  # NA is real if the fit had it as a category
            real = {str(each).strip() for each in known.categories} - set(self._given.missing)
            words = tuple(word for word in words if word not in real or type != "string")
        values = values_of_words(options.missing, type, choice.spelled.convention)
        return Parser(type, spelling, words, values) if spelling or words or values else None
