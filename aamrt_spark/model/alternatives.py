"""The other values that one column of a row could have, and how far away each is.

Only values beside a cut can be the nearest that pass a test, so there are few of them.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.features import FLOAT_TYPES, TIME_TYPES, Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import is_among
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import ROOT, CategorySplit, ThresholdSplit

FLIP = 2.0  # deviations between two categories, as between the values of an even flag
FAR = 1e4  # the step to no value, so that it is the last resort; no other step counts for more
_LONGEST_WALK = 10_000  # as digits, 1 January lies 8,870 after 31 December


class Alternatives:
    """For a column whose `value` is None if it is missing."""

    def __init__(self, fit: Fit, feature: Feature, value: Any) -> None:
        self._fit, self._feature = fit, feature
        self._value: Any = None if value is None or is_among(value, feature.placeholders) else value
        position = fit.target_positions.get(feature.name)
        own = None if position is None else fit.targets[position]
        is_alike = own and own.feature.kind == feature.kind and not own.of_presence
        self._target = own if is_alike else None
        self._channel = sum(target.n_channels for target in fit.targets[: position or 0])
        self._marks = fit.baseline.at(ROOT, feature.name)
        self._splits = {n: s for n, s in fit.tree.splits.items() if s.feature.name == feature.name}
        terms = (term for score in fit.tree.scores for term in score.terms)
        self._levels = [x for t in terms if t.feature.name == feature.name for x in t.levels]

    def steps(self) -> list[tuple[Value | None, float]]:
        """Each value, with its distance in the column's standard deviations. The nearer is first.

        Filling a missing value counts for one, and its distance from the column's middle.
        """
        feature, own = self._feature, self._value
        values = self._quantities() if feature.kind == "quantitative" else self._categories()
        values = [v for v in dict.fromkeys(values) if own is None or not is_among(own, (v,))]
        is_flag = self._two_values or feature.kind == "nominal" or not values
        steps = [FLIP] * len(values) if is_flag else self._distances(values)
        is_tick_box = feature.kind == "nominal" and len(feature.categories) == 1
        erased = [] if own is None else [(None, FLIP if is_tick_box else FAR)]
        return [*zip(values, steps, strict=True), *erased]

    def _categories(self) -> list[Any]:
        """The commonest first, where the fit counted them."""
        feature, means = self._feature, self._fit.tree.nodes[ROOT].mean[self._channel :]
        known = list(feature.categories)
        if self._target and self._target.is_nominal:
            shares = dict(zip(self._target.feature.categories, means, strict=False))
            known.sort(key=lambda category: -shares.get(category, 0))
        splits = (split for split in self._splits.values() if isinstance(split, CategorySplit))
        listed = [category for split in splits for category in split.categories]
        flag = [False, True] if feature.type == "boolean" and len(known) != 1 else []
        return [*known, *listed, *self._levels, *flag]

    def _quantities(self) -> list[Any]:
        if self._two_values:
            return self._two_values
        found = [v for cut in self._cuts for way in (0, 1) for v in self._beside(cut, way)]
        if self._value is None:  # a test may ask only for some value
            found += self._beside(self._from_number(self._middle), 0)
        here = self._middle if self._value is None else self._numbers([self._value])[0]
        apart = [abs(number - float(here)) for number in self._numbers(found).tolist()]
        return [value for _, value in sorted(zip(apart, found, strict=True))]

    @cached_property
    def _cuts(self) -> list[Any]:
        splits = (split for split in self._splits.values() if isinstance(split, ThresholdSplit))
        every = [*(split.threshold for split in splits), *self._levels]
        return [cut for cut in every if cut not in (None, math.inf, -math.inf)]

    def _beside(self, cut: Any, is_above: int) -> Iterator[Value]:
        """The nearest possible value on one side of a cut, if there is one."""
        feature = self._feature
        for distance in range(_LONGEST_WALK):
            try:
                value = self._stepped(cut, distance + 1 if is_above else -distance)
            except OverflowError:
                return
            stored = float(np.float32(value)) if feature.type == "float32" else value
            is_on_side = (value > cut) == (stored > cut) == is_above
            if is_on_side and not is_among(value, feature.placeholders) and self._exists(value):
                yield value
                return

    def _stepped(self, cut: Any, n_steps: int) -> Any:
        """From the last value that is not above the cut."""
        kind = self._feature.type
        if kind in TIME_TYPES:
            return cut + n_steps * (timedelta(days=1) if kind == "date" else timedelta(seconds=1))
        digits, exact = self._decimals, Decimal(str(cut))
        if kind in FLOAT_TYPES:  # a smaller step would be lost
            digits = min(digits, (6 if kind == "float32" else 14) - exact.adjusted())
        key = math.floor(Fraction(exact) * Fraction(10) ** digits) + n_steps
        if kind in FLOAT_TYPES:
            return float(f"{key}e{-digits}")
        return value_of_key(key, self._feature, digits)

    @cached_property
    def _decimals(self) -> int:
        """Whole numbers may be stored as floats. Their cuts and marks are then whole or halves."""
        if self._feature.type == "integer":
            return 0
        marks = (self._fit.baseline.at(node, self._feature.name) for node in self._fit.tree.nodes)
        points = [point for each in marks if each for point in each.points]
        is_whole = self._value is None or not math.isfinite(self._value) or self._value % 1 == 0
        if is_whole and not any(map(_decimals_beside, [*self._cuts, *points])):
            return 0
        if isinstance(self._value, Decimal) and self._feature.type == "decimal":
            return max(0, -int(self._value.as_tuple().exponent))
        return max([2, *map(_decimals_beside, self._cuts)])

    def _exists(self, value: Any) -> bool:
        """Where numbers stand for dates, there is no 19970750."""
        target = self._target
        knots = target.knots if target and target.scale != "rank" else ()
        if self._feature.type in TIME_TYPES or not (knots and 19e6 < knots[0] < knots[-1] < 21e6):
            return True
        with suppress(ValueError):
            return bool(date(int(value) // 10_000, int(value) // 100 % 100, int(value) % 100))
        return False

    @cached_property
    def _two_values(self) -> list[Value]:
        """Of a number that has no others: then the means beside a cut give all its variance."""
        target, nodes = self._target, self._fit.tree.nodes
        deviation = self._fit.deviations.get(self._feature.name)
        if not (target and deviation and self._feature.kind == "quantitative"):
            return []
        for node in self._splits if not target.is_transformed else ():
            low, high, mean = (nodes[n].mean[self._channel] for n in (2 * node, 2 * node + 1, ROOT))
            if math.isclose((mean - low) * (high - mean), deviation**2, rel_tol=1e-9):
                return list(
                    map(self._from_number, target.own_units(np.array([low, high])).tolist())
                )
        return []

    def _distances(self, values: list[Any]) -> list[float]:
        feature, own = self._feature, self._value
        is_placed = own is not None and (feature.kind != "ordinal" or own in feature.categories)
        target = self._target or Target(feature)
        places = target.transformed(self._column([*values, own] if is_placed else values))
        middle = target.centre if self._target else self._middle
        deviation = self._fit.deviations.get(feature.name, 0) * target.unit if self._target else 0
        with np.errstate(over="ignore", invalid="ignore"):
            apart = np.abs(places[: len(values)] - (places[-1] if is_placed else middle))
            steps = np.nan_to_num(apart / (deviation or self._spread), nan=FAR) + (not is_placed)
        return np.minimum(steps, FAR).tolist()

    @property
    def _middle(self) -> float:
        if self._target:
            return float(self._target.own_units(np.zeros(1))[0])
        return 0.5 if self._feature.kind == "ordinal" else self._quantile(0.5)

    @property
    def _spread(self) -> float:
        """Of a column that rules may test, but that is no part of the error."""
        if self._feature.kind == "ordinal":
            return 12**-0.5  # of levels that are equally common
        return (self._quantile(0.84) - self._quantile(0.16)) / 2 or 1.0

    def _quantile(self, share: float) -> float:
        marks = self._marks
        return float(np.interp(share, marks.shares, marks.points)) if marks else 0.0

    def _from_number(self, number: float) -> Any:
        kind = self._feature.type
        if kind in TIME_TYPES:
            return value_of_key(round(number, 0 if kind == "date" else -6), self._feature, 0)
        text = f"{round(number, 10):.12g}"  # without the error of averaging
        return {"integer": round(number), "decimal": Decimal(text)}.get(kind, float(text) + 0.0)

    def _numbers(self, values: list[Any]) -> np.ndarray:
        return self._column(values).numbers

    def _column(self, values: list[Any]) -> Column:
        feature = self._feature
        if feature.kind == "ordinal":  # as the model spells them
            levels = feature.categories
            values = [levels[levels.index(v)] if v in levels else None for v in values]
        elif feature.type not in TIME_TYPES:
            values = list(map(float, values))
        return Column(feature, pa.array(values))


def _decimals_beside(cut: Any) -> int:
    """Those of the values on each side of it. A cut that ends in 5 may lie halfway."""
    digits = f"{Decimal(str(cut)):f}".partition(".")[2].rstrip("0")
    return len(digits) - digits.endswith("5")
