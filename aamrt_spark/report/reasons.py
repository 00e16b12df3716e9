"""Why a tree has its size and its guide, and warnings about it, in the words that a model keeps."""

import math
from collections.abc import Iterator, Sequence

from aamrt_spark.model.errors import listing
from aamrt_spark.model.findings import SAME_ROWS, Outliers, Sizing
from aamrt_spark.model.fit import Fit, Guidance, GuideName, SizeChoice
from aamrt_spark.model.lift import lift_of
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import Tree, depth_of
from aamrt_spark.report.trust import grade
from aamrt_spark.report.words import A_DIVISION, NO_CLUSTERS, in_prose
from aamrt_spark.settings import Settings

_STABILITY = {"high": "stable", "fair": "fairly stable", "low": "not stable"}
_GUIDES = {
    "mixture": "it is the best all-round model of groups",
    "graph": "its groups cut the fewest links between neighbouring rows",
}


def size_choice(sizing: Sizing, settings: Settings, has_scores: bool) -> SizeChoice:
    sentences = [_basis(sizing, settings)]
    stability = sizing.stability if sizing.size > 1 else None
    if stability is not None:
        sentences.append(_stability(stability, sizing.is_guided, has_scores))
    if sizing.rivals:
        sentences.append(f"{in_prose(sizing.rivals, 'or')} segments would be about as good.")
    scores = {size: float(score) for size, score in sizing.scores.items() if math.isfinite(score)}
    reason = " ".join(filter(None, sentences))
    return SizeChoice(
        sizing.size,
        sizing.criterion,
        scores,
        reason,
        sizing.has_structure,
        sizing.standard_errors,
        stability,
    )


def _basis(sizing: Sizing, settings: Settings) -> str:
    size, rule, fewest = sizing.size, sizing.criterion, f"min_clusters={settings.min_clusters}"
    match sizing.basis:
        case "groups" if (sizing.agreement or 0) < SAME_ROWS:
            return (
                f"The rows form groups, but these {size} clusters do not follow them closely, so "
                "their borders may run through dense regions."
            )
        case "groups":
            return (
                f"{size} groups are each set apart from the others by a gap or a dip in the data."
            )
        case "division" if size == 1:
            return "No rule within the limits divides the rows."
        case "division" if sizing.has_structure:
            return (
                "The rows have gaps, but no groups that account for the table, so the segments are "
                "a useful division of them."
            )
        case "division":
            return f"The rows show no clear gaps, so the segments are {A_DIVISION}."
        case "steered":
            return "The rows form natural groups, but the outcome may have moved their borders."
        case "max_clusters":
            limit = "max_clusters" if size == settings.max_clusters else "max_leaves"
            return f"The rows form more groups than {limit}={size}, so some clusters hold several."
        case "min_clusters" if sizing.has_structure:
            return f"The rows form fewer groups than {fewest}, so some are divided."
        case "min_clusters":
            return f"The {rule} rule chose fewer than {fewest}."
        case "rule" if rule == "cv":
            folds, rule = settings.cv_folds, settings.cv_rule
            return f"{folds}-fold cross-validation chose {size} by the {rule} rule."
        case "rule":
            return f"The {rule} rule chose {size} among greedy trees."
        case "parts":
            return "Each part is divided in two where it can be, and further while that pays."
        case "limit" | "only_parts":
            return "A limit on the number of clusters set it."
    return ""


def _stability(share: float, of_groups: bool, has_scores: bool) -> str:
    level, percent = grade(share)
    noun, how = ("groups", "seeking them") if of_groups else ("segments", "growing the tree")
    how += " again, with the same scores," if has_scores and not of_groups else " again"
    return (
        f"The {noun} are {_STABILITY[level]}: {how} on random halves of the sample put {percent} "
        "of the rows in the same one."
    )


def no_difference(fit: Fit) -> Iterator[str]:
    """Only for an outcome that the user wished the clusters to differ in."""
    outcome = fit.outcome
    if not outcome or fit.settings.get("outcome_weight") == 0:
        return
    lifts = (lift_of(fit, of) for of in outcome.classes or [None])
    if all(lift and not lift.differ for lift in lifts):
        yield (
            f"The segments do not differ in {outcome.column!r} beyond chance, so none is a better "
            "target than another. More rows, or columns that bear on it, may change that."
        )


def size_warnings(sizing: Sizing, settings: Settings) -> Iterator[str]:
    if sizing.too_large:
        yield (
            f"One segment holds over {sizing.too_large:.0%} of the rows, since no rules within "
            "the limits divide it well. Add columns that tell its rows apart, or segment it alone."
        )
    if sizing.basis == "only_parts":
        yield (
            f"Dividing by first_split={settings.first_split!r} takes all {sizing.size} clusters, "
            "so no part is segmented further. Ask for more, or leave the number out."
        )
    if sizing.has_structure is False:
        basis = _basis(sizing, settings)
        yield basis if settings.sizing == "useful" and basis else f"{NO_CLUSTERS} {basis}"
    if sizing.still_falling and settings.clusters:
        yield (
            "The cross-validated error never turned up: it was still falling at "
            f"{max(sizing.scores)} leaves, as it usually does when a tree predicts its own "
            "features. The size reflects max_clusters more than the data; n_clusters='auto' looks "
            "for real groups."
        )


def guidance(
    guide: GuideName | None, agreement: float | None, settings: Settings
) -> Guidance | None:
    """`guide` is the one that the tree follows, if any."""
    if guide:
        reason = _GUIDES[guide] if settings.guide == "auto" else "it was asked for"
        return Guidance(guide, reason, agreement)
    if settings.guide == "kmeans" or not settings.follows_guide:
        return None
    if settings.guide == "auto":
        return Guidance("kmeans", "no guide found this many natural groups that rules can follow")
    return Guidance("kmeans", f"rules cannot follow {settings.guide} to this many groups")


def too_few(tree: Tree, asked: int, settings: Settings) -> list[str]:
    """A warning if the tree has fewer clusters than were asked for."""
    if tree.n_clusters >= asked:
        return []
    impure = [leaf for leaf in tree.leaves if tree.nodes[leaf].error > 0]
    shallow = [leaf for leaf in impure if depth_of(leaf) < settings.depth_limit]
    binding = {
        "alpha": settings.alpha,
        "max_depth": len(shallow) < len(impure),
        "min_leaf_size": shallow and settings.min_leaf_size not in (None, 0, 1),
        "min_split_size": shallow and settings.min_split_size > 2,
        "min_gain": shallow and settings.min_gain,
    }
    limits = vars(settings) | {"max_depth": settings.depth_limit}
    if not impure:
        reason = f"the {'targets' if settings.predicts else 'rows'} in each are identical"
    elif names := [f"{name}={limits[name]:g}" for name in binding if binding[name]]:
        reason = f"no further split is allowed by {' or '.join(names)}"
    else:
        reason = (
            f"the remaining rows cannot be told apart with max_bins={settings.max_bins} "
            f"and max_categories={settings.max_categories}"
        )
    noun = "leaves" if settings.predicts else "clusters"
    return [f"The tree has {tree.n_clusters} of the {asked} {noun} asked for, because {reason}."]


def constant_columns(targets: Sequence[Target], settings: Settings) -> list[str]:
    """A warning about columns that only a full scan could show to be constant."""
    weights = settings.weights or {}
    factors = {t.feature.name: t.factor for t in sorted(targets, key=lambda t: t.factor)}
    names = [name for name, factor in factors.items() if not factor and weights.get(name, 1)]
    is_all = not any(factors.values())
    return [f"Ignored {listing(names)}: it has at most one value."] if names and not is_all else []


def outliers(found: Outliers | None, settings: Settings) -> list[str]:
    if not found:
        return []
    remedy = "use scale='rank' or scale='log', or filter them out"
    if found.columns[0].kind == "nominal":
        remedy = "group the rare categories or exclude the column"
    if not settings.prepare:
        remedy = f"use Segmenter (`aamrt segment`), which limits their pull. Or {remedy}"
    return [
        f"A few outliers dominate this fit: {found.row_share:.0%} of the rows or fewer hold "
        f"{found.error_share:.0%} of the variation, most of all in "
        f"{listing(column.name for column in found.columns)}. Unless they are what you seek, "
        f"{remedy}."
    ]


def still_falling(n_leaves: int) -> str:
    return (
        f"The cross-validated error was still falling at {n_leaves} leaves. "
        "Raise max_leaves for a closer fit, or set n_leaves for a tree to read."
    )


def only_the_root(has_classes: bool) -> str:
    text = "No split predicts held-out rows clearly better than none, so the tree is its root."
    return f"{text} For the probability of a rare class, set n_leaves." if has_classes else text
