"""Whether a few outliers hold much of a tree's error."""

import numpy as np

from aamrt_spark.model.findings import Outliers
from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.block import BAND_CELLS
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.geometry import deviations
from aamrt_spark.tree.rows import RowsInMemory

_OUTLIER_ROW_SHARE = 0.02  # of the rows
_OUTLIER_ERROR_SHARE = 0.4  # of the error


def dominant_outliers(tree: BinnedTree, sample: RowsInMemory) -> Outliers | None:
    """Those in the smallest leaves, or the sample's furthest rows."""
    criterion, root = sample.criterion, tree.moments[ROOT]
    total, centre = criterion.error(root), criterion.means(root.sums)
    if total == 0:
        return None
    n_rows, in_leaves = 0, np.zeros(len(centre))
    for leaf in sorted((tree.moments[leaf] for leaf in tree.leaves), key=lambda m: m.n_rows):
        n_rows += leaf.n_rows
        if n_rows <= _OUTLIER_ROW_SHARE * root.n_rows:
            shift = criterion.present(leaf.sums) * (criterion.means(leaf.sums) - centre) ** 2
            in_leaves += (criterion.channel_errors(leaf) + shift) * criterion.factors / total
    block = sample.block
    bands = np.array_split(np.arange(len(block)), 1 + block.values.size // BAND_CELLS)
    offsets = (deviations(block.take(rows), criterion, centre) for rows in bands)
    errors = np.concatenate([np.einsum("ij,ij->i", band, band) for band in offsets])
    furthest = block.take(np.argsort(-errors)[: int(_OUTLIER_ROW_SHARE * len(errors))])
    in_sample = (deviations(furthest, criterion, centre) ** 2).sum(axis=0) / (errors.sum() or 1)
    by_target = np.bincount(criterion.encoding.owners, max(in_leaves, in_sample, key=np.sum))
    if by_target.sum() < _OUTLIER_ERROR_SHARE:
        return None
    worst = [
        i for i in np.argsort(-by_target, kind="stable")[:3] if by_target[i] > by_target.max() / 3
    ]
    columns = tuple(criterion.targets[i].feature for i in worst)
    return Outliers(columns, _OUTLIER_ROW_SHARE, float(by_target.sum()))
