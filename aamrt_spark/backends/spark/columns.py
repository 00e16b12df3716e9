"""A DataFrame's columns, as SQL reads them."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DecimalType

from aamrt_spark.backends.sql.stored import StoredColumn
from aamrt_spark.sql.dialects import dialect_named

SPARK = dialect_named("spark")
PLAIN_TYPES = {
    **dict.fromkeys(("byte", "short", "integer", "long"), pa.int64()),
    **dict.fromkeys(("string", "varchar", "char"), pa.string()),
    "float": pa.float32(),
    "double": pa.float64(),
    "void": pa.null(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}


def column_named(name: str) -> Column:
    """The column with exactly this name, dots and backticks included."""
    return F.col("`" + name.replace("`", "``") + "`")


def plainly_named(table: DataFrame) -> tuple[DataFrame, list[StoredColumn]]:
    """The table under names that neither SQL nor `mapInArrow` can misread, and its columns."""
    columns = []
    for i, field in enumerate(table.schema.fields):
        kind, shown = _arrow_type(field.dataType), field.dataType.simpleString()
        columns.append(StoredColumn(field.name, f"c{i}", kind, shown, shown != "string"))
    return table.toDF(*(column.sql for column in columns)), columns


def _arrow_type(kind: DataType) -> pa.DataType | None:
    if isinstance(kind, DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    return PLAIN_TYPES.get(kind.typeName())
