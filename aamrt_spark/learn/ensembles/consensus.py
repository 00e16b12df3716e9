"""The clustering that a forest agrees on, as one tree. Runs on the driver.

Two rows are alike as often as the trees put them in one leaf. k-means under that likeness groups
the sample, and the usual search finds the tree that follows each row's votes for those groups best.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from aamrt_spark.learn.blocks import Block
from aamrt_spark.learn.criterion import SquaredError
from aamrt_spark.learn.ensembles.forest import grow_forest
from aamrt_spark.learn.ensembles.tasks import Member, OverlapRequest
from aamrt_spark.learn.grower import grow_below
from aamrt_spark.learn.grown import Grown, measure
from aamrt_spark.learn.search.centres import k_means_labels
from aamrt_spark.learn.search.proposing import Goal, propose
from aamrt_spark.learn.selection import Selection
from aamrt_spark.learn.source import Source
from aamrt_spark.learn.steps import Progress, RowsInMemory, asking, run, together
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Ensemble
from aamrt_spark.model.targets import Target

MOST_CLUSTERS = 100
_MOST_ROWS = 20_000
_STARTS = 10


def consensus(
    source: Source, selection: Selection, goal: Goal, progress: Progress
) -> tuple[Grown, Ensemble]:
    if goal.n_clusters > MOST_CLUSTERS:
        raise AamrtError(f"A consensus has at most {MOST_CLUSTERS} clusters. Lower n_clusters.")
    limits = replace(goal.limits, max_leaves=SPARE * goal.n_clusters)
    forest = grow_forest(source, selection, limits, progress)
    progress("finding their consensus")
    block = source.block
    block = block.take(np.random.default_rng(goal.seed).permutation(len(block))[:_MOST_ROWS])
    voted = _as_rows(block, _votes(block, forest.members, goal))
    tree = grow_below({}, voted, goal.leaf_each)
    if tree.cuts:
        tree = propose(voted, goal, tree.cuts)[0]

    checks = [measure(tree.cuts, tree.groups), forest.judged(source, selection)]
    measured, ensemble = run(together(checks), source.rows)
    tree = goal.limits.applied_to(measured, source.rows.criterion)
    shared = run(asking(OverlapRequest(forest.members, tree.cuts, tree.clusters)), source.rows)
    shares = shared / shared.sum(axis=2, keepdims=True)
    confidence = np.square(shares).sum(axis=2).mean(axis=0)
    return tree, replace(ensemble, confidence=tuple(confidence.tolist()))


SPARE = 1


def _votes(block: Block, members: Sequence[Member], goal: Goal) -> np.ndarray:
    """(rows, groups): each group's share of the row's leaf, averaged over the trees."""
    firsts = np.cumsum([0, *(len(member.means) for member in members)])
    leaves = np.column_stack([member.leaves(block) for member in members]) + firsts[:-1]
    starts = np.arange(0, leaves.size + 1, len(members))
    in_leaf = sparse.csr_matrix((np.ones(leaves.size), leaves.ravel(), starts))
    labels = k_means_labels(in_leaf, block.weights, goal.n_clusters, goal.seed, _STARTS)[0]
    weights = in_leaf.T @ (np.eye(labels.max() + 1)[labels] * block.row_weights[:, None])
    totals = weights.sum(axis=1, keepdims=True)
    return in_leaf @ (weights / np.where(totals > 0, totals, 1)) / len(members)


def _as_rows(block: Block, votes: np.ndarray) -> RowsInMemory:
    """The same rows and features, with the votes as their targets."""
    targets = tuple(Target(Feature(str(group), "float64")) for group in range(votes.shape[1]))
    encoding = replace(block.encoding, targets=targets, gappy=(), projection=None)
    values = np.column_stack([np.ones(len(block)), votes])
    voted = Block(encoding, block.bins, values, block.weights)
    return RowsInMemory(voted, SquaredError(encoding, targets))
