"""Infinite values, which the "auto" scale takes as far ones. It is their column's default.

In the sample each gives way to a finite number that no rule can tell from it. The column's limits
then go no further than that number, so an infinity in any table counts exactly as it does.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.targets import Easing
from aamrt_spark.prepare.known import Known
from aamrt_spark.settings import Settings


def has_infinity(column: Column) -> bool:
    return bool(column.is_float and np.isinf(column.keys).any())


def infinity_error(name: str, can_be_eased: bool = False) -> AamrtError:
    easing = ", take it as a far value with scale='auto'" if can_be_eased else ""
    return AamrtError(
        f"Column {name!r} holds an infinite value, which has no distance from the others. "
        f"Replace it with NULL or a finite number{easing}, or exclude the column."
    )


def allowing_infinity(settings: Settings, name: str, known: Known) -> Settings:
    """With the "auto" scale for a column of a clustering, unless it was given another."""
    if not settings.clusters:  # rules only compare it
        return settings
    given = settings.scale or {}
    if isinstance(given, Mapping) and settings.scale_of(name) != "auto":
        settings = replace(settings, scale={name: "auto", **given})
    earlier = known.targets[name].scale if name in known.targets else "auto"
    if settings.scale_of(name) != "auto" or earlier != "auto":
        raise infinity_error(name, can_be_eased=earlier == "auto")
    return settings


def with_stand_ins(column: Column, known: Known) -> Column:
    """Beyond the other values by their range, and beyond an earlier model's cuts and limits."""
    name, numbers = column.feature.name, column.numbers
    marks = [*known.thresholds(name)]
    if (target := known.targets.get(name)) and target.easing:
        marks += [target.easing.low, target.easing.high]
    finite = np.append(numbers[~column.missing & np.isfinite(numbers)], np.array(marks, float))
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    reach, largest = (high - low) or abs(high) or 1.0, sys.float_info.max
    replaced = np.nan_to_num(
        numbers, nan=np.nan, neginf=max(low - reach, -largest), posinf=min(high + reach, largest)
    )
    return Column(column.feature, pa.array(replaced, from_pandas=True))


def within_stand_ins(easing: Easing | None, column: Column) -> Easing:
    """The easing, with limits no further out than the sampled column's values."""
    numbers = column.numbers[~column.missing]
    low, high = float(numbers.min()), float(numbers.max())
    if easing is None:
        return Easing(low, high)
    own_low, own_high = np.clip([easing.low, easing.high], low, high).tolist()
    return replace(easing, low=own_low, high=own_high)
