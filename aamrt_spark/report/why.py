"""Why a row is in its cluster, as plain values and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import numpy as np

from aamrt_spark.model.changes import Change, least_change
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import is_among, leaf_of_row, points_in, value_in
from aamrt_spark.model.rules import standalone_rule
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.words import in_prose, plain, row_noun, rule_in_words, value_text

_WIDTH = 100


@dataclass(frozen=True)
class Passed:
    """All that a rule asks of one column or score, in words, and the row's value there.

    A score's value is its total, and `points` has what each of its columns adds.
    """

    column: str
    test: str
    value: Any
    points: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Why:
    """`row` has the values that any rule reads. `change` is None if nothing would move it."""

    cluster: int
    name: str
    tests: list[Passed]
    change: Change | None
    row: dict[str, Any]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


def why_of(fit: Fit, row: Mapping[str, Any], to: int | None, subject: str | None) -> Why:
    """The change leads `to` that cluster, or else to any other. `subject` says whose row it is."""
    tree, noun = fit.tree, cluster_noun(fit)
    leaf = leaf_of_row(tree, row)
    cluster, values = tree.clusters[leaf], {f.name: value_in(row, f) for f in tree.features}
    tested = [condition.feature for condition in standalone_rule(tree, leaf).conditions]
    tests = [
        Passed(f.name, test, value_in(row, f), {t.feature.name: points_in(row, t) for t in f.terms})
        for f, test in zip(tested, rule_in_words(fit, leaf), strict=True)
    ]
    change = least_change(fit, row, set(tree.cluster_ids if to is None else [to]) - {cluster})

    lines = [
        f"{subject or f'This {row_noun(fit)}'} is in {noun} {cluster}: {plain(fit.named[cluster])}"
    ]
    for feature, test in zip(tested, tests, strict=True):
        lines += _test_lines(feature, test)
    if tests and tree.members[cluster][1:]:
        lines.append(f"That is one of the {noun}'s {len(tree.members[cluster])} rules.")
    if change:
        lines += _change_lines(fit, values, change, is_nearest=to is None)
    elif to != cluster:
        lines.append(f"No change would move it{'' if to is None else f' to {noun} {to}'}.")
    return Why(cluster, fit.named[cluster], tests, change, values, "\n".join(lines))


def _test_lines(feature: Feature, test: Passed) -> list[str]:
    """A rule's words may leave out the values that the fit did not meet."""
    value, note = test.value, ""
    if value is None:
        note = "" if "missing" in test.test.removeprefix(test.column) else ", which goes this way"
    elif is_among(value, feature.placeholders):
        note = ", which stands for a missing value and goes this way"
    elif feature.kind != "quantitative" and not is_among(value, feature.categories):
        note = ", which is new or rare and goes this way"
    line = f"  {test.test}: it is {_shown(value)}{note}"
    if test.test == f"{plain(test.column)} is {_shown(value)}":
        line = f"  {test.test}"
    # No line may end between a column and its points.
    parts = (f"{n} for {plain(name)}".replace(" ", "\0") for name, n in test.points.items())
    added = fill(
        f"points: {', '.join(parts)}",
        _WIDTH,
        initial_indent=" " * 4,
        subsequent_indent=" " * 6,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line, added.replace("\0", " ")] if test.points else [line]


def _change_lines(fit: Fit, row: Mapping[str, Any], change: Change, is_nearest: bool) -> list[str]:
    moved, where = {**row, **change.values}, f"{cluster_noun(fit)} {change.cluster}"
    lead = "that would move it leads" if is_nearest else "that leads"
    lines = [f"The least change {lead} to {where}: {plain(change.name)}"]
    lines += (
        f"  {plain(name)} from {_shown(row[name])} to {_shown(value)}"
        for name, value in change.values.items()
    )
    rule = standalone_rule(fit.tree, leaf_of_row(fit.tree, moved))
    totals = [
        f"{plain(score.name)} from {value_in(row, score)} to {value_in(moved, score)}"
        for score in (condition.feature for condition in rule.conditions)
        if score.terms and value_in(row, score) != value_in(moved, score)
    ]
    return [*lines, f"  which takes {in_prose(totals)}"] if totals else lines


def _shown(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        value = float(str(np.float32(value)))  # widening it made up digits
    return "missing" if value is None else value_text(value)
