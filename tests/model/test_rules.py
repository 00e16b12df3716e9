"""Flat rules pick the leaf that the tree does, and say no more than they must."""

import pytest

from aamrt_spark.model.routing import leaf_of_row
from aamrt_spark.model.rules import Among, Between, IsMissing, ordered_rules, standalone_rule
from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples as s

X, WORD = s.SAMPLES["whole"].feature, s.SAMPLES["word"].feature


def holds(condition, row):
    value = row[condition.feature.name]
    if isinstance(condition, Among):
        return (value in condition.categories) != condition.negated
    if value is None or value != value:
        return isinstance(condition, IsMissing) or condition.or_missing
    return (
        isinstance(condition, Between)
        and (condition.above is None or value > condition.above)
        and (condition.at_most is None or value <= condition.at_most)
    )


def passing(rules, row):
    return [rule.leaf for rule in rules if all(holds(c, row) for c in rule.conditions)]


@pytest.mark.parametrize("seed", range(25))
def test_rules_pick_the_leaf_of_the_tree(seed):
    samples = s.pick("single", "price", "code")
    table = s.table_of(samples, 200, seed)
    tree = s.random_tree(samples, table, 20, seed)
    ordered, standalone = ordered_rules(tree), [standalone_rule(tree, n) for n in tree.leaves]
    for row in table.to_pylist():
        assert passing(ordered, row)[:1] == passing(standalone, row) == [leaf_of_row(tree, row)]

    assert ordered[-1].conditions == ()
    for rule in ordered:
        assert len({c.feature.name for c in rule.conditions}) == len(rule.conditions)
        for c in rule.conditions:
            # Spark's labelling relies on this.
            assert not (c.negated if isinstance(c, Among) else c.or_missing)


def test_a_range_needs_one_bound_after_the_rules_above_it():
    tree = s.tree_of({1: ThresholdSplit(X, 60, False), 2: ThresholdSplit(X, 30, True)})
    assert [rule.conditions for rule in ordered_rules(tree)] == [
        (Between(X, None, 30, False),),
        (Between(X, None, 60, False),),
        (),
    ]
    assert standalone_rule(tree, 5).conditions == (Between(X, 30, 60, False),)


def test_a_category_is_listed_once():
    splits = {1: CategorySplit(WORD, ("a", "b", "c"), False), 2: CategorySplit(WORD, ("b",), False)}
    listed = [c.categories for rule in ordered_rules(s.tree_of(splits)) for c in rule.conditions]
    assert listed == [("b",), ("a", "c")]


def test_a_leaf_of_missing_values_alone():
    tree = s.tree_of({1: ThresholdSplit(X, 5, True), 2: ThresholdSplit(X, None, False)})
    assert standalone_rule(tree, 5).conditions == (IsMissing(X),)
