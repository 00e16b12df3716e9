"""How stable a tree is: whether trees grown on random halves of the rows agree with it."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from aamrt_spark.guides.choice import shared_rows
from aamrt_spark.report.words import counted
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.rows import RowsInMemory

_HALVINGS = 3
_WORDS = ((0.9, "stable"), (0.75, "fairly stable"), (0.0, "not stable"))


class Halves:
    """`grow` returns trees by their number of clusters."""

    def __init__(
        self,
        rows: RowsInMemory,
        grow: Callable[[RowsInMemory], Mapping[int, BinnedTree]],
        seed: int,
    ) -> None:
        self._block, rng = rows.block, np.random.default_rng(seed)
        orders = (rng.permutation(len(rows.block)) for _ in range(_HALVINGS))
        halves = (np.sort(half) for order in orders for half in np.array_split(order, 2))
        self._trees = [grow(rows.take(h)) for h in halves]

    def stability(self, tree: BinnedTree) -> float:
        """The mean share of rows that a half's tree puts in the matching cluster."""
        labels, size = self._block.labels(tree.cuts, tree.clusters), tree.n_clusters
        others = (trees.get(size, trees[max(trees)]) for trees in self._trees)
        kept = [
            shared_rows(labels, self._block.labels(t.cuts, t.clusters))[0].sum() for t in others
        ]
        return float(np.mean(kept) / len(labels))

    def sentence(self, tree: BinnedTree) -> str:
        rows = counted(len(self._block) // 2, "random row")
        return stability_sentence("segments", self.stability(tree), f"trees grown on {rows}")


def stability_sentence(noun: str, share: float, subject: str) -> str:
    share = math.floor(100 * share + 1e-9) / 100
    word = next(word for least, word in _WORDS if share >= least)
    return f"The {noun} are {word}: {subject} put {share:.0%} of the rows in the same one."
