"""Local CSV files as one table of text."""

import re
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.csv

from aamrt_spark.io.csv.file import CsvFile
from aamrt_spark.io.csv.layout import CsvLayout, joined_names
from aamrt_spark.io.header import HEAD_ROWS, Hints
from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.folders import partition_values


class CsvParts:
    """Each file comes with its folders' values. Only its first lines are read at once."""

    def __init__(self, folders: Mapping[CsvFile, Mapping[str, str | None]]) -> None:
        filled = [
            f for f in folders if any(line.strip("\ufeff \r\n") for line in f.head(HEAD_ROWS))
        ]
        self.files, self._folders = filled or list(folders)[:1], folders
        self.layouts = [file.layout for file in self.files]
        names = joined_names(
            {file.name: file.layout.names for file in self.files},
            (name for file in self.files for name in folders[file]),
        )
        self.schema = pa.schema([(name, pa.string()) for name in names])

    def __iter__(self) -> Iterator[pa.Table]:
        yield self.schema.empty_table()
        for file in self.files:
            folders = {name.casefold(): value for name, value in self._folders[file].items()}
            for rows in filter(None, file.blocks()):
                own = _cells(rows, file.layout)
                columns = [
                    own[name]
                    if name in own
                    else pa.repeat(pa.scalar(folders.get(name), pa.string()), len(rows))
                    for name in map(str.casefold, self.schema.names)
                ]
                yield pa.table(columns, schema=self.schema)

    def can_be_copied_with(self, delimiter: str) -> bool:
        """Whether the rows of all files can stand under the first header as they are."""
        dialect, names = self.layouts[0].dialect, self.schema.names
        are_alike = all((each.dialect, each.names) == (dialect, names) for each in self.layouts)
        return are_alike and dialect.delimiter == delimiter


def local_parts(location: Location, hints: Hints) -> CsvParts:
    assert location.path
    files = (CsvFile(path, str(path), hints) for path in location.files())
    return CsvParts({file: partition_values(file.path, location.path) for file in files})


def _cells(rows: list[str], layout: CsvLayout) -> dict[str, pa.ChunkedArray]:
    """By their columns' names in lower case."""
    text, dialect = layout.dialect.unaligned("".join(rows)), layout.dialect
    start = rf"(?<![^{re.escape(dialect.delimiter)}\r\n])"
    if dialect.escape == "\\":  # Arrow's own option would also drop the backslash of C:\temp
        text = re.sub(rf'(?s){start}"(?:[^"\\]|\\.|"")*"', _with_doubled_quotes, text)
    if dialect.escape and dialect.padded_quote.search(text):  # Spark drops such spaces too
        text = re.sub(rf'{start}("[^"]*(?:""[^"]*)*") *', r"\1", text)
    data = f"-\n{text}".encode()  # or Arrow would drop a first character that is a byte-order mark
    names = list(map(str.casefold, layout.names))
    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(
            column_names=names, skip_rows=1, block_size=len(data) + 1, use_threads=False
        ),
        pa.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=bool(dialect.escape) and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return dict(zip(names, table.columns, strict=True))


def _with_doubled_quotes(value: re.Match[str]) -> str:
    return re.sub(r'\\([\\"])', lambda found: found[1].replace('"', '""'), value[0])
