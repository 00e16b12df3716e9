"""The fitted tree. Nodes are numbered as in rpart: the root is 1, and i has children 2i and 2i + 1.

The routing rule: `x <= threshold` goes left. NULL, NaN and categories that a split does not list
all go to the side that `missing_goes_left` names.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from aamrt_spark.model.features import Feature, Value, source_columns

ROOT = 1
MAX_DEPTH = 50  # node numbers then stay exact in any JSON reader
MAX_LEAVES = 4096
MAX_TREES = 1000
MAX_ENSEMBLE_LEAVES = 500_000


@dataclass(frozen=True)
class ThresholdSplit:
    """With no threshold, every value goes left and only missing rows go right."""

    feature: Feature
    threshold: Value | None
    missing_goes_left: bool


@dataclass(frozen=True)
class CategorySplit:
    """`categories` go to the side that missing rows do not. Ordinal features split this way too."""

    feature: Feature
    categories: tuple[Value, ...]
    missing_goes_left: bool


Split = ThresholdSplit | CategorySplit


@dataclass(frozen=True)
class Node:
    """Statistics of all the rows that reach a node.

    `present` has, per target, the weight of the rows that have a value. `mean` has one number per
    channel of the targets. A leaf has a cluster and no split. `gains` has, per feature, the share
    of the root's error that its best split here removes, up to that of the split that was made.
    """

    n_rows: int
    error: float
    present: tuple[float, ...] = ()
    mean: tuple[float, ...] = ()
    split: Split | None = None
    cluster: int | None = None
    weight: float | None = None  # of the rows, unless each counts once
    gains: tuple[float, ...] = ()

    @property
    def size(self) -> float:
        return self.n_rows if self.weight is None else self.weight


def depth_of(node: int) -> int:
    return node.bit_length() - 1


def is_below(node: int, top: int) -> bool:
    """Whether `node` is `top` or one of its descendants."""
    return node >> max(0, node.bit_length() - top.bit_length()) == top


def walk(internal: Container[int], top: int = ROOT) -> Iterator[int]:
    """Node numbers from `top` down, each before its children and left before right."""
    stack = [top]
    while stack:
        node = stack.pop()
        yield node
        if node in internal:
            stack += [2 * node + 1, 2 * node]


def leaves_of(internal: Container[int], top: int = ROOT) -> list[int]:
    return [node for node in walk(internal, top) if node not in internal]


@dataclass(frozen=True)
class Tree:
    nodes: Mapping[int, Node]

    @cached_property
    def splits(self) -> dict[int, Split]:
        return {number: node.split for number, node in self.nodes.items() if node.split}

    @cached_property
    def leaves(self) -> list[int]:
        """From left to right."""
        return leaves_of(self.splits)

    @cached_property
    def clusters(self) -> dict[int, int]:
        """The cluster of each leaf."""
        return {leaf: self.nodes[leaf].cluster or 0 for leaf in self.leaves}

    @cached_property
    def cluster_ids(self) -> tuple[int, ...]:
        """Sorted. They count from 0, with skipped ids only where a cluster was lost or merged."""
        return tuple(sorted(set(self.clusters.values())))

    @cached_property
    def members(self) -> dict[int, tuple[int, ...]]:
        """The leaves of each cluster, in the order of the ids."""
        members: dict[int, tuple[int, ...]] = dict.fromkeys(self.cluster_ids, ())
        for leaf, cluster in self.clusters.items():
            members[cluster] += (leaf,)
        return members

    @cached_property
    def positions(self) -> dict[int, int]:
        """For each leaf, the place of its cluster in `cluster_ids`."""
        places = {cluster: place for place, cluster in enumerate(self.cluster_ids)}
        return {leaf: places[cluster] for leaf, cluster in self.clusters.items()}

    @property
    def n_clusters(self) -> int:
        return len(self.cluster_ids)

    @cached_property
    def tested(self) -> tuple[Feature, ...]:
        """The columns and scores that some split tests."""
        return tuple({s.feature.name: s.feature for s in self.splits.values()}.values())

    def with_scores(self, scores: Mapping[str, Feature]) -> "Tree":
        """With these in place of the scores that have those names."""
        splits = {
            number: replace(split, feature=scores[split.feature.name])
            for number, split in self.splits.items()
            if split.feature.name in scores
        }
        changed = {n: replace(self.nodes[n], split=split) for n, split in splits.items()}
        return Tree({**self.nodes, **changed}) if changed else self

    @cached_property
    def scores(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.tested if feature.terms)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns that labelling needs."""
        return source_columns(self.tested)

    def regrouped(self, groups: Mapping[int, int]) -> "Tree":
        """The subtree whose leaves are the keys of `groups`, in clusters as its values say.

        Sibling leaves of one group collapse into their parent. Clusters are numbered from the left.
        """
        groups = dict(groups)
        internal = {leaf >> up for leaf in groups for up in range(1, leaf.bit_length())}
        for node in sorted(internal, reverse=True):
            if 2 * node in groups and groups[2 * node] == groups.get(2 * node + 1):
                groups[node] = groups[2 * node]
                internal.remove(node)
        numbers: dict[int, int] = {}
        nodes = {}
        for node in walk(internal):
            if node in internal:
                nodes[node] = self.nodes[node]
            else:
                cluster = numbers.setdefault(groups[node], len(numbers))
                nodes[node] = replace(self.nodes[node], split=None, cluster=cluster, gains=())
        return Tree(nodes)

    def renumbered(self, ids: Mapping[int, int]) -> "Tree":
        leaves = {n: replace(self.nodes[n], cluster=ids[old]) for n, old in self.clusters.items()}
        return Tree({**self.nodes, **leaves})

    def with_ids(self, ids: Mapping[int, int]) -> "Tree":
        """`regrouped`, but the values of `ids` stay the clusters' ids."""
        tree = self.regrouped(ids)
        own = {
            c: next(i for n, i in ids.items() if is_below(n, leaf))
            for leaf, c in tree.clusters.items()
        }
        return tree.renumbered(own)

    def subtree(self, internal: Container[int]) -> "Tree":
        """The subtree that keeps only the `internal` splits, with one cluster per leaf."""
        return self.regrouped({leaf: leaf for leaf in leaves_of(internal)})


def features_of(trees: Iterable[Tree]) -> tuple[Feature, ...]:
    """The columns that any of the trees needs."""
    return tuple(dict.fromkeys(feature for tree in trees for feature in tree.features))
