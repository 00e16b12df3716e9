"""The headline, and each segment, in words for someone who will never see the tree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Among, Between, Condition
from aamrt_spark.model.scores import extent
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report import phrases
from aamrt_spark.report.differences import compared
from aamrt_spark.report.summaries import Total
from aamrt_spark.report.traits import Trait, without_noise
from aamrt_spark.report.words import counted, in_prose, plain, row_noun, rule_in_words, value_text
from aamrt_spark.report.worth import Holding, holding

MAX_SEGMENTS = 64
_LINES_ON_A_CARD = 6
_MOST_LISTED = 6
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
    shade: float  # see `Trait.shade`


@dataclass(frozen=True)
class Segment:
    """A row is in it if every phrase of any one of its `rules` holds."""

    id: int
    position: int
    name: str
    n_rows: int
    share: float
    is_tiny: bool  # so that its figures are hidden
    spread: float | None  # its error per row, over that of all rows
    rules: list[list[str]]
    holdings: list[Holding | None]
    facts: list[Fact]


def headline(fit: Fit) -> str:
    rows = counted(fit.tree.nodes[ROOT].n_rows, row_noun(fit))
    return f"{rows} in {counted(fit.tree.n_clusters, 'segment')}"


def told_apart_by(fit: Fit) -> str:
    """The columns and scores that the rules test, from the top of the tree."""
    names = [plain(split.feature.name) for _, split in sorted(fit.tree.splits.items())]
    return _listed([*dict.fromkeys(names)]) if names else ""


def separation(fit: Fit, silhouette: float) -> str:
    if fit.guidance and fit.guidance.guide == "graph" and silhouette < _SEPARATIONS[0][0]:
        # Rings have no silhouette.
        return f"drawn by which {row_noun(fit)}s are neighbours, not around centres"
    return next((words for least, words in _SEPARATIONS if silhouette >= least), "")


def segments_of(
    fit: Fit, traits: Sequence[Trait], totals: Sequence[Total] = (), named_by: Fit | None = None
) -> list[Segment]:
    """In the order of their ids; of very many, the largest. A recount is `named_by` its fit."""
    tree, root, nodes = fit.tree, fit.tree.nodes[ROOT], cluster_nodes(fit.tree, fit.targets)
    shown = sorted(sorted(range(len(nodes)), key=lambda i: -nodes[i].size)[:MAX_SEGMENTS])
    lines, segments = compared(fit, traits, _LINES_ON_A_CARD, named_by), []
    means = {trait.feature.name: trait for trait in traits if trait.statistic == "mean"}
    if fit.events:  # its shares and counts are no answers, even if they are all 0 or 1
        means = {name: replace(mean, is_flag=False) for name, mean in means.items()}
    for position in shown:
        node, cluster = nodes[position], tree.cluster_ids[position]
        share, is_tiny = node.size / root.size, bool(are_few(node.n_rows, root.n_rows))
        leaves = tree.members[cluster]
        shorter = partial(_shorter, means, None if leaves[1:] else position)
        segments.append(
            Segment(
                cluster,
                position,
                plain(fit.names[position]),
                node.n_rows,
                share,
                is_tiny,
                None if is_tiny or not share else node.error / share / (root.error or np.inf),
                [rule_in_words(fit, leaf, shorter) for leaf in leaves],
                [holding(total, position, node.size) for total in totals],
                [
                    Fact(t.label, t.text_at(position), t.text(t.overall), t.shade(position))
                    for t in (lines if node.n_rows and not is_tiny else ())
                ],
            )
        )
    return segments


def _shorter(means: dict[str, Trait], position: int | None, condition: Condition) -> str | None:
    """A test as a yes or a no, or as the one value that the cluster at `position` has."""
    feature = condition.feature
    if isinstance(condition, Among) and not condition.negated and not condition.categories[1:]:
        (value,) = condition.categories
        if set(feature.categories) == {0, 1}:
            return phrases.flag(feature, bool(value))
        if not isinstance(value, int | float) and phrases.answer_of(value) is not None:
            return phrases.category(feature, value)
    mean = means.get(feature.name)
    if not (isinstance(condition, Between) and mean and feature.type in NUMBER_TYPES):
        return None
    above: Any = condition.above
    at_most: Any = condition.at_most
    if mean.is_flag and len(bounds := {above, at_most} - {None}) == 1 and 0 <= min(bounds) < 1:
        return phrases.flag(feature, at_most is None)
    if position is not None and at_most is not None:
        # Rows can average their upper bound only if they all have it.
        top = math.floor(at_most) if feature.type == "integer" else at_most
        if not without_noise(mean.values[position] - float(top), mean.values):
            return f"{plain(feature.name)} is {value_text(top)}"
    return None


def score_meaning(score: Feature) -> str:
    """Enough to read a rule by. The scorecard has the points."""
    ways: dict[str, list[str]] = {"rises with": [], "falls with": [], "depends on": []}
    for term in score.terms:
        steps = np.diff(term.points) if term.feature.kind != "nominal" else np.zeros(0)
        signs = set(np.sign(steps)) - {0}
        way = "rises with" if signs == {1} else "falls with" if signs == {-1} else "depends on"
        ways[way].append(plain(term.feature.name))

    said = ", and ".join(f"{way} {_listed(names)}" for way, names in ways.items() if names)
    return "runs from {} to {}. It {}.".format(*extent(score), said)


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return in_prose([*names[:_MOST_LISTED], f"{more} more"] if more > 1 else names)
