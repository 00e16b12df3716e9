"""The delimiter, quoting, header and column names of a CSV file, from its first lines."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from aamrt_spark.io.header import NUMBER, Hints, Start, find_start, unique_names
from aamrt_spark.model.errors import AamrtError, listing

MAX_ROW_CHARACTERS = 16 << 20
_DELIMITERS = ",|;\t"  # of two that fit alike, the later is less likely to be part of a value


@dataclass(frozen=True)
class Dialect:
    """`escape` stands before a quote inside quotes. It is empty if quotes are ordinary text.

    In text that `is_aligned`, any run of spaces parts two cells, and none may be empty.
    """

    delimiter: str
    escape: str
    is_aligned: bool = False

    def unaligned(self, text: str) -> str:
        """With one delimiter between cells."""
        if not self.is_aligned:
            return text
        inside = r'[^"\\]|\\.|""' if self._backslash else '[^"]|""'
        quoted = rf'(?<![^ \r\n])"(?:{inside})*"' if self.escape else "(?!)"
        return re.sub(rf"({quoted})|(?<![^\r\n]) +| +(?![^ \r\n])", r"\1", text)

    @property
    def padded_quote(self) -> re.Pattern[str]:
        """A quote, and spaces that are all that stands between it and its cell's end."""
        ends = re.escape(self.delimiter)
        return re.compile(rf'" +(?![^{ends}\r\n])' if self.delimiter != " " else "(?!)")

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
        quoting: Any = csv.QUOTE_MINIMAL if self.escape else csv.QUOTE_NONE
        lines = map(partial(self.padded_quote.sub, '"'), lines) if strict else lines
        return csv.reader(
            map(self.unaligned, lines),
            delimiter=self.delimiter,
            escapechar=self._backslash,
            quoting=quoting,
            strict=strict,
        )

    def written(self, value: str) -> str:
        if self.is_aligned and not value:
            return '""'
        if not any(mark in value for mark in f'"\r\n{self.delimiter}'):
            return value
        text, escape = io.StringIO(), self._backslash
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, escapechar=escape, doublequote=not escape)
        writer.writerow([value])
        return text.getvalue().removesuffix("\r\n")

    @property
    def _backslash(self) -> str | None:
        return self.escape if self.escape == "\\" else None


@dataclass(frozen=True)
class CsvLayout:
    dialect: Dialect
    start: Start
    names: list[str]
    lines_above_header: int
    lines_above_data: int


def find_layout(file: str, head: Sequence[str], hints: Hints) -> CsvLayout:
    """`head` holds the first HEAD_ROWS lines, with their line ends."""
    if any("\0" in line for line in head):
        raise not_in_encoding(file, hints)
    head = [line.removeprefix("\ufeff") for line in head[:1]] + list(head[1:])
    options, fitted = hints.options, hints.fitted
    delimiter = options.delimiter or _delimiter(head, options.skip or 0)
    # The fit's way stays unless the file's own shows more of what the model knows.
    ways = [
        _dialect(head, each, has_quotes)
        for each in dict.fromkeys([options.delimiter or fitted.delimiter or delimiter, delimiter])
        for has_quotes in dict.fromkeys(
            [fitted.quotes is not False, True] if options.quotes is None else [options.quotes]
        )
    ]
    dialect = max(ways, key=partial(_familiarity, head, hints)) if ways[1:] else ways[0]
    layout = _layout(file, head, dialect, hints)
    first, *others = layout.names
    if not (others or options.delimiter or fitted.delimiter) and re.search("[,;|\t\x01]", first):
        raise AamrtError(f"{file} reads as the one column {first!r}. Pass --delimiter.")
    return layout


def joined_names(parts: Mapping[str, Sequence[str]], partitions: Iterable[str]) -> list[str]:
    """Every column of every part, as the first to have it spells it, and then the folders'."""
    names: dict[str, str] = {}
    for file, own in parts.items():
        # Else the first row of a part that lacks its header would become more columns.
        if 2 * sum(name.casefold() in names for name in own) < min(len(own), len(names)):
            raise AamrtError(
                f"{file} starts with {listing(own, 5)}, and the files before it with "
                f"{listing(names.values(), 5)}. Give each part the header, or move it away."
            )
        for name in own:
            names.setdefault(name.casefold(), name)
    for name in partitions:
        names.setdefault(name.casefold(), name)
    return list(names.values())


def not_in_encoding(file: str, hints: Hints) -> AamrtError:
    codec, fitted = hints.options.codec, hints.fitted.encoding
    remedy = "; most programs write utf-8, and Windows programs often cp1252 or utf-16"
    if fitted not in (None, codec):
        remedy = f" {fitted} if it was saved as the fit's file was"
    return AamrtError(f"{file} is not {codec} text. Pass --encoding{remedy}.")


def too_long(file: str, line: int) -> AamrtError:
    return AamrtError(
        f"The row at line {line} of {file} is longer than the limit of "
        f"{MAX_ROW_CHARACTERS:,} characters. Close a quote that it leaves open, or use Parquet."
    )


def _layout(file: str, head: Sequence[str], dialect: Dialect, hints: Hints) -> CsvLayout:
    records, rows, spans, line = dialect.reader(head), [], [], 0
    with suppress(csv.Error):  # reading the rows will name the line
        for row in records:
            if row:
                rows.append(row)
                spans.append((line, records.line_num))
            line = records.line_num
    start = find_start(file, dict(enumerate(rows)), hints)
    if start.has_header:
        return CsvLayout(dialect, start, unique_names(rows[start.skip]), *spans[start.skip])
    width = next(len(row) for row in rows[start.skip :] if any(map(str.strip, row)))
    above = spans[start.skip - 1][1] if start.skip else 0
    return CsvLayout(dialect, start, unique_names([""] * width), above, above)


def _rows(head: Sequence[str], dialect: Dialect, strict: bool = False) -> list[list[str]]:
    """As far as they can be read."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(filter(None, dialect.reader(head, strict)))
    return rows


def _delimiter(head: Sequence[str], skip: int) -> str:
    evenness = {each: _evenness(head, _dialect(head, each)) for each in reversed(_DELIMITERS)}
    best = max(evenness, key=evenness.__getitem__) if any(evenness.values()) else ","
    table = [line for line in head if line.strip("\r\n")][skip:]
    is_aligned = _has_aligned_columns(table) and (
        _evenness(head, _dialect(head, " ")) > evenness[best]
    )
    return " " if is_aligned else best


def _has_aligned_columns(lines: Sequence[str]) -> bool:
    """Names, sentences, dates and `12 kg` have spaces too, so it takes more than an even count:
    most lines are padded inside and as wide as the first, and one column holds numbers.
    """
    if 2 * sum("  " in line.strip() for line in lines) <= len(lines):
        return False
    first, *below = _rows(lines, _dialect(lines, " ")) or [[]]
    rows = [row for row in below if len(row) == len(first)]
    n_numbers = (sum(bool(NUMBER.fullmatch(c)) for c in cells) for cells in zip(*rows, strict=True))
    return len(rows) >= 0.9 * len(below) and any(2 * n > len(rows) for n in n_numbers)


def _dialect(head: Sequence[str], delimiter: str, has_quotes: bool = True) -> Dialect:
    """Two spaces are padding, unless the rows are more even with an empty cell between them."""
    plain = Dialect(delimiter, _escape(head, delimiter) if has_quotes else "")
    aligned = replace(plain, is_aligned=True)
    is_padded = delimiter == " " and any(aligned.unaligned(line) != line for line in head)
    return aligned if is_padded and _evenness(head, aligned) >= _evenness(head, plain) else plain


def _evenness(head: Sequence[str], dialect: Dialect) -> float:
    """The share of rows that have the commonest number of cells, if that is several."""
    widths: Counter[int] = Counter()
    if any(dialect.delimiter in line for line in head):
        widths.update(map(len, _rows(head, dialect)))
    n_rows, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
    return n_rows / widths.total() if width > 1 else 0


def _escape(head: Sequence[str], delimiter: str) -> str:
    if not any('\\"' in line for line in head):
        return '"'
    return max('"\\', key=lambda escape: len(_rows(head, Dialect(delimiter, escape), strict=True)))


def _familiarity(head: Sequence[str], hints: Hints, dialect: Dialect) -> tuple[int, int, int]:
    """The model's columns that are named, the rows that fit them, and their known categories."""
    with warnings.catch_warnings(), suppress(AamrtError):
        warnings.simplefilter("ignore")
        layout = _layout("", head, dialect, hints)
        known = {
            i: set(map(str, hints.columns[name.casefold()].categories))
            for i, name in enumerate(layout.names)
            if name.casefold() in hints.columns
        }
        body = head[layout.lines_above_data :]
        rows = [row for row in _rows(body, dialect, strict=True) if len(row) == len(layout.names)]
        n_known = sum(row[i] in known[i] for row in rows for i in known)
        return len(known), len(rows), n_known
    return 0, 0, 0
