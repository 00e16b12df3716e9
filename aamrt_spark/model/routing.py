"""Sending rows down a tree: whole Arrow tables, and single rows of Python values."""

from collections.abc import Callable, Container, Iterator, Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import (
    NUMBER_TYPES,
    TIME_TYPES,
    Feature,
    Term,
    Value,
    find_columns,
    source_columns,
)
from aamrt_spark.model.scores import added_up
from aamrt_spark.model.tree import ROOT, CategorySplit, Split, Tree


def descend(
    internal: Container[int],
    goes_left: Callable[[int, np.ndarray], np.ndarray],
    rows: np.ndarray,
    top: int = ROOT,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield every node from `top` down with the row numbers that reach it."""
    stack = [(top, rows)]
    while stack:
        node, rows = stack.pop()
        yield node, rows
        if node in internal:
            left = goes_left(node, rows)
            stack += [(2 * node + 1, rows.compress(~left)), (2 * node, rows.compress(left))]


def read_columns(features: tuple[Feature, ...], table: pa.Table) -> dict[str, Column]:
    sources = source_columns(features)
    names = find_columns([feature.name for feature in sources], table.schema.names)
    read = {f.name: Column(f, table.column(name)) for f, name in zip(sources, names, strict=True)}
    return {feature.name: _column_among(read, feature) for feature in features}


def _column_among(columns: Mapping[str, Column], feature: Feature) -> Column:
    return added_up(feature, lambda f: columns[f.name]) if feature.terms else columns[feature.name]


def label_rows(tree: Tree, table: pa.Table, labels: Mapping[int, int]) -> np.ndarray:
    """For each row, the entry of `labels` for the leaf that it reaches."""
    return label_columns(tree, read_columns(tree.features, table), table.num_rows, labels)


def label_columns(
    tree: Tree, columns: Mapping[str, Column], n_rows: int, labels: Mapping[int, int]
) -> np.ndarray:
    tested = {feature.name: _column_among(columns, feature) for feature in tree.tested}

    def goes_left(node: int, rows: np.ndarray) -> np.ndarray:
        split = tree.splits[node]
        return _rows_go_left(split, tested[split.feature.name], rows)

    result = np.empty(n_rows, dtype=np.int64)
    for node, rows in descend(tree.splits, goes_left, np.arange(n_rows)):
        if node not in tree.splits:
            result[rows] = labels[node]
    return result


def _rows_go_left(split: Split, column: Column, rows: np.ndarray) -> np.ndarray:
    if isinstance(split, CategorySplit):
        listed = Column(split.feature, column.array.take(rows)).codes(split.categories) >= 0
        return listed != split.missing_goes_left
    if split.threshold is None:
        return ~column.missing[rows]
    left = column.at_most(split.threshold, rows)
    return left | column.missing[rows] if split.missing_goes_left else left & ~column.missing[rows]


def leaf_of_row(tree: Tree, row: Mapping[str, Any]) -> int:
    """An absent key is a missing value."""
    node, splits = ROOT, tree.splits
    while node in splits:
        split = splits[node]
        node = 2 * node + (not value_goes_left(split, value_in(row, split.feature)))
    return node


def value_goes_left(split: Split, value: Any) -> bool:
    if value is None or is_among(value, split.feature.placeholders):
        return split.missing_goes_left
    if isinstance(split, CategorySplit):
        return is_among(value, split.categories) != split.missing_goes_left
    return split.threshold is None or value <= _coerce_like(value, split.threshold)


def points_in(row: Mapping[str, Any], term: Term) -> int:
    value = value_in(row, term.feature)
    if value is None or is_among(value, term.feature.placeholders):
        return term.otherwise
    if term.has_bands:
        return term.points[sum(value > _coerce_like(value, level) for level in term.levels)]
    listed = zip(term.levels, term.points, strict=True)
    return next((points for level, points in listed if is_among(value, (level,))), term.otherwise)


def is_among(value: Any, constants: tuple[Value, ...]) -> bool:
    return any(value == _coerce_like(value, constant) for constant in constants)


def _coerce_like(value: Any, constant: Any) -> Any:
    """A model's constant in the value's kind of number, as `Column` and SQL engines convert it."""
    if type(value) is type(constant):
        return constant
    if isinstance(value, float):
        return float(constant)
    return Decimal(repr(constant)) if isinstance(constant, float) else constant


def stored_value(row: Mapping[str, Any], name: str) -> Any:
    if name in row:
        return row[name]
    folded = name.casefold()
    return next((value for key, value in row.items() if str(key).casefold() == folded), None)


def value_in(row: Mapping[str, Any], feature: Feature) -> Any:
    """The row's value as a plain Python one that compares with the feature's; None if missing."""
    if feature.terms:
        return sum(points_in(row, term) for term in feature.terms)
    value = stored_value(row, feature.name)
    if isinstance(value, np.generic):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item()
    if value is None or value is pd.NA or value != value:
        return None
    if feature.type in NUMBER_TYPES:
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return value
    elif feature.type in TIME_TYPES:
        if (moment := to_datetime(value)) is not None:
            if feature.type == "date":
                return moment.date()
            return moment.replace(tzinfo=timezone.utc if feature.type == "timestamp" else None)
    elif isinstance(value, str if feature.type == "string" else bool):
        return value
    raise AamrtError(
        f"Column {feature.name!r} was {feature.type} when the model was fitted, but this row has "
        f"{value!r}. Pass a value of that type, or None."
    )


def to_datetime(value: Any) -> datetime | None:
    """A date, a time or its ISO text, in UTC if it has a zone."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.replace("Z", "+00:00"))
        except ValueError:
            return None
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc) if value.tzinfo else value
    return datetime(value.year, value.month, value.day) if isinstance(value, date) else None
