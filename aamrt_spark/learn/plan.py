"""What a clustering sets out to grow, and the draft of a tree that follows groups."""

from dataclasses import dataclass, replace

from aamrt_spark.guides.groups import Groups
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.following import follow
from aamrt_spark.learn.stability import stability_of_groups
from aamrt_spark.model.findings import Sizing
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData


@dataclass(frozen=True)
class TreePlan:
    """The size to grow to, and how it came about. A `draft` needs only to be counted on all rows.

    `groups` are those that the clusters stand for. The `sizing` says if the draft follows them.
    """

    n_clusters: int
    limits: Limits
    sizing: Sizing | None = None
    draft: BinnedTree | None = None
    groups: Groups | None = None

    @property
    def followed(self) -> Groups | None:
        return self.groups if self.sizing and self.sizing.is_guided else None


def following(
    plan: TreePlan, groups: Groups, n_rules: int, data: TrainingData, settings: Settings
) -> TreePlan | None:
    """The plan with a draft that follows the groups. None if rules cannot reach them all."""
    block, labels = groups.sample.labelled_rows(groups.labels)
    # Longer rules are better than a lost group.
    for max_columns in dict.fromkeys([plan.limits.max_columns, None]):
        limits = replace(plan.limits, max_columns=max_columns)
        growing = replace(limits, max_leaves=settings.max_leaves or n_rules)
        if not data.is_in_memory or len(block) < len(data.block):
            growing = with_margin(growing, len(block))
        draft = follow(block, labels, growing)
        # min_gain is about the squared error, which the draft has not seen.
        measured = run(measure(draft.cuts, draft.groups), data.sample)
        if (draft := limits.enforce(measured, data.sample.criterion)).n_clusters >= plan.n_clusters:
            size, stability = plan.n_clusters, stability_of_groups(groups)
            sizing = plan.sizing or Sizing(size, "given", "stability", {size: stability})
            sizing = replace(sizing, is_guided=True, stability=stability)
            return TreePlan(size, limits, sizing, draft, groups)
    return None
