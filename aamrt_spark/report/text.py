"""A model as plain text: a summary, then a line per node in the columns' own units."""

import textwrap
from datetime import date
from decimal import Decimal
from itertools import accumulate

from aamrt_spark.model.clusters import cluster_nodes, default_name
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import (
    Among,
    Between,
    Condition,
    IsMissing,
    side_condition,
    standalone_rule,
)
from aamrt_spark.model.tree import ROOT, depth_of, walk

_WIDTH = 100
_SHORT_LIST = 4
_LONGEST_ALIGNED_TEST = 64


def describe(fit: Fit) -> str:
    tree = fit.tree
    root = tree.nodes[ROOT]
    choice = fit.size_choice
    noun = "segment" if choice and choice.has_structure is False else "cluster"
    error = sum(node.error for node in cluster_nodes(tree, fit.targets))
    summary = _counted(tree.n_clusters, noun)
    if len(tree.leaves) > tree.n_clusters:
        summary += f" in {len(tree.leaves)} rules"
    summary += f" of {_counted(root.n_rows, 'row')}"
    if root.error > 0:
        explained = max(0.0, 1 - error / root.error)
        summary += f", explaining {explained:.1%} of the variation in "
        summary += _counted(len(fit.targets), "column")
    paragraphs = [summary + "."]
    if choice:
        verdict = "No clusters were found. " if choice.has_structure is False else ""
        was_chosen = choice.n_clusters == tree.n_clusters
        before = "" if was_chosen else f"The size first chosen was {choice.n_clusters}. "
        paragraphs.append(verdict + before + choice.reason)
    if choice and fit.effort.sample_rows < root.n_rows and choice.criterion != "cv":
        paragraphs[-1] += " This was judged on a sample."

    nodes = list(walk(tree.splits))
    tests = ["  " * depth_of(node) + f"{node}) {_test(fit, node)}" for node in nodes]
    width = min(max(map(len, tests)), _LONGEST_ALIGNED_TEST)
    count_width = max(4, len(f"{root.n_rows:,}"))
    lines = [f"{'':{width}}  {'rows':>{count_width}}   share   error"]
    for number, test in zip(nodes, tests, strict=True):
        node = tree.nodes[number]
        line = f"{test:{width}}  {node.n_rows:>{count_width},}  {node.n_rows / root.n_rows:6.1%}"
        line += f"  {node.error / (root.error or 1):6.1%}"
        if node.cluster is not None:
            line += f"  * {noun} {node.cluster}"
            if fit.names and fit.names[node.cluster] != default_name(node.cluster):
                line += f": {_plain(fit.names[node.cluster])}"
        lines.append(line)
    if tree.splits:
        lines += [
            "",
            'Missing and unseen values take the side marked "missing", or else the larger one.',
        ]
    return "\n".join([*(textwrap.fill(text, _WIDTH) for text in paragraphs), "", *lines])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _test(fit: Fit, node: int) -> str:
    if node == ROOT:
        return "all rows"
    split = fit.tree.splits[node // 2]
    condition = side_condition(split, left=node % 2 == 0)
    name = _plain(split.feature.name)
    suffix = " or missing" if _marks_missing(fit, node) else ""
    if isinstance(condition, IsMissing):
        return f"{name} is missing"
    if isinstance(condition, Between):
        if condition.at_most is not None:
            return f"{name} <= {_value(condition.at_most)}{suffix}"
        if condition.above is not None:
            return f"{name} > {_value(condition.above)}{suffix}"
        return f"{name} is not missing"
    categories, negated = condition.categories, condition.negated
    if negated and (rest := _categories_at(fit, node)) is not None:
        if not rest:
            return f"{name} is missing"
        if len(rest) <= max(_SHORT_LIST, len(categories)):
            categories, negated = rest, False
    listed = ", ".join(map(_value, categories))
    if len(categories) == 1:
        return f"{name} is {'not ' * negated}{listed}{suffix}"
    return f"{name} {'not ' * negated}in ({listed}){suffix}"


def _merged_condition(fit: Fit, node: int) -> Condition:
    """All that the path to a node says about the column of its last split."""
    feature = fit.tree.splits[node // 2].feature
    return next(c for c in standalone_rule(fit.tree, node).conditions if c.feature == feature)


def _takes_missing(condition: Condition) -> bool:
    if isinstance(condition, Among):
        return condition.negated
    return isinstance(condition, IsMissing) or condition.or_missing


def _marks_missing(fit: Fit, node: int) -> bool:
    """Whether missing values come here, and the closing sentence alone would not show it."""
    parent = fit.tree.nodes[node // 2]
    split = fit.tree.splits[node // 2]
    if not _takes_missing(_merged_condition(fit, node)):
        return False
    met = any(
        target.feature == split.feature and present < parent.n_rows
        for target, present in zip(fit.targets, parent.present, strict=False)
    )
    return met or 2 * fit.tree.nodes[node].n_rows <= parent.n_rows


def _categories_at(fit: Fit, node: int) -> tuple[Value, ...] | None:
    """The categories of its split's column that reach a node; None if rare ones were pooled."""
    feature, means = fit.tree.splits[node // 2].feature, fit.tree.nodes[node].mean
    ends = accumulate(target.n_channels for target in fit.targets)
    last_channels = (
        end - 1
        for t, end in zip(fit.targets, ends, strict=True)
        if t.feature == feature and t.pooled
    )
    if any(means[channel] > 0 for channel in last_channels):
        return None
    among = _merged_condition(fit, node)
    assert isinstance(among, Among)
    return tuple(c for c in feature.categories if (c in among.categories) != among.negated)


def _value(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(value) if isinstance(value, date) else repr(value)


def _plain(text: str) -> str:
    """Line breaks and terminal controls are shown, not obeyed."""
    return text if text.isprintable() else repr(text)
