"""Splits in terms of bins, as a tree has them while it grows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from aamrt_spark.model.tree import ROOT, depth_of, is_below

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Cut:
    """`left[b]` says whether bin b of the feature goes left. The last bin is for missing rows."""

    feature: int
    left: np.ndarray


Cuts = Mapping[int, Cut]  # a tree: the cut at each internal node


def tested_above(cuts: Cuts, node: int) -> set[int]:
    """The features in the rule that leads to a node."""
    return {cuts[node >> up].feature for up in range(1, node.bit_length())}


def moved_below(new_top: int, by_node: Mapping[int, T], top: int = ROOT) -> dict[int, T]:
    """What is at and below `top`, numbered as it would be at `new_top`."""
    return {
        node + (new_top - top << depth_of(node) - depth_of(top)): value
        for node, value in by_node.items()
        if is_below(node, top)
    }


def ordered_cut(feature: int, last_left: int, missing_goes_left: bool, n_bins: int) -> Cut:
    left = np.arange(n_bins) <= last_left
    left[-1] = missing_goes_left
    return Cut(feature, left)
