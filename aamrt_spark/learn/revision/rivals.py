"""Whether new rules of the same size would be enough better, and the least change that is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from aamrt_spark.learn.clustering import tree_on_sample
from aamrt_spark.learn.revision.judge import Judge
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.search.following import as_target
from aamrt_spark.learn.search.steady import grow_as_sized
from aamrt_spark.model.clusters import MIN_JACCARD
from aamrt_spark.model.tree import ROOT, is_below, leaves_of
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.settings import Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory


def free_tops(rules: Rules) -> list[int]:
    """The nodes below which all may change: no edit lies there, and no cluster reaches outside."""

    def is_free(top: int) -> bool:
        inside = {c for leaf, c in rules.ids.items() if is_below(leaf, top)}
        outside = {c for leaf, c in rules.ids.items() if not is_below(leaf, top)}
        cuts = {cut for node, cut in rules.cuts.items() if is_below(node, top)}
        is_held = inside & (outside | rules.whole) or cuts & (rules.pinned | rules.first)
        return len(inside) > 1 and not is_held

    return sorted(filter(is_free, rules.cuts))


def grown_anew(
    rules: Rules, rows: RowsInMemory, selection: Selection
) -> tuple[Rules, Judge | None]:
    """The tree that a fit would grow and, if it follows a guide, a judge by the guide's groups."""
    size = len(np.unique(rules.labels(rows.block)))
    tree, followed = tree_on_sample(rows, selection, size if size > 1 else len(rules.clusters))
    rival = _grafted(rules, ROOT, tree, rows)
    if followed is None:
        return rival, None
    labelled = as_target(*followed.sample.labelled_rows(followed.labels))
    criterion = SquaredError(labelled.block.encoding, labelled.criterion.targets)
    return rival, Judge(RowsInMemory(labelled.block, criterion))


def regrown(
    rules: Rules, tops: list[int], rows: RowsInMemory, limits: Limits, settings: Settings
) -> Iterator[Rules]:
    """The rules with each of `tops` grown again by itself, then with all the highest of them."""
    at_node, together = rows.block.route(rules.cuts), rules
    for top in tops:
        if len(at_node[top]):
            part = rows.take(at_node[top])
            size = len({rules.ids[n] for n in leaves_of(rules.cuts, top) if len(at_node[n])})
            within = replace(limits.below(top, part.weight / rows.weight), max_leaves=size)
            tree = grow_as_sized(part, within, settings)
            yield _grafted(rules, top, tree, part)
            if not any(is_below(top // 2, other) for other in tops):
                together = _grafted(together, top, tree, part)
    yield together


def _grafted(rules: Rules, top: int, tree: BinnedTree, rows: RowsInMemory) -> Rules:
    """`rows` are those at `top`. New clusters take the ids of the old ones they overlap most."""
    block = rows.block
    old_ids, old = np.unique(rules.labels(block), return_inverse=True)
    shared = np.zeros((len(old_ids), tree.n_clusters))
    np.add.at(shared, (old, block.labels(tree.cuts, tree.clusters)), block.row_weights)
    shared *= shared > MIN_JACCARD * (
        shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    )
    pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
    ids = {int(new): int(old_ids[old]) for old, new in pairs if shared[old, new]}
    unmatched = [cluster for cluster in range(tree.n_clusters) if cluster not in ids]
    ids |= {cluster: rules.next_id + i for i, cluster in enumerate(unmatched)}
    return rules.replaced(top, tree.cuts, {leaf: ids[c] for leaf, c in tree.clusters.items()})
