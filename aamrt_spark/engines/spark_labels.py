"""Labelling a Spark DataFrame with native Column expressions: no UDF and no SQL text."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from aamrt_spark.engines.spark import column_named, spark_type
from aamrt_spark.model.features import FLOAT_TYPES, TIME_TYPES, Feature, Value, find_columns
from aamrt_spark.model.rules import Among, Between, Condition, ordered_rules
from aamrt_spark.model.tree import Tree


def with_labels(table: DataFrame, tree: Tree, labels: Mapping[int, Any], name: str) -> DataFrame:
    """`table` plus a column holding the entry of `labels` for each row's leaf."""
    types = {field.name: field.dataType for field in table.schema.fields}
    found = find_columns([feature.name for feature in tree.features], table.columns)
    operands = {
        feature.name: _Operand(feature, column, types[column])
        for feature, column in zip(tree.features, found, strict=True)
    }
    *rules, last = ordered_rules(tree)
    case: Any = None
    for rule in rules:
        test = _all([operands[c.feature.name].test(c) for c in rule.conditions])
        case = (F if case is None else case).when(test, F.lit(labels[rule.leaf]))
    fallback = F.lit(labels[last.leaf])
    return table.select("*", (fallback if case is None else case.otherwise(fallback)).alias(name))


def _all(tests: Sequence[Column]) -> Column:
    """A balanced AND, since Spark Connect limits how deeply an expression nests."""
    half = len(tests) // 2
    return _all(tests[:half]) & _all(tests[half:]) if half else tests[0]


class _Operand:
    """One column, cast so that Spark compares it as `model.columns` does."""

    def __init__(self, feature: Feature, name: str, kind: DataType) -> None:
        self.type = feature.type if kind.typeName() == "void" else spark_type(kind)
        feature.check_type(self.type, kind.simpleString())
        self.feature = feature
        self.column = column_named(name)
        if self.type in FLOAT_TYPES:
            self.column = self.column.cast("double")
        elif kind.typeName() == "void":
            self.column = self.column.cast("date" if self.type in TIME_TYPES else "string")
        elif kind.simpleString().startswith("string collate"):
            self.column = F.collate(self.column, "UTF8_BINARY")
        if self.type in TIME_TYPES and self.type != feature.type:
            self.column = self._as_fitted_time()

    def test(self, condition: Condition) -> Column:
        if isinstance(condition, Among):
            return self.column.isin([self._literal(value) for value in condition.categories])
        assert isinstance(condition, Between)
        if condition.at_most is not None:
            tests = [self.column <= self._literal(condition.at_most)]
        elif self.type in FLOAT_TYPES:
            tests = [self.column <= F.lit(float("inf"))]  # Spark puts NaN above everything
        else:
            tests = [self.column.isNotNull()] if condition.above is None else []
        if condition.above is not None:
            tests.insert(0, self.column > self._literal(condition.above))
        return _all(tests)

    def _as_fitted_time(self) -> Column:
        """Between kinds of time, wall-clock readings count as UTC, whatever the session's zone."""
        if self.type == "timestamp":
            wall_clock = F.convert_timezone(None, F.lit("UTC"), self.column.cast("timestamp_ntz"))
        else:
            wall_clock = self.column.cast("timestamp_ntz")
        if self.feature.type == "timestamp":
            return F.concat(wall_clock.cast("string"), F.lit("Z")).cast("timestamp")
        return wall_clock.cast(self.feature.type)

    def _literal(self, value: Value) -> Column:
        # Times go as text: Python's own would be read in the local zone.
        if isinstance(value, date | datetime):
            return F.lit(value.isoformat()).cast(self.feature.type)
        if isinstance(value, str | bool):
            return F.lit(value)
        if self.type in FLOAT_TYPES:
            return F.lit(float(value))
        if isinstance(value, int) and -(2**63) <= value < 2**63:
            return F.lit(value)
        digits = format(Decimal(str(value)), "f")
        whole, _, fraction = digits.lstrip("-").partition(".")
        precision = max(1, len(whole.lstrip("0")) + len(fraction))
        if precision > 38:
            return F.lit(float(value))
        return F.lit(digits).cast(f"decimal({precision},{len(fraction)})")
