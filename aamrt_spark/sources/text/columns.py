"""From an engine's cells to each text column's spelling."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from aamrt_spark.io.location import ReadOptions, warn
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import FEW_VALUES, ColumnType
from aamrt_spark.model.reading import ColumnFormat, Reading
from aamrt_spark.sources.rows import Rows
from aamrt_spark.sources.text.cautions import warn_of_totals, warn_of_two_spellings
from aamrt_spark.sources.text.spellings import TextFormat
from aamrt_spark.sources.text.tallied import TextColumn, is_ambiguous
from aamrt_spark.sources.text.tallies import CODE, added_up, example_sql, matching_sql, tallies_sql
from aamrt_spark.sources.text.types import TextTypes
from aamrt_spark.sources.text.values import SHORT_LIST, fraction_written_twice, keeps_spelling
from aamrt_spark.stats.steps import Progress

MOST_SPELLINGS = 1000
_MOST_EXPLAINED = 20  # each example costs a pass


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
        rows: Rows,
        options: ReadOptions,
        progress: Progress,
        holds_numbers: Mapping[str, bool | None],
    ) -> None:
        self._holds_numbers = holds_numbers
        self._rows, self._options, self._progress = rows, options, progress
        self.columns: dict[str, TextColumn] = {}
        self._others: list[TextColumn] = []

    def tally(
        self, names: Sequence[str], expected: Mapping[str, ColumnType], others: Sequence[str] = ()
    ) -> None:
        """One pass over all rows, unless there are no names. `others` are searched for totals."""
        if not (every := [*names, *others]):
            return
        if names:
            self._progress(f"finding the types of {len(names):,} column(s) of text")
        sql = partial(tallies_sql, missing=self._options.missing_words, n_whole=len(names))
        found = added_up(self._rows.query_cells(every, sql), len(every))
        for name, tallies in zip(names, found, strict=False):
            holds_numbers = self._holds_numbers.get(name, False)
            self.columns[name] = TextColumn(name, tallies, expected.get(name), False, holds_numbers)
        self._others += map(TextColumn, others, found[len(names) :])

    def distinct(self, names: Sequence[str], most: int = MOST_SPELLINGS) -> dict[str, set[str]]:
        """The values as they are written, of each column that has at most so many."""
        missing = set(self._options.missing_words)
        found = self._rows.distinct(names, most + len(missing)) if names else {}
        values = {name: {t.strip(" ") for t in texts} - missing for name, texts in found.items()}
        return {name: texts for name, texts in values.items() if len(texts) <= most}

    def mark_categories(self, names: Collection[str]) -> None:
        """A category has a type only if that writes each of its values as it was written."""
        marked = {n: replace(c, is_category=True) for n, c in self.columns.items() if n in names}
        open_ones = [n for n, column in marked.items() if column.has_a_type and not column.expected]
        written = self.distinct(open_ones)
        for name in open_ones:
            column = marked[name]
            is_whole = all(tally.marks in ("", "-") for tally in column.values)
            is_kept = keeps_spelling(written[name]) if name in written else is_whole
            if not is_kept or is_ambiguous(column, self._options):
                marked[name] = replace(column, expected="string")
        self.columns |= marked

    def keep_lists_as_text(self, names: Collection[str]) -> None:
        """Short lists that only look like numbers: 1, 2 and "other", or 1.1 and 1.10."""
        own = {n: c for n, c in self.columns.items() if n in names and not c.expected}
        mixed = [name for name, column in own.items() if column.has_words_among_numbers]
        lists = [
            name
            for name, texts in self.distinct(mixed, FEW_VALUES).items()
            if 2 * len(texts) <= sum(tally.count for tally in own[name].values)
            and name.casefold() not in map(str.casefold, texts)  # a header that is repeated
            and all(any(map(str.isalnum, text)) for text in texts)  # a ? stands for no value
        ]
        fractions = [name for name, column in own.items() if column.has_fractions]
        sample = self._rows.sample(fractions) if fractions else {}
        for name in fractions:
            values = [text.strip(" ") for text in sample[name].drop_null().to_pylist()]
            is_short = len(set(values)) <= min(SHORT_LIST, len(values) / 2)
            if is_short and (pair := fraction_written_twice(set(values))):
                warn_of_two_spellings(name, pair)
                lists.append(name)
        self.columns |= {name: replace(own[name], expected="string") for name in lists}

    def warn_of_totals(self) -> None:
        warn_of_totals([*self.columns.values(), *self._others])

    def warn_of_codes(self, names: Collection[str]) -> None:
        for name, column in self.columns.items():
            if name in names and not column.is_category and (code := column.code):
                is_real = code.kind & CODE and code.lowest.isdigit()  # others may be stand-ins
                example = code.lowest if is_real else self._example(name, code.lowest)
                warn(f"Column {name!r} holds codes such as {example!r}, so it is read as text.")

    def choices(
        self, needed: Collection[str], witnesses: Collection[str], fitted: Reading
    ) -> dict[str, Choice]:
        """One error has the faults of all that are `needed`. Any other unclear one stays text."""
        shown = [column for name, column in self.columns.items() if name in witnesses]
        types = TextTypes(shown, self._options, fitted, self._example, self._matching)
        unexplained = TextTypes(shown, self._options, fitted, lambda _, v: v, self._matching)
        choices: dict[str, Choice] = {}
        faults: dict[str, str] = {}
        for name, column in self.columns.items():
            spelling = None
            if name in needed:
                try:
                    is_explained = len(faults) < _MOST_EXPLAINED
                    spelling = (types if is_explained else unexplained).spelling(column)
                except AamrtError as fault:
                    faults[name] = str(fault)
            else:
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
        if faults:
            raise _as_one(faults)
        return choices

    def _example(self, name: str, stand_in: str) -> str:
        sql = partial(example_sql, missing=self._options.missing_words, stand_in=stand_in)
        return next((row[0] for row in self._rows.query_cells([name], sql)), stand_in)

    def _matching(self, name: str, pattern: str) -> str | None:
        sql = partial(matching_sql, missing=self._options.missing_words, pattern=pattern)
        return next((row[0] for row in self._rows.query_cells([name], sql)), None)


def _as_one(faults: Mapping[str, str]) -> AamrtError:
    lines, rest = list(faults.values())[:_MOST_EXPLAINED], list(faults)[_MOST_EXPLAINED:]
    if rest:
        lines.append(f"The others are {listing(rest, len(rest))}.")
    if len(faults) > 1:
        lines.insert(0, f"{len(faults)} columns cannot be read as they are.")
    return AamrtError("\n".join(lines))
