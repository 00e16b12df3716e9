"""The trade's words for a segment of an event log, such as "loyal", where they are true of it.

They are judged from the model alone: by the bounds of a segment's rules, and by the quantiles that
the baseline keeps of each node.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aamrt_spark.model.clusters import union
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.events import ORDERS, RECENCY, SPEND, TENURE
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import standalone_rule
from aamrt_spark.model.targets import target_of_channel
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report import spread
from aamrt_spark.report.claims import STILL_TRUE
from aamrt_spark.report.display import share_names
from aamrt_spark.report.phrases import words

_STATES = ("new", "lapsed", "slipping", "loyal", "active")  # a name has one at most
_MOST, _NEARLY_ALL = 0.75, 0.85  # of a segment
_LAPSED = 3  # usual gaps: at a steady random pace, only one silence in twenty is so long
_GRACE, _LONGEST_NEW = 45, 180  # days; the grace is beyond the usual gap
_NEW_PART = 1 / 3  # of the log's length, since at its start everyone looks new
_LOYAL_ORDERS = 3
_BIG_QUANTILE, _BIG_RATIO = 0.8, 2.0  # the ratio is to the median
_LEVELS = np.linspace(0.005, 0.995, 100)
_WORTH_OF_A_STATE, _WORTH_OF_A_KIND = 0.4, 0.15  # on a name's scale of 0 to 1
# Where all joined years ago, nobody's tenure is short.
_PLAINER = {
    "^(very )?short tenure$": "joined late",
    "^(very )?long tenure$": "joined early",
    "^(very )?short recency$": "ordered lately",
    "^(very )?long recency$": "away longer",
    "^no recency days$": "just ordered",
    "^(mid|some) recency days$": "away a while",
    "^(mid|some) tenure days$": "mid tenure",
    r"^recency days:? (.*\d)$": r"away \1 days",
    r"^tenure days:? (.*\d)$": r"tenure \1 days",
}


class Word(NamedTuple):
    """With the column that it speaks of, and what a name gains by it."""

    column: str
    text: str
    worth: float


@dataclass(frozen=True)
class _Range:
    """`above < column <= at_most`."""

    column: str
    above: float = -math.inf
    at_most: float = math.inf


def trade_words(fit: Fit, cluster: int, is_kept: bool = False) -> list[Word]:
    """The most telling first.

    A word that `is_kept` from an earlier name may hold for somewhat fewer rows.
    """
    leaves = fit.tree.members[cluster]
    n_rows = sum(fit.tree.nodes[leaf].n_rows for leaf in leaves)
    if not fit.events or are_few(n_rows, fit.tree.nodes[ROOT].n_rows):
        return []
    found = [
        Word(ranges[0].column, word, _WORTH_OF_A_KIND * (word != "repeat"))
        for word, least, ranges in _meanings(fit, leaves)
        if sum(1 - _share_within(fit, leaves, each) for each in ranges)
        <= 1 - least + (STILL_TRUE if is_kept else 0)
    ]
    states = [word._replace(worth=_WORTH_OF_A_STATE) for word in found if word.text in _STATES]
    return [*states[: None if is_kept else 1], *(w for w in found if w.text not in _STATES)]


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


def _quantiles(fit: Fit, node: int, column: str) -> np.ndarray:
    """A hundred values that are spread as the node's are, or NaNs."""
    return spread.quantiles(fit, node, column, _LEVELS)


def _share_within(fit: Fit, leaves: tuple[int, ...], wanted: _Range) -> float:
    # A refit or an edit may keep an old baseline, but its means are always of the last table.
    mean = _typical(fit, leaves, wanted.column)
    if not wanted.above < (wanted.at_most if mean is None else mean) <= wanted.at_most:
        return 0.0
    within = []
    for leaf in leaves:
        tests = {c.feature.name.casefold(): c for c in standalone_rule(fit.tree, leaf).conditions}
        known = spread.distribution(fit, leaf, wanted.column, tests.get(wanted.column))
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


def _typical(fit: Fit, leaves: tuple[int, ...], column: str) -> float | None:
    """The mean on the scale of the fit, in the column's own units. None if it is in no error."""
    position = fit.target_positions.get(column)
    if position is None or fit.targets[position].feature.kind != "quantitative":
        return None
    channel = np.searchsorted(target_of_channel(fit.targets), position)
    mean = union([fit.tree.nodes[leaf] for leaf in leaves], fit.targets).mean[channel]
    return float(fit.targets[position].own_units(np.array(mean)))


def in_log_words(text: str, fit: Fit) -> str:
    """A phrase about a log's feature. It has lowered the case of a share's category, too."""
    for name in sorted(share_names(fit).values(), key=len, reverse=True):
        if name.isprintable() and (spelled := " ".join(words(name))) in text:
            return text.replace(spelled, name)
    for pattern, plainer in _PLAINER.items():
        text = re.sub(pattern, plainer, text)
    return text
