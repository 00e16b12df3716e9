"""Splits in terms of bins, as a tree has them while it grows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Cut:
    """`left[b]` says whether bin b of the feature goes left. The last bin is for missing rows."""

    feature: int
    left: np.ndarray


Cuts = Mapping[int, Cut]  # a tree: the cut at each internal node


def ordered_cut(feature: int, last_left: int, missing_goes_left: bool, n_bins: int) -> Cut:
    left = np.arange(n_bins) <= last_left
    left[-1] = missing_goes_left
    return Cut(feature, left)
