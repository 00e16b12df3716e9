"""Stopping rules for tree growth, and a random forest's feature subsampling."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.model.tree import ROOT
from aamrt_spark.settings import Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import SquaredError
from aamrt_spark.tree.splitter import NOISE, TIE


@dataclass(frozen=True)
class FeatureDraw:
    """The `count` features that each node of one tree in a forest may split on."""

    count: int
    seed: int
    tree: int

    def at(self, node: int, n_features: int) -> np.ndarray:
        """A feature mask. Consecutive trees take disjoint parts of one shuffle, for even cover."""
        shuffle, turn = divmod(self.tree, n_features // self.count)
        rng = np.random.default_rng([self.seed, shuffle, node])
        return rng.permutation(n_features) // self.count == turn


@dataclass(frozen=True)
class Limits:
    """`min_leaf` and `min_split` are shares of all rows; `min_gain` and `alpha`, of their error.

    With a `plateau`, a threshold goes in the middle of those within that share of the best gain.
    """

    max_leaves: int
    max_depth: int
    min_leaf: float = 0.0
    min_gain: float = 0.0
    alpha: float = 0.0
    min_split: float = 0.0
    draw: FeatureDraw | None = None
    plateau: float = 0.0

    @classmethod
    def of(cls, settings: Settings, n_rows: float, max_leaves: int) -> "Limits":
        """Convert the settings' row counts to shares of the total weight.

        The minimum sizes, one row per leaf and two per split, always hold. They become 0, since as
        shares they would rule out rows with small weights.
        """
        leaf, split = settings.min_leaf_size, settings.min_split_size
        min_leaf = leaf if leaf < 1 else (leaf > 1) * leaf / n_rows
        min_split = (split > 2) * split / n_rows
        return cls(max_leaves, settings.depth_limit, min_leaf, settings.min_gain, 0.0, min_split)

    def enforce(self, grown: BinnedTree, criterion: SquaredError) -> BinnedTree:
        """The tree without the splits that divide too few rows or gain too little."""
        moments, root = grown.moments, grown.moments[ROOT]
        least_side = max(self.min_leaf * (1 - TIE), NOISE) * root.weight
        least_gain = self.min_gain * criterion.error(root) * (1 - TIE)

        def allowed(node: int) -> bool:
            return (
                min(moments[2 * node].weight, moments[2 * node + 1].weight) >= least_side
                and moments[node].weight >= self.min_split * root.weight * (1 - TIE)
                and (not least_gain or grown.gain(node, criterion) >= least_gain)
            )

        return grown.subtree({node for node in grown.cuts if allowed(node)})
