"""The conditions of `to_sql`, on a table whose types are known and need not be the model's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.backends.sql.stored import StoredColumn
from aamrt_spark.model.columns import MICROSECONDS_A_DAY, Column
from aamrt_spark.model.features import TIME_TYPES, Feature, Value, find_columns
from aamrt_spark.model.rules import Among, Between, Condition, IsMissing
from aamrt_spark.sql.conditions import ALWAYS, NEVER, ConditionWriter
from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.functions import FUNCTIONS
from aamrt_spark.sql.names import unused_name


class TableConditions(ConditionWriter):
    """A constant is brought to the column's type, as `model.columns` does, and text is exact."""

    def __init__(self, dialect: Dialect, columns: Sequence[StoredColumn]) -> None:
        super().__init__(dialect, {}, True)
        self.functions = FUNCTIONS[dialect.name]
        self._by_name = {column.name: column for column in columns}
        self._names = [column.name for column in columns]
        self.stored = cache(self._stored)
        # In ClickHouse, a name that a query gives hides the table's column of that name.
        self.unused_prefix = unused_name("aamrt_", self._names)

    def column_named(self, name: str) -> StoredColumn:
        is_plain = len(self._by_name) == len(self._names) and name in self._by_name
        return self._by_name[name if is_plain else find_columns([name], self._names)[0]]

    def _stored(self, feature: Feature) -> StoredColumn:
        if feature.terms:
            total = self.functions.integer.format(self.total(feature))
            return StoredColumn(feature.name, total, pa.int64(), "integer")
        column = self.column_named(feature.name)
        if not column.is_untyped:
            feature.check_type(column.kind, column.shown)
        return column

    def ticks(self, feature: Feature) -> str:
        """A time as the whole number that is its key: days or microseconds, as the feature has."""
        column, functions = self.stored(feature), self.functions
        if column.kind == "date":
            days = functions.days.format(column.sql)
            return days if feature.type == "date" else f"({days} * {MICROSECONDS_A_DAY})"
        template = (column.kind == "timestamp_ntz" and functions.micros_ntz) or functions.micros
        micros = template.format(column.sql)
        if feature.type != "date":
            return micros
        return f"FLOOR({functions.double.format(micros)} / {MICROSECONDS_A_DAY})"

    def _on_column(self, condition: Condition) -> str:
        feature = condition.feature
        column = self.stored(feature)
        sql = column.sql
        if column.is_untyped:
            passes = getattr(condition, "or_missing", getattr(condition, "negated", True))
            return ALWAYS if passes else NEVER
        if column.kind != feature.type:
            sql = self.ticks(feature) if feature.type in TIME_TYPES else sql
            condition = _retyped(condition, column)
        return ConditionWriter(self.dialect, {feature.name: sql}, column.may_be_loose).test(
            condition
        )

    def is_missing(self, feature: Feature) -> str:
        return self.test(IsMissing(feature))


def new_columns_sql(
    dialect: Dialect, columns: Sequence[StoredColumn], labelling: Labelling
) -> list[str]:
    """An expression for each of the labelling's names."""
    writer = TableConditions(dialect, columns)
    for feature in labelling.features:  # also those whose tests turn out not to matter
        writer.stored(feature)
    return labelling.expressions(writer)


def _retyped(condition: Condition, stored: StoredColumn) -> Condition:
    """On numbers of the stored type or, for a time, on its ticks."""
    feature = condition.feature
    is_time = feature.type in TIME_TYPES
    own = Feature(feature.name, "integer" if is_time else stored.kind or feature.type)
    if is_time:
        column = Column(feature, pa.nulls(0))
    else:
        column = Column(own, pa.nulls(0, pa.int64() if own.type == "integer" else stored.type))

    def bound(value: Any) -> Any:
        if value is None:
            return None
        if is_time:
            return column.floor_keys([value]).item()
        return math.floor(value) if own.type == "integer" else column.rounded_down(value)

    def held(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(bound(value) for value in values if column.holds(value))

    own = replace(own, placeholders=held(feature.placeholders))
    if isinstance(condition, Among):
        return Among(own, held(condition.categories), condition.negated)
    if isinstance(condition, Between):
        return Between(own, bound(condition.above), bound(condition.at_most), condition.or_missing)
    return IsMissing(own)
