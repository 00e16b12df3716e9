"""`sizing="useful"`: distinct natural groups if there are any, or else a few steady segments.

All is decided on the sample, in the space in which the tree is grown, and one scan measures it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.choose_k.choice import structure_of
from aamrt_spark.choose_k.found import FoundGroups, shared_rows
from aamrt_spark.choose_k.verdict import Structure, convenient_division
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.candidates import Goal, propose, quick_tree
from aamrt_spark.learn.search.extra_leaves import add_leaves
from aamrt_spark.learn.search.steady import Yardstick, steady_trees
from aamrt_spark.model.fit import SizeChoice
from aamrt_spark.model.tree import ROOT
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import repeat_by_weight
from aamrt_spark.settings import Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

FEWEST, MOST = 4, 8
MIN_SHARE, MAX_SHARE = 0.02, 0.6
_RULES_A_SEGMENT = 2
_MIN_ROWS_A_SEGMENT = 5
_SEGMENT_PRICE = 0.035  # the share of all variation that a further segment must explain
_RULE_PRICE = 0.01  # and a further rule for a natural group, such as one for its missing values
_ABOUT_AS_GOOD = 0.025
_ABOUT_AS_STABLE = 0.1
_HALVES = 6
_MAX_ROWS = 10_000  # that are halved, or compared with k-means
_MAX_CELLS = 1_000_000
_STABILITY_WORDS = ((0.9, "stable"), (0.75, "fairly stable"), (0.0, "not stable"))


@dataclass(frozen=True)
class Segmentation:
    """`tree` is a draft on the sample, and `limits` are those that it was grown under.

    With natural `groups`, the reason lacks its first sentence, which depends on the final tree.
    """

    tree: BinnedTree
    limits: Limits
    choice: SizeChoice
    groups: FoundGroups | None = None


def segment(data: TrainingData, selection: Selection, size: int | None) -> Segmentation:
    """Without a `size`, chooses one."""
    return _Segmenter(data, selection, size).segmentation()


class _Segmenter:
    def __init__(self, data: TrainingData, selection: Selection, size: int | None) -> None:
        settings = self._settings = selection.settings
        self._sample, self._is_complete, self._size = data.sample, data.is_in_memory, size
        self._limits = Limits.of(settings, selection.roles.n_rows, settings.most_clusters)
        self._rng = np.random.default_rng(settings.seed)
        self._repeated = repeat_by_weight(data.block)
        most = min(_MAX_ROWS, max(1000, _MAX_CELLS // data.block.encoding.n_values))
        self._few = self._rows(self._rng.permutation(len(self._repeated))[:most], self._repeated)
        self._structure: Structure = structure_of(self._repeated, data.sample.criterion, selection)

    def segmentation(self) -> Segmentation:
        return self._natural() or self._useful()

    def _natural(self) -> Segmentation | None:
        structure, sample, settings = self._structure, self._sample, self._settings
        found, size = structure.found, structure.n_clusters
        if not (found and structure.is_distinct and self._size in (None, size)):
            return None
        limits = replace(self._limits, max_leaves=size)
        goal = Goal(size, self._with_margin(limits), True, settings.seed)
        tree = propose(sample, goal, grow_below({}, sample, goal.limits).cuts)[0]
        with_rules = replace(goal.limits, max_leaves=self._most_rules(size))
        tree = add_leaves(tree, self._few, with_rules, tree.centres(sample.criterion), _RULE_PRICE)
        labels = self._repeated.labels(tree.cuts, tree.clusters)
        if tree.n_clusters < size or not found.are_followed_by(labels):
            return None

        def again(half: RowsInMemory) -> dict[int, BinnedTree]:
            quick = quick_tree(half, goal)
            if len(tree.leaves) > size:
                quick = add_leaves(
                    quick, half, with_rules, quick.centres(half.criterion), _RULE_PRICE
                )
            return {size: quick}

        stability = self._stabilities({size: tree}, self._halves(again))
        reason = self._stability_text(stability[size])
        choice = SizeChoice(size, structure.criterion, structure.scores, reason, True)
        return Segmentation(tree, limits, choice, found)

    def _useful(self) -> Segmentation:
        fewest, most = self._range()
        limits = _short_rules(replace(self._limits, max_leaves=most), self._settings)
        # A size that was asked for may be that of unequal groups.
        max_share = 1.0 if self._size else max(MAX_SHARE, 1.5 / most)
        grown = self._with_margin(limits)
        trees = steady_trees(self._sample, grown, max_share)
        if _largest_share(trees[max(trees)]) > max_share:  # its cuts only peel off thin slices
            thick = replace(grown, min_leaf=max(grown.min_leaf, (1 - max_share) / (most - 1)))
            if (
                _largest_share((other := steady_trees(self._sample, thick, max_share))[max(other)])
                <= max_share
            ):
                trees, grown = other, thick
        trees = {size: tree for size, tree in trees.items() if size >= min(fewest, max(trees))}
        if max(trees) == 1:
            reason = "No rule divides the rows."
            return Segmentation(
                trees[1], limits, SizeChoice(1, "stability", {}, reason, self._verdict)
            )

        halves = self._halves(lambda half: steady_trees(half, grown, max_share))
        stabilities = self._stabilities(trees, halves)
        yardstick = Yardstick(self._few, self._settings.seed)
        fitting = {
            k: tree for k, tree in trees.items() if _largest_share(tree) <= max_share
        } or trees
        tight = {k: tree for k, tree in fitting.items() if yardstick.accepts(tree)} or fitting
        size, *others = _best_sizes(tight, stabilities, self._sample)
        goal = Goal(
            size, replace(grown, max_leaves=self._most_rules(size)), True, self._settings.seed
        )
        tree = trees[size]
        if self._settings.search == "refined":
            tried = yardstick.tightened(tree, goal)
            tree = next((t for t in reversed(tried) if _largest_share(t) <= max_share), tried[0])
            stabilities |= self._stabilities({size: tree}, halves)
        sentences = [self._why(size), self._stability_text(stabilities[size])]
        sentences += [] if self._size else [_others_text(others)] * (len(trees) > 1)
        reason = " ".join(filter(None, sentences))
        return Segmentation(
            tree, limits, SizeChoice(size, "stability", stabilities, reason, self._verdict)
        )

    @property
    def _verdict(self) -> bool | None:
        return None if self._size else self._structure.has_structure

    def _why(self, size: int) -> str:
        if self._size:
            return ""
        if self._structure.has_structure:
            return (
                "The rows have structure, but do not fall into a few distinct groups, so the "
                f"{size} segments are a useful division of them."
            )
        return convenient_division(self._structure.absence, size)

    def _range(self) -> tuple[int, int]:
        if self._size:
            return self._size, self._size
        asked = self._settings.min_clusters
        fewest = asked or FEWEST
        most = max(fewest + (MOST - FEWEST) // 2, MOST)
        most = min(
            most,
            self._limits.max_leaves,
            max(asked or 2, len(self._repeated) // _MIN_ROWS_A_SEGMENT),
        )
        return min(fewest, most), most

    def _most_rules(self, size: int) -> int:
        return self._settings.max_leaves or _RULES_A_SEGMENT * size

    def _with_margin(self, limits: Limits) -> Limits:
        return limits if self._is_complete else with_margin(limits, len(self._sample.block))

    def _rows(self, positions: np.ndarray, block: Block) -> RowsInMemory:
        return RowsInMemory(block.take(np.sort(positions)), self._sample.criterion)

    def _halves(
        self, grow: Callable[[RowsInMemory], dict[int, BinnedTree]]
    ) -> list[dict[int, BinnedTree]]:
        block = self._few.block
        orders = (self._rng.permutation(len(block)) for _ in range(_HALVES // 2))
        return [grow(self._rows(half, block)) for o in orders for half in np.array_split(o, 2)]

    def _stabilities(
        self, trees: Mapping[int, BinnedTree], halves: list[dict[int, BinnedTree]]
    ) -> dict[int, float]:
        """By size, the mean share of rows that a half's tree puts in the matching segment."""
        block = self._few.block

        def kept(tree: BinnedTree, other: BinnedTree) -> float:
            labels = (block.labels(each.cuts, each.clusters) for each in (tree, other))
            return float(shared_rows(*labels)[0].sum() / len(block))

        return {
            size: float(np.mean([kept(tree, half[min(size, max(half))]) for half in halves]))
            for size, tree in trees.items()
        }

    def _stability_text(self, share: float) -> str:
        share = math.floor(100 * share + 1e-9) / 100
        word = next(word for least, word in _STABILITY_WORDS if share >= least)
        return (
            f"They are {word}: trees grown on {len(self._few.block) // 2:,} random rows put "
            f"{share:.0%} of the rows in the same segment."
        )


def _short_rules(limits: Limits, settings: Settings) -> Limits:
    """Where the user has set no limits, those of segments that can be presented."""
    size = limits.max_leaves
    if settings.max_depth is None:
        limits = replace(limits, max_depth=1 + math.ceil(math.log2(max(size, MOST))))
    if settings.min_leaf_size == Settings.min_leaf_size:
        limits = replace(limits, min_leaf=min(MIN_SHARE, 0.25 / size))
    return limits


def _largest_share(tree: BinnedTree) -> float:
    return max(moments.weight for moments in tree.cluster_moments()) / tree.moments[ROOT].weight


def _best_sizes(
    trees: Mapping[int, BinnedTree],
    stabilities: Mapping[int, float],
    rows: RowsInMemory,
) -> list[int]:
    """The size to take, then those that are about as good."""
    sizes = list(trees)
    least = max(stabilities[size] for size in sizes) - _ABOUT_AS_STABLE
    total = rows.criterion.error(trees[sizes[0]].moments[ROOT])
    costs = {
        size: trees[size].error(rows.criterion) / total + _SEGMENT_PRICE * size
        for size in sizes
        if stabilities[size] >= least
    }
    best = min(costs, key=costs.__getitem__)
    return [best, *(s for s in costs if s != best and costs[s] <= costs[best] + _ABOUT_AS_GOOD)]


def _others_text(sizes: list[int]) -> str:
    if not sizes:
        return "No other number is about as good."
    listed = " or ".join(filter(None, [", ".join(map(str, sizes[:-1])), str(sizes[-1])]))
    return f"{listed} segments would be about as good."
