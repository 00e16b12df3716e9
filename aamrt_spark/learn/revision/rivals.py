"""New rules of the same size, to set against the old."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from aamrt_spark.learn.clustering import tree_on_sample
from aamrt_spark.learn.policy import with_useful_leaves
from aamrt_spark.learn.revision.judge import Judge
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.revision.thresholds import GONE
from aamrt_spark.learn.search.following import as_target
from aamrt_spark.learn.search.steady import grow_as_sized
from aamrt_spark.model.clusters import MIN_JACCARD
from aamrt_spark.model.tree import ROOT, is_below
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory


def rivals_of(
    rules: Rules, rows: RowsInMemory, selection: Selection, has_shapes: bool
) -> tuple[list[Rules], Judge | None]:
    """The rules with a branch grown again, and the tree that a fit would grow.

    If that follows a guide, as the old tree did, it is the only rival, with a judge by the guide.
    """
    settings, rivals = selection.settings, []
    limits = Limits.of(settings, selection.roles.n_rows, len(rules.clusters))
    labels, at_node = rules.labels(rows.block), rows.block.route(rules.cuts)
    for top in sorted(filter(partial(_is_free, rules), rules.cuts)):
        part = rows.take(at_node[top])
        sizes = np.bincount(labels[at_node[top]], part.block.row_weights)
        if (size := int(np.sum(sizes >= GONE * rows.weight))) < 2:
            continue
        if top == ROOT and settings.clusters:
            tree, followed = tree_on_sample(rows, selection, size)
            if followed and has_shapes:
                labelled = as_target(*followed.sample.labelled_rows(followed.labels))
                criterion = SquaredError(labelled.block.encoding, labelled.criterion.targets)
                judge = Judge(RowsInMemory(labelled.block, criterion))
                return [_grafted(rules, ROOT, tree, rows)], judge
        else:
            within = with_useful_leaves(limits, settings).below(top, part.weight / rows.weight)
            tree = grow_as_sized(part, replace(within, max_leaves=size), settings)
        rivals.append(_grafted(rules, top, tree, part))
    return rivals, None


def _is_free(rules: Rules, top: int) -> bool:
    """Whether all below a node may change: no edit lies there, and no cluster reaches outside."""
    inside = {c for leaf, c in rules.ids.items() if is_below(leaf, top)}
    outside = {c for leaf, c in rules.ids.items() if not is_below(leaf, top)}
    cuts = {cut for node, cut in rules.cuts.items() if is_below(node, top)}
    return not (inside & (outside | rules.whole) or cuts & (rules.pinned | rules.first))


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
