"""The delimiter, header and column names of a CSV file, from its first lines."""

import csv
import re
import statistics
import tempfile
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aamrt_spark.io.location import Location, ReadOptions, warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.reading import TextOptions

HEAD_LINES = 1000
MAX_ROW_CHARACTERS = 16 << 20
_LONGEST_SNIFFED = 400_000  # DuckDB refuses a line of 2 MB


@dataclass(frozen=True)
class CsvLayout:
    """`escape` stands before a quote inside quotes. It is empty if quotes are ordinary text."""

    delimiter: str
    escape: str
    names: list[str]
    titles: list[list[str]]
    header: list[str] | None
    lines_above_header: int
    lines_above_data: int


def reader(lines: Any, delimiter: str, escape: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    return csv.reader(
        lines,
        delimiter=delimiter,
        escapechar=escape if escape == "\\" else None,
        quoting=csv.QUOTE_MINIMAL if escape else csv.QUOTE_NONE,
        strict=strict,
    )


def find_layout(
    location: Location,
    head: list[str],
    options: ReadOptions,
    fitted: TextOptions,
    wanted: Collection[str],
) -> CsvLayout:
    """`head` holds the first HEAD_LINES lines, without their line ends.

    The file is taken as the `fitted` one was if that shows as many of the `wanted` columns.
    """
    if not any(line.strip() for line in head):
        raise AamrtError(f"{location} is empty.")
    if any("\0" in line for line in head):
        raise not_in_encoding(location, options)
    head = [head[0].removeprefix("\ufeff"), *head[1:]]
    options = options.filled_from(fitted, "quotes")
    as_fitted = options.filled_from(fitted, "delimiter", "skip", "header")

    def n_wanted(way: ReadOptions) -> int:
        with warnings.catch_warnings(), suppress(AamrtError):
            warnings.simplefilter("ignore")
            return sum(name.casefold() in wanted for name in _layout(location, head, way).names)
        return 0

    if as_fitted != options and (n_fitted := n_wanted(as_fitted)):
        n_own = n_wanted(options)
        # On a tie, a header that names the model's columns must not be taken for a row.
        if n_fitted > n_own or (n_fitted == n_own and as_fitted.header is not False):
            options = as_fitted
    return _layout(location, head, options)


def not_in_encoding(location: Location, options: ReadOptions) -> AamrtError:
    return AamrtError(
        f"{location} is not {options.codec} text. Pass --encoding; "
        "most programs write utf-8, and Windows programs often cp1252 or utf-16."
    )


def _layout(location: Location, head: list[str], options: ReadOptions) -> CsvLayout:
    sample = "\n".join(line for line in head if len(line) < _LONGEST_SNIFFED)
    delimiter, escape = _sniff(sample, options.delimiter, options.quotes is not False)
    records = reader((f"{line}\n" for line in head), delimiter, escape)
    rows, starts, ends, start = [], [], [], 0
    with suppress(csv.Error):  # reading the rows will name the line
        for row in records:
            if row:
                rows.append(row)
                starts.append(start)
                ends.append(records.line_num)
            start = records.line_num
    if not rows:
        raise too_long(location, 1)
    n_titles = count_titles(rows) if options.skip is None else options.skip
    if n_titles >= len(rows):
        raise AamrtError(f"{location} has no rows after the first {n_titles}. Lower --skip.")
    if n_titles and options.skip is None:
        warn(f"Skipped {n_titles} row(s) above the header of {location}; --skip sets how many.")
    header = None if options.header is False else rows[n_titles]
    if header:
        if len(header) == 1 and options.delimiter is None and re.search("[,;|\t\x01]", header[0]):
            raise AamrtError(f"{location} reads as the one column {header[0]!r}. Pass --delimiter.")
        check_header(location, header, options.header)
    return CsvLayout(
        delimiter=delimiter,
        escape=escape,
        names=unique_names(header or [""] * len(rows[n_titles])),
        titles=rows[:n_titles],
        header=header,
        lines_above_header=starts[n_titles],
        lines_above_data=(ends if header else starts)[n_titles],
    )


def too_long(location: Location, line: int) -> AamrtError:
    return AamrtError(
        f"The row at line {line} of {location} is longer than the limit of "
        f"{MAX_ROW_CHARACTERS:,} characters. Close a quote that it leaves open, or use Parquet."
    )


@lru_cache(maxsize=2)
def _sniff(head: str, delimiter: str | None, has_quotes: bool) -> tuple[str, str]:
    """The delimiter, and what escapes a quote."""
    plain = '"' * has_quotes
    if delimiter is None and not re.search("[;|\t]", head):
        delimiter = ","
    if delimiter and not (has_quotes and '\\"' in head):
        return delimiter, plain
    if find_spec("duckdb") is None:  # a cluster's driver that was sent only the zip
        if delimiter is None and re.search("[;|\t]", "".join(head.split("\n")[:10])):
            raise AamrtError("Finding this file's delimiter needs DuckDB. Pass --delimiter.")
        return delimiter or ",", plain
    import duckdb

    given = ", delim = $delimiter" if delimiter else ""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        sample = Path(folder, "head.csv")
        sample.write_text(head, encoding="utf-8")
        parameters = {"path": str(sample)} | ({"delimiter": delimiter} if delimiter else {})
        try:
            found, escape = connection.execute(
                f"SELECT Delimiter, Escape FROM sniff_csv($path, all_varchar = true, "
                f"quote = '{plain}', comment = '', ignore_errors = true, "
                f"null_padding = true{given})",
                parameters,
            ).fetchall()[0]
        except duckdb.InvalidInputException:  # a broken quote, whose line reading will name
            return delimiter or max(",;|\t", key=head.count), plain
    return found, "\\" if escape == "\\" else plain


def count_titles(rows: list[list[str]]) -> int:
    """A title is a mostly blank row that stops short of the last column."""
    width = max(statistics.multimode(map(len, rows)))
    for number, row in enumerate(rows):
        filled = [bool(cell.strip()) for cell in row]
        if sum(filled) > width / 2 or any(filled[width - 1 :]):
            return number
    return 0


def check_header(location: Location, header: list[str], is_given: bool | None) -> None:
    n_numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", name.strip())) for name in header)
    if is_given is None and n_numbers >= len(header) / 2:
        raise AamrtError(
            f"The first row of {location} looks like data: {', '.join(header[:5])}. "
            "Pass --no-header if it is, or --header if these are column names."
        )


def unique_names(header: list[str]) -> list[str]:
    """A blank name becomes `column3`, and a repeated one `name_2`."""
    given = [name.strip() for name in header]
    reserved = {name.casefold() for name in given}
    names: dict[str, str] = {}
    for position, written in enumerate(given, start=1):
        name = stem = written or f"column{position}"
        copies = 1
        while name.casefold() in names or (name != written and name.casefold() in reserved):
            copies += 1
            name = f"{stem}_{copies}"
        if name != written and any(given):
            was = f"repeats the name {written!r}" if written else "has no name"
            warn(f"Column {position} {was}, so it is called {name!r}.")
        names[name.casefold()] = name
    return list(names.values())
