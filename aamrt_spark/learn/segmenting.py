"""`sizing="useful"` where there are no natural groups to follow: a few steady segments.

All is decided on the sample, in the space in which the tree is grown, and one scan measures it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aamrt_spark.choose_k.verdict import convenient_division
from aamrt_spark.learn.evidence import Evidence
from aamrt_spark.learn.plan import TreePlan
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.candidates import SearchConfig
from aamrt_spark.learn.search.steady import MOST_SEGMENTS, Yardstick, short_rules, steady_trees
from aamrt_spark.learn.stability import Halves
from aamrt_spark.model.fit import SizeChoice
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.words import in_prose
from aamrt_spark.sampling.draw import few_rows
from aamrt_spark.settings import Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

_FEWEST = 4
_LARGEST_SHARE = 0.6  # of the rows, in a segment that people can use
_RULES_A_SEGMENT = 2
_MIN_ROWS_A_SEGMENT = 5
_SEGMENT_PRICE = 0.035  # the share of all variation that a further segment must explain
_ABOUT_AS_GOOD = 0.025  # of all variation, after that price
_ABOUT_AS_STABLE = 0.1  # of the rows; six halves cannot tell less


def steady_aim(
    data: TrainingData, settings: Settings, evidence: Evidence, limits: Limits, size: int | None
) -> TreePlan:
    """Without a `size`, chooses one."""
    return _Sizer(data, settings, evidence, limits, size).steady_segments()


class _Sizer:
    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        evidence: Evidence,
        limits: Limits,
        size: int | None,
    ) -> None:
        self._settings, self._evidence, self._limits, self._size = settings, evidence, limits, size
        self._sample, self._is_complete = data.sample, data.is_in_memory
        self._seed, self._repeated = settings.seed, evidence.repeated
        most = few_rows(data.block.encoding.n_values)
        rows = np.random.default_rng(self._seed).permutation(len(self._repeated))[:most]
        self._few = RowsInMemory(self._repeated.take(np.sort(rows)), data.rows.criterion)

    def steady_segments(self) -> TreePlan:
        fewest, most = self._range()
        limits = short_rules(replace(self._limits, max_leaves=most), self._settings)
        # A size that was asked for may be that of unequal groups.
        max_share = 1.0 if self._size or most < 3 else _LARGEST_SHARE
        growing = self._with_margin(limits)
        trees = steady_trees(self._sample, growing, fewest, max_share)
        if not _within(trees, max_share):  # the best cuts only peel thin slices off one segment
            thick = replace(growing, min_leaf=max(growing.min_leaf, (1 - max_share) / (most - 1)))
            if _within(others := steady_trees(self._sample, thick, fewest, max_share), max_share):
                trees, growing = others, thick
        verdict = None if self._size else self._evidence.structure.has_structure
        if max(trees) == 1:
            choice = SizeChoice(
                1, "stability", {}, "No rule within the limits divides the rows.", verdict
            )
            return TreePlan(self._size or 1, limits, None if self._size else choice, draft=trees[1])

        halves = Halves(
            self._few, lambda h: steady_trees(h, growing, fewest, max_share), self._seed
        )
        scores = {size: halves.stability(tree) for size, tree in trees.items()}
        yardstick, fitting = Yardstick(self._few, self._seed), _within(trees, max_share) or trees
        is_held = bool(self._settings.split_on)  # k-means is no measure of rules on a few columns
        tight = {size: tree for size, tree in fitting.items() if is_held or yardstick.accepts(tree)}
        size, *rivals = _best_sizes(tight or fitting, scores, self._sample)
        tree = trees[size]
        if not tight and self._settings.search == "refined":
            config = SearchConfig(
                size, replace(growing, max_leaves=self._most_rules(size)), True, self._seed
            )
            tree = _within({size: yardstick.tighter(tree, config)}, max_share).get(size, tree)
            scores[size] = halves.stability(tree)
        sentences = [halves.sentence(tree)]
        if not self._size:
            sentences = [self._why(size), *sentences, *[_rivals_text(rivals)] * (len(trees) > 1)]
        choice = SizeChoice(size, "stability", scores, " ".join(sentences), verdict)
        notes = () if _within({size: tree}, max_share) else (_too_large(max_share),)
        return TreePlan(self._size or size, limits, choice, draft=tree, notes=notes)

    def _why(self, size: int) -> str:
        structure = self._evidence.structure
        if not structure.has_structure:
            return convenient_division(structure.absence, size)
        if structure.found and structure.reason:  # a limit on the size held
            return structure.reason
        return (
            "The rows have structure, but not a few distinct groups that short rules can follow, "
            f"so the {size} segments are a useful division of them."
        )

    def _range(self) -> tuple[int, int]:
        if self._size:
            return self._size, self._size
        asked = self._settings.min_clusters
        affordable = max(asked or 2, len(self._repeated) // _MIN_ROWS_A_SEGMENT)
        most = min(max(MOST_SEGMENTS, (asked or 0) + 2), self._limits.max_leaves, affordable)
        return min(max(asked or _FEWEST, 2), most), most

    def _most_rules(self, size: int) -> int:
        return self._settings.max_leaves or _RULES_A_SEGMENT * size

    def _with_margin(self, limits: Limits) -> Limits:
        return limits if self._is_complete else with_margin(limits, len(self._sample.block))


def _within(trees: Mapping[int, BinnedTree], max_share: float) -> dict[int, BinnedTree]:
    """Those of the trees that have no cluster above that share of the rows."""
    return {
        size: tree
        for size, tree in trees.items()
        if max(m.weight for m in tree.cluster_moments()) / tree.moments[ROOT].weight <= max_share
    }


def _best_sizes(
    trees: Mapping[int, BinnedTree], stabilities: Mapping[int, float], rows: RowsInMemory
) -> list[int]:
    """The size to take, then those that are about as good."""
    least = max(stabilities[size] for size in trees) - _ABOUT_AS_STABLE
    costs = {
        size: tree.error(rows.criterion) / rows.criterion.error(tree.moments[ROOT])
        + _SEGMENT_PRICE * size
        for size, tree in trees.items()
        if stabilities[size] >= least
    }
    best = min(costs, key=costs.__getitem__)
    return [best, *(s for s in costs if s != best and costs[s] <= costs[best] + _ABOUT_AS_GOOD)]


def _rivals_text(sizes: list[int]) -> str:
    if not sizes:
        return "No other number of them is about as good."
    return f"{in_prose(sizes, 'or')} segments would be about as good."


def _too_large(max_share: float) -> str:
    return (
        f"One segment holds over {max_share:.0%} of the rows, since no short rules divide it well. "
        "Add columns that tell its rows apart, or segment it by itself."
    )
