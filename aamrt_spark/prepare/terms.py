"""The points that a column can give: its own value, its band, or one for a category."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from aamrt_spark.binning.rounding import roundest
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.features import FEW_VALUES, NUMBER_TYPES, Term, Value
from aamrt_spark.model.scores import points_of

_MOSTLY = 0.6  # of the rows: where so many have the least value, what counts is to have more
# The shares at which bands end: those that keep the most of a normal column. One may move a little
# to be round.
_BANDS, _LEEWAY = (0.08, 0.27, 0.5, 0.73, 0.92), 0.03
_MOST_MENTIONS = 3  # of a rare count, that add a point each
_COMMON, _MOST_CATEGORIES = 0.1, 4

Levels = tuple[tuple[Value, ...], tuple[int, ...]]  # and their points


def terms_of(column: Column) -> list[Term]:
    """The ways in which it can add to a score, the plainest first."""
    feature = column.feature
    if column.missing.all():
        return []
    if feature.kind == "quantitative":
        found = _bands(column)
    elif feature.kind == "ordinal":
        first = int(len(feature.categories) > 2)
        found = [(feature.categories, tuple(range(first, first + len(feature.categories))))]
    else:
        found = _categories(column)
    return [_with_usual_points(Term(feature, *own, 0), column) for own in found if own[0]]


def is_flag(term: Term) -> bool:
    return len({*term.points, term.otherwise}) == 2


def weighted(term: Term, weight: int) -> Term:
    """A negative weight reverses the points within their own range, as on a questionnaire."""
    every = (*term.points, term.otherwise)
    ends = (min(every) + max(every)) * (weight < 0)
    *points, otherwise = (abs(weight) * ends + weight * p for p in every)
    return replace(term, points=tuple(points), otherwise=otherwise)


def _bands(column: Column) -> list[Levels]:
    distinct, counts = np.unique(column.keys[~column.missing], return_counts=True)
    keys, numbers = column.unpack(distinct), np.unique(column.numbers[~column.missing])
    shares = np.cumsum(counts) / counts.sum()
    if len(keys) < 2:
        return []

    def banded(edges: list[Any], first: int = 0) -> Levels:
        levels = tuple(value_of_key(edge, column.feature, column.scale) for edge in edges)
        return levels, tuple(range(first, first + len(levels) + 1))

    def as_it_is(low: int, high: int) -> Levels:
        return banded(column.unpack(column.floor_keys(range(low, high))), low)

    are_whole = column.feature.type in NUMBER_TYPES and (numbers == numbers.round()).all()
    if len(keys) == 2 or (shares[0] >= _MOSTLY and not (are_whole and numbers[0] == 1)):
        flag = banded([keys[0] if are_whole else _edge(column, keys[0], keys[1])])
        is_count = are_whole and numbers[:3].tolist() == [0, 1, 2]
        return [flag, as_it_is(0, int(min(numbers[-1], _MOST_MENTIONS)))] if is_count else [flag]
    if are_whole and numbers[-1] - numbers[0] < FEW_VALUES and abs(numbers[0]) <= FEW_VALUES:
        return [as_it_is(math.floor(numbers[0]), math.floor(numbers[-1]))]
    gaps = [(i, i + 1) for i in range(len(keys) - 1)]
    if len(keys) > FEW_VALUES:
        ends = np.searchsorted(shares, np.add.outer(_BANDS, [-_LEEWAY, _LEEWAY])).tolist()
        gaps = [(low, max(high, low + 1)) for low, high in ends if low < len(keys) - 1] or gaps[-1:]
    return [banded(sorted({_edge(column, keys[low], keys[high]) for low, high in gaps}))]


def _edge(column: Column, low: Any, high: Any) -> Any:
    return low if low == 0 else roundest(low, high, column.feature.type)


def _categories(column: Column) -> list[Levels]:
    """Of two categories the rarer gets the point, since it says more."""
    categories = column.feature.categories
    codes = column.codes(categories)[~column.missing]
    shares = np.bincount(codes[codes >= 0], minlength=len(categories)) / len(codes)
    order = np.argsort(-shares, kind="stable")[:_MOST_CATEGORIES]
    chosen = order[-1:] if len(categories) <= 2 else order[shares[order] >= _COMMON]
    return [((categories[i],), (1,)) for i in chosen]


def _with_usual_points(term: Term, column: Column) -> Term:
    """A missing value gets the median's points, or none where only some values get any."""
    if len(set(term.points)) <= 2:
        return term
    return replace(term, otherwise=int(np.median(points_of(term, column)[~column.missing])))
