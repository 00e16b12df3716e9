"""Variable importance and explained variation, from the statistics in a fit's nodes."""

from collections.abc import Sequence

import numpy as np

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scoring import leaf_means
from aamrt_spark.model.targets import channel_factors, target_of_channel
from aamrt_spark.model.tree import ROOT, Node, Tree


def error_of(fit: Fit) -> float:
    if fit.ensemble and fit.is_many_trees:
        return fit.ensemble.error
    return sum(node.error for node in cluster_nodes(fit.tree, fit.targets))


def explained(fit: Fit) -> float:
    total = fit.tree.nodes[ROOT].error
    return max(0.0, 1 - error_of(fit) / total) if total else 0.0


def importance_of(fit: Fit) -> np.ndarray:
    """Of what is `in_use`."""
    if fit.ensemble:
        return np.array([fit.ensemble.removed, fit.ensemble.importance])
    is_used = [not feature.terms or feature in fit.tree.scores for feature in fit.testable]
    return importance(fit.tree, fit.testable)[:, is_used]


def importance(tree: Tree, features: Sequence[Feature]) -> np.ndarray:
    """(2, features): the share of the root's error that splits on each removed, or could have."""
    totals = np.zeros((2, len(features)))
    positions = {feature.name: position for position, feature in enumerate(features)}
    for number, split in tree.splits.items():
        gains, own = tree.nodes[number].gains, positions[split.feature.name]
        totals[0, own] += gains[own]
        totals[1] += gains
    return totals


def target_variation(fit: Fit) -> np.ndarray:
    """Each target's squared error at the root. A classifier's own error is not a squared one."""
    root = fit.tree.nodes[ROOT]
    purity = np.bincount(target_of_channel(fit.targets), np.square(root.mean))
    return np.array(
        [
            t.factor * present * (1 - pure) if t.is_nominal else t.share * root.error
            for t, present, pure in zip(fit.targets, root.present, purity, strict=True)
        ]
    )


def removed_by_split(fit: Fit) -> dict[int, np.ndarray]:
    """For each split, the squared error that it removes from each target."""
    nodes = fit.tree.nodes
    return {n: _between(fit, nodes[n], [nodes[2 * n], nodes[2 * n + 1]]) for n in fit.tree.splits}


def removed_by_tree(fit: Fit) -> np.ndarray:
    return _between(fit, fit.tree.nodes[ROOT], cluster_nodes(fit.tree, fit.targets))


def class_fidelity(fit: Fit) -> dict[str, np.ndarray]:
    """Per class of a classification tree; NaN where no rule predicts it."""
    n_classes = fit.targets[0].n_channels
    counts, n_rules = np.zeros((n_classes, n_classes)), np.zeros(n_classes, dtype=int)
    for means, leaf in zip(
        leaf_means(fit.tree, fit.targets).values(), fit.tree.leaves, strict=True
    ):
        counts[:, means.argmax()] += means * fit.tree.nodes[leaf].present[0]
        n_rules[means.argmax()] += 1
    actual, predicted = counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        shares = {
            "fidelity": counts.diagonal() / actual,
            "precision": counts.diagonal() / predicted,
            "baseline": actual / actual.sum(),
        }
    return {"rows": actual.round(6), "rules": n_rules, **shares}


def _between(fit: Fit, whole: Node, parts: Sequence[Node]) -> np.ndarray:
    owners = target_of_channel(fit.targets)
    squares = sum(np.take(p.present, owners) * np.subtract(p.mean, whole.mean) ** 2 for p in parts)
    return np.bincount(owners, squares * channel_factors(fit.targets))
