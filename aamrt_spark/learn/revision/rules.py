"""A model's rules as cuts on a table's bins, with their ids, and the ways to change them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from aamrt_spark.binning.bins import Bins, ThresholdBins
from aamrt_spark.binning.cuts import Cut, Cuts, moved_below, ordered_cut
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import CategorySplit, Split, ThresholdSplit, is_below, leaves_of
from aamrt_spark.numeric.block import Block
from aamrt_spark.stats.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Rules:
    """`ids` has each leaf's cluster. A cut is known by its identity, wherever it comes to stand.

    `exact` has the cuts whose thresholds are given to the digit. `first` are those of
    `first_split`. `pinned`, `whole` and `added` are the model's `Edits`. `changes` are clauses
    that say what has been done, and `absorbed` has where each merged cluster went. The clusters
    that have `arrived` are of rows that the model's table did not have.
    """

    encoding: Encoding
    cuts: Cuts
    ids: Mapping[int, int]
    next_id: int
    exact: Mapping[Cut, Split]
    first: frozenset[Cut]
    pinned: frozenset[Cut]
    whole: frozenset[int]
    added: int
    changes: tuple[str, ...] = ()
    absorbed: Mapping[int, int] = field(default_factory=dict)
    arrived: frozenset[int] = frozenset()
    origins: Mapping[Cut, Cut] = field(default_factory=dict)  # what each moved cut first was

    @classmethod
    def of(cls, fit: Fit, encoding: Encoding) -> "Rules":
        """The encoding has an edge at each of the model's thresholds."""
        pairs = {node: _on_bins(split, encoding) for node, split in fit.tree.splits.items()}
        cuts = {node: cut for node, (cut, _) in pairs.items()}
        first, pinned = (
            frozenset(cuts[n] for n in nodes) for nodes in (fit.first_splits, fit.edits.nodes)
        )
        return cls(
            encoding, cuts, fit.tree.clusters, fit.next_id, dict(pairs.values()), first, pinned,
            frozenset(fit.edits.clusters), fit.edits.added,
        )  # fmt: skip

    @property
    def clusters(self) -> list[int]:
        return sorted(set(self.ids.values()))

    @property
    def edited_clusters(self) -> set[int]:
        """Those that the owner made, or whose last border the owner set."""
        beside = (c for leaf, c in self.ids.items() if self.cuts.get(leaf // 2) in self.pinned)
        return {*self.whole, *beside}

    def labels(self, block: Block) -> np.ndarray:
        return block.labels(self.cuts, self.ids)

    def is_old(self, block: Block) -> np.ndarray:
        """For each row, whether it is in none of the clusters that have arrived."""
        return ~np.isin(self.labels(block), list(self.arrived))

    def leaves(self, cluster: int) -> list[int]:
        return [leaf for leaf, own in self.ids.items() if own == cluster]

    def part_of(self, node: int) -> int:
        """The node that starts the part of `first_split` which holds a node."""
        while node > 1 and self.cuts[node // 2] not in self.first:
            node //= 2
        return node

    def saying(self, change: str) -> "Rules":
        return replace(self, changes=(*self.changes, change))

    def merged(self, clusters: Collection[int]) -> "Rules":
        """They take the lowest of their ids."""
        ids = {leaf: min(clusters) if c in clusters else c for leaf, c in self.ids.items()}
        homes = {**{c: c for c in clusters}, **self.absorbed}
        absorbed = {c: min(clusters) if home in clusters else home for c, home in homes.items()}
        return replace(self, ids=ids, absorbed=absorbed)

    def divided(self, cluster: int, cut: Cut, left_stays: bool) -> "Rules":
        """Every rule of the cluster gains the cut, and one side becomes a new cluster."""
        rules, sides = self, {2 + left_stays: self.next_id, 3 - left_stays: cluster}
        for leaf in self.leaves(cluster):
            rules = rules.replaced(leaf, {1: cut}, sides)
        return rules

    def inserted(self, node: int, cut: Cut, left_is_new: bool) -> "Rules":
        """With a cut above a node: one side is a new cluster, and the other all that was there."""
        old, new = 2 + left_is_new, 3 - left_is_new
        cuts = {1: cut, **moved_below(old, self.cuts, node)}
        return self.replaced(node, cuts, {new: self.next_id, **moved_below(old, self.ids, node)})

    def replaced(self, top: int, cuts: Cuts, ids: Mapping[int, int]) -> "Rules":
        """With another tree in place of all that is below `top`."""
        own_cuts = {n: cut for n, cut in self.cuts.items() if not is_below(n, top)}
        own_cuts |= moved_below(top, cuts)
        own_ids = {**self.ids, **moved_below(top, ids)}
        own_ids = {leaf: own_ids[leaf] for leaf in leaves_of(own_cuts)}
        next_id = max(self.next_id, 1 + max(ids.values()))
        return replace(self, cuts=own_cuts, ids=own_ids, next_id=next_id)

    def with_split(self, node: int, split: Split) -> "Rules":
        cut, split = _on_bins(split, self.encoding)
        first = self.first | {cut} if self.cuts[node] in self.first else self.first
        origins = {**self.origins, cut: self.origins.get(self.cuts[node], self.cuts[node])}
        cuts, exact = {**self.cuts, node: cut}, {**self.exact, cut: split}
        return replace(self, cuts=cuts, exact=exact, first=first, origins=origins)


def position_of(name: str, encoding: Encoding) -> int:
    names = [bins.feature.name for bins in encoding.bins]
    return (
        names.index(name) if name in names else [n.casefold() for n in names].index(name.casefold())
    )


def _on_bins(split: Split, encoding: Encoding) -> tuple[Cut, Split]:
    """The cut that sends rows as the split does, and the split in the table's own types."""
    position = position_of(split.feature.name, encoding)
    bins: Bins = encoding.bins[position]
    feature, missing_goes_left = bins.feature, split.missing_goes_left
    if isinstance(split, CategorySplit):
        listed = [i for i, value in enumerate(feature.categories) if value in split.categories]
        left = np.isin(np.arange(encoding.n_bins), listed) != missing_goes_left
        categories = tuple(feature.categories[i] for i in listed)
        return Cut(position, left), CategorySplit(feature, categories, missing_goes_left)
    assert isinstance(bins, ThresholdBins)
    last, threshold = len(bins.edges), split.threshold
    if threshold is not None:
        last = int(np.searchsorted(bins.edges, bins.column.floor_keys([threshold]))[0])
        threshold = bins.column.rounded_down(threshold)
    cut = ordered_cut(position, last, missing_goes_left, encoding.n_bins)
    return cut, ThresholdSplit(feature, threshold, missing_goes_left)
