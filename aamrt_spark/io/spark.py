"""Files and tables read and written by Spark, through the DataFrame API alone."""

import codecs
import csv
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from aamrt_spark.backends.spark.columns import column_named
from aamrt_spark.io.atomic import staged
from aamrt_spark.io.csv_layout import HEAD_LINES
from aamrt_spark.io.location import (
    TEXT_FORMATS,
    Location,
    ReadOptions,
    output_delimiter,
    output_format,
)
from aamrt_spark.io.source import Source, Transform
from aamrt_spark.io.spark_parts import read_parts, spark_paths
from aamrt_spark.io.text_types import count_spellings_sql
from aamrt_spark.model.errors import AamrtError

_SEPARATOR = "\x1f"  # in no real text, so it joins cells and reads lines whole
_JAVA_CHARSETS = {"utf-8-sig": "utf-8", "iso8859-1": "iso-8859-1", "ascii": "us-ascii"}
_WRITE_OPTIONS = {
    # Spark's defaults trim values, escape with backslashes and drop JSON nulls and microseconds.
    "csv": {
        "header": "true",
        "escape": '"',
        "ignoreLeadingWhiteSpace": "false",
        "ignoreTrailingWhiteSpace": "false",
    },
    "json": {"ignoreNullFields": "false"},
}
_TIME_FORMATS = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class SparkSource(Source):
    def __init__(self, spark: SparkSession, location: Location, options: ReadOptions) -> None:
        super().__init__(location, options)
        self.spark = spark
        self.caches_well = self.format in TEXT_FORMATS
        self.stored = self._read()
        self.names = self.stored.columns
        self.string_columns = [name for name, kind in self.stored.dtypes if kind == "string"]

    def write(self, table: DataFrame, out: Location, format: str | None, overwrite: bool) -> None:
        writer = table.write.mode("overwrite" if overwrite else "error")
        if overwrite and self._has_files_in(out):
            raise AamrtError(f"{out} holds the files of {self.location}. Choose another --out.")
        if out.table is not None:
            (writer.format(format) if format else writer).saveAsTable(out.table)
            return
        format = output_format(out, format)
        writer = writer.format(format)
        if format in TEXT_FORMATS:
            writer = writer.options(**_WRITE_OPTIONS[format], **_TIME_FORMATS)
            writer = writer.option("sep", output_delimiter(out))
            writer = writer.option("compression", "gzip" if out.text.endswith(".gz") else "none")
        if out.path is not None and _shares_our_disk(self.spark):
            with staged(out.path) as path:
                writer.save(f"file:{path}")
        else:
            writer.save(out.text)

    def _has_files_in(self, out: Location) -> bool:
        """A table, a view of it and its folder are different names for the same files."""
        ours = self.stored.inputFiles()
        if out.table is None:
            return any(out.overlaps(Location(file)) for file in ours)
        exists = self.spark.catalog.tableExists(out.table)
        return exists and not set(ours).isdisjoint(self.spark.table(out.table).inputFiles())

    def _read(self) -> DataFrame:
        if self.location.table is not None:
            return self.spark.table(self.location.table)
        if self.format == "csv":
            return self._read_csv(spark_paths(self.spark, self.location))
        return read_parts(self.spark, self.location, str(self.format))

    def _read_csv(self, paths: list[str]) -> DataFrame:
        codec = codecs.lookup(self.options.encoding).name
        encoding = _JAVA_CHARSETS.get(codec, codec.replace("-le", "le").replace("-be", "be"))
        wide = encoding.startswith(("utf-16", "utf-32"))  # Spark cannot split these at line ends
        lines = self.spark.read.csv(
            paths, "line STRING", sep=_SEPARATOR, quote="", encoding=encoding, multiLine=wide
        )
        try:
            layout = self._find_layout([row[0] or "" for row in lines.limit(HEAD_LINES).collect()])
        except csv.Error as error:
            raise AamrtError(f"Cannot read {self.location} as csv: {error}") from error
        aliases = [f"_cell{i}" for i in range(len(layout.names))]
        rows = self.spark.read.csv(
            paths,
            ", ".join(f"{name} STRING" for name in (*aliases, "_ragged")),
            sep=layout.delimiter,
            escape=layout.escape,
            encoding=encoding,
            multiLine=wide or layout.multiline,
            columnNameOfCorruptRecord="_ragged",
        )
        # Spark cannot skip lines, so titles, headers and empty rows are recognised by their
        # content.
        not_data = [_SEPARATOR.join(filter(None, row[: len(aliases)])) for row in layout.above_data]
        complaint = F.concat(
            F.lit(
                f"Cannot read {self.location} as csv: expected {len(aliases)} columns. If values "
                "hold line breaks, pass --multiline; otherwise mend this row: "
            ),
            F.col("_ragged"),
        )
        is_data = (
            F.when(F.concat_ws(_SEPARATOR, *aliases).isin("", *not_data), False)
            .when(F.col("_ragged").isNotNull(), F.raise_error(complaint))
            .otherwise(True)
        )
        partition_columns = rows.columns[len(aliases) + 1 :]
        # Not `where`: once the columns are renamed, Spark's optimiser would derive a constraint
        # from it for every subset of them, and run out of memory at about 20 columns.
        rows = rows.withColumn("_kept", F.explode(F.when(is_data, F.array(F.lit(0)))))
        return rows.drop("_ragged", "_kept").toDF(*layout.names, *partition_columns)

    def _labelled(self, read: Mapping[str, str], transform: Transform) -> DataFrame:
        kept = [f"_aamrt_stored_{i}" for i in range(len(self.names))]
        both = self._select({**read, **{name: f"c{i}" for i, name in enumerate(kept)}})
        labelled = transform(both)
        added = labelled.columns[len(both.columns) :]
        return labelled.select(*kept, *map(column_named, added)).toDF(*self.names, *added)

    def _select(self, expressions: Mapping[str, str]) -> DataFrame:
        return self._aliased().selectExpr(*expressions.values()).toDF(*expressions)

    def _count_spellings(self, aliases: Sequence[str]) -> Iterable[Sequence[Any]]:
        cells = self._aliased().selectExpr(f"posexplode(array({', '.join(aliases)})) AS (i, v)")
        view = f"aamrt_cells_{uuid.uuid4().hex}"
        cells.createTempView(view)
        try:
            return self.spark.sql(count_spellings_sql(view, self.options.missing)).collect()
        finally:
            self.spark.catalog.dropTempView(view)

    def _aliased(self) -> DataFrame:
        return self.stored.toDF(*(f"c{i}" for i in range(len(self.names))))


def read_text(spark: SparkSession, location: Location) -> str:
    """A file, or the folder that `write_text` made of one."""
    parts = spark.read.text(location.text, wholetext=True).limit(2).collect()
    if len(parts) != 1:
        raise AamrtError(f"{location} must be one file that is not empty.")
    return parts[0][0]


def write_text(spark: SparkSession, location: Location, text: str) -> None:
    """Spark writes only folders, so the document is the one part in a folder of its name."""
    document = spark.createDataFrame([(text.removesuffix("\n"),)], "value STRING").coalesce(1)
    document.write.mode("overwrite").text(location.text, compression="none")


def _shares_our_disk(spark: SparkSession) -> bool:
    is_connect = ".connect." in type(spark).__module__
    return not is_connect and str(spark.conf.get("spark.master")).startswith("local")
