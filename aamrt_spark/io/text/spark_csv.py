"""CSV files as one Spark DataFrame of text.

Spark's reader takes a later file's header for a row and lets an open quote swallow rows, so the
files' lines are surveyed first. That parses nothing.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from aamrt_spark.io.location import Location, ReadOptions, warn
from aamrt_spark.io.parts.spark_files import path_of
from aamrt_spark.io.parts.spark_folders import FolderLayout, SparkFiles, folder_value, shown
from aamrt_spark.io.text.csv_layout import HEAD_LINES, CsvLayout, not_in_encoding
from aamrt_spark.io.text.csv_parts import joined_names, warn_of_empty_rows
from aamrt_spark.io.text.csv_records import OPEN_QUOTE, CsvFile
from aamrt_spark.model.errors import AamrtError

_SEPARATOR = "\x1f"  # in no real text, so it joins cells and reads lines whole
_LATIN_1 = "iso-8859-1"
_HIGH_BYTES = bytes(range(128, 256))


class SparkCsv:
    def __init__(
        self,
        spark: SparkSession,
        location: Location,
        options: ReadOptions,
        find_layout: Callable[[Location, list[str]], CsvLayout],
    ) -> None:
        self._spark, self._location, self._options = spark, location, options
        self._files, self._find_layout = SparkFiles(spark, location), find_layout
        self._charset, self._high_characters = _charset(options.codec)
        self._is_wide = self._charset.startswith(("utf-16", "utf-32"))  # line ends take many bytes

    def table(self) -> DataFrame:
        groups: list[tuple[list[str], CsvLayout, bool]] = []
        remaining = self._files.uris
        while remaining:
            first, *others = remaining
            head = [row.line for row in self._lines([first]).limit(HEAD_LINES).collect()]
            if any(head) or not (others or groups):
                layout = self._find_layout(Location(shown(first)), head)
                alike, is_multiline = self._surveyed(remaining, layout, head)
                groups.append((alike, layout, is_multiline))
                others = sorted(set(others) - set(alike))
            remaining = others
        names = joined_names(
            {shown(files[0]): layout.names for files, layout, _ in groups},
            (name for files, *_ in groups for file in files for name in self._files.values(file)),
        )
        frames = (
            self._rows(part, layout, is_multiline, folders, names)
            for files, layout, is_multiline in groups
            for folders, part in self._files.by_layout(files).items()
        )
        return reduce(lambda a, b: a.union(b), frames)

    def _read(self, files: Sequence[str], schema: str, **options: Any) -> DataFrame:
        reader = self._spark.read.options(
            recursiveFileLookup=True, encoding=self._charset, **options
        )
        return reader.csv(self._files.paths(files), schema)

    def _decoded(self, text: Column) -> Column:
        if not self._high_characters:
            return text
        return F.translate(text, _HIGH_BYTES.decode(_LATIN_1), self._high_characters)

    def _lines(self, files: Sequence[str], **options: Any) -> DataFrame:
        lines = self._read(
            files, "line STRING", sep=_SEPARATOR, quote="", multiLine=self._is_wide, **options
        )
        return lines.select(
            self._decoded(F.coalesce("line", F.lit(""))).alias("line"),
            F.col("_metadata.file_path").alias("file"),
            F.struct("_metadata.file_block_start", F.monotonically_increasing_id()).alias("place"),
        )

    def _surveyed(
        self, files: list[str], layout: CsvLayout, head: list[str]
    ) -> tuple[list[str], bool]:
        """The files with the first one's titles and header, and whether a value spans lines."""
        line, above = F.col("line"), head[: layout.lines_above_data]
        whole, opening = _line_patterns(layout)
        has_quote = line.contains('"') & F.lit(bool(layout.escape))
        unescaped = F.regexp_replace(line, r"\\.", "") if layout.escape == "\\" else line
        n_quotes = F.length(unescaped) - F.length(F.replace(unescaped, F.lit('"')))
        tests = {
            "above": line.isin(above),
            "empty": F.left(line, F.lit(1)).isin(layout.delimiter, '"')
            & line.rlike(
                rf'^(?:(?:"")?\Q{layout.delimiter}\E){{{len(layout.names) - 1}}}+(?:"")?$'
            ),
            "garbled": line.contains("\ufffd"),
            "broken": has_quote & ~line.rlike(whole),
            "odd": has_quote & (n_quotes % 2 == 1),
        }
        marked = self._lines(files).withColumns(tests).where(" OR ".join(tests))
        survey = marked.groupBy("file").agg(
            *(F.count_if(name).alias(name) for name in tests),
            F.size(F.collect_set(F.when(F.col("above"), line))).alias("distinct"),
            F.min_by(line, F.when(F.col("broken"), F.col("place"))).alias("first_broken"),
            F.max_by(line, F.when(F.col("odd"), F.col("place"))).alias("last_odd"),
        )
        survey = survey.withColumns(
            {
                "opens": F.col("first_broken").rlike(opening),
                "stays_open": F.col("last_odd").rlike(opening),
            }
        )
        found = {path_of(row.file): row for row in survey.collect()}
        alike = [
            file
            for file in files
            if file == files[0]
            or len(set(above)) == (found[path_of(file)].distinct if path_of(file) in found else 0)
        ]
        rows = {file: found[path_of(file)] for file in alike if path_of(file) in found}
        for file, row in rows.items():
            self._check(file, row, layout)
        n_empty_above = sum(
            not any(cells) and len(cells) == len(layout.names) for cells in layout.titles
        )
        n_empty = sum(row.empty - n_empty_above for row in rows.values())
        if len(layout.names) == 1:  # then a blank line is one, and Spark's CSV reader hides it
            lines = self._spark.read.text(self._files.paths(alike), recursiveFileLookup=True)
            n_empty += lines.where("trim(value) = ''").count()
        warn_of_empty_rows(self._location, n_empty)
        if (
            n_repeats := sum(row.above - len(above) for row in rows.values())
        ) and not n_empty_above:
            warn(f"Passed over {n_repeats:,} row(s) of {self._location} that repeat a header.")
        return alike, any(row.broken for row in rows.values())

    def _check(self, file: str, survey: Any, layout: CsvLayout) -> None:
        if not (survey.broken or survey.garbled):
            return
        if _is_on_this_disk(file):  # then the line can be numbered
            local = CsvFile(path_of(file), self._options)
            head = [line.rstrip("\r\n") for line in local.head()]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for _ in local.blocks(self._find_layout(local.location, head)):
                    pass
        elif survey.garbled:
            raise not_in_encoding(Location(shown(file)), self._options)
        elif not survey.opens or (survey.odd % 2 and survey.stays_open):
            line = survey.last_odd if survey.opens else survey.first_broken
            raise AamrtError(f"Cannot read {shown(file)} as csv: {OPEN_QUOTE}: {line:.200}")

    def _rows(
        self,
        files: list[str],
        layout: CsvLayout,
        is_multiline: bool,
        folders: FolderLayout,
        names: list[str],
    ) -> DataFrame:
        aliases = [f"_cell{i}" for i in range(len(layout.names))]
        # Left to find the line end itself, Spark would change those inside values too.
        has_returns = is_multiline and self._ends_lines_with_crlf(files[0])
        rows = self._read(
            files,
            ", ".join(f"{name} STRING" for name in (*aliases, "_ragged")),
            sep=layout.delimiter,
            quote='"' if layout.escape else "",
            escape=layout.escape or '"',
            multiLine=self._is_wide or is_multiline,
            unescapedQuoteHandling="RAISE_ERROR",
            columnNameOfCorruptRecord="_ragged",
            **({"lineSep": "\n"} if has_returns else {}),
        )
        cells = [self._decoded(F.col(alias)) for alias in aliases]
        if has_returns:
            cells[-1] = F.nullif(F.regexp_replace(cells[-1], r"\r\z", ""), F.lit(""))
        # Spark cannot skip lines, so titles, headers and empty rows are known by their content.
        above = [*layout.titles, layout.header or []]
        not_data = {_SEPARATOR.join(filter(None, row[: len(aliases)])) for row in above}
        content, is_ragged = F.concat_ws(_SEPARATOR, *cells), F.col("_ragged").isNotNull()
        uri = F.col("_metadata.file_path")
        complaint = F.concat(
            F.lit("Cannot read "),
            F.regexp_replace(uri, "^file:", ""),
            F.lit(f" as csv: expected {len(aliases)} columns. Mend or remove this row: "),
            F.substring(self._decoded(F.col("_ragged")), 1, 200),
        )
        is_data = (
            F.when(~is_ragged & ~cells[0].isin("", *(row[0] for row in above if row)), True)
            .when(content.isin("", *not_data), False)
            .when(~is_ragged, True)
            .when(F.regexp_replace(content, r"^\s+\z|\r\z", "").isin("", *not_data), False)
            .otherwise(F.raise_error(complaint))
        )
        own = dict(zip(map(str.casefold, layout.names), cells, strict=True))
        columns = (
            own[n.casefold()]
            if n.casefold() in own
            else folder_value(n, folders, files, uri).cast("string")
            for n in names
        )
        # Not `where`: once the columns are renamed, Spark's optimiser would derive a constraint
        # from it for every subset of them, and run out of memory at about 20 columns.
        kept = F.explode(F.when(is_data, F.array(F.lit(0)))).alias("_kept")
        named = (column.alias(f"c{i}") for i, column in enumerate(columns))
        return rows.select(*named, kept).drop("_kept").toDF(*names)

    def _ends_lines_with_crlf(self, file: str) -> bool:
        options = {"sep": _SEPARATOR, "quote": "", "multiLine": True, "lineSep": "\n"}
        (first,) = self._read([file], "line STRING", **options).limit(1).collect()
        return bool(first.line) and first.line.endswith("\r") and first.line.count("\r") == 1


def _is_on_this_disk(file: str) -> bool:
    return file.startswith("file:") and path_of(file).exists()


def _charset(codec: str) -> tuple[str, str]:
    """Java's name, and what the bytes above 127 mean if Spark is to read them as Latin-1.

    Spark 4 knows no other encoding of one byte a character.
    """
    if codec.startswith("utf"):
        return re.sub("-sig$|-(?=[lb]e$)", "", codec), ""
    characters = _HIGH_BYTES.decode(codec, "replace")
    is_single = characters == "".join(
        bytes([byte]).decode(codec, "replace") for byte in _HIGH_BYTES
    )
    return (_LATIN_1, characters) if is_single else (codec, "")


def _line_patterns(layout: CsvLayout) -> tuple[str, str]:
    """Java's, for a line that is a whole row and for one that ends inside quotes."""
    delimiter = rf"\x{ord(layout.delimiter):02x}"
    inside = r'"(?:[^"\\]++|\\.|"")*+' if layout.escape == "\\" else '"(?:[^"]++|"")*+'
    value = f'(?:{inside}"[ &&[^{delimiter}]]*+|(?!")[^{delimiter}]*+)'
    before = f"(?s)^(?:{value}{delimiter})*+"
    return rf"{before}{value}\z", rf"{before}{inside}\z"
