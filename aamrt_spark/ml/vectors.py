"""Unpack a vector column into one column per element."""

from collections.abc import Mapping, Sequence

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructField

from aamrt_spark.backends.spark.columns import column_named
from aamrt_spark.model.elements import Element
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import MAX_COLUMNS, find_columns


def element_names(table: DataFrame, column: str) -> list[str]:
    """The element names that `VectorAssembler` recorded, or else `column_0`, `column_1`..."""
    field = _field(table, column)
    first = (
        table.select(F.size(_as_array(field))).where(column_named(field.name).isNotNull()).head()
    )
    if first is None:
        raise AamrtError(f"Column {column!r} has no vectors. Check the table's path and filters.")
    if first[0] > MAX_COLUMNS:
        raise AamrtError(f"Column {column!r} has over {MAX_COLUMNS:,} elements. Select fewer.")
    recorded = _recorded_names(field)
    names = [recorded.get(i) or "" for i in range(first[0])]
    if all(names) and len(set(map(str.casefold, names))) == len(names):
        return names
    return [f"{field.name}_{i}" for i in range(first[0])]


def element_places(table: DataFrame, column: str, names: Sequence[str]) -> dict[str, Element]:
    """Where SQL finds each of `element_names` that was not assembled from a column of its own."""
    field = _field(table, column)
    if list(names) != [_recorded_names(field).get(i) for i in range(len(names))]:
        is_vector = isinstance(field.dataType, VectorUDT)
        return {name: Element(field.name, i, is_vector) for i, name in enumerate(names)}
    # The assembler numbers the elements of a vector that has no names for them.
    vectors = (f for f in table.schema.fields if isinstance(f.dataType, VectorUDT))
    unnamed = {f.name for f in vectors if not any(_recorded_names(f).values())}
    columns, places = set(table.columns), {}
    for name in names:
        source, _, position = name.rpartition("_")
        if name not in columns and source in unnamed and position.isdecimal():
            places[name] = Element(source, int(position), True)
    return places


def unpacked(
    table: DataFrame, column: str, names: Sequence[str], kept: Mapping[str, str]
) -> DataFrame:
    """The elements under `names`, then the columns that `kept` names, under its keys."""
    array = _as_array(_field(table, column))
    message = (
        f"Column {column!r} must hold vectors of {len(names)} elements, as the first fitted did."
    )
    checked = F.when(array.isNull() | (F.size(array) == len(names)), array).otherwise(
        F.raise_error(message)
    )
    others = (column_named(name).alias(f"c{i}") for i, name in enumerate(kept.values()))
    elements = (f"vector[{i}]" for i in range(len(names)))
    plain = table.select(checked.alias("vector"), *others)
    return plain.selectExpr(*elements, *plain.columns[1:]).toDF(*names, *kept)


def _recorded_names(field: StructField) -> dict[int, str | None]:
    groups = (field.metadata or {}).get("ml_attr", {}).get("attrs", {}).values()
    return {each["idx"]: each.get("name") for group in groups for each in group}


def _field(table: DataFrame, column: str) -> StructField:
    if column.casefold() not in map(str.casefold, table.columns):
        raise AamrtError(f"The table has no column {column!r}. Set featuresCol, or inputCols.")
    field = table.schema[find_columns([column], table.columns)[0]]
    if not isinstance(field.dataType, ArrayType | VectorUDT):
        raise AamrtError(
            f"Column {column!r} does not hold vectors. List plain columns in inputCols."
        )
    return field


def _as_array(field: StructField) -> Column:
    column = column_named(field.name)
    if isinstance(field.dataType, ArrayType):
        return column.cast("array<double>")
    return F.when(column.isNotNull(), vector_to_array(column))
