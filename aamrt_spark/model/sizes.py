"""The smaller and larger models that a fit can be pruned or extended to.

With one leaf per cluster they are the best subtrees. A cluster of several leaves is no subtree,
so those models shrink by merging clusters. An outcome has its part in choosing a subtree, but the
errors that are reported are the features'.
"""

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes, ward_merges
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.model.pruning import Subtrees, size_at, weakest_link_path
from aamrt_spark.model.tree import Tree, leaves_of


class Sizes:
    """`errors[k - 1]` is the error with k clusters. Below `fewest`, they straddle a first split."""

    def __init__(self, fit: Fit) -> None:
        self._tree, self._larger = fit.tree, fit.larger_tree or fit.tree
        self._merges, self.fewest = None, len(fit.first_splits) + 1
        if len(fit.tree.leaves) > fit.tree.n_clusters:
            clusters = cluster_nodes(fit.tree, fit.targets)
            self._merges = ward_merges(clusters, fit.targets, list(fit.parts.values()))
            own = sum(node.error for node in clusters)
            self.errors = np.cumsum([own, *(added for _, _, added in self._merges)])[::-1]
        else:
            errors = _errors_as_grown(self._larger, fit.outcome)
            self._below = Subtrees(errors, fit.tree.splits, forced=fit.first_splits)
            parts = Subtrees(errors, fit.first_splits).errors[:-1]
            self._above = Subtrees(errors, self._larger.splits, forced=fit.tree.splits)
            above = self._above.errors[fit.tree.n_clusters :]
            self.errors = np.concatenate([parts, self._below.errors[len(parts) :], above])
        self.alphas = weakest_link_path(self.errors)
        if self._merges is None and fit.outcome and fit.outcome.weight:
            for size in range(self.fewest, len(self.errors) + 1):
                leaves = leaves_of(self._splits(size))
                self.errors[size - 1] = sum(self._larger.nodes[leaf].error for leaf in leaves)
        total = self.errors[0]
        self.relative_errors = self.errors / total if total > 0 else np.ones(len(self.errors))

    def size_at(self, alpha: float) -> int:
        return max(self.fewest, size_at(self.alphas, alpha))

    def tree(self, n_clusters: int) -> Tree:
        if self._merges is None:
            return self._larger.subtree(self._splits(n_clusters))
        groups = self._tree.positions
        for kept, absorbed, _ in self._merges[: self._tree.n_clusters - n_clusters]:
            groups = {leaf: kept if group == absorbed else group for leaf, group in groups.items()}
        return self._tree.regrouped(groups)

    def _splits(self, size: int) -> set[int]:
        return (self._below if size <= self._tree.n_clusters else self._above).splits(size)


def _errors_as_grown(tree: Tree, outcome: Outcome | None) -> dict[int, float]:
    if not (outcome and outcome.nodes):
        return {number: node.error for number, node in tree.nodes.items()}
    rest = 1 - outcome.weight
    return {n: rest * node.error + outcome.nodes[n].error for n, node in tree.nodes.items()}
