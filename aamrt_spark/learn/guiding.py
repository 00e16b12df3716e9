"""The setting `guide`: which clustering of the sample the tree follows, and how closely it does."""

from dataclasses import replace

from aamrt_spark.guides.choice import Grouping, run_guide, stability
from aamrt_spark.learn.evidence import Evidence
from aamrt_spark.learn.plan import TreePlan
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.following import follow
from aamrt_spark.learn.stability import stability_sentence
from aamrt_spark.model.fit import Guidance, SizeChoice
from aamrt_spark.settings import MAX_CLUSTERS_TO_GUIDE, Settings
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.training import TrainingData

_RULES_A_SEGMENT = 4  # on average, at most


def guided(aim: TreePlan, evidence: Evidence, data: TrainingData, settings: Settings) -> TreePlan:
    """The aim with a draft that follows the guide, or as it was if the tree is to be compact."""
    size = aim.n_clusters
    grouping = _grouping(size, evidence, settings) if settings.follows_guide else None
    if grouping is None:
        return aim
    is_useful = settings.sizing == "useful"
    n_rules = settings.max_leaves or (_RULES_A_SEGMENT * size if is_useful else size)
    block, groups = evidence.rows_of(grouping)
    limits = replace(aim.limits, max_leaves=n_rules)
    if not data.is_in_memory or len(block) < len(data.block):
        limits = with_margin(limits, len(block))
    # Longer rules are better than a lost group.
    for most in dict.fromkeys([limits.max_columns, None]):
        draft, held = (
            follow(block, groups, replace(limits, max_columns=most)),
            replace(aim.limits, max_columns=most),
        )
        # min_gain is about the squared error, which the draft has not seen.
        measured = run(measure(draft.cuts, draft.groups), data.sample)
        if (draft := held.enforce(measured, data.sample.criterion)).n_clusters >= size:
            break
    else:
        return aim
    aim = replace(aim, limits=held, draft=draft, followed=grouping)
    if aim.groups and settings.guide == "auto":  # the same groups, with the best borders
        aim = replace(aim, groups=replace(aim.groups, grouping=grouping))
    if not is_useful:
        return aim
    assert evidence.sample
    share = stability(grouping, evidence.sample)
    sentence = stability_sentence("groups", share, "seeking them again in each half of the sample")
    choice = aim.choice or SizeChoice(size, "stability", {size: share}, "")
    return replace(aim, choice=replace(choice, reason=f"{choice.reason} {sentence}".strip()))


def _grouping(size: int, evidence: Evidence, settings: Settings) -> Grouping | None:
    if not (1 < size <= MAX_CLUSTERS_TO_GUIDE and evidence.sample and size <= len(evidence.sample)):
        return None
    if settings.guide == "auto":
        return evidence.natural_grouping(size)
    is_given = settings.insists_on_guide and settings.n_clusters != "auto"  # needs no verdict
    found = None if is_given else evidence.distinct
    counted = found.grouping if found and found.size == size else None
    if counted and counted.guide == settings.guide:
        return Grouping(counted.guide, counted.labels)
    if counted or settings.insists_on_guide:
        return run_guide(settings.guide, evidence.sample, size)
    return None


def guidance_of(
    aim: TreePlan, tree: BinnedTree, evidence: Evidence, settings: Settings
) -> Guidance | None:
    if grouping := aim.followed:
        shared, sizes = evidence.shared(grouping, tree)
        return Guidance(grouping.guide, grouping.why, float(shared.sum() / sizes.sum()))
    if settings.guide == "kmeans" or not settings.follows_guide or tree.n_clusters == 1:
        return None
    if settings.guide == "auto":
        return Guidance("kmeans", "no guide found this many natural groups that rules can follow")
    return Guidance("kmeans", f"rules cannot follow {settings.guide} to this many groups")
