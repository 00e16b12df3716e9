"""The verdict, and each segment, in words for someone who will never see the tree."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.entities import reworded
from aamrt_spark.report.naming import named_columns
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.palette import cluster_colour, ink_on
from aamrt_spark.report.summaries import Profile, Total
from aamrt_spark.report.traits import MOST, Trait, percent
from aamrt_spark.report.words import counted, plain, rounded, row_noun, rule_in_words

MAX_SEGMENTS = 64
_MAX_FACTS = 5
_NOTABLE = 0.25  # standard deviations from the other segments
_SEPARATIONS = (
    (0.5, "well apart"),
    (0.25, "distinct but not far apart"),
    (-2, "not sharply separated"),
)


@dataclass(frozen=True)
class Fact:
    label: str
    own: str
    overall: str
    direction: str  # "above", "below" or ""
    is_fitted: bool
    lift: float | None = None


@dataclass(frozen=True)
class Holding:
    """A segment's total of a value column, and its share unless all rows sum to 0 or less.

    It has neither if they rest on only a few rows.
    """

    column: str
    total: float | None
    share: float | None


@dataclass(frozen=True)
class Segment:
    """A row is in it if every phrase of any one of its `rules` holds."""

    id: int
    position: int
    name: str
    n_rows: int
    share: str
    is_tiny: bool  # so that its figures are hidden
    spread: float | None  # its error per row, over that of all rows
    rules: list[list[str]]
    holdings: list[Holding]
    facts: list[Fact]
    colour: str
    ink: str


def verdict(fit: Fit, is_recounted: bool) -> tuple[str, str]:
    """A headline, and what it means."""
    headline, meaning = _verdict(fit, is_recounted)
    return reworded(headline, fit), reworded(meaning, fit)


def _verdict(fit: Fit, is_recounted: bool) -> tuple[str, str]:
    count, choice = fit.tree.n_clusters, fit.size_choice
    rows, segments = counted(fit.tree.nodes[ROOT].n_rows, "row"), counted(count, "segment")
    if is_recounted:
        return (
            f"{rows} in {segments}",
            "The rules were fitted to another table. Every count and average here is of these "
            f"{rows}.",
        )
    if choice is None or choice.has_structure is None:
        untested = "Whether the rows form natural groups was not tested."
        return f"{rows} in {segments}", untested
    if choice.has_structure and choice.n_clusters != count:
        return (
            f"{rows} in {segments}",
            f"The table has real structure, for which the fit chose {choice.n_clusters}.",
        )
    if not choice.has_structure:
        return (
            f"No natural groups: {rows} divided into {segments}",
            "No group of rows was found that stands apart. The segments can still be useful, but "
            "their borders are a matter of convenience.",
        )
    if choice.criterion == "stability":
        return (
            f"{rows} divided into {segments}",
            "The rows have real structure, but these segments are a useful division of them, not "
            "natural groups.",
        )
    return (
        f"{rows} fall into {segments}",
        "The table has real structure: its rows group together more than chance would explain.",
    )


def separation(fit: Fit, silhouette: float) -> str:
    if fit.guidance and fit.guidance.guide == "graph" and silhouette < _SEPARATIONS[0][0]:
        # Rings have no silhouette.
        return f"drawn by which {row_noun(fit)}s are neighbours, not around centres"
    return next((words for least, words in _SEPARATIONS if silhouette >= least), "")


def worth(fit: Fit, profile: Profile, without: Container[object] = ()) -> list[str]:
    """For each value column, the segment that holds most beyond its share of the rows."""
    sentences = []
    whole = "the weight" if fit.settings.get("row_weights") else f"the {row_noun(fit)}s"
    for total in profile.totals:
        excess = np.ma.filled(total.shares - profile.shares, 0.0)
        if total in without or not (total.overall > 0 and excess.max() > 0):
            continue
        at = int(excess.argmax())
        own, share = percent(profile.shares[at]), percent(total.shares[at])
        if own != share:
            sentences.append(
                f"Segment {fit.tree.cluster_ids[at]} has {own} of {whole} and {share} of "
                f"{plain(total.feature.name)}."
            )
    return sentences


def overall_text(total: Total) -> str:
    """Only roughly if a cluster's total is hidden, which subtracting the others would give."""
    if not np.ma.is_masked(total.values):
        return rounded(total.overall)
    return f"about {rounded(float(f'{total.overall:.2g}'))}"


def segments_of(
    fit: Fit, traits: Sequence[Trait], totals: Sequence[Total] = (), named_by: Fit | None = None
) -> list[Segment]:
    """In the order of their ids; of very many, the largest. A recount is `named_by` its fit."""
    tree, root, nodes = fit.tree, fit.tree.nodes[ROOT], cluster_nodes(fit.tree, fit.targets)
    shown = sorted(sorted(range(len(nodes)), key=lambda i: -nodes[i].size)[:MAX_SEGMENTS])
    segments, named = [], named_columns(named_by or fit)
    of_interest = {outcome.column.casefold(): outcome.category for outcome in outcomes_of(fit)}
    traits = [
        t for t in traits if of_interest.get(t.feature.name.casefold(), t.category) == t.category
    ]
    for position in shown:
        node, cluster = nodes[position], tree.cluster_ids[position]
        share, is_tiny = node.size / root.size, bool(are_few(node.n_rows, root.n_rows))
        segments.append(
            Segment(
                cluster,
                position,
                plain(fit.names[position]),
                node.n_rows,
                percent(share),
                is_tiny,
                None if is_tiny or not share else node.error / share / (root.error or np.inf),
                [rule_in_words(fit, leaf) for leaf, own in tree.clusters.items() if own == cluster],
                [
                    Holding(
                        plain(t.feature.name),
                        t.values.tolist()[position],
                        t.shares.tolist()[position] if t.overall > 0 else None,
                    )
                    for t in totals
                ],
                _facts(fit, traits, position, _NOTABLE * max(1 - share, 1e-6), named[position]),
                cluster_colour(cluster),
                ink_on(cluster),
            )
        )
    return segments


def _facts(
    fit: Fit, traits: Sequence[Trait], position: int, least: float, named: Sequence[str]
) -> list[Fact]:
    """Each column's most distinctive statistic: those `named` first, then favouring the rules'."""
    first = [name.casefold() for name in named]
    fitted, tested = (
        {feature.name.casefold() for feature in features}
        for features in (fit.columns, fit.tree.features)
    )

    def rank(trait: Trait) -> tuple[int, bool, float]:
        name, contrast = trait.feature.name.casefold(), trait.contrasts[position]
        # A name says what most rows have, so its column shows that.
        is_aside = name in first and trait.is_share and not trait.values[position] > MOST
        # What a segment is says more than what it is not.
        weight = 0.9 if trait.is_share and contrast < 0 else 1.0
        weight *= 2 if name in tested else 1
        return [*first, name].index(name), is_aside, -abs(contrast) * weight

    facts: dict[str, Fact] = {}
    for trait in sorted(traits, key=rank):
        name, contrast = trait.feature.name.casefold(), trait.contrasts[position]
        is_wanted = name in first or (abs(contrast) >= least and len(facts) < _MAX_FACTS)
        if is_wanted and name not in facts and trait.describes(position):
            own, overall = trait.text(trait.values[position]), trait.text(trait.overall)
            if own != overall:
                direction = "above" if trait.values[position] > trait.overall else "below"
                facts[name] = Fact(
                    trait.label,
                    own,
                    overall,
                    direction,
                    name in fitted,
                    trait.lift(trait.values[position]),
                )
            elif name in first:
                facts[name] = Fact(trait.label, own, overall, "", name in fitted)
    return list(facts.values())
