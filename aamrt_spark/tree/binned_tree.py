"""A tree of cuts on bins, with its node statistics, and its conversion to a model's tree."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from aamrt_spark.binning.cuts import Cuts
from aamrt_spark.model.pruning import Subtrees, size_at, weakest_link_path
from aamrt_spark.model.tree import ROOT, Node, Tree, depth_of, leaves_of, walk
from aamrt_spark.stats.expressions import Leaf
from aamrt_spark.stats.requests import MomentsRequest, OccupiedRequest, Request
from aamrt_spark.stats.resamples import Resample
from aamrt_spark.stats.results import GroupMoments, Moments
from aamrt_spark.stats.steps import Steps
from aamrt_spark.tree.criterion import SquaredError

Addable = TypeVar("Addable", Moments, np.ndarray)
_GAIN_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class BinnedTree:
    """Cuts and node statistics. `groups` gives each leaf's cluster, if leaves may share one.

    `occupied` says, for each cut, which bins of its feature hold rows. `gain_by_feature` has,
    where it is known, each feature's best gain at a node relative to the gain of the node's own
    cut.
    """

    cuts: Cuts
    moments: Mapping[int, Moments] = field(repr=False)
    occupied: Mapping[int, np.ndarray] = field(repr=False)
    groups: Mapping[int, int] | None = None
    shortfall: float = 0.0
    gain_by_feature: Mapping[int, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def leaves(self) -> list[int]:
        return leaves_of(self.cuts)

    @property
    def clusters(self) -> dict[int, int]:
        """The cluster of each leaf, numbered from 0 with no skipped ids."""
        numbers: dict[int, int] = {}
        groups = {leaf: self.groups[leaf] if self.groups else leaf for leaf in self.leaves}
        return {leaf: numbers.setdefault(group, len(numbers)) for leaf, group in groups.items()}

    @property
    def n_clusters(self) -> int:
        return max(self.clusters.values()) + 1

    @property
    def depths(self) -> tuple[int, int]:
        """The maximum leaf depth, then the sum of leaf depths. Lower is easier to read."""
        depths = [depth_of(leaf) for leaf in self.leaves]
        return max(depths), sum(depths)

    @property
    def largest_share(self) -> float:
        """Of the rows, in one cluster."""
        return max(m.weight for m in self.cluster_moments()) / self.moments[ROOT].weight

    def cluster_moments(self) -> list[Moments]:
        members: dict[int, list[Moments]] = {}
        for leaf, cluster in self.clusters.items():
            members.setdefault(cluster, []).append(self.moments[leaf])
        return [reduce(add, moments) for moments in members.values()]

    def centres(self, criterion: SquaredError) -> np.ndarray:
        return criterion.means(np.array([moments.sums for moments in self.cluster_moments()]))

    def error(self, criterion: SquaredError) -> float:
        return sum(map(criterion.error, self.cluster_moments()))

    def explained(self, criterion: SquaredError) -> float:
        """The share of the root's error that the clusters remove."""
        total = criterion.error(self.moments[ROOT])
        return 1 - self.error(criterion) / total if total else 0.0

    def subtrees(self, criterion: SquaredError, forced: Container[int] = ()) -> Subtrees:
        errors = {node: criterion.risk(self.moments[node]) for node in walk(self.cuts)}
        return Subtrees(errors, self.cuts, forced)

    def gain(self, node: int, criterion: SquaredError) -> float:
        whole, left, right = (
            criterion.error(self.moments[n]) for n in (node, 2 * node, 2 * node + 1)
        )
        return max(0.0, whole - left - right)

    def pruned_at(self, alpha: float, criterion: SquaredError) -> "BinnedTree":
        subtrees = self.subtrees(criterion)
        return self.subtree(subtrees.splits(size_at(weakest_link_path(subtrees.errors), alpha)))

    def subtree(self, splits: Container[int]) -> "BinnedTree":
        """The subtree with these splits. A new leaf joins the cluster of its largest old one."""
        kept = {node: self.cuts[node] for node in self.cuts if node in splits}
        cuts = {node: kept[node] for node in walk(kept) if node in kept}
        groups = self.groups and {
            leaf: self.groups[max(leaves_of(self.cuts, leaf), key=lambda n: self.moments[n].weight)]
            for leaf in leaves_of(cuts)
        }
        return replace(self, cuts=cuts, groups=groups)

    def without_empty_leaves(self) -> "BinnedTree":
        """A cut with no rows on one side gives way to the other side, which is renumbered."""
        old_nodes, stack = {}, [(ROOT, ROOT)]
        while stack:
            new, old = stack.pop()
            sides = [
                n for n in (2 * old, 2 * old + 1) if old in self.cuts and self.moments[n].n_rows
            ]
            if len(sides) != 1:
                old_nodes[new] = old
            stack += zip([2 * new, 2 * new + 1] if sides[1:] else [new], sides, strict=False)

        def moved(by_node: Mapping[int, Any]) -> dict[int, Any]:
            return {new: by_node[old] for new, old in old_nodes.items() if old in by_node}

        groups = self.groups and moved(self.groups)
        return BinnedTree(moved(self.cuts), moved(self.moments), moved(self.occupied), groups)

    def with_fixed_thresholds(self) -> "BinnedTree":
        """The tree with each threshold fixed at its cut's bin edge, not centred among empty bins.

        Rows that it was not grown on then take the same route by bins and by thresholds.
        """
        return replace(self, occupied={n: np.ones_like(o) for n, o in self.occupied.items()})

    def tree(self, criterion: SquaredError) -> Tree:
        encoding = criterion.encoding
        errors = {number: criterion.error(self.moments[number]) for number in walk(self.cuts)}
        nodes, total = {}, errors[ROOT] or 1.0
        for number, error in errors.items():
            moments, split, gains = self.moments[number], None, np.zeros(0)
            if cut := self.cuts.get(number):
                occupied = self.occupied[number]
                left, right = self.moments[2 * number], self.moments[2 * number + 1]
                missing_goes_left = cut.left[-1] if occupied[-1] else left.weight >= right.weight
                split = encoding.bins[cut.feature].split(
                    cut.left, occupied, bool(missing_goes_left)
                )
                gains = self.gain_by_feature.get(number, np.zeros(len(encoding.bins))).clip(0, 1)
                gains[cut.feature] = 1.0
                gains *= max(0.0, error - errors[2 * number] - errors[2 * number + 1]) / total
            nodes[number] = replace(
                node_of(moments, criterion),
                split=split,
                gains=tuple(gains.round(_GAIN_DECIMALS).tolist()),
            )
        return Tree(nodes).regrouped(self.clusters)


def node_of(moments: Moments, criterion: SquaredError) -> Node:
    """A node's figures, without its split or cluster."""
    encoding = criterion.encoding
    first_channels = np.searchsorted(encoding.owners, np.arange(len(encoding.targets)))
    return Node(
        moments.n_rows,
        criterion.risk(moments),
        tuple(criterion.present(moments.sums)[first_channels].clip(0).tolist()),
        tuple(criterion.means(moments.sums).tolist()),
        weight=None if moments.weight == moments.n_rows else moments.weight,
    )


def measure(
    cuts: Cuts, groups: Mapping[int, int] | None = None, resample: Resample | None = None
) -> Steps[BinnedTree]:
    """Compute the node statistics of a tree with the given cuts."""
    leaves = leaves_of(cuts)
    moments, occupied = read_measures(cuts, leaves, *(yield measures(cuts, leaves, resample)))
    return BinnedTree(cuts, sum_upwards(moments, cuts), occupied, groups)


def measures(cuts: Cuts, leaves: Sequence[int], resample: Resample | None) -> list[Request]:
    """Requests for the leaves' moments, and for the occupied bins of each cut's feature."""
    return [
        MomentsRequest([Leaf.each(cuts, leaves)], resample=resample),
        OccupiedRequest(cuts, resample),
    ]


def read_measures(
    cuts: Cuts, leaves: Sequence[int], moments: GroupMoments, occupied: np.ndarray
) -> tuple[dict[int, Moments], dict[int, np.ndarray]]:
    by_leaf = {leaf: moments.group(position) for position, leaf in enumerate(leaves)}
    return by_leaf, dict(zip(cuts, occupied, strict=True))


def sum_upwards(by_leaf: Mapping[int, Addable], internal: Iterable[int]) -> dict[int, Addable]:
    """The leaves' statistics, plus each internal node's as the sum of its children's."""
    totals = dict(by_leaf)
    for node in sorted(internal, reverse=True):
        totals[node] = totals[2 * node] + totals[2 * node + 1]
    return totals
