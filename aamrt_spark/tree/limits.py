"""Stopping rules and constraints for tree growth, and a forest's feature subsampling."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from aamrt_spark.binning.cuts import Cuts, tested_above
from aamrt_spark.model.tree import ROOT, depth_of
from aamrt_spark.settings import Settings
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import GainRatio, Gains, SquaredError
from aamrt_spark.tree.plainness import NEAR_EQUAL, TIES_ONLY
from aamrt_spark.tree.splitter import NOISE, TIE

_READABLE_COLUMNS = 5  # in one rule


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
    `plainness` is the share of its gain that a split pays for each further thing to read. A tree
    begins with the cuts of `frame`, whatever the other limits say. A rule tests at most
    `max_columns` features, and a new cut is on `only` that one. A tree that `peels` takes small
    groups off first.
    """

    max_leaves: int
    max_depth: int
    min_leaf: float = 0.0
    min_gain: float = 0.0
    alpha: float = 0.0
    min_split: float = 0.0
    draw: FeatureDraw | None = None
    plateau: float = 0.0
    plainness: float = 0.0
    frame: Cuts = field(default_factory=dict)
    max_columns: int | None = None
    only: int | None = None
    peels: bool = False

    @classmethod
    def of(cls, settings: Settings, n_rows: float, max_leaves: int) -> "Limits":
        """Convert the settings' row counts to shares of the total weight.

        The minimum sizes, one row per leaf and two per split, always hold. They become 0, since as
        shares they would rule out rows with small weights.
        """
        leaf, split = settings.min_leaf_size or 0, settings.min_split_size
        min_leaf = leaf if leaf < 1 else (leaf > 1) * leaf / n_rows
        min_split = (split > 2) * split / n_rows
        is_searched = settings.clusters and settings.search == "refined"
        is_presented = is_searched and settings.sizing == "useful"
        return cls(
            max_leaves,
            settings.depth_limit,
            min_leaf,
            settings.min_gain,
            min_split=min_split,
            plainness=NEAR_EQUAL if is_presented else TIES_ONLY * is_searched,
            max_columns=_READABLE_COLUMNS if is_presented and settings.max_depth is None else None,
        )

    def gains(self, criterion: SquaredError) -> Gains:
        return GainRatio(criterion) if self.peels else criterion

    def below(self, node: int, share: float) -> "Limits":
        """For a tree that is grown by itself at a node, which has that `share` of the rows."""
        depth = depth_of(node)
        return replace(
            self,
            max_depth=self.max_depth - depth,
            min_leaf=self.min_leaf / share,
            min_split=self.min_split / share,
            min_gain=self.min_gain / share,
            frame={},
            max_columns=self.max_columns and max(1, self.max_columns - min(depth, 2)),
        )

    def allowed(self, tested: Collection[int], n_features: int) -> np.ndarray | None:
        """The features that a cut may use below those `tested`, as a mask; None for all."""
        if self.only is not None:
            return np.arange(n_features) == self.only
        is_full = self.max_columns is not None and len(tested) >= self.max_columns
        return np.isin(np.arange(n_features), list(tested)) if is_full else None

    def is_readable(self, cuts: Cuts, node: int) -> bool:
        """Whether the rules of a node's children test few enough columns."""
        return self.max_columns is None or len(tested_above(cuts, 2 * node)) <= self.max_columns

    def enforce(self, grown: BinnedTree, criterion: SquaredError) -> BinnedTree:
        """The tree without the splits that divide too few rows, gain too little or lie too deep."""
        moments, root = grown.moments, grown.moments[ROOT]
        least_side = max(self.min_leaf * (1 - TIE), NOISE) * root.weight
        least_gain = self.min_gain * criterion.error(root) * (1 - TIE)

        def allowed(node: int) -> bool:
            return node in self.frame or (
                min(moments[2 * node].weight, moments[2 * node + 1].weight) >= least_side
                and moments[node].weight >= self.min_split * root.weight * (1 - TIE)
                and (not least_gain or grown.gain(node, criterion) >= least_gain)
                and self.is_readable(grown.cuts, node)
            )

        return grown.subtree({node for node in grown.cuts if allowed(node)})
