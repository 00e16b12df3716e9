"""Samples that favour the rows that matter to a search, weighted to stand for all rows."""

import numpy as np

from aamrt_spark.backends.executor.block import Block, concatenate
from aamrt_spark.model.tree import ROOT
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.rows import RowsInMemory

_MIN_SAMPLED = 5  # with fewer of its rows in the sample, a leaf was as good as missed
_MAX_SCALING_RATIO = 1.25  # between a factor from the sample and that from all rows


def importance_weights(tree: BinnedTree, rows: RowsInMemory) -> np.ndarray:
    """How much each row matters: far-off rows and the rows of small leaves matter most."""
    block = rows.block
    labels = block.labels(tree.cuts, tree.clusters)
    offsets = deviations(block, rows.criterion, tree.centres(rows.criterion)[labels])
    weights = block.row_weights
    errors = weights * np.einsum("ij,ij->i", offsets, offsets)
    evenly = weights / np.bincount(labels, weights)[labels] / tree.n_clusters
    return errors / (errors.sum() or 1) + evenly + weights / weights.sum()


def importance_sample(
    rows: RowsInMemory, importance: np.ndarray, size: int, seed: int
) -> RowsInMemory:
    """About `size` rows. A larger size includes a smaller one."""
    if len(importance) <= 1.25 * size:
        return rows
    chances = np.minimum(1.0, importance * (size / importance.sum()))
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(importance)) < chances)
    return RowsInMemory(rows.block.take(kept, 1 / chances[kept]), rows.criterion)


def augment_sample(
    sample: RowsInMemory, greedy: BinnedTree, sampled_factors: np.ndarray
) -> RowsInMemory | None:
    """The sample, with examples from the leaves of `greedy` that it missed.

    None if it did not mislead: it missed no leaf, and `sampled_factors` were near the true ones.
    """
    block, factors = sample.block, sample.criterion.factors
    at_node, scale = block.route(greedy.cuts), block.weight / greedy.moments[ROOT].weight
    missed = [leaf for leaf in greedy.leaves if len(at_node[leaf]) < _MIN_SAMPLED]
    larger, smaller = np.maximum(sampled_factors, factors), np.minimum(sampled_factors, factors)
    if not missed and np.all(larger <= _MAX_SCALING_RATIO * smaller):
        return None
    parts = [block.take(at_node[leaf]) for leaf in greedy.leaves if leaf not in missed]
    for leaf in missed:
        examples = greedy.examples[leaf]
        count = len(examples.values)
        weights = np.full(count, scale * greedy.moments[leaf].weight / count)
        parts.append(Block(block.encoding, examples.bins, examples.values, weights))
    return RowsInMemory(concatenate(parts), sample.criterion)
