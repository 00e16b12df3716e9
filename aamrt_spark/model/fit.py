"""Everything that a fit produces, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from aamrt_spark.model.baseline import Baseline
from aamrt_spark.model.elements import Element
from aamrt_spark.model.events import Events, Snapshot
from aamrt_spark.model.features import Feature, source_columns
from aamrt_spark.model.outcome import Outcome
from aamrt_spark.model.reading import Reading
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import ROOT, Tree, is_below, leaves_of

Task = Literal["clusters", "regression", "classification"]
Method = Literal["forest", "boosting"]
GuideName = Literal["kmeans", "mixture", "graph"]


@dataclass(frozen=True)
class SizeChoice:
    """How the number of clusters was chosen. What was not tested is None.

    `stability` is the share of rows that keep their cluster in fits to half of the sample.
    """

    n_clusters: int
    criterion: str
    scores: Mapping[int, float]
    reason: str
    has_structure: bool | None = None
    standard_errors: Mapping[int, float] = field(default_factory=dict)
    stability: float | None = None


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
    """What a refit or edit keeps of the model before it. No id below `next_id` is given out again.

    `moves` has, for each of that model's clusters, its rows in each of this one's. `changes` say
    what was done. `stability` is that of the fit which chose the rules, until a change moves many
    rows. Pruning keeps only `next_id`.
    """

    next_id: int
    ids: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    moves: tuple[tuple[int, ...], ...] = ()
    changes: tuple[str, ...] = ()
    stability: float | None = None


@dataclass(frozen=True)
class Edits:
    """What the owner set by hand, and a refit leaves: the splits at `nodes`, and whole `clusters`.

    `added` is how many more clusters the edits made, or fewer if negative.
    """

    nodes: tuple[int, ...] = ()
    clusters: tuple[int, ...] = ()
    added: int = 0


@dataclass(frozen=True)
class Fit:
    """`larger_tree` extends `tree`, so that a size chosen by a rule can be revised upwards.

    With an ensemble that predicts, `tree` is the root alone. `sampled_above` has, by node and
    then by score and target, the share of the sampled values that lie above the median of all.
    `given_names` has the ids of the clusters that a user named; None if the file does not say. An
    explanation's `adopted` is its largest tree, measured as a clustering of the features.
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
    given_names: tuple[int, ...] | None = ()
    edits: Edits = Edits()
    elements: Mapping[str, Element] = field(default_factory=dict)  # of features that lie in arrays
    adopted: "Fit | None" = None
    reading: Reading = field(default_factory=Reading)
    sampled_pooled: tuple[float, ...] = ()  # each feature's share of unlisted values, if known
    baseline: Baseline = field(default_factory=Baseline)
    outcome: Outcome | None = None
    events: Events | None = None  # if the rows were made from a log
    snapshot: Snapshot | None = None
    scores: tuple[Feature, ...] = ()  # those that a tree tests, or that the user declared

    @property
    def testable(self) -> tuple[Feature, ...]:
        """What a split's `gains` are of."""
        return (*self.features, *self.scores)

    @property
    def in_use(self) -> tuple[Feature, ...]:
        """Without the scores that only a larger tree tests, which no reader has been shown."""
        return (*self.features, *(score for score in self.scores if score in self.tree.scores))

    @property
    def readable(self) -> tuple[Feature, ...]:
        """The columns that rules may read, by themselves or in a score."""
        return source_columns(self.testable)

    @property
    def next_id(self) -> int:
        return self.lineage.next_id if self.lineage else self.tree.n_clusters

    @property
    def predicted(self) -> list[str]:
        """The columns that the tree was grown to predict."""
        named = (self.settings.get(name) for name in ("target", "explain"))
        return [*self.settings.get("targets", ()), *filter(None, named)]

    @cached_property
    def first_splits(self) -> frozenset[int]:
        """The nodes at the top that divide the rows by the column `first_split`."""
        name, found = self.settings.get("first_split"), {0}
        for node, split in sorted(self.tree.splits.items()):
            has_parts = split.feature.kind == "nominal" or node == ROOT
            if node // 2 in found and split.feature.name == name and has_parts:
                found.add(node)
        return frozenset(found - {0})

    @property
    def parts(self) -> dict[int, int]:
        """For each cluster, the node of the part that `first_split` puts it in."""
        tops, clusters = leaves_of(self.first_splits), self.tree.members.items()
        return {c: next(t for t in tops if is_below(leaves[0], t)) for c, leaves in clusters}

    @property
    def named(self) -> dict[int, str]:
        return dict(zip(self.tree.cluster_ids, self.names, strict=True))

    @cached_property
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
    def deviations(self) -> dict[str, float]:
        """By name, the standard deviation of each numeric target's channel."""
        root = self.tree.nodes[ROOT]
        return {
            target.feature.name: (target.share * root.error / target.factor / present) ** 0.5
            for target, present in zip(self.targets, root.present, strict=True)
            if target.factor and present and not target.is_nominal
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

    def saying(self, *changes: str) -> "Fit":
        """A refit or an edit, with more sentences about what it did."""
        assert self.lineage
        return replace(
            self, lineage=replace(self.lineage, changes=(*self.lineage.changes, *changes))
        )

    def with_tree(self, tree: Tree) -> "Fit":
        """The fit with another tree, and without what described the old one's clusters."""
        return replace(
            self, tree=tree, names=(), given_names=(), edits=Edits(), ensemble=None, lineage=None,
            guidance=None,
        )  # fmt: skip
