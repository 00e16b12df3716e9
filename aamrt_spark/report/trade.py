"""The trade's words for a segment of an event log, such as "loyal", where they are true of it.

They are judged from the model alone: by the bounds of a segment's rules, and by the quantiles that
the baseline keeps of each node.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from aamrt_spark.model.baseline import Marks
from aamrt_spark.model.clusters import union
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.events import ORDERS, RECENCY, SPEND, TENURE
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Between, standalone_rule
from aamrt_spark.model.targets import target_of_channel
from aamrt_spark.model.tree import ROOT

STATES = ("new", "lapsed", "slipping", "loyal", "active")  # a name has one at most
_MOST, _NEARLY_ALL = 0.75, 0.85  # of a segment
_STILL_TRUE = 0.1  # less, so that a name does not come and go by chance
_LAPSED = 3  # usual gaps: at a steady random pace, only one silence in twenty is so long
_GRACE, _LONGEST_NEW = 45, 180  # days; the grace is beyond the usual gap
_NEW_PART = 1 / 3  # of the log's length, since at its start everyone looks new
_LOYAL_ORDERS = 3
_BIG_QUANTILE, _BIG_RATIO = 0.8, 2.0  # the ratio is to the median
_LEVELS = np.linspace(0.005, 0.995, 100)


@dataclass(frozen=True)
class _Range:
    """`above < column <= at_most`."""

    column: str
    above: float = -math.inf
    at_most: float = math.inf


def trade_words(fit: Fit, cluster: int, is_kept: bool = False) -> list[tuple[str, str]]:
    """Each with the column that it speaks of, the most telling first.

    A word that `is_kept` from an earlier name may hold for somewhat fewer rows.
    """
    leaves = fit.tree.members[cluster]
    n_rows = sum(fit.tree.nodes[leaf].n_rows for leaf in leaves)
    if not fit.events or are_few(n_rows, fit.tree.nodes[ROOT].n_rows):
        return []
    return [
        (ranges[0].column, word)
        for word, least, ranges in _meanings(fit, leaves)
        if sum(1 - _share_within(fit, leaves, each) for each in ranges)
        <= 1 - least + (_STILL_TRUE if is_kept else 0)
    ]


def _meanings(fit: Fit, leaves: tuple[int, ...]) -> Iterator[tuple[str, float, list[_Range]]]:
    """A word, and the share of a segment that must lie in all its ranges. No NaN bound is met."""
    tenures, orders, spends = (_quantiles(fit, ROOT, name) for name in (TENURE, ORDERS, SPEND))
    new = np.minimum(_NEW_PART * tenures[-1], _LONGEST_NEW)
    gap, is_repeat = _usual_gap(fit, (ROOT,)), _Range(ORDERS, above=1.5)
    # Those who always took their time are not late as soon as others.
    own_gap = np.fmax(gap, _usual_gap(fit, leaves))
    lapse = np.maximum(_LAPSED * own_gap, own_gap + _GRACE)
    is_active = _Range(RECENCY, at_most=np.nan_to_num(gap) + _GRACE)
    is_late = _Range(RECENCY, own_gap, lapse)
    is_frequent = _Range(ORDERS, np.maximum(_LOYAL_ORDERS, np.median(orders).round()) - 0.5)
    big = np.maximum(np.quantile(spends, _BIG_QUANTILE), _BIG_RATIO * abs(np.median(spends)))

    yield "new", _NEARLY_ALL, [_Range(TENURE, at_most=new)]
    yield "lapsed", _MOST, [_Range(RECENCY, above=lapse)]
    yield "slipping", _MOST, [is_late, is_repeat]
    yield "loyal", _MOST, [is_active, is_frequent, _Range(TENURE, above=new)]
    yield "active", _MOST, [is_active]
    yield "big spenders", _MOST, [_Range(SPEND, above=big)]
    if fit.events and not fit.events.window_days:  # which hides earlier orders
        yield "one-time", _NEARLY_ALL, [_Range(ORDERS, at_most=1.5)]
    if (orders > is_repeat.above).mean() < _NEARLY_ALL:  # or it would go without saying
        yield "repeat", _NEARLY_ALL, [is_repeat]


def _usual_gap(fit: Fit, nodes: tuple[int, ...]) -> float:
    """The mean days between two orders of one entity. NaN if few have ordered twice."""
    window = (fit.events and fit.events.window_days) or math.inf
    days = n_gaps = size = 0.0
    for node in nodes:
        first, last, orders = (_quantiles(fit, node, name) for name in (TENURE, RECENCY, ORDERS))
        weight = fit.tree.nodes[node].size
        days += weight * (first.clip(0, window) - last.clip(0, window)).mean()
        n_gaps += weight * (orders.round() - 1).clip(0).mean()
        size += weight
    return days / n_gaps if days > 0 and n_gaps > (1 - _NEARLY_ALL) * size else math.nan


def _marks(fit: Fit, node: int, column: str) -> Marks | None:
    marks = fit.baseline.at(node, column)
    is_number = marks and not isinstance(marks.points[0], str)
    return marks.moved(fit.baseline.drift(column)) if marks and is_number else None


def _quantiles(fit: Fit, node: int, column: str) -> np.ndarray:
    """A hundred values that are spread as the node's are, or NaNs."""
    marks = _marks(fit, node, column)
    return np.interp(_LEVELS, marks.shares, marks.points) if marks else _LEVELS * math.nan


def _share_within(fit: Fit, leaves: tuple[int, ...], wanted: _Range) -> float:
    # A refit or an edit may keep an old baseline, but its means are always of the last table.
    mean = typical(fit, leaves, wanted.column)
    if not wanted.above < (wanted.at_most if mean is None else mean) <= wanted.at_most:
        return 0.0
    within = []
    for leaf in leaves:
        known = _distribution(fit, leaf, wanted.column)
        up_to = _share_up_to(wanted.at_most, known, min)
        within.append(max(0.0, up_to - _share_up_to(wanted.above, known, max)))
    return float(np.average(within, weights=[fit.tree.nodes[leaf].size for leaf in leaves]))


def _share_up_to(
    value: float, known: list[tuple[float, float]], worst: Callable[..., float]
) -> float:
    """Between a known point and no bound at all, it is the `worst` of the two."""
    for (low, share), (high, next_share) in pairwise(known):
        if low < value < high and math.isinf(high - low):
            return worst(share, next_share)
    points, shares = np.transpose(known)
    return float(np.interp(value, points, shares))


def _distribution(fit: Fit, leaf: int, column: str) -> list[tuple[float, float]]:
    """Points from the lower bound of a leaf's rule to the upper, with its share up to each."""
    low, high = -math.inf, math.inf
    for test in standalone_rule(fit.tree, leaf).conditions:
        if isinstance(test, Between) and test.feature.name.casefold() == column:
            half = 0.5 if test.feature.type == "integer" else 0.0  # as the marks have it
            bounds: list[tuple[Any, float]] = [(test.above, low), (test.at_most, high)]
            low, high = (end if bound is None else float(bound) + half for bound, end in bounds)
    marks = _marks(fit, leaf, column)
    known = zip(marks.points, marks.shares, strict=True) if marks else ()
    return [(low, 0.0), *(mark for mark in known if low < mark[0] < high), (high, 1.0)]


def typical(fit: Fit, leaves: tuple[int, ...], column: str) -> float | None:
    """The mean on the scale of the fit, in the column's own units. None if it is in no error."""
    position = fit.target_positions.get(column)
    if position is None or fit.targets[position].feature.kind != "quantitative":
        return None
    channel = np.searchsorted(target_of_channel(fit.targets), position)
    mean = union([fit.tree.nodes[leaf] for leaf in leaves], fit.targets).mean[channel]
    return float(fit.targets[position].own_units(np.array(mean)))
