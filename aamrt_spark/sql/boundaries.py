"""Boundary-value test rows: on both sides of each split, where SQL is likeliest to differ."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Context, Decimal
from typing import Any

import numpy as np

from aamrt_spark.model.features import FLOAT_TYPES, Feature, Term, Value
from aamrt_spark.model.routing import points_in
from aamrt_spark.model.rules import Among, Between, Condition, side_condition, standalone_rule
from aamrt_spark.model.tree import Tree

Row = dict[str, Any]

_ENOUGH_ROWS = 500
_MOST_TERMS = 8  # of a score, that are tried: a longer one is a count of like columns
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
    for score in tree.scores:
        for row in probes.tipping(score):
            add(row)
    for leaf in tree.leaves:
        add(probes.reaching(leaf))
    for leaf in tree.leaves:
        for condition in standalone_rule(tree, leaf).conditions:
            if len(rows) < _ENOUGH_ROWS:
                for row in probes.varied(leaf, condition):
                    add(row)
    return list(rows.values())


def _missing_values(feature: Feature) -> list[Any]:
    return [None, *[math.nan] * (feature.type in FLOAT_TYPES), *feature.placeholders]


class _Probes:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._cached_choices = tree, dict[Term, list[tuple[Any, int]]]()
        # A decimal column's own scale is not kept, but it has at least its thresholds' places.
        self._steps: dict[str, Decimal] = {}
        bounds = [(s.feature.name, getattr(s, "threshold", None)) for s in tree.splits.values()]
        terms = (term for score in tree.scores for term in score.terms)
        for name, bound in (*bounds, *((t.feature.name, v) for t in terms for v in t.levels)):
            if isinstance(bound, Decimal):
                step = Decimal(1).scaleb(min(0, int(bound.as_tuple().exponent)))
                self._steps[name] = min(step, self._steps.get(name, step))

    def any_value(self, feature: Feature) -> Value:
        return _ANY_VALUE[feature.type]

    def reaching(self, node: int) -> Row:
        """As far as scores that share columns allow."""
        row: Row = {}
        for condition in standalone_rule(self._tree, node).conditions:
            row |= self._giving(condition.feature, self._passing(condition))
        return row

    def varied(self, node: int, condition: Condition) -> Iterator[Row]:
        """A row that reaches `node`, with each boundary value in the condition's column."""
        row, feature = self.reaching(node), condition.feature
        values = [] if feature.terms else _missing_values(feature)
        if isinstance(condition, Among):
            values += condition.categories
            values += self._near_misses(feature, condition.categories)
        elif isinstance(condition, Between):
            for bound in (condition.above, condition.at_most):
                values += [] if bound is None else self._either_side(feature, bound)
        return (row | self._giving(feature, value) for value in values)

    def tipping(self, score: Feature) -> Iterator[Row]:
        """Each term's boundary values, in rows whose total is at the score's first threshold."""
        node, split = min((n, s) for n, s in self._tree.splits.items() if s.feature == score)
        row, bound = self.reaching(node), getattr(split, "threshold", None) or 0
        for term in score.terms[:_MOST_TERMS]:
            others = [other for other in score.terms if other is not term]
            for value, points in self._choices(term):
                # On the side from which a mistake is likelier to tip it.
                total = bound + (2 * points > min(term.points) + max(term.points))
                yield row | self._adding_to(others, total - points) | {term.feature.name: value}

    def _giving(self, feature: Feature, value: Any) -> Row:
        return (
            self._adding_to(feature.terms, value or 0) if feature.terms else {feature.name: value}
        )

    def _adding_to(self, terms: Sequence[Term], total: int) -> Row:
        """Values whose points come to the total, or to a little less."""
        options = [{points: value for value, points in self._choices(term)} for term in terms]
        row, spare = {}, total - sum(map(min, options))
        for term, own in zip(terms, options, strict=True):
            points = max(p for p in own if p - min(own) <= max(spare, 0))
            row[term.feature.name], spare = own[points], spare - (points - min(own))
        return row

    def _choices(self, term: Term) -> list[tuple[Any, int]]:
        """A term's boundary values, each with its points."""
        if term not in self._cached_choices:
            feature, values = term.feature, _missing_values(term.feature)
            if term.has_bands:
                values += (v for level in term.levels for v in self._either_side(feature, level))
            else:
                values += [*self._near_misses(feature, term.levels[:1]), *term.levels]
            self._cached_choices[term] = [(v, points_in({feature.name: v}, term)) for v in values]
        return self._cached_choices[term]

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
