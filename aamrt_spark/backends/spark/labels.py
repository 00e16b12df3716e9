"""Labelling a Spark DataFrame. One tree becomes native Column expressions: no UDF, no SQL text."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import cache, partial, reduce
from operator import and_
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType, StructField, StructType

from aamrt_spark.backends.executor.spark_tasks import append_computed
from aamrt_spark.backends.spark.backend import column_named, spark_type
from aamrt_spark.model.columns import MICROSECONDS_A_DAY
from aamrt_spark.model.features import FLOAT_TYPES, TIME_TYPES, Feature, Value, find_columns
from aamrt_spark.model.rules import Among, Between, Condition, ordered_rules
from aamrt_spark.model.tree import Tree


def with_labels(
    table: DataFrame, tree: Tree, columns: Mapping[str, Mapping[int, Any]]
) -> DataFrame:
    """`table` plus `columns`, each of which has a value for every leaf."""
    operands = _operands(table, tree.features)

    @cache  # each Column costs several calls to the JVM, and neighbouring rules begin alike
    def all_of(conditions: tuple[Condition, ...]) -> Column:
        if len(conditions) == 1:
            return operands[conditions[0].feature.name].test(conditions[0])
        # Balanced, since Spark Connect limits how deeply an expression nests.
        half = 1 << (len(conditions) - 1).bit_length() - 1
        return all_of(conditions[:half]) & all_of(conditions[half:])

    *rules, last = ordered_rules(tree)

    def case_of(values: Mapping[int, Any]) -> Column:
        case: Any = None
        for rule in rules:
            case = (F if case is None else case).when(all_of(rule.conditions), values[rule.leaf])
        fallback = F.lit(values[last.leaf])
        return fallback if case is None else case.otherwise(fallback)

    return table.select("*", *(case_of(values).alias(name) for name, values in columns.items()))


def with_computed(
    table: DataFrame,
    features: Sequence[Feature],
    names: Sequence[str],
    compute: Callable[[pa.Table], list[pa.Array]],
) -> DataFrame:
    """`table` plus the columns that `compute` makes, on executors, from those of `features`."""
    _operands(table, features)  # so that a wrong type fails here, not in a task
    empty = compute(pa.table({feature.name: pa.nulls(0) for feature in features}))
    plain = table.toDF(*(f"c{position}" for position in range(len(table.columns))))
    added = [StructField(f"new{i}", from_arrow_type(array.type)) for i, array in enumerate(empty)]
    schema = StructType([*plain.schema.fields, *added])
    task = partial(
        append_computed, names=table.columns, added=[f.name for f in added], compute=compute
    )
    return plain.mapInArrow(task, schema).toDF(*table.columns, *names)


def _operands(table: DataFrame, features: Sequence[Feature]) -> dict[str, "_Operand"]:
    types = {field.name: field.dataType for field in table.schema.fields}
    found = find_columns([feature.name for feature in features], table.columns)
    return {
        feature.name: _Operand(feature, column, types[column])
        for feature, column in zip(features, found, strict=True)
    }


class _Operand:
    """One column, cast so that Spark compares it as `model.columns` does."""

    def __init__(self, feature: Feature, name: str, kind: DataType) -> None:
        self.type = feature.type if kind.typeName() == "void" else spark_type(kind)
        feature.check_type(self.type, kind.simpleString())
        self.column = column_named(name)
        if self.type in FLOAT_TYPES:
            self.column = self.column.cast("double")
        elif kind.typeName() == "void":
            self.column = self.column.cast(feature.type)
        elif kind.simpleString().startswith("string collate"):
            self.column = F.collate(self.column, "UTF8_BINARY")
        if self.type in TIME_TYPES and self.type != feature.type:
            self._convert_time(feature)

    def test(self, condition: Condition) -> Column:
        if isinstance(condition, Among):
            return self.column.isin([self._literal(value) for value in condition.categories])
        assert isinstance(condition, Between)
        if condition.at_most is not None:
            tests = [self.column <= self._literal(condition.at_most)]
        elif self.type in FLOAT_TYPES:
            tests = [self.column <= F.lit(math.inf)]  # Spark puts NaN above everything
        else:
            tests = [self.column.isNotNull()] if condition.above is None else []
        if condition.above is not None:
            tests.insert(0, self.column > self._literal(condition.above))
        tests += [self.column != self._literal(value) for value in condition.exceptions]
        return reduce(and_, tests)

    def _convert_time(self, fitted: Feature) -> None:
        """Between kinds of time, wall-clock readings count as UTC, whatever the session's zone."""
        if fitted.type == "date":
            if self.type == "timestamp":
                micros = F.unix_micros(self.column)
                midnight = micros - F.pmod(micros, F.lit(MICROSECONDS_A_DAY))
                self.column = F.date_from_unix_date((midnight / MICROSECONDS_A_DAY).cast("int"))
            self.column, self.type = self.column.cast("date"), "date"
        elif self.type == "date":
            self.column, self.type = self.column.cast("timestamp_ntz"), "timestamp_ntz"

    def _literal(self, value: Value) -> Column:
        # Times go as text: Python's own would be read in the local zone.
        if isinstance(value, datetime):
            value = value.replace(tzinfo=timezone.utc if self.type == "timestamp" else None)
        if isinstance(value, date):
            return F.lit(value.isoformat()).cast(str(self.type))
        if isinstance(value, str | bool):
            return F.lit(value)
        if self.type in FLOAT_TYPES or math.isinf(value):
            return F.lit(float(value))
        if isinstance(value, int) and -(2**63) <= value < 2**63:
            return F.lit(value)
        digits = format(Decimal(str(value)), "f")
        whole, _, fraction = digits.lstrip("-").partition(".")
        precision = max(1, len(whole.lstrip("0")) + len(fraction))
        if precision > 38:
            return F.lit(float(value))
        return F.lit(digits).cast(f"decimal({precision},{len(fraction)})")
