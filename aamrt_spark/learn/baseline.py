"""Recording a model's baseline, from the sample that it was fitted on."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from aamrt_spark.binning.bins import Bins, ThresholdBins
from aamrt_spark.binning.rounding import roundest
from aamrt_spark.model.baseline import Baseline, Marks
from aamrt_spark.model.columns import Column
from aamrt_spark.model.contributions import explained
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import ThresholdSplit, Tree, is_below
from aamrt_spark.numeric.block import Block
from aamrt_spark.sampling.draw import few_rows, spaced_rows

K = TypeVar("K")
V = TypeVar("V")
LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
FARTHEST = 1e150
_FEWEST_ROWS, _LEAST_SHARE = 25, 0.01  # of a node that gets marks
_COMMON = 0.05  # of a node's rows: a category with fewer is not marked


def with_baseline(fit: Fit, block: Block) -> Fit:
    """Inner nodes get marks too, since pruning may make them leaves. `block` has its table."""
    if fit.task == "classification" or fit.is_many_trees:
        return fit
    assert block.table is not None
    rows = spaced_rows(len(block), few_rows(len(block.bins)))
    table, block, tree = block.table.take(rows), block.take(rows), fit.larger_tree or fit.tree
    leaves = label_rows(tree, table, {leaf: i for i, leaf in enumerate(tree.leaves)})
    nodes, below = _large_nodes(tree, np.bincount(leaves, minlength=len(tree.leaves)))
    marks: dict[int, dict[str, Marks]] = {node: {} for node in nodes}
    cuts, thresholds, width = {}, thresholds_of(tree), block.encoding.n_bins
    for bins, binned in zip(block.encoding.bins, block.bins, strict=True):
        if bins.feature.terms:  # its columns have the marks
            continue
        name, cells = bins.feature.name, leaves * width + binned
        column = Column(bins.feature, table.column(name))
        counts, weights = (
            below @ np.bincount(cells, each, below.shape[1] * width).reshape(-1, width)
            for each in (~column.missing, block.row_weights * ~column.missing)
        )
        for node, own in _marks(bins, column, dict(zip(nodes, weights, strict=True)), counts):
            marks[node][name.casefold()] = own
            if node in thresholds and thresholds[node][0] == name:
                point, is_there = as_number(thresholds[node][1], column), ~column.missing
                at_node = block.row_weights * is_there * below[nodes.index(node)][leaves]
                share = round(float(np.average(column.numbers <= point, weights=at_node)), 4)
                cuts[node] = Marks(own.n_rows, (point,), (share,))
    return replace(fit, baseline=Baseline(marks, cuts, {}, round(explained(fit), 4)))


def after_edit(old: Fit, new: Fit) -> Baseline:
    """The new model's baseline, with the old one wherever the edit left a node's rule alone."""

    def is_untouched(node: int) -> bool:
        above = [node >> up for up in range(1, node.bit_length())]
        return all(old.tree.splits.get(n) == new.tree.splits[n] for n in above)

    before, marks, cuts = old.baseline, dict(new.baseline.marks), dict(new.baseline.cuts)
    for node in filter(is_untouched, marks.keys() & before.marks.keys()):
        kept = {name: own.moved(before.drift(name)) for name, own in before.marks[node].items()}
        marks[node] = {name: kept.get(name, own) for name, own in marks[node].items()}
        if node in cuts.keys() & before.cuts.keys() and is_untouched(2 * node):
            cuts[node] = replace(before.cuts[node], points=cuts[node].points)
    return replace(new.baseline, marks=marks, cuts=cuts)


def with_renewed(old: Baseline, new: Fit, columns: Container[str]) -> Baseline:
    """`old`, but for these columns, which are as in the model `new` of the same shape."""

    def chosen(
        before: Mapping[K, V], now: Mapping[K, V], is_new: Callable[[K], bool]
    ) -> dict[K, V]:
        kept = {key: value for key, value in before.items() if not is_new(key)}
        return kept | {key: value for key, value in now.items() if is_new(key)}

    def is_tested(node: int) -> bool:
        return node in new.tree.splits and new.tree.splits[node].feature.name.casefold() in columns

    marks = {
        node: chosen(own, new.baseline.marks.get(node, {}), columns.__contains__)
        for node, own in old.marks.items()
        if node in new.tree.nodes
    }
    cuts = chosen(old.cuts, new.baseline.cuts, is_tested)
    cuts = {node: cut for node, cut in cuts.items() if node in marks}
    return replace(old, marks=marks, cuts=cuts, drifts=chosen(old.drifts, {}, columns.__contains__))


def thresholds_of(tree: Tree) -> dict[int, tuple[str, Value]]:
    """By node, the column's name and its threshold. Those on scores are left out."""
    return {
        node: (split.feature.name, split.threshold)
        for node, split in tree.splits.items()
        if isinstance(split, ThresholdSplit) and split.threshold is not None
        if not split.feature.terms
    }


def as_number(value: Value, column: Column) -> float:
    """Half a step above a value of a column that has steps, so that it lies between two."""
    return _between(column, column.floor_keys([value]))[0]


def _between(column: Column, keys: np.ndarray) -> list[float]:
    half = 0 if column.is_float else 0.5
    return [(key + half) / 10**column.scale for key in column.unpack(keys)]


def _large_nodes(tree: Tree, counts: np.ndarray) -> tuple[list[int], np.ndarray]:
    """They, and (nodes, leaves): which leaves lie below each."""
    nodes = [n for n, node in tree.nodes.items() if node.size >= _LEAST_SHARE * tree.nodes[1].size]
    below = np.array([[is_below(leaf, node) for leaf in tree.leaves] for node in nodes], float)
    is_large = below @ counts >= _FEWEST_ROWS
    return np.compress(is_large, nodes).tolist(), below[is_large]


def _marks(
    bins: Bins, column: Column, weights: Mapping[int, np.ndarray], counts: np.ndarray
) -> Iterator[tuple[int, Marks]]:
    if column.missing.all():
        return
    points = _points(bins, column) if isinstance(bins, ThresholdBins) else None
    for (node, own), n_rows in zip(weights.items(), counts.sum(axis=1), strict=True):
        if n_rows < _FEWEST_ROWS:
            continue
        shares = own[: bins.n_bins] / own.sum()
        if points is None:
            order = np.argsort(-shares, kind="stable")[: len(LEVELS)]
            order = order[shares[order] >= _COMMON]
            chosen, cumulative = [str(bins.feature.categories[i]) for i in order], shares[order]
            cumulative = np.cumsum(cumulative)
        else:
            cumulative = np.concatenate([[0], np.cumsum(shares)])
            at = np.searchsorted(cumulative, LEVELS - 1e-9)
            at[0] = np.searchsorted(cumulative, LEVELS[0] + 1e-9) - 1
            # Beside a heap of equal values, the mark below it may be the nearer.
            at[1:-1] -= (
                LEVELS[1:-1] - cumulative[at[1:-1] - 1] < cumulative[at[1:-1]] - LEVELS[1:-1]
            )
            at = at[np.unique(cumulative[at], return_index=True)[1]]
            chosen, cumulative = [points[i] for i in at], cumulative[at]
        if chosen:
            yield node, Marks(int(n_rows), tuple(chosen), tuple(cumulative.round(3).tolist()))


def _points(bins: ThresholdBins, column: Column) -> list[float]:
    """The bins' edges, and a round number beyond each end."""
    numbers, edges = column.numbers[~column.missing], _between(column, bins.edges)
    ends = np.array([numbers.min(), *edges, numbers.max()]).clip(-FARTHEST, FARTHEST)
    ends.sort()
    low, high = ends[[0, -1]].tolist()
    steps = ends[min(2, len(ends) - 1)] - low, high - ends[max(-3, -len(ends))]
    down, up = (float(step) or max(1, abs(high)) for step in steps)
    return [roundest(low - down, low, "float64"), *edges, roundest(high, high + up, "float64")]
