"""A model carried along by its columns' drift: its thresholds, and the scales of its columns.

A column's drift is the shift or stretch that makes the leaves look most as they did at the
baseline. Leaves that have only grown or shrunk look as they did with none.
"""

import math
from collections.abc import Container, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.rounding import roundest
from aamrt_spark.learn.baseline import as_number, thresholds_of
from aamrt_spark.learn.revision.census import Census, columns_of
from aamrt_spark.learn.revision.drift import NEGLIGIBLE, Part, Values, by_chance, closest, misfits
from aamrt_spark.learn.revision.thresholds import LEEWAY
from aamrt_spark.model.baseline import NO_DRIFT, Drift, Marks
from aamrt_spark.model.columns import Column, value_of_key
from aamrt_spark.model.features import TIME_TYPES, Feature, Term, Value, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_columns
from aamrt_spark.model.scores import score_of, with_levels
from aamrt_spark.model.targets import Easing, Target
from aamrt_spark.model.tree import ROOT, Node, ThresholdSplit, Tree, is_below
from aamrt_spark.sampling.draw import draw_sample, few_rows
from aamrt_spark.stats.backend import Backend

# Sides that keep their shares tell for a drift, but a group of any size may come or go.
_RESIZING, _MOST_RESIZED = 0.3, 0.15
_OF_THE_SPREAD = 0.05  # how far a threshold in a gap may go to be round
_ASTRAY = 0.05  # of a node's rows
_FAR = 3  # deviations, by which a median has moved if its column is in other units


def carried(fit: Fit, table: pa.Table, weights: np.ndarray | None) -> Fit:
    """Pinned thresholds move too, so that like rows are compared. The nodes keep their figures."""
    weights = np.ones(table.num_rows) if weights is None else weights

    def attempt(suspected: Container[str]) -> tuple[Fit, list[tuple[str, np.ndarray]]]:
        moved = _Table(fit, table, weights, suspected).carried()
        census = Census(moved, fit.baseline, table, weights)
        return moved, census.strangers(np.ones(table.num_rows, bool))

    moved, strangers = attempt(())
    if not strangers:
        return moved
    # A crowded tail may be the first sign of a drift, and a new group may pass for one.
    moved, others = attempt({name for name, _ in strangers})
    if not others:
        return moved
    is_old = ~np.any([mask for _, mask in strangers], axis=0)
    return _Table(fit, table.filter(pa.array(is_old)), weights[is_old], ()).carried()


def carried_to(backend: Backend, fit: Fit, seed: int) -> Fit:
    """From a sample of its own, whose rows count alike."""
    present = set(map(str.casefold, backend.names))
    wanted = [f.name for f in fit.readable if f.name.casefold() in present]
    names = [name for name in find_columns(wanted, backend.names) if backend.type_of(name)]
    if not names:
        return fit
    return carried(fit, draw_sample(backend, names, few_rows(len(names)), seed), None)


class _Table:
    def __init__(
        self, fit: Fit, table: pa.Table, weights: np.ndarray, suspected: Container[str]
    ) -> None:
        """For the drift of a `suspected` column, half the evidence will do."""
        self._suspected = suspected
        self._fit, self._baseline, self._weights = fit, fit.baseline, weights
        self._columns = columns_of(fit, table)
        clocks = {t.feature.name for t in fit.targets if t.is_clock}  # which do not drift
        self._order = {
            name: np.flatnonzero(~c.missing)[np.argsort(c.numbers[~c.missing])]
            for name, c in self._columns.items()
            if c.feature.kind == "quantitative" and not c.missing.all() and name not in clocks
        }
        self._first: dict[str, dict[int, float]] = {}  # the baseline's thresholds, by column
        for node, (name, threshold) in sorted(thresholds_of(fit.tree).items()):
            now, cut = as_number(threshold, self._columns[name]), fit.baseline.cuts.get(node)
            first = cut.points[0] if cut else fit.baseline.drift(name).undone(now)
            self._first.setdefault(name, {})[node] = first
        # A score's bands follow their columns, unless an edit has set a cut on it.
        pinned = [fit.tree.splits[node].feature for node in fit.edits.nodes]
        self._scores = [score for score in fit.scores if score not in pinned]
        for term in (t for score in fit.tree.scores for t in score.terms if self._may_move(t)):
            self._first.setdefault(term.feature.name, {})

    def carried(self) -> Fit:
        fit, before = self._fit, self._baseline
        drifts = {name: self._drift(name, None) for name in self._first if name in self._order}
        for name in [*drifts, *drifts]:  # each one's leaves depend on the others
            drifts[name] = self._drift(name, drifts)
        leaves = self._leaves(drifts)
        drifts |= {n: self._drift(n, drifts, leaves) for n in self._order if n not in drifts}
        after = replace(
            before, drifts={n.casefold(): d for n, d in drifts.items() if d != NO_DRIFT}
        )
        scores = self._moved_scores(drifts, is_round=True)
        nodes = dict(fit.tree.with_scores(scores).nodes)
        for name, cuts in self._first.items():
            for node, first in cuts.items() if name in drifts else ():
                point, values = drifts[name](first), self._values(name, leaves, node)
                if drifts[name] != before.drift(name) or self._is_astray(node, point, values):
                    is_first = drifts[name] == NO_DRIFT and node in before.cuts
                    ends = (first, first) if is_first else _leeway(values, point)
                    nodes[node] = _cut_at(nodes[node], _round_value(self._columns[name], *ends))
        targets = (
            _rescaled(t, before.drift(t.feature.name), after.drift(t.feature.name))
            for t in fit.targets
        )
        return replace(
            fit, tree=Tree(nodes), targets=tuple(targets), baseline=after,
            scores=tuple(scores.get(score.name, score) for score in fit.scores),
        )  # fmt: skip

    def _may_move(self, term: Term) -> bool:
        """Having any means the same at any prices, and so does an answer that is on its scale."""
        name = term.feature.name
        if not term.has_bands or term.levels == (0,) or name not in self._order:
            return False
        if not term.slope:
            return True
        middle, (low, *_, high) = self._values(name).at(0.5), np.array(term.levels, float)
        return not low <= middle <= high + 1

    def _moved_scores(self, drifts: Mapping[str, Drift], is_round: bool) -> dict[str, Feature]:
        def moved(term: Term) -> Term:
            name, before = term.feature.name, self._baseline.drift(term.feature.name)
            if drifts.get(name, before) == before or not self._may_move(term):
                return term
            column = self._columns[name]
            half = 0.5 * bool(term.slope and column.is_float)  # to lie between two answers
            points = (drifts[name](before.undone(as_number(v, column) + half)) for v in term.levels)
            ends = (_leeway(self._values(name), p) if is_round else (p, p) for p in points)
            return with_levels(term, sorted(_round_value(column, *each) for each in ends))

        return {s.name: score_of(s.name, map(moved, s.terms)) for s in self._scores}

    def _is_astray(self, node: int, point: float, values: Values) -> bool:
        """As a pinned cut is after a drift, or one at a whole number once there are fractions."""
        name, threshold = thresholds_of(self._fit.tree)[node]
        ends = np.array([point, as_number(threshold, self._columns[name])])
        return len(values.numbers) > 0 and np.ptp(values.share_to(ends)) > _ASTRAY

    def _drift(
        self, name: str, others: Mapping[str, Drift] | None, fixed: np.ndarray | None = None
    ) -> Drift:
        """None, or else the last refit's, unless another is beyond chance.

        With no `others`, it is a first guess from all rows together.
        """
        baseline, root = self._baseline, self._baseline.at(ROOT, name)
        if root is None:
            return self._by_median(name)
        stretches = self._columns[name].feature.type not in TIME_TYPES
        whole = [(root, self._values(name))]

        @cache
        def compared(drift: Drift) -> tuple[list[Part], float]:
            """The leaves with the column's cuts moved, and the cost of their change in size."""
            if others is None:
                return whole, 0.0
            leaves = self._leaves({**others, name: drift}) if fixed is None else fixed
            marked = [(baseline.at(leaf, name), leaf) for leaf in self._fit.tree.leaves]
            parts = [(marks, self._values(name, leaves, leaf)) for marks, leaf in marked if marks]
            parts = [(marks, values) for marks, values in parts if len(values.numbers)]
            resized = min(_MOST_RESIZED, self._resized(name, leaves, drift))
            return parts or whole, _RESIZING * resized

        def under(drift: Drift) -> tuple[list[Part], float]:
            return compared(drift if name in self._first else NO_DRIFT)

        def cost(drift: Drift) -> float:
            parts, resizing = under(drift)
            return float(misfits(parts, [drift])[0]) + resizing

        usual = baseline.drift(name)
        tried = [NO_DRIFT, usual, *([closest(whole, stretches)] if name in self._first else [])]
        starts = dict.fromkeys(tried if name in self._first else tried[:1])
        best = min([*tried, *(closest(under(start)[0], stretches) for start in starts)], key=cost)
        noise = by_chance(root.n_rows, len(self._order[name]))
        # Tables of the very same people differ by less than two samples do, and then fit closely.
        chance = max(NEGLIGIBLE, min(noise, 3 * cost(best))) / (1 + (name in self._suspected))
        was, left = (cost(drift) - under(drift)[1] for drift in (usual, best))
        if cost(usual) - cost(best) > chance and left <= max(2 * noise, was / 2):
            return NO_DRIFT if cost(NO_DRIFT) - cost(best) <= chance / 2 else best
        if not stretches and (calendar := _calendar(*whole[0], usual)):
            return calendar
        return min(NO_DRIFT, usual, key=cost)

    def _by_median(self, name: str) -> Drift:
        """With no marks, only the calendar and a change of units are plain."""
        fit, column = self._fit, self._columns[name]
        if (deviation := fit.deviations.get(name)) is None:
            return NO_DRIFT
        target = fit.targets[fit.target_positions[name]]
        low, then, high = target.own_units(np.array([-_FAR, 0, _FAR]) * deviation).tolist()
        now = float(self._values(name).at(0.5))
        if column.feature.type in TIME_TYPES:
            return Drift(now - then) if abs(now - then) > (high - low) / 100 else NO_DRIFT
        if low <= now <= high:
            return NO_DRIFT
        return Drift(0.0, now / then) if now * then > 0 else Drift(now - then)

    def _leaves(self, drifts: Mapping[str, Drift]) -> np.ndarray:
        tree = self._fit.tree.with_scores(self._moved_scores(drifts, is_round=False))
        nodes = dict(tree.nodes)
        for name, drift in drifts.items():
            for node, point in self._first.get(name, {}).items():
                threshold = _round_value(self._columns[name], drift(point), drift(point))
                nodes[node] = _cut_at(nodes[node], threshold)
        labels = {leaf: leaf for leaf in tree.leaves}
        return label_columns(Tree(nodes), self._columns, len(self._weights), labels)

    def _values(self, name: str, leaves: np.ndarray | None = None, node: int = ROOT) -> Values:
        rows = self._order[name]
        if leaves is not None:
            below = [leaf for leaf in self._fit.tree.leaves if is_below(leaf, node)]
            rows = rows[np.isin(leaves[rows], below)]
        return Values.of(self._columns[name].numbers[rows], self._weights[rows])

    def _resized(self, name: str, leaves: np.ndarray, drift: Drift) -> float:
        """How far the shares of the sides have changed, over the column's cuts."""
        changes, sizes = [0.0], [1e-9]
        for node, first in self._first.get(name, {}).items():
            cut, values = self._baseline.cuts.get(node), self._values(name, leaves, node)
            if cut and len(values.numbers):
                changes.append(abs(float(values.share_to(drift(first))) - cut.shares[0]))
                sizes.append(len(values.numbers))
        return float(np.dot(changes, sizes)) / max(sum(sizes), len(self._order[name]))


def _calendar(marks: Marks, dates: Values, usual: Drift) -> Drift | None:
    """How far the latest dates have moved on, if they plainly have. The others need not follow."""
    point, share = marks.points[-1], marks.shares[-1]
    later = share - float(dates.share_to(usual(point)))
    if later <= max(1 - share, by_chance(marks.n_rows, len(dates.numbers))):
        return None
    return Drift(float(dates.at(share)) - point)


def _leeway(values: Values, point: float) -> tuple[float, float]:
    """The thresholds that part the rows nearly as `point` does, and are near it."""
    if not len(values.numbers):
        return point, point
    reach = _OF_THE_SPREAD * float(np.ptp(values.at(np.array([0.25, 0.75]))))
    share = float(values.share_to(point))
    ends = np.multiply([share - LEEWAY, share + LEEWAY], values.cumulative[-1])
    padded = np.concatenate([[-np.inf], values.numbers, [np.inf]])
    low, high = padded[np.searchsorted(values.cumulative, ends)].tolist()
    return max(min(low, point), point - reach), min(max(high, point), point + reach)


def _round_value(column: Column, low: float, high: float) -> Value:
    """The column need not have the type that it had: whole numbers may come as floats."""
    feature = column.feature
    if column.is_float:
        return roundest(low, high, "float64")
    low, high = (math.floor(end * 10**column.scale) for end in (low, high))
    if feature.type in TIME_TYPES:
        return value_of_key(roundest(low, high, feature.type), feature, 0)
    key = roundest(low, high, "integer")
    return Decimal(key).scaleb(-column.scale) if column.scale else key


def _cut_at(node: Node, threshold: Value) -> Node:
    assert isinstance(node.split, ThresholdSplit)
    return replace(node, split=replace(node.split, threshold=threshold))


def _rescaled(target: Target, before: Drift, after: Drift) -> Target:
    """So that a value which has drifted counts as it did."""
    if before == after or target.scale == "log" or target.of_presence:
        return target
    drift = Drift(after(before.undone.shift), after.stretch / before.stretch)
    if easing := target.easing:
        low, high, origin = map(drift, (easing.low, easing.high, easing.origin))
        target = replace(target, easing=Easing(low, high, origin, easing.width * drift.stretch))
    if target.knots:
        return replace(target, knots=tuple(map(drift, target.knots)))
    if easing and easing.width:
        return target
    stretch = 1 if target.scale == "none" else drift.stretch
    return replace(target, centre=drift(target.centre), unit=target.unit * stretch)
