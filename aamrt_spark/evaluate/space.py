"""Rows as points in a model's scaled space, where squared distance is its error.

As in a fit, a missing value adds nothing to an error or to the distance from a centre.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT
from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.encoder import encode
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.tree.criterion import SquaredError


class Space:
    def __init__(
        self, targets: Sequence[Target], columns: Sequence[str], row_weights: Feature | None = None
    ) -> None:
        """`columns` are the table's, which may have NULLs and categories that the fit never saw."""
        self.names = find_columns([target.feature.name for target in targets], columns)
        targets = tuple(
            replace(target, feature=replace(target.feature, name=name), pooled=target.is_nominal)
            for target, name in zip(targets, self.names, strict=True)
        )
        nullable = tuple(range(len(targets)))
        self.encoding = Encoding(targets=targets, nullable=nullable, row_weights=row_weights)
        self.criterion = SquaredError(self.encoding, targets)

    def encode(self, sample: pa.Table) -> Block:
        block = encode(self.encoding, sample)
        self.refuse_overflow(block.squares)
        return block

    def refuse_overflow(self, squares: np.ndarray) -> None:
        """`squares` is (..., n_values): of rows, or their sums."""
        lines = squares.reshape(-1, self.encoding.n_values)
        is_finite = np.isfinite(lines[:, self.encoding.channels]).all(axis=0)
        if not is_finite.all():
            name = self.names[self.encoding.owners[is_finite.argmin()]]
            raise AamrtError(
                f"Column {name!r} has a value that is infinite or too large to square. "
                "Replace it, or make it missing."
            )

    def points(self, sample: pa.Table) -> np.ndarray:
        """(rows, channels): squared distances are errors, and NaN is missing."""
        values = self.encode(sample).values
        scaled = values[:, self.encoding.channels] * np.sqrt(self.criterion.factors)
        return np.where(self.encoding.present(values) > 0, scaled, np.nan)


class FittedCentres:
    """A model's own `means`, (clusters, channels), in those of its columns that a table has."""

    def __init__(self, fit: Fit, columns: Sequence[str], row_weights: Feature | None) -> None:
        available = {name.casefold() for name in columns}
        kept = [target.feature.name.casefold() in available for target in fit.targets]
        self.space = Space(list(compress(fit.targets, kept)), columns, row_weights)
        nodes, root = cluster_nodes(fit.tree, fit.targets), fit.tree.nodes[ROOT]
        means, owners = np.array([node.mean for node in nodes]), target_of_channel(fit.targets)
        parts = [np.zeros((len(nodes), 0))]
        for position, target in zip(np.flatnonzero(kept), self.space.encoding.targets, strict=True):
            own = means[:, owners == position]  # which may lack the channel for new categories
            parts.append(np.pad(own, ((0, 0), (0, target.n_channels - own.shape[1]))))
        self.means, self.factors = np.hstack(parts), self.space.criterion.factors
        self.errors_per_row = np.array([node.error / node.size for node in nodes])
        self.error_per_row = sum(node.error for node in nodes) / root.size
        self.total_per_row = root.error / root.size


def impute_means(points: np.ndarray) -> np.ndarray:
    """Centred, with each missing value at its column's mean: for methods that take no NaN."""
    counts = np.maximum((~np.isnan(points)).sum(axis=0), 1)
    return np.nan_to_num(points - np.nansum(points, axis=0) / counts)
