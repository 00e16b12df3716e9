"""Values, tests and rules in words, in the columns' own units."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import accumulate
from typing import Any

from aamrt_spark.model.features import TIME_TYPES, Feature, Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import (
    Among,
    Between,
    Condition,
    IsMissing,
    side_condition,
    standalone_rule,
)
from aamrt_spark.model.tree import ROOT

NO_CLUSTERS = "No clusters were found."
A_DIVISION = "a convenient division, not natural groups"
_SHORT_LIST = 4
_ENTITY = re.compile(
    "(customer|user|account|donor|member|client|patient|player|subscriber|household|guest|shopper"
    "|buyer|visitor|student|employee|passenger|rider|driver|merchant|seller|vendor|supplier|store"
    "|shop|device|card|product|tenant|borrower|supporter|reader|viewer|listener|team)"
    "s?(?:id|no|key|num|number|code|name)?[0-9]*"
)


def row_noun(fit: Fit) -> str:
    """What a row is: of an event log, the last known word in its entity's name, or a customer."""
    if not fit.events:
        return "row"
    found = (_ENTITY.fullmatch(word.lower()) for word in words_of(fit.events.entity.name))
    return ["customer", *(match[1] for match in found if match)][-1]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_prose(items: Sequence[object], last: str = "and") -> str:
    """Such as "1, 2 and 4"."""
    return f" {last} ".join(filter(None, [", ".join(map(str, items[:-1])), str(items[-1])]))


def words_of(name: str) -> list[str]:
    """A column's name as words, however they were joined: `net_sales`, `Net.Sales`, `NetSales`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]{2})|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    return re.sub(r"_|(?<!\d)\.|\.(?!\d)", " ", spaced).split()


def node_test(fit: Fit, node: int) -> str:
    if node == ROOT:
        return f"all {row_noun(fit)}s"
    split = fit.tree.splits[node // 2]
    condition = side_condition(split, left=node % 2 == 0)
    name = plain(split.feature.name)
    suffix = " or missing" if _marks_missing(fit, node) else ""
    if isinstance(condition, IsMissing):
        return f"{name} is missing"
    if isinstance(condition, Between):
        if condition.at_most is not None:
            return f"{name} <= {value_text(condition.at_most)}{suffix}"
        if condition.above is not None:
            return f"{name} > {value_text(condition.above)}{suffix}"
        return f"{name} is not missing"
    categories, negated = condition.categories, condition.negated
    if negated and (rest := _categories_at(fit, node, _merged_condition(fit, node))) is not None:
        if not rest:
            return f"{name} is missing"
        if len(rest) <= max(_SHORT_LIST, len(categories)) or ends_of_run(split.feature, rest):
            categories, negated = rest, False
    if not negated and (ends := ends_of_run(split.feature, categories)):
        return f"{name} from {' to '.join(map(value_text, ends))}{suffix}"
    listed = ", ".join(map(value_text, categories))
    if len(categories) == 1:
        return f"{name} is {'not ' * negated}{listed}{suffix}"
    return f"{name} {'not ' * negated}in ({listed}){suffix}"


def ends_of_run(
    feature: Feature, levels: Sequence[Value], shortest: int = _SHORT_LIST + 1
) -> tuple[Value, Value] | None:
    """The first and the last, if they are so many neighbours in an ordinal's order."""
    at = [i for i, level in enumerate(feature.categories) if level in levels]
    is_run = feature.kind == "ordinal" and len(at) >= shortest and at[-1] - at[0] < len(at)
    return (feature.categories[at[0]], feature.categories[at[-1]]) if is_run else None


def _merged_condition(fit: Fit, node: int) -> Condition:
    """All that the path to a node says about the column of its last split."""
    feature = fit.tree.splits[node // 2].feature
    return next(c for c in standalone_rule(fit.tree, node).conditions if c.feature == feature)


def _takes_missing(condition: Condition) -> bool:
    if isinstance(condition, Among):
        return condition.negated
    return isinstance(condition, IsMissing) or condition.or_missing


def _marks_missing(fit: Fit, node: int) -> bool:
    """Whether to print "or missing": NULLs come here, and were seen or take the smaller side."""
    parent = fit.tree.nodes[node // 2]
    split = fit.tree.splits[node // 2]
    if split.feature.terms or not _takes_missing(_merged_condition(fit, node)):
        return False
    met = any(
        target.feature == split.feature and present < parent.size * (1 - 1e-9)
        for target, present in zip(fit.targets, parent.present, strict=False)
    )
    return met or 2 * fit.tree.nodes[node].size <= parent.size


def _categories_at(fit: Fit, node: int, among: Condition) -> tuple[Value, ...] | None:
    """The categories of a condition's column that reach a node; None if rare ones were pooled."""
    feature, means = among.feature, fit.tree.nodes[node].mean
    ends = accumulate(target.n_channels for target in fit.targets)
    last_channels = (
        end - 1
        for t, end in zip(fit.targets, ends, strict=True)
        if t.feature == feature and t.pooled
    )
    if any(means[channel] > 0 for channel in last_channels):
        return None
    if not (any(target.feature == feature for target in fit.targets) or _lists_all(fit, feature)):
        return None
    assert isinstance(among, Among)
    return tuple(c for c in feature.categories if (c in among.categories) != among.negated)


def _lists_all(fit: Fit, feature: Feature) -> bool:
    """Whether every counted row surely has one of the feature's categories, or no value."""
    if feature.kind == "ordinal" or (feature.type == "boolean" and feature.categories[1:]):
        return True
    pooled = dict(zip(fit.features, fit.sampled_pooled, strict=False)).get(feature)
    return pooled == 0 and fit.effort.sample_rows >= fit.tree.nodes[ROOT].n_rows


def stated_positively(fit: Fit, leaf: int, condition: Condition) -> Condition:
    """ "Not a or b" as the categories that are left, if they are few. It omits missing values."""
    if isinstance(condition, Among) and condition.negated:
        rest = _categories_at(fit, leaf, condition)
        is_short = rest is not None and len(rest) <= max(_SHORT_LIST, len(condition.categories))
        if rest is not None and (is_short or ends_of_run(condition.feature, rest)):
            return Among(condition.feature, rest, False) if rest else IsMissing(condition.feature)
    return condition


def rule_in_words(
    fit: Fit, leaf: int, shorter: Callable[[Condition], str | None] = lambda _: None
) -> list[str]:
    """A phrase per column, or a `shorter` one. It mentions missing values if the fit met some."""
    phrases, missing = [], fit.missing_shares
    for condition in standalone_rule(fit.tree, leaf).conditions:
        or_missing = _takes_missing(condition) and missing.get(condition.feature.name)
        condition = stated_positively(fit, leaf, condition)
        suffix = " (or missing)" if or_missing and not isinstance(condition, IsMissing) else ""
        phrase = shorter(condition) or f"{plain(condition.feature.name)} is {_in_words(condition)}"
        phrases.append(phrase + suffix)
    return phrases


def _in_words(condition: Condition) -> str:
    if isinstance(condition, IsMissing):
        return "missing"
    if isinstance(condition, Among):
        if not condition.negated and (ends := ends_of_run(condition.feature, condition.categories)):
            return f"from {' to '.join(map(value_text, ends))}"
        listed = in_prose([*map(value_text, condition.categories)], "or")
        return f"anything but {listed}" if condition.negated else listed
    above: Any = condition.above
    at_most: Any = condition.at_most
    if condition.feature.type == "integer" and None not in (above, at_most):
        least, most = _bound(math.floor(above) + 1), _bound(math.floor(at_most))
        return most if least == most else f"from {least} to {most}"
    is_time = condition.feature.type in TIME_TYPES
    words = ("after", "no later than") if is_time else ("above", "at most")
    bounds = zip(words, (above, at_most), strict=True)
    return " and ".join(f"{w} {_bound(b)}" for w, b in bounds if b is not None) or "not missing"


def _bound(value: Value) -> str:
    """With commas, unless it could be a year."""
    is_long = isinstance(value, int | float) and abs(value) >= 1000 and not 1500 < value < 2200
    return f"{value:,}".removesuffix(".0") if is_long else value_text(value)


def value_text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(value) if isinstance(value, date) else repr(value)


def plain(text: str) -> str:
    """Escape line breaks and terminal control characters."""
    return text if text.isprintable() else repr(text)


def rounded(number: float, digits: int = 4) -> str:
    """For reading, not for rules: 1,234,568 or 0.01235."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number + 0.0:.{digits}g}"


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], first: str = "<") -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    sides = [first, *">" * (len(header) - 1)]
    return "\n".join(
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in [header, *rows]
    )


def size_verdict(fit: Fit) -> Iterator[str]:
    if choice := fit.size_choice:
        verdict = f"{NO_CLUSTERS} " if choice.has_structure is False else ""
        if choice.n_clusters == fit.tree.n_clusters:
            yield verdict + choice.reason
        else:  # a named rule's reason is still true, but the others describe the clusters
            reason = f" {choice.reason}" * (
                choice.has_structure is None and choice.criterion != "stability"
            )
            yield f"{verdict}The size first chosen was {choice.n_clusters}.{reason}"
