"""From an engine's cells to each text column's spelling."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aamrt_spark.io.location import ReadOptions
from aamrt_spark.io.text.spellings import TextFormat
from aamrt_spark.io.text.tallies import added_up, example_sql, tallies_sql
from aamrt_spark.io.text.types import TextColumn, TextTypes
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import ColumnType
from aamrt_spark.model.reading import ColumnFormat, Reading
from aamrt_spark.stats.steps import Progress

QueryCells = Callable[[Sequence[str], Callable[[str], str]], Iterable[Sequence[Any]]]


@dataclass(frozen=True)
class Choice:
    """No `spelling` leaves a column as text. `words` are its missing ones.

    Both are only what its rows need, since Spark plans all of it again for each query.
    """

    words: tuple[str, ...]
    spelling: TextFormat | None = None
    spelled: ColumnFormat = field(default_factory=ColumnFormat)


class TextColumns:
    """`columns` holds those that have been tallied."""

    def __init__(
        self,
        query_cells: QueryCells,
        options: ReadOptions,
        progress: Progress,
        holds_numbers: Mapping[str, bool | None],
    ) -> None:
        self._holds_numbers = holds_numbers
        self._query_cells, self._options, self._progress = query_cells, options, progress
        self.columns: dict[str, TextColumn] = {}

    def tally(
        self,
        names: Sequence[str],
        expected: Mapping[str, ColumnType],
        categories: Collection[str] = (),
    ) -> None:
        """One pass over all rows, unless there are no names."""
        if not names:
            return
        self._progress(f"finding the types of {len(names):,} column(s) of text")
        rows = self._query_cells(names, partial(tallies_sql, missing=self._options.missing_words))
        for name, tallies in zip(names, added_up(rows, len(names)), strict=True):
            self.columns[name] = TextColumn(
                name,
                tallies,
                expected.get(name),
                name in categories,
                self._holds_numbers.get(name, False),
            )

    def choices(
        self, needed: Collection[str], witnesses: Collection[str], fitted: Reading
    ) -> dict[str, Choice]:
        """A column that is not `needed` stays text if it is unclear, with no warning."""
        shown = [column for name, column in self.columns.items() if name in witnesses]
        types = TextTypes(shown, self._options, fitted, self._example)
        unexplained = TextTypes(shown, self._options, fitted, lambda _, stand_in: stand_in)
        choices = {}
        for name, column in self.columns.items():
            spelling = types.spelling(column) if name in needed else None
            if name not in needed:
                with warnings.catch_warnings(), suppress(AamrtError):
                    warnings.simplefilter("ignore")
                    spelling = unexplained.spelling(column)
            kept = column.values if spelling else column.present
            words = tuple(tally.marks for tally in column.tallies if tally not in kept)
            choices[name] = Choice(words)
            if spelling:
                spelled = types.spelled(column, spelling)
                is_plain = not (spelling.is_amount or spelled.marks or spelling.type == "timestamp")
                choices[name] = Choice(
                    words, TextFormat(spelling.type) if is_plain else spelling, spelled
                )
        return choices

    def _example(self, name: str, stand_in: str) -> str:
        sql = partial(example_sql, missing=self._options.missing_words, stand_in=stand_in)
        return next((row[0] for row in self._query_cells([name], sql)), stand_in)
