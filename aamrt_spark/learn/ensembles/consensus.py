"""Consensus clustering: summarise a forest as one tree. Runs on the driver.

Each sampled row is replaced by the mean of its leaves' centres over all trees. That keeps what the
trees agree on and averages away the rest, and the usual search then clusters those rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.learn.ensembles.forest import grow_forest
from aamrt_spark.learn.search.candidates import SearchConfig, propose
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Ensemble
from aamrt_spark.model.tree import leaves_of
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.resampling import predict
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.expressions import Leaf
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.resamples import Member
from aamrt_spark.stats.steps import Progress, run, together
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

MAX_CLUSTERS = 100
_LEAVES_PER_CLUSTER = 3  # with one, the trees' own greedy errors would carry over


def consensus(
    data: TrainingData, selection: Selection, config: SearchConfig, progress: Progress
) -> tuple[BinnedTree, Ensemble]:
    if config.n_clusters > MAX_CLUSTERS:
        raise AamrtError(f"A consensus has at most {MAX_CLUSTERS} clusters. Lower n_clusters.")
    limits = replace(config.limits, max_leaves=_LEAVES_PER_CLUSTER * config.n_clusters)
    forest = grow_forest(data, selection, limits, progress)
    progress("finding their consensus")
    smoothed = _smooth(data.sample, forest.members)
    tree = grow_below({}, smoothed, config.leaf_each)
    if tree.cuts:
        tree = propose(smoothed, config, tree.cuts)[0]

    checks = [measure(tree.cuts, tree.groups), forest.evaluate(data, selection)]
    measured, ensemble = run(together(checks), data.rows)
    tree = config.limits.enforce(measured, data.rows.criterion)
    clusters = Leaf(tree.cuts, tree.clusters)
    leaves = (Leaf.each(member.cuts, leaves_of(member.cuts)) for member in forest.members)
    overlaps = data.rows.answer([MomentsRequest([clusters, each], ()) for each in leaves])
    confidence = _confidence(np.hstack([overlap.weights for overlap in overlaps]))
    return tree, replace(ensemble, confidence=tuple(confidence.tolist()))


def _smooth(rows: RowsInMemory, members: Sequence[Member]) -> RowsInMemory:
    block, values = rows.block, rows.block.values.copy()
    predicted = sum(predict(member, block) for member in members) / len(members)
    values[:, block.encoding.channels] = predicted * rows.criterion.present(values)
    return RowsInMemory(Block(block.encoding, block.bins, values, block.weights), rows.criterion)


def _confidence(shared: np.ndarray) -> np.ndarray:
    """`shared` is (clusters, leaves). A leaf votes for the cluster of most of its rows."""
    agreeing = shared * (shared.argmax(axis=0) == np.arange(len(shared))[:, None])
    return agreeing.sum(axis=1) / shared.sum(axis=1)
