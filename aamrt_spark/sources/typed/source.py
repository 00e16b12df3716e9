"""A table whose text is given the types that a fit or a model needs."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import pyarrow as pa

from aamrt_spark.io.location import TEXT_FORMATS, ReadOptions
from aamrt_spark.io.workbooks.values import HOLDS_VALUES
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import FEW_VALUES, Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import ColumnFormat, Reading, TextOptions, values_of_words
from aamrt_spark.settings import Settings
from aamrt_spark.sources.rows import Parsers, Rows, Transform
from aamrt_spark.sources.text.cautions import warn_of_na, warn_of_two_spellings
from aamrt_spark.sources.text.columns import Choice, TextColumns
from aamrt_spark.sources.text.spellings import Parser, TextFormat
from aamrt_spark.sources.text.tallied import is_ambiguous
from aamrt_spark.sources.text.types import OR_LEAVE_OUT
from aamrt_spark.sources.text.values import (
    SHORT_LIST,
    fraction_written_twice,
    is_plainly_text,
    written_twice,
)
from aamrt_spark.sources.typed.needs import (
    Needs,
    model_columns,
    needs_of_fit,
    needs_of_model,
    needs_of_outcome,
)
from aamrt_spark.stats.steps import Progress


class Source:
    """With a `fit`, text is read as that fit's was, unless it or an option says otherwise.

    In a text file every value is text. A table with types of its own has chosen text for some
    columns, so there a word such as NA is a word, and a category stays text.
    """

    rows: Rows
    format: str | None = None

    def __init__(self, options: ReadOptions, fit: Fit | None, progress: Progress) -> None:
        self._given, self._fit, self._progress = options, fit, progress
        self._fitted = fit.reading if fit else Reading()
        self._known = {feature.name.casefold(): feature for feature in fit.columns} if fit else {}
        self.options = options.after(self._fitted.options)
        self._choices: dict[str, Choice] = {}
        self._mixed_cells: dict[str, bool | None] = {}

    @property
    def names(self) -> list[str]:
        return self.rows.names

    @property
    def decimal_mark(self) -> str:
        own = [choice.spelled for choice in self._choices.values()]
        is_comma = any(each.convention == "," for each in own or self._fitted.columns.values())
        return self.options.decimal or ("," if is_comma else ".")

    @property
    def reading(self) -> Reading:
        """How the table has been read, for a model to keep."""
        options = self._with_layout()
        columns = {
            name: choice.spelled if self._is_text_file else replace(choice.spelled, needs_cast=True)
            for name, choice in self._choices.items()
            if choice.spelling and choice.spelling.type != "string"
        }
        conventions = {spelled.convention for spelled in columns.values()}
        if not ("," in conventions or options.decimal or options.delimiter == ";"):
            plain = (name for name, spelled in columns.items() if spelled == ColumnFormat("."))
            columns = columns | dict.fromkeys(plain, ColumnFormat())
        return Reading(
            self._remembered(),
            {name: spelled for name, spelled in columns.items() if spelled != ColumnFormat()},
        )

    @property
    def missing_words(self) -> tuple[str, ...]:
        """Those that are read as no value, though an engine's own reader may keep them."""
        return self.options.missing_words if self._is_text_file else self.options.missing

    @property
    def has_empty_rows(self) -> bool:
        with warnings.catch_warnings():  # the warning is for a fit
            warnings.simplefilter("ignore")
            return self._filled_rows() is not self.rows

    def for_fit(self, settings: Settings, with_others: bool = False) -> Any:
        """The table for a fit, or for a refit of this source's model.

        `with_others` types the columns that are not fitted too, for a profile.
        """
        parsers = self._parsers(needs_of_fit(self.names, settings, self._fit, with_others), True)
        return self._filled_rows().select(self._in_order(parsers))

    def for_model(self, fit: Fit, *more: Feature, with_others: bool = False) -> Any:
        """The table, with the columns that a model was fitted on typed as they were then."""
        needs = needs_of_model(self.names, (), [*model_columns(fit), *more])
        parsers = self._parsers(replace(needs, optional=set(self.names if with_others else ())))
        return self._filled_rows().select(parsers)

    def for_outcome(self, fit: Fit) -> Any:
        """The table, with the model's outcome, its row weights and the tested columns typed."""
        return self._filled_rows().select(self._parsers(needs_of_outcome(self.names, fit)))

    def for_columns(
        self, keys: Sequence[str], values: Sequence[str], features: Sequence[Feature] = ()
    ) -> Any:
        """At least these columns, and these of the model's. Text in `keys` keeps its spelling."""
        own, codes = find_columns([*keys, *values], self.names), find_columns(keys, self.names)
        events = self._fit.events if self._fit else None
        texts = [f for f in (events.columns if events else ()) if f.type == "string"]
        needs = needs_of_model(self.names, texts, features)
        needs = replace(
            needs,
            required=needs.required | set(own),
            categories=needs.categories | set(self._stored_as_text(codes)),
        )
        try:
            parsers = self._parsers(needs)
        except AamrtError as error:  # these columns cannot be done without
            error.args = (str(error).replace(OR_LEAVE_OUT, ""),)
            raise
        return self._filled_rows().select({n: parsers[n] for n in parsers if n in needs.required})

    def for_scoring(self, features: Sequence[Feature]) -> Any:
        """Every row, with these columns of the model typed."""
        return self.rows.select(self._parsers(self._to_score(features)))

    def for_viewing(self, needs: Needs) -> tuple[Parsers, dict[str, set[str]]]:
        """Parsers for every row of the wanted columns, and how few-valued ones are spelled.

        A short list of values stays text if a type would make two of them one.
        """
        parsers = self._parsers(needs, is_for_fit=not self._fit)
        typed = [n for n, c in self._choices.items() if c.spelling and c.spelling.type != "string"]
        written = self._text_columns().distinct(typed)
        for name in [name for name in written if name not in needs.expected]:
            if len(written[name]) <= SHORT_LIST and (pair := written_twice(written[name])):
                warn_of_two_spellings(name, pair)
                self._choices[name] = Choice(self._choices[name].words)
                parsers = {**parsers, name: self._parser(name)}
                del written[name]
        return self._in_order({n: p for n, p in parsers.items() if n in needs.wanted}), written

    def labelled(
        self, features: Sequence[Feature], transform: Transform, optional: Sequence[Feature] = ()
    ) -> Any:
        """The stored table, unchanged, and the columns that `transform` makes of `features`."""
        return self.rows.labelled(self._parsers(self._to_score(features, optional)), transform)

    def kept(self, table: Any, wanted: bool | None) -> AbstractContextManager[Any]:
        """A table from this source, for a while in which it is read many times."""
        return nullcontext(table)

    @property
    def _is_text_file(self) -> bool:
        return self.format in TEXT_FORMATS

    def _filled_rows(self) -> Rows:
        """Without the rows of a file in which every cell is empty."""
        return self.rows

    def _with_layout(self) -> ReadOptions:
        """The options, with what a file showed of itself."""
        return self.options

    def _remembered(self) -> TextOptions:
        """The options for a model to keep."""
        return TextOptions(missing=self.options.missing, not_missing=self.options.not_missing)

    def _in_order(self, parsers: Parsers) -> Parsers:
        """Spark sorts the keys of JSON objects, and the order of columns breaks ties."""
        return dict(sorted(parsers.items())) if self.format == "json" else parsers

    def _to_score(self, features: Sequence[Feature], optional: Sequence[Feature] = ()) -> Needs:
        needs = needs_of_model(self.names, [*self._known.values(), *optional], features)
        return replace(needs, optional=needs_of_model(self.names, (), optional).required)

    def _parsers(self, needs: Needs, is_for_fit: bool = False) -> Parsers:
        """For each column, in order."""
        wanted, text = needs.wanted, self._text_columns()
        if self._is_text_file:
            stored = self._stored_as_text(self.names)
            open_ones = {name for name in wanted if needs.expected.get(name) != "string"}
            names = [name for name in stored if is_for_fit or name in open_ones]
            text.tally(names, needs.expected, sorted(set(stored) - set(names)))
            text.warn_of_totals()
        else:
            text.tally(self._may_hold_values(needs), needs.expected)
        parts = text.distinct([name for name in needs.parts if name in text.columns], FEW_VALUES)
        text.mark_categories({*(needs.categories - needs.expected.keys()), *parts})
        if is_for_fit:
            text.keep_lists_as_text(wanted - needs.categories - needs.targets - needs.levels)

        choices = text.choices(needs.required, self._witnesses(needs, text), self._fitted)
        # A table's own text that holds only words such as NA is not a column of missing numbers.
        kept = (n for n, c in text.columns.items() if self._is_text_file or c.values or c.expected)
        self._choices = {name: choices[name] for name in kept if name in wanted}
        self._refuse_merging(needs.levels | (needs.categories & needs.expected.keys()), text)
        if self._is_text_file:
            text.warn_of_codes(needs.required)
            if is_for_fit and "NA" not in self.options.missing:
                words = {name for name, choice in choices.items() if not choice.spelling}
                warn_of_na(text.columns, words & needs.required)
        for name in filter(self._holds_codes_of_the_model, wanted & needs.expected.keys()):
            self._choices[name] = Choice((), TextFormat("string"))
        return {name: self._parser(name) if name in wanted else None for name in self.names}

    def _may_hold_values(self, needs: Needs) -> list[str]:
        """Of a table with its own types, the text that a sample does not show to be words."""
        wanted, expected = needs.wanted, needs.expected
        stored = self._stored_as_text([name for name in self.names if name in wanted])
        unknown = [n for n in stored if n not in expected and n not in needs.categories]
        found = {name for name in stored if expected.get(name, "string") != "string"}
        sample = self.rows.sample(unknown) if unknown else {}
        for name in unknown:
            kind, values = sample[name].type, sample[name].drop_null().to_pylist()
            if pa.types.is_dictionary(kind):  # dates and amounts are so only to save memory
                few = set(values) if len(set(values)) <= SHORT_LIST else ()
                has_codes = any(re.fullmatch("[0-9]+(?:[.][0-9]+)?", value) for value in few)
                is_text = kind.ordered or name in needs.targets or has_codes
            else:
                is_text = name in needs.targets and 0 < len(set(values)) <= FEW_VALUES
            if not (is_text or is_plainly_text(values, self.options.missing_words)):
                found.add(name)
        return [name for name in stored if name in found]

    def _witnesses(self, needs: Needs, text: TextColumns) -> set[str]:
        """The columns that may settle a decimal mark or the order of dates for the others."""
        required = (column for name, column in text.columns.items() if name in needs.required)
        if not any(is_ambiguous(column, self.options) for column in required):
            return needs.required
        typed = self._stored_as_text([n for n, type in needs.expected.items() if type != "string"])
        text.tally([name for name in typed if name not in text.columns], needs.expected)
        return needs.required | set(typed)

    def _refuse_merging(self, categories: set[str], text: TextColumns) -> None:
        """Of categories that are numbers already, since a model or their levels say so."""
        spellings = {name: self._choices[name].spelling for name in categories & set(self._choices)}
        fractions = [name for name, each in spellings.items() if each and each.type == "float64"]
        for name, texts in text.distinct(sorted(fractions)).items():
            if pair := fraction_written_twice(texts):
                raise AamrtError(
                    f"Column {name!r} holds both {pair[0]!r} and {pair[1]!r}, which would count as "
                    "one category, since the model or the levels have numbers here. Spell them "
                    "alike, or fit a new model with the column as nominal or with levels of text."
                )

    def _holds_codes_of_the_model(self, name: str) -> bool:
        """A sheet's cells or a partition's values may all look like numbers or dates this time."""
        known = self._known.get(name.casefold())
        if (
            not known
            or known.type != "string"
            or self.rows.type_of(name) not in ("integer", "date")
        ):
            return False
        return any(re.fullmatch("[-0-9]+", str(category)) for category in known.categories)

    def _as_cells(self, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """For a workbook: a CSV's plain numbers and dates become its own, but codes stay text."""
        text, known = self._text_columns(), self._to_score(())
        names = [name for name in self.names if known.expected.get(name) != "string"]
        text.tally(names if self.format == "csv" else [], {})
        choices = text.choices((), self.names, self._fitted)
        typed = {n for n, c in choices.items() if c.spelling and c.spelled.convention != ","}
        for chunk in chunks:
            marked = (
                f.with_metadata({HOLDS_VALUES: "true"}) if f.name in typed else f
                for f in chunk.schema
            )
            yield pa.table(chunk.columns, schema=pa.schema(marked))

    def _stored_as_text(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.rows.type_of(name) == "string"]

    def _text_columns(self) -> TextColumns:
        mixed = dict.fromkeys(self.names) if self.format == "json" else self._mixed_cells
        return TextColumns(self.rows, self._with_layout(), self._progress, mixed)

    def _parser(self, name: str) -> Parser | None:
        options, choice = self.options, self._choices.get(name)
        if not (self._is_text_file or options.missing or (choice and choice.spelling)):
            return None
        stored, given = self.rows.type_of(name), tuple(map(str.strip, options.missing))
        usual = options.missing_words if self._is_text_file else given
        if choice is None or not (choice.spelling or self._is_text_file):
            choice = Choice(usual if stored == "string" else ())
        words, spelling = choice.words, choice.spelling
        if (type := spelling.type if spelling else stored) is None:
            return None
        if known := self._known.get(name.casefold()):  # NA is real if the fit had it as a category
            real = {str(each).strip() for each in known.categories} - set(self._given.missing)
            words = tuple(word for word in words if word not in real or type != "string")
        values = values_of_words(options.missing, type, choice.spelled.convention)
        return Parser(type, spelling, words, values) if spelling or words or values else None
