"""Moving the outcome from a new model's targets, where scans count it, to its own record."""

from dataclasses import replace

from aamrt_spark.learn.outcome.counting import counted
from aamrt_spark.learn.outcome.holdout import checksum
from aamrt_spark.learn.outcome.steering import Steering
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT, Node, Tree
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.rows import RowsInMemory


def with_outcome_apart(
    fit: Fit, tree: BinnedTree, sample: RowsInMemory, selection: Selection
) -> Fit:
    """`tree` is the model's largest."""
    if not (column := selection.outcome):
        return fit
    weight = column.record.weight
    steering = Steering(sample, selection) if weight and tree.cuts else None
    at_node = sample.block.route(tree.cuts)
    seen = steering.seen if steering else None
    outcome = counted(column, tree.moments, sample.block, at_node, seen)
    if steering:
        whole = weight * (fit.tree.nodes[ROOT].error or 1.0)
        shares = steering.error_shares(tree.cuts).items()
        nodes = {n: replace(outcome.nodes[n], error=whole * share) for n, share in shares}
        own = checksum(sample.block, selection, steering.seen)
        may_be_seen = outcome.may_be_seen or outcome.seen_rows not in (0, own)
        nodes = dict(sorted(nodes.items()))
        outcome = replace(outcome, nodes=nodes, seen_rows=own, may_be_seen=may_be_seen)
    n_channels = fit.targets[-1].n_channels

    def without(node: Node) -> Node:
        return replace(
            node, present=node.present[:-1], mean=node.mean[: len(node.mean) - n_channels]
        )

    def of_features(own: Tree) -> Tree:
        return Tree({number: without(node) for number, node in own.nodes.items()})

    return replace(
        fit,
        targets=fit.targets[:-1],
        tree=of_features(fit.tree),
        larger_tree=fit.larger_tree and of_features(fit.larger_tree),
        sampled_above={number: shares[:-1] for number, shares in fit.sampled_above.items()},
        outcome=outcome,
    )
