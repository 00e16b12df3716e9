"""Plain CSV files as one Spark DataFrame of text.

Spark's reader takes any first line for the header, replaces bytes that are not UTF-8, and lets an
open quote swallow rows. So the files' lines are surveyed first, which parses nothing.
"""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from aamrt_spark.io.csv.file import OPEN_QUOTE
from aamrt_spark.io.csv.layout import (
    MAX_ROW_CHARACTERS,
    CsvLayout,
    find_layout,
    joined_names,
    not_in_encoding,
)
from aamrt_spark.io.header import HEAD_ROWS, Hints
from aamrt_spark.io.parts.spark_files import FolderLayout, SparkFiles, folder_value, path_of, shown


class NotPlain(Exception):
    """What a file has that Spark's own reader would get wrong, and how to be rid of it."""


class SparkCsv:
    """`may_have_empty_rows` errs only towards true."""

    def __init__(self, spark: SparkSession, files: SparkFiles, hints: Hints) -> None:
        self._spark, self._files, self._hints = spark, files, hints
        self.may_have_empty_rows = False
        if any(uri.lower().endswith(".zip") for uri in files.uris):
            raise NotPlain("it is zipped. Unzip it, or use gzip")
        if hints.options.codec not in ("utf-8", "utf-8-sig", "ascii"):
            raise NotPlain(f"it is {hints.options.codec} text. Convert it to UTF-8")
        groups: list[tuple[list[str], CsvLayout, dict[str, Any]]] = []
        remaining = files.uris
        while remaining:
            first, *others = remaining
            head = self._head(first)
            if any(map(str.strip, head)) or not (others or groups):
                groups.append(self._group(remaining, head))
                others = sorted(set(others) - set(groups[-1][0]))
            remaining = others
        self.layouts = [layout for _, layout, _ in groups]
        names = joined_names(
            {shown(alike[0]): layout.names for alike, layout, _ in groups},
            (name for alike, *_ in groups for file in alike for name in files.values(file)),
        )
        frames = (
            self._rows(part, layout, options, folders, names)
            for alike, layout, options in groups
            for folders, part in files.by_layout(alike).items()
        )
        self.table = reduce(lambda a, b: a.union(b), frames)

    def _lines(self, files: Sequence[str]) -> DataFrame:
        """Each keeps a carriage return that ends it."""
        return self._spark.read.text(
            self._files.paths(files), lineSep="\n", recursiveFileLookup=True
        )

    def _head(self, file: str) -> list[str]:
        start = F.substring(F.col("value").cast("binary"), 1, MAX_ROW_CHARACTERS)
        lines = self._lines([file]).select(start).take(HEAD_ROWS)
        return [line.decode(errors="replace") + "\n" for (line,) in lines]  # the survey checks them

    def _group(
        self, files: list[str], head: list[str]
    ) -> tuple[list[str], CsvLayout, dict[str, Any]]:
        """The files that start as the first does, their layout, and the options that read them."""
        if head and re.search('^[^"]*\r(?!\n)', head[0]):
            raise NotPlain("its lines end in carriage returns. Save it with line feeds")
        layout = find_layout(shown(files[0]), head, self._hints)
        if layout.dialect.is_aligned:
            raise NotPlain("its columns are aligned by spaces. Save it with commas")
        header = head[layout.lines_above_header : layout.lines_above_data]
        if layout.start.skip or (len(header) > 1 and len(files) > 1):
            raise NotPlain("its header is not its first line alone. Remove any titles")
        surveys = self._surveys(files, layout, "".join(header[:1]).removesuffix("\n"))
        alike = {
            file: found
            for file in files
            if (found := surveys.get(path_of(file))) and found.first is not None
            if file == files[0] or not header or found.first == found.header
        }
        for file, found in alike.items():
            if found.invalid:
                raise not_in_encoding(shown(file), self._hints)
            if found.broken and (found.odd % 2 or found.last_odd == found.last_opening):
                raise NotPlain(f"in {shown(file)}, {OPEN_QUOTE}")
            if found.blank and len(layout.names) == 1:
                raise NotPlain('its one column has blank lines. Write "" on those')
            self.may_have_empty_rows |= bool(found.empty)
        # Line by line, Spark would also take a row of tabs alone for a blank line.
        has_tabs = layout.dialect.delimiter <= " " and self.may_have_empty_rows
        is_multiline = has_tabs or any(found.broken for found in alike.values())
        options: dict[str, Any] = {"header": bool(header), "multiLine": is_multiline}
        is_crlf = any(found.crlf for found in alike.values())
        # Left to find the line end itself, Spark would change those inside values too.
        return (
            list(alike),
            layout,
            options | ({"lineSep": "\n"} if is_multiline and is_crlf else {}),
        )

    def _surveys(self, files: list[str], layout: CsvLayout, header: str) -> dict[Any, Any]:
        """By each file's path: how many lines are of each kind, and the places of some."""
        line, dialect = F.col("value"), layout.dialect
        end = rf"\x{ord(dialect.delimiter):02x}"
        inside = r'[^"\\\r]++|\\.|""' if dialect.escape == "\\" else r'[^"\r]++|""'
        cell = rf'(?:"(?:{inside})*+"[ &&[^{end}]]*+|(?!")[^{end}]*+)'
        has_quote = line.contains('"') & F.lit(bool(dialect.escape))
        unescaped = F.regexp_replace(line, r"\\.", "") if dialect.escape == "\\" else line
        n_quotes = F.length(unescaped) - F.length(F.replace(unescaped, F.lit('"')))
        kinds = {
            "invalid": line != F.regexp_replace(line, r"\A", ""),  # which decodes it
            "blank": line.rlike(r"\A[ \r]*+\z"),
            "empty": line.rlike(rf'\A\s*?[{end}"][{end}"\s]*+\z'),
            "crlf": line.endswith("\r"),
            "broken": has_quote & ~line.rlike(rf"\A(?:{cell}{end})*+{cell}\r?\z"),
            "odd": has_quote & (n_quotes % 2 == 1),
        }
        # A block's offset exceeds the number of lines before it, so this grows down a file.
        place = F.col("_metadata.file_block_start") + F.monotonically_increasing_id() % (1 << 33)
        file = F.col("_metadata.file_path").alias("file")
        lines = self._lines(files).select(line, file, place.alias("place")).withColumns(kinds)
        opens = F.col("odd") & unescaped.rlike(rf'(?:\A|{end})"[^" \r{end}](?:[^"]|"")*+\z')

        def where(condition: Column) -> Column:
            return F.when(condition, F.col("place"))

        surveys = lines.groupBy("file").agg(
            *(F.count_if(name).alias(name) for name in kinds),
            F.min(where(~F.col("blank"))).alias("first"),
            F.min(where(line == header)).alias("header"),
            F.max(where(F.col("odd"))).alias("last_odd"),
            F.max(where(opens)).alias("last_opening"),
        )
        return {path_of(row.file): row for row in surveys.collect()}

    def _rows(
        self,
        files: list[str],
        layout: CsvLayout,
        options: dict[str, Any],
        folders: FolderLayout,
        names: list[str],
    ) -> DataFrame:
        aliases, dialect = [f"_cell{i}" for i in range(len(layout.names))], layout.dialect
        rows = self._spark.read.options(**options).csv(
            self._files.paths(files),
            ", ".join(f"{name} STRING" for name in (*aliases, "_ragged")),
            sep=dialect.delimiter,
            quote='"' if dialect.escape else "",
            escape=dialect.escape or '"',
            unescapedQuoteHandling="RAISE_ERROR",
            columnNameOfCorruptRecord="_ragged",
            recursiveFileLookup=True,
        )
        cells, ragged, uri = (
            list(map(F.col, aliases)),
            F.col("_ragged"),
            F.col("_metadata.file_path"),
        )
        if "lineSep" in options:
            cells[-1] = F.nullif(F.regexp_replace(cells[-1], r"\r\z", ""), F.lit(""))
        complaint = F.concat(
            F.lit("Cannot read "),
            F.regexp_replace(uri, "^file:", ""),
            F.lit(f" as csv: expected {len(aliases)} columns. Mend or remove this row: "),
            F.substring(ragged, 1, 200),
        )
        # It names every cell, since Spark would not count those of a row that it parses in part.
        text = F.translate(F.concat_ws("", ragged, *cells), f'{dialect.delimiter}" \t\r\n', "")
        is_row = F.when(ragged.isNull(), True).when(text == "", False)
        own = dict(zip(map(str.casefold, layout.names), cells, strict=True))
        columns = [
            own[n.casefold()]
            if n.casefold() in own
            else folder_value(n, folders, files, uri).cast("string")
            for n in names
        ]
        return kept_where(rows, columns, is_row.otherwise(F.raise_error(complaint))).toDF(*names)


def kept_where(rows: DataFrame, columns: Sequence[Column], condition: Column) -> DataFrame:
    """Not by `where`: once the columns are renamed, Spark's optimiser would derive a constraint
    from it for every subset of them, and run out of memory at about 20 columns.
    """
    named = (column.alias(f"c{i}") for i, column in enumerate(columns))
    kept = F.explode(F.when(condition, F.array(F.lit(0)))).alias("_kept")
    return rows.select(*named, kept).drop("_kept")
