"""A column as a model knows it: its name, its type and how its values are compared."""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Literal

import pyarrow as pa

from aamrt_spark.model.errors import AamrtError, suggestion

# A "timestamp" is an instant, held in UTC; a "timestamp_ntz" is a wall-clock reading.
ColumnType = Literal[
    "integer", "float32", "float64", "decimal", "boolean", "string", "date", "timestamp",
    "timestamp_ntz",
]  # fmt: skip
Kind = Literal["quantitative", "ordinal", "nominal"]
Value = int | float | Decimal | bool | str | date | datetime

FLOAT_TYPES = ("float32", "float64")
NUMBER_TYPES = ("integer", "decimal", *FLOAT_TYPES)
TIME_TYPES = ("date", "timestamp", "timestamp_ntz")
MAX_COLUMNS = 5000
MAX_TERMS = 200  # in a score
MAX_POINTS = 1000  # from its least total to its greatest
FEW_VALUES = 12  # a column with no more is a scale or a list, and no quantity


@dataclass(frozen=True)
class Feature:
    """`categories` holds an ordinal's levels in order, or a nominal's unpooled categories.

    `placeholders` are values, such as -999, that count as missing wherever the column is read.
    A *score* is no column of the table, but the sum of its `terms`: a whole number, never missing.
    """

    name: str
    type: ColumnType
    kind: Kind = "quantitative"
    categories: tuple[Value, ...] = ()
    placeholders: tuple[Value, ...] = ()
    terms: tuple["Term", ...] = ()

    def check_type(self, found: ColumnType | None, shown: object) -> None:
        """Refuse a type of another family.

        Within a family readers differ: pandas reads integers with missing values as floats.
        """
        family = next((f for f in (NUMBER_TYPES, TIME_TYPES) if self.type in f), (self.type,))
        if found not in family:
            raise AamrtError(
                f"Column {self.name!r} was {self.type} when the model was fitted, but here it is "
                f"{shown}. Cast it to {self.type}, or fit again."
            )


@dataclass(frozen=True)
class Term:
    """The points that one column adds to a score.

    A quantity has `points` for each band: up to each of its `levels`, and above the last. Any other
    column has them for each category in `levels`. Missing and unlisted values get `otherwise`.
    """

    feature: Feature
    levels: tuple[Value, ...]
    points: tuple[int, ...]
    otherwise: int

    @property
    def has_bands(self) -> bool:
        return self.feature.kind == "quantitative"

    @property
    def slope(self) -> int:
        """The points for each unit, if the bands are three or more whole numbers in a row; or 0."""
        if not (self.has_bands and self.feature.type in NUMBER_TYPES and self.levels[1:]):
            return 0
        steps = {after - before for before, after in pairwise(self.points)}
        first = math.floor(self.levels[0])  # type: ignore[arg-type]
        are_whole = self.levels == tuple(range(first, first + len(self.levels)))
        return steps.pop() if are_whole and len(steps) == 1 else 0


def source_columns(features: Iterable[Feature]) -> tuple[Feature, ...]:
    """What a table needs to give these features: for a score, the columns that it adds up."""
    every = (own for f in features for own in [term.feature for term in f.terms] or [f])
    return tuple({feature.name: feature for feature in every}.values())


def column_type(arrow: pa.DataType) -> ColumnType | None:
    """None for what a tree cannot split: nested, binary and the like."""
    types = pa.types
    if types.is_dictionary(arrow):
        return column_type(arrow.value_type)
    if types.is_integer(arrow):
        return "integer"
    if types.is_floating(arrow):
        return "float64" if types.is_float64(arrow) else "float32"
    if types.is_decimal(arrow):
        return "decimal"
    if types.is_boolean(arrow):
        return "boolean"
    if str(arrow) in ("string", "large_string", "string_view"):
        return "string"
    if types.is_date(arrow):
        return "date"
    if types.is_timestamp(arrow):
        return "timestamp" if arrow.tz else "timestamp_ntz"
    return None


def find_columns(wanted: Iterable[str], available: Sequence[str]) -> list[str]:
    """The table's own spelling of each wanted name. As in Spark, letter case does not matter."""
    by_folded: dict[str, list[str]] = {}
    for name in available:
        by_folded.setdefault(name.casefold(), []).append(name)
    found = []
    for name in wanted:
        alike = by_folded.get(name.casefold(), [])
        matches = [match for match in alike if match == name] or alike
        if not matches:
            raise AamrtError(f"The table has no column {name!r}. {suggestion(name, available)}")
        if len(matches) > 1:
            raise AamrtError(f"The table has {len(matches)} columns named {name!r}. Rename one.")
        found.append(matches[0])
    return found


def refuse_too_many(names: Sized) -> None:
    if len(names) > MAX_COLUMNS:
        raise AamrtError(
            f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Name the ones to use in features."
        )
