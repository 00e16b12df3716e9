"""Convert grown trees to ensemble members, and those to a model's `Ensemble`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aamrt_spark.model.contributions import importance
from aamrt_spark.model.fit import Ensemble
from aamrt_spark.model.scoring import leaf_means
from aamrt_spark.model.tree import Tree
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.stats.resamples import Member
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.criterion import SquaredError


def member_of(grown: BinnedTree, tree: Tree, criterion: SquaredError, rate: float = 1.0) -> Member:
    return Member(grown.cuts, np.array(list(leaf_means(tree, criterion.targets, rate).values())))


def ensemble_of(
    trees: Sequence[Tree], selection: Selection, shares: Sequence[float], **figures: Any
) -> Ensemble:
    """`shares` weigh the trees' importances, which replace the gains at their nodes."""
    each = [importance(tree, selection.features) for tree in trees]
    removed, potential = map(tuple, np.tensordot(shares, each, 1).tolist())
    kept = (Tree({n: replace(node, gains=()) for n, node in t.nodes.items()}) for t in trees)
    return Ensemble(
        "forest" if selection.settings.is_forest else "boosting",
        len(trees),
        tuple(kept) if selection.settings.predicts else (),
        removed=removed,
        importance=potential,
        **figures,
    )
