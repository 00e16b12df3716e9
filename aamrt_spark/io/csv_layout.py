"""The delimiter, header and column names of a CSV file, from its first lines."""

import csv
import re
import statistics
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from aamrt_spark.io.location import Location, ReadOptions, warn
from aamrt_spark.model.errors import AamrtError

HEAD_LINES = 1000


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    escape: str
    names: list[str]
    above_data: list[list[str]]  # the title rows and the header
    lines_above_data: int
    multiline: bool


def find_layout(location: Location, head: list[str], options: ReadOptions) -> CsvLayout:
    """`head` holds the first HEAD_LINES lines, without their line ends."""
    if not any(line.strip() for line in head):
        raise AamrtError(f"{location} is empty.")
    if any("\0" in line or "\ufffd" in line for line in head):
        raise not_in_encoding(location, options)
    head = [head[0].removeprefix("\ufeff"), *head[1:]]
    delimiter, escape = _sniff(head, options.delimiter)
    reader = csv.reader(head, delimiter=delimiter, escapechar=None if escape == '"' else escape)
    rows, line_ends = [], [0]
    for row in reader:
        if row:
            rows.append(row)
            line_ends.append(reader.line_num)
    n_titles = _count_titles(rows) if options.skip is None else options.skip
    if n_titles >= len(rows):
        raise AamrtError(f"{location} has no rows after the first {n_titles}. Lower --skip.")
    if n_titles and options.skip is None:
        warn(f"Skipped {n_titles} row(s) above the header of {location}; --skip sets how many.")
    header = rows[n_titles] if options.header is not False else [""] * len(rows[n_titles])
    _check_header(location, header, options)
    n_above = n_titles + (options.header is not False)
    return CsvLayout(
        delimiter=delimiter,
        escape=escape,
        names=_unique_names(header),
        above_data=rows[:n_above],
        lines_above_data=line_ends[n_above],
        multiline=options.multiline or len(rows) < sum(map(bool, head)),
    )


def not_in_encoding(location: Location, options: ReadOptions) -> AamrtError:
    return AamrtError(
        f"{location} is not {options.encoding} text. Pass --encoding; "
        "Windows programs often write cp1252 or utf-16."
    )


def _sniff(head: list[str], delimiter: str | None) -> tuple[str, str]:
    """The delimiter, and what escapes a quote."""
    if find_spec("duckdb") is None:  # a cluster's driver that was sent only the zip
        if delimiter is None and re.search("[;|\t]", "".join(head[:10])):
            raise AamrtError("Finding this file's delimiter needs DuckDB. Pass --delimiter.")
        return delimiter or ",", '"'
    import duckdb

    given = ", delim = $delimiter" if delimiter else ""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        sample = Path(folder, "head.csv")
        sample.write_text("\n".join(head), encoding="utf-8")
        parameters = {"path": str(sample)} | ({"delimiter": delimiter} if delimiter else {})
        found, escape = connection.execute(
            "SELECT Delimiter, Escape FROM sniff_csv($path, all_varchar = true, quote = '\"', "
            f"comment = '', ignore_errors = true, null_padding = true{given})",
            parameters,
        ).fetchall()[0]
    return found, "\\" if escape == "\\" else '"'


def _count_titles(rows: list[list[str]]) -> int:
    """A title is a mostly blank row that stops short of the last column."""
    width = max(statistics.multimode(map(len, rows)))
    for number, row in enumerate(rows):
        filled = [bool(cell.strip()) for cell in row]
        if sum(filled) > width / 2 or any(filled[width - 1 :]):
            return number
    return 0


def _check_header(location: Location, header: list[str], options: ReadOptions) -> None:
    if len(header) == 1 and options.delimiter is None and re.search("[,;|\t]", header[0]):
        raise AamrtError(f"{location} reads as the one column {header[0]!r}. Pass --delimiter.")
    n_numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", name.strip())) for name in header)
    if options.header is None and n_numbers >= len(header) / 2:
        raise AamrtError(
            f"The first row of {location} looks like data: {', '.join(header[:5])}. "
            "Pass --no-header if it is, or --header if these are column names."
        )


def _unique_names(header: list[str]) -> list[str]:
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
