"""Every setting of a fit, with its default, its help and its check.

The estimators, the command line and the YAML file all take theirs from here.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, get_args

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.features import Feature, Value
from aamrt_spark.model.fit import GuideName, Method
from aamrt_spark.model.targets import Scale
from aamrt_spark.model.tree import MAX_DEPTH, MAX_ENSEMBLE_LEAVES, MAX_LEAVES, MAX_TREES
from aamrt_spark.settings.checks import SCALES, validate

SizeRule = Literal["auto", "cv", "gap", "elbow", "calinski_harabasz", "silhouette"]
Criterion = Literal["squared_error", "gini", "entropy", "misclassification"]
Search = Literal["greedy", "refined"]
Sizing = Literal["natural", "useful"]
GuideChoice = Literal[GuideName, "auto"]
Refit = Literal["keep", "thresholds", "fresh"]
CvRule = Literal["min", "1se"]
Scores = Literal["auto", False] | Mapping[str, Sequence[str]]
CLASS_CRITERIA = get_args(Criterion)[1:]
# The settings that say which kind of model is fitted, and what stands for each in Python.
KIND_SETTINGS = {
    "targets": "MRT",
    "target": "CART",
    "explain": "explain_labels",
    "ensemble": "RandomForest or GradientBoosting",
}
MAX_CLUSTERS_TO_GUIDE = 100  # the cost of a guided tree is quadratic in the clusters
MAX_CATEGORIES = 1024
_DEFAULT_DEPTH = 30
_DEFAULT_LEAVES = {None: 128, "forest": 128, "boosting": 8}
_DEFAULT_TREES = {"forest": 50, "boosting": 100}


_USES = {
    "clusters": "clustering",
    "predicts": "trees with a target",
    "has_one_target": "CART",
    "is_one_tree": "single trees",
    "is_ensemble": "forests and boosting",
    "is_forest": "forests",
    "is_boosted": "boosting",
}


def _setting(default: Any, help: str, **allowed: Any) -> Any:
    """`allowed` may hold `flag`; `words`; `whole` or `real`, the least and greatest number;
    `share`, if it may be written as 5%; and `only`, which names the property that holds where the
    setting has a meaning.
    """
    return field(default=default, metadata={"help": help, **allowed})


@dataclass(frozen=True, kw_only=True)
class Settings:
    n_clusters: int | SizeRule = _setting(
        "auto", "A number, or the rule that chooses it.", words=get_args(SizeRule),
        whole=(1, MAX_LEAVES), only="clusters",
    )  # fmt: skip
    targets: Sequence[str] = _setting((), "Predict these columns together (MRT).")
    target: str | None = _setting(None, "Predict this column (CART).")
    explain: str | None = _setting(None, "Describe the clusters in this column as a small tree.")
    criterion: Criterion | None = _setting(
        None, "What splits reduce; by default squared_error for a number and gini for classes.",
        words=get_args(Criterion), only="has_one_target",
    )  # fmt: skip
    n_leaves: int | Literal["cv"] = _setting(
        "cv", "The size of a tree that predicts: a number, or cross-validation.", words=("cv",),
        whole=(1, MAX_LEAVES), only="predicts",
    )  # fmt: skip
    features: Sequence[str] | None = _setting(None, "Columns to use; by default every usable one.")
    exclude: Sequence[str] = _setting((), "Columns that are neither fitted nor shown.")
    describe: Sequence[str] = _setting(
        (), "Columns that are profiled and reported, but not fitted."
    )
    outcome: str | None = _setting(
        None, "A column, such as churn, that clusters should differ in. No rule tests it.",
        only="clusters",
    )  # fmt: skip
    outcome_weight: float | None = _setting(
        None, "The outcome's share of the error: from 0, which only reports it, to 1. By default "
        "it is chosen from the data.", real=(0, 1), share=True, only="clusters",
    )  # fmt: skip
    nominal: Sequence[str] = _setting((), "Columns whose values are categories, even if numbers.")
    ordinal: Mapping[str, Sequence[Value]] | None = _setting(
        None, "For each ordered column, its levels from lowest to highest."
    )
    weights: Mapping[str, float] | None = _setting(
        None, "Relative weight of each column in the error; 1 where not given."
    )
    row_weights: str | None = _setting(None, "A column that says how much each row counts.")
    scale: Scale | Mapping[str, Scale] | None = _setting(
        None, f"How columns are scaled, for all or per column: {', '.join(SCALES)}. By default "
        "standard for clustering, auto with prepare, and none for targets.",
    )  # fmt: skip
    prepare: bool = _setting(
        False, "Find placeholders, codes, near copies, ordered answers, clocks, dummies and blocks "
        "of missing values, and weigh down rare flags, calendars and unrelated columns.",
        flag=True, only="clusters",
    )  # fmt: skip
    placeholders: Mapping[str, Sequence[Value]] | None = _setting(
        None, "For each column, the values that stand for a missing one, such as -999.",
        only="clusters",
    )  # fmt: skip
    sizing: Sizing = _setting(
        "natural", "Whatever groups the rows form or, unless those are distinct, a few stable "
        "segments of useful sizes.", words=get_args(Sizing), only="clusters",
    )  # fmt: skip
    guide: GuideChoice = _setting(
        "kmeans", "The clustering that the tree follows, or the best of them where the rows form "
        "natural groups.", words=get_args(GuideChoice), only="clusters",
    )  # fmt: skip
    first_split: str | None = _setting(
        None, "Divide by this column first, so that no cluster straddles it.", only="clusters"
    )
    split_on: Sequence[str] | None = _setting(
        None, "The only columns that rules may test. All features still say which rows are alike.",
        only="clusters",
    )  # fmt: skip
    scores: Scores = _setting(
        False, "Whether a rule may test a score that adds up several columns: auto, false, or "
        "each score's name and columns.", only="clusters",
    )  # fmt: skip
    refit: Refit = _setting(
        "fresh", "With a previous model: keep its rules while they fit, move only its thresholds, "
        "or start fresh.", words=get_args(Refit), only="clusters",
    )  # fmt: skip
    values: Sequence[str] = _setting(
        (), "Columns, such as revenue, to total for each cluster in profiles and the report."
    )
    display_names: Mapping[str, str] | None = _setting(
        None, "For each column, what clusters' names, profiles and the report call it."
    )
    search: Search = _setting(
        "refined", "The classic algorithm, or a search for a tighter tree.",
        words=get_args(Search), only="clusters",
    )  # fmt: skip
    max_leaves: int | None = _setting(
        None, "Above the number of clusters, lets a cluster be several rules. For a tree that "
        "predicts, the size grown before pruning.",
        whole=(1, MAX_LEAVES),
    )  # fmt: skip
    min_clusters: int | None = _setting(
        None, "The smallest number that a rule may choose.", whole=(1, 256), only="clusters"
    )
    max_clusters: int = _setting(
        20, "The largest number that a rule may choose.", whole=(2, 256), only="clusters"
    )
    max_depth: int | None = _setting(
        None, f"The most tests in one rule; {_DEFAULT_DEPTH} if not set. If set, a tree that "
        "predicts grows to that depth, or to max_leaves.", whole=(0, MAX_DEPTH),
    )  # fmt: skip
    min_leaf_size: float | None = _setting(
        None, "The fewest rows in a leaf, or a share of all rows: 0.05 or 5%. If not set, 2% for "
        "useful segments and otherwise one row.", real=(0, math.inf), share=True,
    )  # fmt: skip
    min_split_size: int = _setting(
        2, "The fewest rows in a node that is split.", whole=(2, math.inf)
    )
    min_gain: float = _setting(
        0.0, "The least share of the total error that a split removes.", real=(0, 1), share=True
    )
    alpha: float | None = _setting(
        None,
        "Prune with this cost per leaf, as a share of the total error.",
        real=(0, 1),
        share=True,
        only="is_one_tree",
    )
    cv_folds: int = _setting(10, "Folds for cross-validation.", whole=(2, 100))
    cv_rule: CvRule = _setting(
        "1se", "Take the least cross-validated error, or the smallest tree within one standard "
        "error of it.", words=get_args(CvRule),
    )  # fmt: skip
    ensemble: str | None = _setting(None, "Fit many trees.", words=get_args(Method))
    n_trees: int | None = _setting(
        None, "By default {forest} in a forest, {boosting} in boosting.".format(**_DEFAULT_TREES),
        whole=(1, MAX_TREES), only="is_ensemble",
    )  # fmt: skip
    max_features: float | None = _setting(
        None, "The number or share of features that a forest's split may use; by default a third, "
        "or for classes the square root of their number.", whole=(1, math.inf), real=(0, 1),
        share=True, only="is_forest",
    )  # fmt: skip
    learning_rate: float = _setting(
        0.1, "The share of each boosted tree that is kept.", real=(1e-6, 1), share=True,
        only="is_boosted",
    )  # fmt: skip
    max_bins: int = _setting(256, "The most bins per column.", whole=(2, 4096))
    max_categories: int = _setting(
        64, "Categories kept per column; rarer ones pool.", whole=(2, MAX_CATEGORIES)
    )
    sample_size: int = _setting(
        100_000, "About how many rows come to the driver.", whole=(10, 5_000_000)
    )
    tolerance: float = _setting(
        0.01, "The share of the best gain that a drafted split may fall short by.", real=(0, 1),
        share=True,
    )  # fmt: skip
    memory_mb: float = _setting(256, "Megabytes of statistics per task.", real=(0.001, math.inf))
    cache: bool | None = _setting(
        None, "Cache the Spark table, or nothing at all. By default only wide tables are cached, "
        "and the binned rows of large trees that predict and of their ensembles.", flag=True,
    )  # fmt: skip
    seed: int = _setting(0, "Seed of every random choice.", whole=(0, 2**31 - 1))

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None or setting.default is not None:
                object.__setattr__(self, setting.name, validate(setting, value))
        self._check_together()
        for name in (
            "ordinal",
            "placeholders",
        ):  # a model keeps its settings, and these hold values
            if given := getattr(self, name):
                kept = {column: own for column, own in given.items() if column not in self.hidden}
                object.__setattr__(self, name, kept or None)

    def _check_together(self) -> None:
        if len(kinds := [n for n in ("targets", "target", "explain") if getattr(self, n)]) > 1:
            raise AamrtError(f"Give {kinds[0]} or {kinds[1]}, not both.")
        if self.ensemble and self.explain:
            raise AamrtError("An explanation is one tree. Leave out ensemble, or use target.")
        if self.is_boosted and (not self.predicts or self.criterion in CLASS_CRITERIA):
            raise AamrtError(
                "Boosting predicts numbers. Give it a numeric target, or use a forest."
            )
        for setting in fields(self):
            only, value = setting.metadata.get("only"), getattr(self, setting.name)
            if only and value != setting.default and not getattr(self, only):
                raise AamrtError(
                    f"{setting.name}={value!r} is for {_USES[only]} alone. Leave it out."
                )
        if self.first_split:
            self._check_first_split()
        if self.declared_scores and self.ensemble:
            raise AamrtError("A forest's trees test single columns. Leave out scores, or ensemble.")
        if self.outcome_weight is not None and not self.outcome:
            raise AamrtError("outcome_weight needs an outcome. Name its column in outcome.")
        if self.insists_on_guide and self.is_steered:
            raise AamrtError(
                f"Rules that follow guide={self.guide!r} cannot be steered by an outcome. Leave "
                "out the guide, or set outcome_weight=0."
            )
        if self.insists_on_guide and not self.follows_guide:
            rival = "ensemble='forest'" if self.ensemble else "search='greedy'"
            raise AamrtError(f"{rival} follows no guide. Leave out that or guide={self.guide!r}.")
        scales = self.scale.values() if isinstance(self.scale, Mapping) else [self.scale]
        if self.predicts and "auto" in scales:
            raise AamrtError("scale='auto' is for clustering alone. Use 'log' or 'rank'.")
        most = self.n_clusters if isinstance(self.n_clusters, int) else self.max_clusters
        if (self.min_clusters or 1) > most:
            limit = "n_clusters" if isinstance(self.n_clusters, int) else "max_clusters"
            raise AamrtError(
                f"min_clusters={self.min_clusters} is above {limit}={most}. Change one of them."
            )
        if self.insists_on_guide and most > MAX_CLUSTERS_TO_GUIDE:
            raise AamrtError(
                f"guide={self.guide!r} takes at most {MAX_CLUSTERS_TO_GUIDE} clusters, not {most}. "
                "Ask for fewer, or use guide='kmeans'."
            )
        for name in ("n_clusters", "min_clusters", "n_leaves"):
            size = getattr(self, name)
            if isinstance(size, int) and (self.max_leaves or math.inf) < size:
                raise AamrtError(
                    f"max_leaves={self.max_leaves} is too few for {name}={size}. "
                    "Raise max_leaves or leave it out."
                )
        if self.ensemble and self.trees_to_grow * self.leaves_to_grow > MAX_ENSEMBLE_LEAVES:
            raise AamrtError(
                f"{self.trees_to_grow} trees of {self.leaves_to_grow} leaves are past the limit of "
                f"{MAX_ENSEMBLE_LEAVES:,} leaves in all. Lower n_trees or max_leaves."
            )

    def _check_first_split(self) -> None:
        rivals = {
            "n_clusters": isinstance(self.n_clusters, str) and self.n_clusters != "auto",
            "guide": self.insists_on_guide,
            "ensemble": self.is_ensemble,
            "alpha": self.alpha is not None,
        }
        for name in filter(rivals.__getitem__, rivals):
            raise AamrtError(
                f"first_split does not go with {name}={getattr(self, name)!r}. Leave out one."
            )

    @property
    def must_split_on(self) -> list[str]:
        """The columns that the constraints name."""
        named = [*filter(None, [self.first_split]), *(self.split_on or ())]
        return [name for name in named if not self.score_named(name)]

    @property
    def declared_scores(self) -> Mapping[str, Sequence[str]]:
        return self.scores if isinstance(self.scores, Mapping) else {}

    @property
    def finds_scores(self) -> bool:
        return self.scores == "auto" and self.search == "refined" and self.is_one_tree

    @property
    def scored(self) -> list[str]:
        """The columns of the declared scores."""
        return [name for columns in self.declared_scores.values() for name in columns]

    def allows(self, score: Feature) -> bool:
        """Whether an earlier model's score may stay."""
        own = {term.feature.name.casefold() for term in score.terms}
        declared = self.declared_scores.get(self.score_named(score.name) or "", ())
        return self.scores == "auto" or own == set(map(str.casefold, declared))

    def score_named(self, name: str) -> str | None:
        """The declared score's own spelling."""
        return next(
            (own for own in self.declared_scores if own.casefold() == name.casefold()), None
        )

    @property
    def predicted(self) -> list[str]:
        return [*self.targets, *filter(None, [self.target, self.explain])]

    @property
    def set_aside(self) -> list[str]:
        """The columns that a fit reads but never splits on."""
        return [*self.predicted, *filter(None, [self.row_weights, self.outcome])]

    @property
    def unfitted(self) -> list[str]:
        """The columns that are no features, even if `features` lists them."""
        return [*self.exclude, *self.describe]

    @property
    def hidden(self) -> list[str]:
        """The excluded columns, but for those that another setting asks for by name."""
        asked = {*self.describe, *self.values, *self.must_split_on, *self.set_aside}
        folded = set(map(str.casefold, asked))
        return [name for name in self.exclude if name.casefold() not in folded]

    @property
    def predicts(self) -> bool:
        return bool(self.predicted)

    @property
    def clusters(self) -> bool:
        return not self.predicted

    @property
    def is_steered(self) -> bool:
        """Whether an outcome may have a part in choosing the rules."""
        return bool(self.outcome) and self.outcome_weight != 0

    @property
    def has_one_target(self) -> bool:
        return bool(self.target or self.explain)

    @property
    def is_ensemble(self) -> bool:
        return self.ensemble is not None

    @property
    def is_one_tree(self) -> bool:
        return self.ensemble is None

    @property
    def is_forest(self) -> bool:
        return self.ensemble == "forest"

    @property
    def is_boosted(self) -> bool:
        return self.ensemble == "boosting"

    @property
    def is_cross_validated(self) -> bool:
        if self.clusters:
            return self.n_clusters == "cv"
        return self.is_one_tree and self.n_leaves == "cv" and self.alpha is self.explain is None

    @property
    def resamples(self) -> bool:
        """Whether a fit needs folds, bootstraps or residuals of all rows."""
        return self.is_ensemble or self.is_cross_validated

    @property
    def needs_histograms(self) -> bool:
        """Whether a fit surely chooses splits from all rows, and not from a shortlist."""
        return self.predicts or self.resamples or self.search == "greedy" or not self.tolerance

    @property
    def follows_guide(self) -> bool:
        """Whether the tree may follow a guide's labels, and not seek the least error."""
        is_plain = (self.guide == "kmeans" and self.sizing == "natural") or self.first_split
        return self.search == "refined" and self.is_one_tree and not is_plain

    @property
    def insists_on_guide(self) -> bool:
        """Whether it does so even where the rows form no natural groups."""
        return self.guide in ("mixture", "graph")

    @property
    def is_sized_by_alpha(self) -> bool:
        return self.n_clusters == "auto" and self.alpha is not None and not self.insists_on_guide

    @property
    def looks_for_groups(self) -> bool:
        return not self.first_split and (self.n_clusters == "auto" or self.follows_guide)

    @property
    def needs_profiles(self) -> bool:
        """Whether a fit prepares its columns, or may look for groups in them."""
        scales = self.scale.values() if isinstance(self.scale, Mapping) else [self.scale]
        prepares = self.prepare or self.placeholders or "auto" in scales
        return self.clusters and bool(prepares or self.looks_for_groups)

    @property
    def trees_to_grow(self) -> int:
        return self.n_trees or _DEFAULT_TREES.get(self.ensemble or "", 1)

    @property
    def most_clusters(self) -> int:
        """That a rule may choose."""
        return min(self.max_clusters, self.max_leaves or MAX_LEAVES)

    @property
    def depth_limit(self) -> int:
        return _DEFAULT_DEPTH if self.max_depth is None else self.max_depth

    @property
    def leaves_to_grow(self) -> int:
        """Of a tree that predicts, before any pruning."""
        if isinstance(self.n_leaves, int):
            return self.n_leaves if self.ensemble else self.max_leaves or self.n_leaves
        if self.alpha is not None or self.max_depth is not None:
            return self.max_leaves or min(MAX_LEAVES, 2**self.depth_limit)
        return self.max_leaves or _DEFAULT_LEAVES[self.ensemble]

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "Settings":
        """Like the constructor, but an unknown name gets a suggestion."""
        known = [setting.name for setting in fields(cls)]
        for name in values:
            if name not in known:
                raise AamrtError(f"There is no setting {name!r}. {suggestion(name, known)}")
        return cls(**values)

    def recorded(self) -> dict[str, Any]:
        """As JSON values, less those that cannot change the model."""
        kept = {k: v for k, v in asdict(self).items() if k not in ("cache", "memory_mb")}
        return json.loads(json.dumps(kept, default=str))

    def scale_of(self, column: str) -> Scale:
        given = self.scale.get(column) if isinstance(self.scale, Mapping) else self.scale
        return given or ("none" if self.predicts else "auto" if self.prepare else "standard")


# All that sets `Segmenter` apart from `AAMRT`.
SEGMENTER = Settings(
    scale="auto",
    prepare=True,
    sizing="useful",
    guide="auto",
    max_clusters=64,
    scores="auto",
    refit="keep",
)
