"""Of clusters that are the leaves of a tree that predicts: each target's rate or average."""

from dataclasses import dataclass

import numpy as np

from aamrt_spark.model.classes import class_of_interest
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT, Node, Tree
from aamrt_spark.report import phrases
from aamrt_spark.report.traits import HIDDEN, percent, rows_behind, traits_of_fit
from aamrt_spark.report.words import rounded

_MOST = 2  # with more, the clusters are alike in many columns, and are named as any others


@dataclass(frozen=True)
class TargetChannel:
    """One channel of the target at `position`."""

    column: str
    label: str
    target: Target
    position: int
    channel: int
    is_rate: bool
    n_rows: int  # of the table
    category: Value | None = None

    def is_hidden(self, node: Node) -> bool:
        behind = rows_behind(node.present[self.position], node.size or 1, node.n_rows)
        return bool(are_few(behind, self.n_rows))

    def text(self, node: Node) -> str:
        if not node.present[self.position]:
            return "unknown"
        if self.is_hidden(node):
            return HIDDEN
        value = float(self.target.own_units(np.array(node.mean[self.channel])))
        return percent(round(value, 9)) if self.is_rate else rounded(value, 3)

    def by_node(self, tree: Tree) -> dict[int, str]:
        return {number: self.text(node) for number, node in tree.nodes.items()}

    def phrase(self, node: Node) -> str:
        return f"{'' if self.is_rate else 'average '}{self.label} {self.text(node)}"


def outcomes_of(fit: Fit) -> list[TargetChannel]:
    if fit.task != "clusters" or not 0 < len(fit.predicted) <= _MOST:
        return []
    flags = {trait.feature.name for trait in traits_of_fit(fit) if trait.is_flag}
    owners, root, found = target_of_channel(fit.targets), fit.tree.nodes[ROOT], []
    for position, target in enumerate(fit.targets):
        feature, first = target.feature, int(np.searchsorted(owners, position))
        if target.is_nominal:
            shares = np.array(root.mean[first : first + len(feature.categories)])
            # A name says what most rows have, so of several classes the commonest is wanted.
            rarity = shares if len(shares) == 2 else 1 - shares
            at = class_of_interest(feature.name, feature.categories, rarity.tolist())
            label = phrases.category(feature, feature.categories[at])
            found.append(
                TargetChannel(
                    feature.name,
                    label,
                    target,
                    position,
                    first + at,
                    True,
                    root.n_rows,
                    feature.categories[at],
                )
            )
        elif not target.is_transformed:
            label = " ".join(phrases.words(feature.name))
            found.append(
                TargetChannel(
                    feature.name, label, target, position, first, feature.name in flags, root.n_rows
                )
            )
    return found
