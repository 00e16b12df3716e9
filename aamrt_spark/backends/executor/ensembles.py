"""What executors do for an ensemble: take residuals, and add up errors and votes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aamrt_spark.backends.executor.block import Block, Cuts, Encoding
from aamrt_spark.backends.executor.kernels import Route
from aamrt_spark.backends.executor.resampling import Bootstrap
from aamrt_spark.model.tree import leaves_of
from aamrt_spark.tree.criterion import SquaredError

_UNROUTED = Route({})


@dataclass(frozen=True, eq=False)
class Member:
    """One tree. `means` is (leaves, channels), its leaves taken from the left."""

    cuts: Cuts
    means: np.ndarray

    def leaves(self, block: Block) -> np.ndarray:
        return block.labels(self.cuts, {leaf: i for i, leaf in enumerate(leaves_of(self.cuts))})

    def predicted(self, block: Block) -> np.ndarray:
        return self.means.take(self.leaves(block), axis=0)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The rows with what `members` predict taken from their targets. A gap stays a gap."""

    members: Sequence[Member]
    criterion: SquaredError

    def applied_to(self, block: Block) -> Block:
        predicted = sum(member.predicted(block) for member in self.members)
        values = block.values.copy()
        values[:, block.encoding.channels] -= predicted * self.criterion.present(values)
        return replace(block, values=values)


@dataclass(frozen=True, eq=False)
class ForestErrorRequest:
    """The risk of the members' mean, that of those that never drew a row, and such rows' weight."""

    members: Sequence[Member]
    bootstraps: Sequence[Bootstrap]
    criterion: SquaredError
    route: Route = _UNROUTED

    def n_bytes(self, encoding: Encoding) -> int:
        return 24

    def gather(self, block: Block, rows: Any) -> Iterator[tuple[None, np.ndarray]]:
        by_all, by_others = np.zeros((2, len(block), len(block.encoding.owners)))
        n_others = np.zeros((len(block), 1))
        for member, bootstrap in zip(self.members, self.bootstraps, strict=True):
            predicted, left_out = member.predicted(block), bootstrap.counts(block)[:, None] == 0
            by_all += predicted
            by_others += predicted * left_out
            n_others += left_out
        risks = self.criterion.row_risks(block.values, by_all / len(self.members))
        oob_risks = self.criterion.row_risks(block.values, by_others / np.maximum(n_others, 1))
        has_target = self.criterion.present(block.values).any(axis=1)
        judged = block.row_weights * (n_others[:, 0] > 0) * has_target
        yield None, np.array([block.row_weights @ risks, judged @ oob_risks, judged.sum()])


@dataclass(frozen=True, eq=False)
class OverlapRequest:
    """For each member, (clusters, leaves): the weight in both a cluster of a tree and a leaf."""

    members: Sequence[Member]
    cuts: Cuts
    clusters: dict[int, int]
    route: Route = _UNROUTED

    def n_bytes(self, encoding: Encoding) -> int:
        return 8 * len(self.clusters) * sum(len(member.means) for member in self.members)

    def gather(self, block: Block, rows: Any) -> Iterator[tuple[None, np.ndarray]]:
        labels, n_clusters = block.labels(self.cuts, self.clusters), max(self.clusters.values()) + 1
        width = max(len(member.means) for member in self.members)
        cells = (labels * width + member.leaves(block) for member in self.members)
        counts = [np.bincount(cell, block.weights, n_clusters * width) for cell in cells]
        yield None, np.reshape(counts, (-1, n_clusters, width)).astype(float)
