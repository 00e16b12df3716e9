"""The keys and quantities of `stats.expressions`, evaluated on a block."""

import math
from collections.abc import Sequence

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.model.targets import Target
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.kernels import Grouping
from aamrt_spark.numeric.labels import NO_LABEL, Labels, read_labels
from aamrt_spark.numeric.resampling import merge_repeats, predict
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import (
    Category,
    Distance,
    ForestLoss,
    Key,
    Leaf,
    Number,
    Quantity,
    Similarity,
    SquaredDistance,
)

_MAX_RATIO = 1e100  # so that its square is finite


class Evaluator:
    """Remembers the last tree that it routed, and the groups, since requests share both."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._cuts: Cuts | None = None
        self._rows: dict[int, np.ndarray] = {}
        self._groups: dict[Key, Labels] = {}
        self._groupings: dict[Key, Grouping] = {}

    def route(self, cuts: Cuts) -> dict[int, np.ndarray]:
        if cuts is not self._cuts:
            self._cuts, self._rows = cuts, self.block.route(cuts)
        return self._rows

    def groups(self, key: Key) -> Labels:
        if isinstance(key, Category):
            column, n_listed = self.block.column(key.feature), len(key.feature.categories)
            codes = column.codes(key.feature.categories)
            return Labels(
                range(key.n_groups), np.where(codes < 0, n_listed + column.missing, codes)
            )
        if key not in self._groups:
            self._groups[key] = (
                self._leaves(key) if isinstance(key, Leaf) else read_labels(key, self.block.table)
            )
        return self._groups[key]

    def grouping(self, keys: Sequence[Key], axes: Sequence[Labels]) -> Grouping:
        """A group for each combination of the keys' own, which `axes` has, the last fastest."""
        if len(keys) == 1 and keys[0] in self._groupings:
            return self._groupings[keys[0]]
        groups = axes[0].codes if axes else None
        for axis in axes[1:]:
            assert groups is not None
            left_out = (groups < 0) | (axis.codes < 0)
            groups = groups * len(axis.values) + axis.codes
            groups[left_out] = NO_LABEL
        grouping = Grouping(self.block, groups, math.prod(len(axis.values) for axis in axes))
        if len(keys) == 1 and keys[0] in self._groups:
            self._groupings[keys[0]] = grouping
        return grouping

    def quantity(self, quantity: Quantity) -> np.ndarray:
        """(rows, width)."""
        if isinstance(quantity, Number):
            return self._number(quantity)
        if isinstance(quantity, ForestLoss):
            return _forest_loss(self.block, quantity)
        return self._distance(quantity)[:, None]

    def _leaves(self, key: Leaf) -> Labels:
        codes, rows = np.full(len(self.block), NO_LABEL, dtype=np.int32), self.route(key.cuts)
        for leaf, group in key.groups.items():
            codes[rows[leaf]] = group
        return Labels(range(key.n_groups), codes)

    def _number(self, number: Number) -> np.ndarray:
        column = self.block.column(number.feature)
        offsets = np.empty(len(self.block))
        Target(column.feature, centre=number.centre, unit=number.unit).write_channels(
            column, offsets[None]
        )
        counted = np.isfinite(offsets**2) & ~column.missing
        offsets[~counted] = 0.0
        return np.column_stack([counted, offsets, column.missing])

    def _distance(self, distance: SquaredDistance) -> np.ndarray:
        block = self.block
        groups = self.groups(distance.key).codes if distance.key else 0
        centres = distance.centres[groups]
        squared = _squared_errors(block.encoding, block.values, centres, distance.factors)
        if isinstance(distance, Similarity):
            return 1 / (1 + np.minimum(squared / distance.scales[groups], _MAX_RATIO) ** 2)
        return np.sqrt(squared) if isinstance(distance, Distance) else squared


def _squared_errors(
    encoding: Encoding, values: np.ndarray, predicted: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    squares = np.square(values[:, encoding.channels] - predicted)
    return squares * encoding.present(values) @ factors


def _forest_loss(block: Block, forest: ForestLoss) -> np.ndarray:
    """Each copy of a repeated row is out of other trees' bags, and the row takes their average."""
    encoding, merged = block.encoding, merge_repeats(block, forest.bootstraps[0].repeats)
    copies = block.take(merged.copy_rows)
    by_all, by_others = np.zeros((2, len(copies), len(encoding.owners)))
    n_others = np.zeros((len(copies), 1))
    for member, bootstrap in zip(forest.members, forest.bootstraps, strict=True):
        predicted, left_out = predict(member, copies), merged.draws(bootstrap)[:, None] == 0
        by_all += predicted
        by_others += predicted * left_out
        n_others += left_out

    def loss(predicted: np.ndarray) -> np.ndarray:
        if not forest.misclassified:
            return _squared_errors(encoding, copies.values, predicted, forest.factors)
        indicators = copies.values[:, encoding.channels]
        return indicators.sum(axis=1) - indicators[np.arange(len(copies)), predicted.argmax(axis=1)]

    has_oob = (n_others[:, 0] > 0) * encoding.present(copies.values).any(axis=1)
    oob_loss = loss(by_others / np.maximum(n_others, 1)) * has_oob
    of_copies = loss(by_all / len(forest.members)), oob_loss, has_oob
    sums = np.column_stack([np.bincount(merged.copy_rows, v, len(block)) for v in of_copies])
    return sums[merged.owners] / merged.n_sampled[merged.owners, None]
