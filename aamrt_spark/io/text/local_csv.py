"""Local CSV files as one table of text."""

import re
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.csv

from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.io.parts.folders import partition_values
from aamrt_spark.io.text.csv_layout import CsvLayout
from aamrt_spark.io.text.csv_parts import joined_names, warn_of_empty_rows
from aamrt_spark.io.text.csv_records import CsvFile, padded_quote

FindLayout = Callable[[Location, list[str]], CsvLayout]


class CsvParts:
    """Only the first lines of each file are read until the rows are asked for."""

    def __init__(self, location: Location, options: ReadOptions, find_layout: FindLayout) -> None:
        assert location.path
        self._location, paths = location, location.files()
        files = [CsvFile(path, options) for path in paths]
        heads = ((file, [line.rstrip("\r\n") for line in file.head()]) for file in files)
        self.layouts = {
            file: find_layout(file.location, head) for file, head in heads if any(head)
        } or {files[0]: find_layout(location, [])}
        self._partitions = {f: partition_values(f.path, location.path) for f in self.layouts}
        names = joined_names(
            {str(file.path): layout.names for file, layout in self.layouts.items()},
            (name for values in self._partitions.values() for name in values),
        )
        self.schema = pa.schema([(name, pa.string()) for name in names])

    def __iter__(self) -> Iterator[pa.Table]:
        yield self.schema.empty_table()
        for file, layout in self.layouts.items():
            partition = {name.casefold(): value for name, value in self._partitions[file].items()}
            for rows in filter(None, file.blocks(layout)):
                own = dict(zip(map(str.casefold, layout.names), _cells(rows, layout), strict=True))
                columns = [
                    own[name]
                    if name in own
                    else pa.repeat(pa.scalar(partition.get(name), pa.string()), len(rows))
                    for name in map(str.casefold, self.schema.names)
                ]
                yield pa.table(columns, schema=self.schema)
        warn_of_empty_rows(self._location, sum(file.n_empty for file in self.layouts))

    def can_be_copied_with(self, delimiter: str) -> bool:
        """Whether the rows of all files can stand under the first header as they are."""
        ways = {(each.delimiter, tuple(each.names), each.escape) for each in self.layouts.values()}
        return len(ways) == 1 and ways.pop()[:2] == (delimiter, tuple(self.schema.names))


def _cells(rows: list[str], layout: CsvLayout) -> list[pa.ChunkedArray]:
    text = "".join(rows)
    start = rf"(?<![^{re.escape(layout.delimiter)}\r\n])"
    if layout.escape == "\\":  # Arrow's own option would also drop the backslash of C:\temp
        text = re.sub(rf'(?s){start}"(?:[^"\\]|\\.|"")*"', _with_doubled_quotes, text)
    if layout.escape and padded_quote(layout).search(text):  # Spark drops such spaces too
        text = re.sub(rf'{start}("[^"]*(?:""[^"]*)*") *', r"\1", text)
    data = f"\n{text}".encode()  # or Arrow would drop a first character that is a byte-order mark
    return pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(column_names=layout.names, block_size=len(data) + 1, use_threads=False),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=bool(layout.escape) and '"',
            newlines_in_values=True,
        ),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ).columns


def _with_doubled_quotes(value: re.Match[str]) -> str:
    return re.sub(r'\\([\\"])', lambda found: found[1].replace('"', '""'), value[0])
