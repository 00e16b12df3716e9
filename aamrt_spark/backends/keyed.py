"""Fetching the few rows that have a key, by a filter that their engine runs."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from aamrt_spark.backends.derived import SqlBackend, collected, derived
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import FLOAT_TYPES, NUMBER_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.routing import to_datetime, value_in
from aamrt_spark.model.rules import Among
from aamrt_spark.sql.steps import Step

Row = dict[str, Any]
_MOST_ROWS = 20


def first_rows(rows: SqlBackend, names: Sequence[str], where: str | None = None) -> list[Row]:
    """A few, with these columns under these names."""
    stored = [rows._conditions.column_named(name) for name in names]
    outputs = {f"{rows._conditions.unused_prefix}{i}": c.sql for i, c in enumerate(stored)}
    types = dict(zip(outputs, (column.type for column in stored), strict=True))
    found = collected(derived(rows, [Step("result", outputs, where)], types), limit=_MOST_ROWS)
    return found.rename_columns(list(names)).to_pylist()


def rows_with_key(rows: SqlBackend, names: Sequence[str], on: str, key: Any) -> list[Row]:
    """A few, with `on` and these columns. Text that is spelled as the key is beats any other."""
    column = rows._conditions.column_named(on)
    if column.kind is None:
        raise AamrtError(f"Column {on!r} is {column.shown}. Give `on` a column of numbers or text.")
    feature = Feature(column.name, column.kind, "nominal")
    if not (values := _spellings(key, feature)):
        return []
    where = rows._conditions.test(Among(feature, tuple(values), negated=False))
    found = first_rows(rows, list(dict.fromkeys([on, *names])), where)
    return [row for row in found if row[on] == values[0]] or found


def key_text(key: Any) -> str:
    key = key.item() if isinstance(key, np.number | np.bool_) else key
    if isinstance(key, float | Decimal):
        return format(Decimal(str(key)), "f").removesuffix(".0")
    return str(key)


def _spellings(key: Any, feature: Feature) -> list[Value]:
    """The values of the column's type that the key may stand for."""
    text, kind = key_text(key), feature.type
    if kind in TIME_TYPES:
        moment = to_datetime(key if isinstance(key, date) else text)
        return [value_in({feature.name: moment}, feature)] if moment else []
    if kind == "boolean":
        return [flag for flag in (False, True) if text.lower() == str(flag).lower()]
    if kind in NUMBER_TYPES:
        if not re.fullmatch(r"[-+]?[0-9]{1,38}(?:[.][0-9]{1,38})?", text.strip()):
            return []
        number = Decimal(text)
        if kind == "integer":
            return [int(number)] if number == int(number) else []
        return [float(number) if kind in FLOAT_TYPES else number]
    # One missing id makes an export write the others as 17850.0.
    whole = re.fullmatch(r"(-?(?:0|[1-9][0-9]*))(?:[.]0)?", text)
    return list(dict.fromkeys([text, whole[1], f"{whole[1]}.0"])) if whole else [text]
