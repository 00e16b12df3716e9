"""Boundary-value test rows: on both sides of each split, where SQL is likeliest to differ."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Context, Decimal
from typing import Any

import numpy as np

from aamrt_spark.model.features import FLOAT_TYPES, Feature, Value
from aamrt_spark.model.rules import Among, Between, Condition, side_condition, standalone_rule
from aamrt_spark.model.tree import ThresholdSplit, Tree

Row = dict[str, Any]

_ENOUGH_ROWS = 500
_WIDEST_DECIMAL = Context(prec=80)
_ANY_VALUE: dict[str, Value] = {
    "integer": 0,
    "float32": 0.0,
    "float64": 0.0,
    "decimal": Decimal(0),
    "boolean": True,
    "string": "other",
    "date": date(2000, 1, 1),
    "timestamp": datetime(2000, 1, 1, tzinfo=timezone.utc),
    "timestamp_ntz": datetime(2000, 1, 1),
}


def boundary_rows(tree: Tree, features: Sequence[Feature]) -> list[Row]:
    """Distinct rows, in which None and NaN are missing. The first has no missing value.

    Every split is tried from both sides. While the rows are few, so is every test of every leaf.
    """
    probes = _Probes(tree)
    rows: dict[str, Row] = {}

    def add(row: Row) -> None:
        whole = {feature.name: row.get(feature.name) for feature in features}
        rows.setdefault(repr(whole), whole)

    add({feature.name: probes.any_value(feature) for feature in features})
    for node, split in tree.splits.items():
        for row in probes.varied(node, side_condition(split, left=True)):
            add(row)
    for leaf in tree.leaves:
        add(probes.reaching(leaf))
    for leaf in tree.leaves:
        for condition in standalone_rule(tree, leaf).conditions:
            if len(rows) < _ENOUGH_ROWS:
                for row in probes.varied(leaf, condition):
                    add(row)
    return list(rows.values())


class _Probes:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # A decimal column's own scale is not kept, but it has at least its thresholds' places.
        self._steps: dict[str, Decimal] = {}
        for split in tree.splits.values():
            if isinstance(split, ThresholdSplit) and isinstance(split.threshold, Decimal):
                step = Decimal(1).scaleb(min(0, int(split.threshold.as_tuple().exponent)))
                name = split.feature.name
                self._steps[name] = min(step, self._steps.get(name, step))

    def any_value(self, feature: Feature) -> Value:
        return _ANY_VALUE[feature.type]

    def reaching(self, node: int) -> Row:
        conditions = standalone_rule(self._tree, node).conditions
        return {condition.feature.name: self._passing(condition) for condition in conditions}

    def varied(self, node: int, condition: Condition) -> Iterator[Row]:
        """A row that reaches `node`, with each boundary value in the condition's column."""
        row, feature = self.reaching(node), condition.feature
        values: list[Any] = [None, math.nan] if feature.type in FLOAT_TYPES else [None]
        values += feature.placeholders
        if isinstance(condition, Among):
            values += condition.categories
            values += self._near_misses(feature, condition.categories)
        elif isinstance(condition, Between):
            for bound in (condition.above, condition.at_most):
                values += [] if bound is None else self._either_side(feature, bound)
        return ({**row, feature.name: value} for value in values)

    def _passing(self, condition: Condition) -> Value | None:
        if isinstance(condition, Among):
            return None if condition.negated else next(iter(condition.categories), None)
        if not isinstance(condition, Between):
            return None
        if condition.at_most is not None:
            return self._either_side(condition.feature, condition.at_most)[0]
        if condition.above is not None:
            return self._either_side(condition.feature, condition.above)[-1]
        return self.any_value(condition.feature)

    def _either_side(self, feature: Feature, bound: Any) -> list[Any]:
        """The column's last value that is at most `bound`, and the next if there is one."""
        if feature.type in FLOAT_TYPES:
            kind = np.float32 if feature.type == "float32" else np.float64
            with np.errstate(over="ignore", under="ignore"):
                low = kind(bound)
                low = np.nextafter(low, kind(-math.inf)) if float(low) > bound else low
                high = np.nextafter(low, kind(math.inf))
            # Several engines refuse the subnormal numbers next to zero.
            return [float(low), float(high if low else np.finfo(kind).tiny * 2)]
        if feature.type == "integer":
            return [math.floor(bound), math.floor(bound) + 1]
        if feature.type == "decimal":
            step = self._steps.get(feature.name, Decimal(1))
            return [bound, _WIDEST_DECIMAL.add(Decimal(str(bound)), step)]
        with suppress(OverflowError):
            tick = timedelta(days=1) if feature.type == "date" else timedelta(microseconds=1)
            return [bound, bound + tick]
        return [bound]

    def _near_misses(self, feature: Feature, categories: tuple[Any, ...]) -> list[Any]:
        """Values that a loose collation or a lost escape would take for one of `categories`."""
        if feature.type == "boolean":
            return [False, True]
        if feature.type != "string":
            return [self._either_side(feature, category)[-1] for category in categories[:1]]
        misses = [variant for c in categories[:1] for variant in (c.swapcase(), f"{c} ")]
        for category in categories:
            letters = unicodedata.normalize("NFD", category)
            misses.append("".join(c for c in letters if c.isalnum() or c in " _-"))
        return misses
