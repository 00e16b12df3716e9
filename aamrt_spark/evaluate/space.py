"""Rows as points in a model's own dissimilarity. Runs on the driver and on executors.

As in a fit, a missing value adds nothing to an error or to the distance from a centre.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.executor.block import Block, Encoding
from aamrt_spark.backends.executor.kernels import Moments, group_sums
from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT
from aamrt_spark.tree.criterion import SquaredError


class Space:
    def __init__(self, targets: Sequence[Target], columns: Sequence[str]) -> None:
        """`columns` are the table's. It may have gaps and categories that the fit never saw."""
        self.names = find_columns([target.feature.name for target in targets], columns)
        targets = tuple(
            replace(target, feature=replace(target.feature, name=name), pooled=target.is_nominal)
            for target, name in zip(targets, self.names, strict=True)
        )
        self.encoding = Encoding(bins=(), targets=targets, nullable=tuple(range(len(targets))))
        self.criterion = SquaredError(self.encoding, targets)

    def encode(self, batch: pa.Table) -> Block:
        block = self.encoding.encode(batch)
        self._blank_unknown_levels(block)
        is_finite = np.isfinite(block.squares[:, self.encoding.channels]).all(axis=0)
        if not is_finite.all():
            name = self.names[self.encoding.owners[is_finite.argmin()]]
            raise AamrtError(
                f"Column {name!r} has a value that is infinite or too large to square. "
                "Replace it, or make it missing."
            )
        return block

    def points(self, block: Block) -> np.ndarray:
        """(rows, channels): squared distances are errors, and NaN is missing."""
        scaled = block.values[:, self.encoding.channels] * np.sqrt(self.criterion.factors)
        return np.where(self.criterion.present(block.values) > 0, scaled, np.nan)

    def _blank_unknown_levels(self, block: Block) -> None:
        """An ordinal level that the fit never saw has no place in the order: it is missing."""
        for position, target in enumerate(self.encoding.targets):
            if target.feature.kind == "ordinal":
                unknown = block.columns[target.feature.name].codes(target.feature.categories) < 0
                block.values[unknown, 1 + np.searchsorted(self.encoding.owners, position)] = 0.0
                block.values[unknown, self.encoding.channels.stop + position] = 1.0


class FittedCentres:
    """A model's own centres, in those of its columns that a table has."""

    def __init__(self, fit: Fit, columns: Sequence[str]) -> None:
        available = {name.casefold() for name in columns}
        kept = [target.feature.name.casefold() in available for target in fit.targets]
        self.space = Space(list(compress(fit.targets, kept)), columns)
        nodes, root = cluster_nodes(fit.tree, fit.targets), fit.tree.nodes[ROOT]
        means, owners = np.array([node.mean for node in nodes]), target_of_channel(fit.targets)
        parts = [np.zeros((len(nodes), 0))]
        for position, target in zip(np.flatnonzero(kept), self.space.encoding.targets, strict=True):
            own = means[:, owners == position]  # which may lack the channel for new categories
            parts.append(np.pad(own, ((0, 0), (0, target.n_channels - own.shape[1]))))
        self._means = np.hstack(parts)
        self.errors_per_row = np.array([node.error / node.size for node in nodes])
        self.error_per_row = sum(node.error for node in nodes) / root.size
        self.total_per_row = root.error / root.size

    def row_errors(self, batch: pa.Table, clusters: np.ndarray) -> np.ndarray:
        return self.space.criterion.row_risks(
            self.space.encode(batch).values, self._means[clusters]
        )


def moments_by_code(block: Block, codes: np.ndarray) -> dict[int, Moments]:
    """For each code from 0 that some row has."""
    order = np.argsort(codes, kind="stable")
    found, starts = np.unique(codes[order], return_index=True)
    groups = np.split(order, starts[1:])
    sums, squares = (group_sums(block, groups, v) for v in (block.values, block.squares))
    return {
        code: Moments(len(groups[i]), sums[i], squares[i])
        for i, code in enumerate(found.tolist())
        if code >= 0
    }


def filled(points: np.ndarray) -> np.ndarray:
    """Centred, with each gap at its column's mean: for methods that cannot take gaps."""
    counts = np.maximum((~np.isnan(points)).sum(axis=0), 1)
    return np.nan_to_num(points - np.nansum(points, axis=0) / counts)
