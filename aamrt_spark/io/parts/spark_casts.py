"""Some files' columns in the types of the whole table, on Spark."""

import json

import pyarrow as pa
from pyarrow import types
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aamrt_spark.backends.spark.columns import PLAIN_TYPES
from aamrt_spark.io.parts.types import EXACT_IN_A_FLOAT, LONG_INTEGER, field_like, inexact_number

_PLAIN: dict[T.DataType, pa.DataType] = {
    T.ByteType(): pa.int8(),
    T.ShortType(): pa.int16(),
    T.IntegerType(): pa.int32(),
    T.BinaryType(): pa.binary(),
    **{
        kind: PLAIN_TYPES[kind.typeName()]
        for kind in (
            T.LongType(), T.FloatType(), T.DoubleType(), T.StringType(), T.BooleanType(),
            T.NullType(), T.DateType(), T.TimestampType(), T.TimestampNTZType(),
        )
    },
}  # fmt: skip
_IN_SPARK = {arrow: spark for spark, arrow in _PLAIN.items()}


def in_arrow(kind: T.DataType) -> pa.DataType:
    if isinstance(kind, T.StructType):
        return pa.struct([(field.name, in_arrow(field.dataType)) for field in kind])
    if isinstance(kind, T.ArrayType):
        return pa.list_(in_arrow(kind.elementType))
    if isinstance(kind, T.MapType):
        return pa.map_(in_arrow(kind.keyType), in_arrow(kind.valueType))
    if isinstance(kind, T.DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    if isinstance(kind, T.AtomicType | T.NullType) and kind in _PLAIN:  # others may lack a hash
        return _PLAIN[kind]
    # A stand-in for what only Spark has, such as a vector. It equals only itself.
    return pa.sparse_union([pa.field(T.StructField("", kind).json(), pa.null())])


def in_spark(kind: pa.DataType) -> T.DataType:
    if types.is_struct(kind):
        return T.StructType([T.StructField(field.name, in_spark(field.type)) for field in kind])
    if types.is_map(kind):
        return T.MapType(in_spark(kind.key_type), in_spark(kind.item_type))
    if types.is_list(kind):
        return T.ArrayType(in_spark(kind.value_type))
    if types.is_decimal(kind):
        return T.DecimalType(kind.precision, kind.scale)
    if types.is_union(kind):
        return T.StructField.fromJson(json.loads(kind[0].name)).dataType
    return _IN_SPARK[kind]


def cast(value: Column, own: pa.DataType, kind: pa.DataType, name: str, file: Column) -> Column:
    """It fails, naming the column and the file, rather than change a value."""

    def inner(child: Column, own: pa.DataType, kind: pa.DataType) -> Column:
        return cast(child, own, kind, name, file)

    def unless(is_changed: Column, complaint: str) -> Column:
        text = F.format_string(complaint, F.lit(name), file, value.cast("string"))
        return F.when(is_changed, F.raise_error(text)).otherwise(result)

    if own == kind:
        return value
    if types.is_null(own):
        return F.lit(None).cast(in_spark(kind))
    if types.is_struct(kind):
        fields = []
        for field in kind:
            found = field_like(field.name, own)
            child = (value[found.name], found.type) if found else (value, pa.null())
            fields.append(inner(*child, field.type).alias(field.name))
        return F.when(value.isNotNull(), F.struct(*fields))
    if types.is_map(kind):
        keyed = F.transform_keys(value, lambda key, _: inner(key, own.key_type, kind.key_type))
        return F.transform_values(keyed, lambda _, item: inner(item, own.item_type, kind.item_type))
    if types.is_list(kind):
        return F.transform(value, lambda item: inner(item, own.value_type, kind.value_type))
    if types.is_date(own) and kind.tz:  # midnight in UTC, whatever the session's zone
        return F.timestamp_seconds(F.unix_date(value).cast("long") * 86_400)
    result = value.cast(in_spark(kind))
    if types.is_floating(kind) and own in (pa.int64(), pa.string()):
        is_far = ~value.between(-EXACT_IN_A_FLOAT, EXACT_IN_A_FLOAT)
        if types.is_string(own):
            digits = F.ltrim(F.translate(value, "-", " "))
            is_far = (F.length(digits) > 16) | (digits > str(EXACT_IN_A_FLOAT))
            is_far = (F.length(value) > 15) & value.rlike(f"^{LONG_INTEGER}$") & is_far
        return unless(is_far, inexact_number("%s", "%s", "%s"))
    if types.is_decimal(kind) and kind.precision == 38:
        return unless(
            F.length(F.substring_index(F.abs(value).cast("string"), ".", 1)) > 38 - kind.scale,
            f"Column '%s' of %s holds %s, which does not fit {kind}, the type that other files "
            "need. Write the files with one type for it.",
        )
    return result
