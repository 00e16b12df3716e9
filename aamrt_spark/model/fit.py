"""Everything that a fit produces, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import ROOT, Tree

Task = Literal["clusters", "regression", "classification"]
Method = Literal["forest", "boosting"]
GuideName = Literal["kmeans", "mixture", "graph"]


@dataclass(frozen=True)
class SizeChoice:
    """How the number of clusters was chosen. `has_structure` is None where it was not tested."""

    n_clusters: int
    criterion: str
    scores: Mapping[int, float]
    reason: str
    has_structure: bool | None = None
    standard_errors: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Guidance:
    """The clustering that the tree follows, and why: a clause that follows "since".

    `agreement` is the share of the guide's sample that the tree puts in the matching cluster. It
    is None for a tree that only seeks the least error, as k-means does.
    """

    guide: GuideName
    reason: str
    agreement: float | None = None


@dataclass(frozen=True)
class Effort:
    """`scans` counts passes over all rows after the sample was drawn.

    `shortfall` is the largest share by which a kept split's gain fell short of the best one's.
    """

    scans: int = 0
    shortfall: float = 0.0
    sample_rows: int = 0


@dataclass(frozen=True)
class Ensemble:
    """`removed` and `importance` are per feature, as `contributions.importance` gives them.

    A forest of clusterings keeps no `trees`: it leaves their consensus, and a `confidence` in each
    of its clusters.
    """

    method: Method
    n_trees: int
    trees: tuple[Tree, ...]
    error: float
    removed: tuple[float, ...]
    importance: tuple[float, ...]
    rate: float = 1.0
    oob_error: float | None = None
    confidence: tuple[float, ...] = ()


@dataclass(frozen=True)
class Lineage:
    """What a refit keeps of the model before it. No id below `next_id` is given out again.

    `moves` has, for each of that model's clusters, its rows in each of this one's. Pruning
    keeps only `next_id`.
    """

    next_id: int
    ids: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    moves: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Fit:
    """`larger_tree` extends `tree`, so that a size chosen by a rule can be revised upwards.

    With an ensemble that predicts, `tree` is the root alone. `sampled_above` has, by node and
    then by target, the share of the sampled values that lie above the median of all.
    """

    features: tuple[Feature, ...]
    targets: tuple[Target, ...]
    tree: Tree
    larger_tree: Tree | None = None
    names: tuple[str, ...] = ()  # of clusters, in the order of their ids
    size_choice: SizeChoice | None = None
    effort: Effort = Effort()
    notes: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    task: Task = "clusters"
    ensemble: Ensemble | None = None
    lineage: Lineage | None = None
    sampled_missing: tuple[float, ...] = ()  # each feature's share of missing values in the sample
    decisions: tuple[str, ...] = ()  # how columns were prepared, a line each
    sampled_above: Mapping[int, tuple[float, ...]] = field(default_factory=dict)
    guidance: Guidance | None = None

    @property
    def named(self) -> dict[int, str]:
        return dict(zip(self.tree.cluster_ids, self.names, strict=True))

    @property
    def target_positions(self) -> dict[str, int]:
        """Positions by name. For a column that is a target twice, the one in the error."""
        return {target.feature.name: position for position, target in enumerate(self.targets)}

    @cached_property
    def missing_shares(self) -> dict[str, float]:
        """By name: of all rows for a target, and of the sample for any other feature."""
        root, sampled = (
            self.tree.nodes[ROOT],
            zip(self.features, self.sampled_missing, strict=False),
        )
        return {feature.name: share for feature, share in sampled} | {
            name: max(0.0, round(1 - root.present[position] / root.size, 9))
            for name, position in self.target_positions.items()
        }

    @property
    def columns(self) -> tuple[Feature, ...]:
        """The features, then any other targets."""
        every = (*self.features, *(target.feature for target in self.targets))
        return tuple({feature.name: feature for feature in every}.values())

    @property
    def is_many_trees(self) -> bool:
        return bool(self.ensemble and self.ensemble.trees)

    @property
    def trees(self) -> tuple[Tree, ...]:
        """The trees that score a row."""
        return self.ensemble.trees if self.ensemble and self.is_many_trees else (self.tree,)

    def with_tree(self, tree: Tree) -> "Fit":
        """The fit with another tree, and without the old names, ensemble, lineage and guidance."""
        return replace(self, tree=tree, names=(), ensemble=None, lineage=None, guidance=None)
