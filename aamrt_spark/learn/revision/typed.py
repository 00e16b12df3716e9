"""A threshold as an owner types it, turned into a split."""

from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.routing import to_datetime
from aamrt_spark.model.tree import CategorySplit, Split

_LARGEST = {"integer": 2.0**63, "decimal": 1e38}


def split_at(split: Split, value: Any, test: str) -> Split:
    """The split with `value` as the last on its left. `test` is the old one in words."""
    feature = split.feature
    if feature.kind == "nominal" or getattr(split, "threshold", True) is None:
        raise AamrtError(
            f"{test} has no threshold to move. Merge its clusters, and split them again."
        )
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(split, CategorySplit):
        return replace(split, threshold=_threshold(feature, value))
    levels = feature.categories
    last = next((i for i, level in enumerate(levels[:-1]) if value in (level, str(level))), None)
    if last is None:
        raise AamrtError(
            f"{feature.name!r} cannot be cut after {value!r}. Choose from {listing(levels[:-1])}."
        )
    listed = levels[last + 1 :] if split.missing_goes_left else levels[: last + 1]
    return replace(split, categories=listed)


def _threshold(feature: Feature, value: Any) -> Value:
    is_time = feature.type in TIME_TYPES
    try:
        if is_time and (moment := to_datetime(value)):
            return moment.date() if feature.type == "date" else moment
        if not is_time and abs(number := Decimal(str(value))) < _LARGEST.get(feature.type, 1e308):
            return number
    except InvalidOperation:
        pass
    wanted = "a date such as 2024-01-31" if is_time else "a finite number"
    raise AamrtError(f"{feature.name!r} cannot be cut at {value!r}. Give {wanted}.")
