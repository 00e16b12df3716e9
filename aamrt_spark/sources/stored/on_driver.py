"""Workbooks and unusual CSV files, which pass through the driver on their way to or from Spark."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aamrt_spark.io.csv.file import CsvFile
from aamrt_spark.io.csv.layout import CsvLayout
from aamrt_spark.io.csv.local import CsvParts
from aamrt_spark.io.header import Hints
from aamrt_spark.io.parts.spark_casts import in_arrow, in_spark
from aamrt_spark.io.parts.spark_files import SparkFiles, path_of, shown
from aamrt_spark.io.workbooks.values import as_text
from aamrt_spark.io.workbooks.writing import MAX_ROWS
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import column_type

_MAX_BYTES, _MAX_CELLS = 500 << 20, 20_000_000


@contextmanager
def on_this_disk(spark: SparkSession, files: SparkFiles, refusal: str) -> Iterator[dict[str, Path]]:
    """The files, by their URIs. `refusal` says what to do if they are too large."""
    if files.are_local:
        yield {uri: path_of(uri) for uri in files.uris}
        return
    reader = spark.read.option("recursiveFileLookup", True)
    stored = reader.load(files.paths(files.uris), "binaryFile")
    if (stored.agg(F.sum("length")).collect()[0][0] or 0) > _MAX_BYTES:
        raise _too_large(refusal)
    with tempfile.TemporaryDirectory(prefix="aamrt-") as folder:
        copies = {
            path_of(u): Path(folder, f"{i}-{path_of(u).name}") for i, u in enumerate(files.uris)
        }
        for copy in copies.values():
            copy.touch()  # Spark leaves out empty files
        rows = stored.select("_metadata.file_path", "content")
        for uri, content in rows.toLocalIterator():
            copies[path_of(uri)].write_bytes(content)
        yield {uri: copies[path_of(uri)] for uri in files.uris}


def read_csv(
    spark: SparkSession, files: SparkFiles, hints: Hints, refusal: str
) -> tuple[pa.Table, list[CsvLayout]]:
    with on_this_disk(spark, files, refusal) as paths:
        parts = CsvParts({CsvFile(paths[u], shown(u), hints): files.values(u) for u in paths})
        tables, n_bytes, n_cells = [], 0, 0
        for table in parts:
            tables.append(table)
            n_bytes, n_cells = n_bytes + table.nbytes, n_cells + len(table) * table.num_columns
            if n_bytes > _MAX_BYTES or n_cells > _MAX_CELLS:
                raise _too_large(refusal)
    return pa.concat_tables(tables), parts.layouts


def _too_large(refusal: str) -> AamrtError:
    return AamrtError(
        f"{refusal}. The driver reads only up to {_MAX_BYTES >> 20} MB or {_MAX_CELLS:,} cells for "
        "Spark; --engine local reads a local CSV file of any size."
    )


def to_spark(spark: SparkSession, table: pa.Table) -> DataFrame:
    columns, fields = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        values, is_plain = column.to_pylist(), column_type(field.type) is not None
        columns.append(values if is_plain else [v if v is None else as_text(v) for v in values])
        fields.append(T.StructField(field.name, in_spark(field.type if is_plain else pa.string())))
    rows = list(zip(*columns, strict=True))
    return spark.createDataFrame(rows, T.StructType(fields), verifySchema=False)


def from_spark(frame: DataFrame) -> pa.Table:
    """One row more than a sheet holds, at most. What no cell can hold comes as text."""
    plain = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
    selected = []
    for field in plain.schema:
        column, kind = F.col(field.name), field.dataType
        if isinstance(kind, T.StructType | T.ArrayType | T.MapType):
            column = F.to_json(column)
        elif isinstance(kind, T.TimestampType):  # Python would give it in the driver's zone
            column = F.date_format(column, "yyyy-MM-dd HH:mm:ss.SSSSSSXXX")
        elif isinstance(in_arrow(kind), pa.ExtensionType):
            column = column.cast("string")
        selected.append(column.alias(field.name))
    plain = plain.select(*selected)
    rows = plain.limit(MAX_ROWS + 1).collect()
    arrays = [
        pa.array([row[i] for row in rows], in_arrow(f.dataType)) for i, f in enumerate(plain.schema)
    ]
    return pa.table(arrays, frame.columns)
