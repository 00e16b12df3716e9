"""Workbooks and zipped CSV files, which Spark cannot read or write, by way of the driver."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aamrt_spark.io.location import Location
from aamrt_spark.io.parts.spark_casts import in_arrow, in_spark
from aamrt_spark.io.workbooks.values import as_text
from aamrt_spark.io.workbooks.writing import MAX_ROWS
from aamrt_spark.model.features import column_type


@contextmanager
def on_this_disk(spark: SparkSession, location: Location) -> Iterator[Location]:
    if location.files():
        yield location
        return
    with tempfile.TemporaryDirectory(prefix="aamrt-") as folder:
        files = spark.read.format("binaryFile").load(location.text).select("path", "content")
        for number, (path, content) in enumerate(files.toLocalIterator()):
            Path(folder, f"{number}-{Path(path).name}").write_bytes(content)
        yield Location(folder)


def to_spark(spark: SparkSession, table: pa.Table) -> DataFrame:
    columns, fields = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        values, is_plain = column.to_pylist(), column_type(field.type) is not None
        columns.append(values if is_plain else [v if v is None else as_text(v) for v in values])
        fields.append(T.StructField(field.name, in_spark(field.type if is_plain else pa.string())))
    return spark.createDataFrame(list(zip(*columns, strict=True)), T.StructType(fields))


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
