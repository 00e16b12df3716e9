"""A tree as flat rules, one per leaf, with the tests on each column merged into one condition."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aamrt_spark.model.features import Feature, Value
from aamrt_spark.model.tree import ROOT, CategorySplit, Split, Tree


@dataclass(frozen=True)
class Between:
    """`above < x <= at_most`, where None is no bound. Missing rows pass only if `or_missing`."""

    feature: Feature
    above: Value | None
    at_most: Value | None
    or_missing: bool

    @property
    def exceptions(self) -> tuple[Value, ...]:
        """The placeholders that the bounds alone would treat otherwise than missing rows."""

        def is_within(value: Any) -> bool:
            is_above = self.above is None or value > self.above
            return is_above and (self.at_most is None or value <= self.at_most)

        return tuple(p for p in self.feature.placeholders if is_within(p) != self.or_missing)


@dataclass(frozen=True)
class IsMissing:
    feature: Feature


@dataclass(frozen=True)
class Among:
    """x is one of `categories`. If `negated`, x is anything else, missing included."""

    feature: Feature
    categories: tuple[Value, ...]
    negated: bool


Condition = Between | IsMissing | Among


@dataclass(frozen=True)
class Rule:
    leaf: int
    conditions: tuple[Condition, ...]


def side_condition(split: Split, left: bool) -> Condition:
    """Exactly the rows that a split sends to one side."""
    takes_missing = left == split.missing_goes_left
    if isinstance(split, CategorySplit):
        return Among(split.feature, split.categories, negated=takes_missing)
    if left:
        return Between(split.feature, None, split.threshold, takes_missing)
    if split.threshold is None:
        return IsMissing(split.feature)
    return Between(split.feature, split.threshold, None, takes_missing)


def standalone_rule(tree: Tree, node: int) -> Rule:
    """A rule that holds for exactly the rows that reach `node`."""
    path = [node >> up for up in reversed(range(node.bit_length() - 1))]
    return Rule(node, _merge(side_condition(tree.splits[n // 2], n % 2 == 0) for n in path))


def ordered_rules(tree: Tree) -> list[Rule]:
    """Rules of which the first that holds gives the leaf. The last has no conditions.

    At each split the side that excludes missing values comes first. The other side then needs no
    test at all, so no condition here is negated or accepts a missing value. Where a test above has
    already excluded them, the side that only tightens that test comes first.
    """
    rules = []
    stack: list[tuple[int, tuple[Condition, ...]]] = [(ROOT, ())]
    while stack:
        node, conditions = stack.pop()
        split = tree.splits.get(node)
        if split is None:
            rules.append(Rule(node, conditions))
            continue
        known = next((c for c in conditions if c.feature.name == split.feature.name), None)
        left_first = not split.missing_goes_left
        if isinstance(known, Between) and not isinstance(split, CategorySplit):
            left_first = known.above is None or known.at_most is not None
        first = _merge([*conditions, side_condition(split, left_first)])
        if isinstance(known, Among):  # the categories that go first need no second mention
            conditions = _merge([*conditions, side_condition(split, not left_first)])
        stack += [(2 * node + left_first, conditions), (2 * node + (not left_first), first)]
    return rules


def _merge(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    by_name: dict[str, Condition] = {}
    for condition in conditions:
        name = condition.feature.name
        by_name[name] = _intersect(by_name[name], condition) if name in by_name else condition
    return tuple(by_name.values())


def _intersect(a: Condition, b: Condition) -> Condition:
    if isinstance(a, Among) and isinstance(b, Among):
        if a.negated and b.negated:
            return Among(a.feature, tuple(dict.fromkeys(a.categories + b.categories)), True)
        listed, other = (b, a) if a.negated else (a, b)
        kept = (c for c in listed.categories if (c in other.categories) != other.negated)
        return Among(a.feature, tuple(kept), False)
    if isinstance(a, Between) and isinstance(b, Between):
        above, at_most = _tighter(max, a.above, b.above), _tighter(min, a.at_most, b.at_most)
        or_missing = a.or_missing and b.or_missing
        if or_missing and above is not None and at_most is not None and above >= at_most:
            return IsMissing(a.feature)
        return Between(a.feature, above, at_most, or_missing)
    # One condition requires a missing value, and the other must allow it, as no leaf is empty.
    return IsMissing(a.feature)


def _tighter(choose: Any, a: Value | None, b: Value | None) -> Any:
    return choose((bound for bound in (a, b) if bound is not None), default=None)
