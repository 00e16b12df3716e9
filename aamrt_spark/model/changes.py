"""The least change to a row that puts it in another cluster: fewest columns, then shortest step.

Steps in several columns add up as squares, as distances do in a fit.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aamrt_spark.model.alternatives import Alternatives
from aamrt_spark.model.events import ORDERS, SPEND, TENURE
from aamrt_spark.model.features import Feature, Value, source_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import points_in, value_goes_left, value_in
from aamrt_spark.model.tree import Split, Tree, depth_of

Cost = tuple[float, float]  # the columns changed, and the sum of their squared steps
Sides = Sequence[tuple[Split, bool]]  # each split above a leaf, and whether the leaf is to its left


@dataclass(frozen=True)
class Change:
    """With these `values` in place of its own, a row is in `cluster`. None is a missing value."""

    values: dict[str, Value | None]
    cluster: int
    name: str


class _Plan(NamedTuple):
    cost: Cost = (0, 0.0)
    values: tuple[tuple[str, Any], ...] = ()


def least_change(fit: Fit, row: Mapping[str, Any], clusters: Container[int]) -> Change | None:
    """Into any of `clusters`. None if no possible values lead there."""
    tree, options = fit.tree, dict[str, list[tuple[Any, _Plan]]]()
    for feature in tree.features:
        name, own = feature.name, value_in(row, feature)
        steps = Alternatives(fit, feature, own).steps()
        options[name] = [(own, _Plan()), *((v, _Plan((1, s * s), ((name, v),))) for v, s in steps)]
    past = _cumulative(fit)
    onward = {
        name: [own[0], *(o for o in own[1:] if name.casefold() not in past or _is_more(o, own[0]))]
        for name, own in options.items()
    }
    change = _least(fit, onward, clusters) if past else None
    return change or _least(fit, options, clusters)


def _cumulative(fit: Fit) -> set[str]:
    """The features of a log that only a change to the past could lower, so that comes last."""
    if not fit.events:
        return set()
    return {TENURE} if fit.events.window_days else {TENURE, ORDERS, SPEND}


def _is_more(option: tuple[Any, _Plan], own: tuple[Any, _Plan]) -> bool:
    return option[0] is not None and (own[0] is None or option[0] > own[0])


def _least(
    fit: Fit, options: Mapping[str, list[tuple[Any, _Plan]]], clusters: Container[int]
) -> Change | None:
    tree, best, change = fit.tree, _Plan((math.inf, 0.0)), None
    for leaf, cluster in tree.clusters.items():
        if cluster in clusters and (plan := _cheapest(_sides(tree, leaf), options, best.cost)):
            best, change = plan, Change(dict(plan.values), cluster, fit.named[cluster])
    return change


def _sides(tree: Tree, leaf: int) -> Sides:
    path = (leaf >> up for up in reversed(range(depth_of(leaf))))
    return [(tree.splits[node // 2], node % 2 == 0) for node in path]


def _cheapest(
    sides: Sides, options: Mapping[str, list[tuple[Any, _Plan]]], to_beat: Cost
) -> _Plan | None:
    """A knapsack: column by column, it keeps the cheapest way to each total of the scores.

    A score is judged at its last column and then forgotten, so the totals do not multiply.
    """

    def passes(feature: Feature, value: Any) -> bool:
        own = (side for side in sides if side[0].feature.name == feature.name)
        return all(value_goes_left(split, value) == is_left for split, is_left in own)

    tested = list({split.feature.name: split.feature for split, _ in sides}.values())
    scores, columns = [feature for feature in tested if feature.terms], source_columns(tested)
    order = {feature.name: position for position, feature in enumerate(columns)}
    ends = [max(order[term.feature.name] for term in score.terms) for score in scores]
    plans = {(0,) * len(scores): _Plan()}
    for position, column in enumerate(columns):
        name, before, plans = column.name, plans, {}
        terms = [[term for term in score.terms if term.feature.name == name] for score in scores]
        ending = [i for i, end in enumerate(ends) if end == position]
        for value, step in options[name]:
            if not passes(column, value):
                continue
            points = [sum(points_in({name: value}, term) for term in own) for own in terms]
            for totals, plan in before.items():
                cost = plan.cost[0] + step.cost[0], plan.cost[1] + step.cost[1]
                sums = [total + more for total, more in zip(totals, points, strict=True)]
                if cost < to_beat and all(passes(scores[i], sums[i]) for i in ending):
                    key = tuple(0 if i in ending else total for i, total in enumerate(sums))
                    if key not in plans or cost < plans[key].cost:
                        plans[key] = _Plan(cost, plan.values + step.values)
    return next(iter(plans.values()), None)
