"""The points that a column can give: its own value, its band, or one for a yes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

import numpy as np

from aamrt_spark.binning.rounding import roundest
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import FEW_VALUES, Term, Value
from aamrt_spark.model.scores import points_of
from aamrt_spark.prepare.answers import places_of
from aamrt_spark.report.phrases import answer_of

_MOSTLY = 0.6  # of the rows: where so many have the least value, what counts is to have more
# The shares at which bands end: those that keep the most of a normal column. One may move a little
# to be round.
_BANDS, _LEEWAY = (0.08, 0.27, 0.5, 0.73, 0.92), 0.03
_MOST_MENTIONS = 3  # of a rare count, that add a point each

Levels = tuple[tuple[Value, ...], tuple[int, ...]]  # and their points


def terms_of(column: Column, is_declared: bool = False) -> list[Term]:
    """The ways in which it can add to a score. A declared one adds a short scale as it is."""
    feature = column.feature
    if column.missing.all():
        return []
    if feature.kind == "quantitative":
        found = _bands(column, is_declared)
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


def _bands(column: Column, is_declared: bool) -> list[Levels]:
    """They are set on the numbers, so that the column's type has no part in them."""
    numbers, counts = np.unique(column.numbers[~column.missing], return_counts=True)
    shares, are_whole = np.cumsum(counts) / counts.sum(), (numbers == numbers.round()).all()
    if len(numbers) < 2:
        return []

    def banded(edges: Iterable[float], first: int = 0) -> Levels:
        own = (math.floor(edge) if are_whole else edge for edge in edges)
        levels = tuple(sorted(set(map(column.rounded_down, own))))
        return levels, tuple(range(first, first + len(levels) + 1))

    def edge(low: int, high: int) -> float:
        least, most = numbers[[low, high]].tolist()
        is_next = are_whole and high == low + 1
        return least if is_next or not least else roundest(least, most, "float64")

    least, most = numbers[[0, -1]].tolist()
    if len(numbers) == 2:
        levels, points = banded([edge(0, 1)])
        is_higher = is_declared or least == 0 or shares[0] >= 0.5
        return [(levels, points if is_higher else points[::-1])]
    is_short = are_whole and most - least < FEW_VALUES and abs(least) <= FEW_VALUES
    if shares[0] >= _MOSTLY and not (is_short and (is_declared or least == 1)):
        flag, is_count = banded([edge(0, 1)]), numbers[:3].tolist() == [0, 1, 2] and are_whole
        return [flag, banded(range(int(min(most, _MOST_MENTIONS))))] if is_count else [flag]
    if is_short:
        return [banded(range(int(least), int(most)), int(least))]
    gaps = [(i, i + 1) for i in range(len(numbers) - 1)]
    if len(numbers) > FEW_VALUES:
        ends = np.searchsorted(shares, np.add.outer(_BANDS, [-_LEEWAY, _LEEWAY])).tolist()
        gaps = [(low, max(high, low + 1)) for low, high in ends if low < len(gaps)] or gaps[-1:]
    return [banded(starmap(edge, gaps))]


def _categories(column: Column) -> list[Levels]:
    """Of two, a yes or the higher answer gets the point, or else the rarer, which says more."""
    categories = column.feature.categories
    if len(categories) > 2 or all(answer_of(value) is False for value in categories):
        return []
    counts = np.bincount(1 + column.codes(categories), minlength=1 + len(categories))[1:]
    chosen = categories[counts.argmin()]
    if column.feature.type == "string" and (places := places_of(list(map(str, categories)))):
        chosen = max(places, key=places.__getitem__)
    return [((next(filter(answer_of, categories), chosen),), (1,))]


def _with_usual_points(term: Term, column: Column) -> Term:
    """A missing value gets the median's points, or none where only some values get any."""
    if len(set(term.points)) <= 2:
        return term
    return replace(term, otherwise=int(np.median(points_of(term, column)[~column.missing])))
