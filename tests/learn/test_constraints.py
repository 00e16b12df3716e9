"""first_split, split_on, and rules that are short and plain."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Segmenter
from aamrt_spark.datasets import synthetic_customers
from aamrt_spark.model.rules import standalone_rule
from tests.tables import as_points, blobs, mixed, squared_error

TABLE = synthetic_customers(1500)


def columns_in_rules(model):
    return {feature.name for feature in model._fit.tree.features}


def straddles(model, table, column):
    return table[column].astype(str).groupby(model.predict(table)).nunique().max() > 1


@pytest.mark.parametrize(
    "estimator",
    [
        Segmenter(first_split="channel"),
        Segmenter(9, first_split="REGION", features=["orders", "basket_value"]),
        AAMRT(7, first_split="channel", search="greedy", sample_size=400),
        AAMRT(5, first_split="member", max_leaves=9, sample_size=400),
    ],
    ids=repr,
)
def test_no_cluster_straddles_the_first_split_even_when_pruned(estimator):
    model, column = estimator.fit(TABLE), estimator.first_split.lower()
    n_parts = TABLE[column].nunique(dropna=False)
    assert model.n_clusters > n_parts
    assert estimator.n_clusters in ("auto", model.n_clusters)
    for each in (model, model.prune(n_parts), model.prune(alpha=1)):
        assert not straddles(each, TABLE, column)
    with pytest.raises(AamrtError, match=f"from {n_parts} to"):
        model.prune(n_parts - 1)
    with pytest.raises(AamrtError, match="none may straddle"):
        model.merge([0, model.n_clusters - 1], TABLE)


def test_each_part_gets_its_own_groups():
    rng, group = np.random.default_rng(0), np.arange(600) % 5
    x, y = 12 * np.array([[0, 1, 0, 0, 0], [0, 0, 0, 1, 2]])[:, group] + rng.normal(size=(2, 600))
    table = pd.DataFrame({"x": x, "y": y, "shop": 1 + (group > 1)})
    assert adjusted_rand_score(AAMRT(5, first_split="shop").fit(table).predict(table), group) == 1


def test_a_value_that_the_sample_misses_or_that_comes_later_is_a_part():
    table = TABLE.assign(channel=TABLE.channel.mask(TABLE.index < 5, "post"))
    assert not straddles(AAMRT(first_split="channel", sample_size=100).fit(table), table, "channel")
    refit = Segmenter().fit(table, previous=Segmenter(first_split="channel").fit(TABLE))
    assert not straddles(refit, table, "channel")
    assert "could not keep to 3 segments" in str(Segmenter(3).fit(table, previous=refit).changes)


def test_a_quantity_is_cut_in_two_first():
    assert AAMRT(4, first_split="age").fit(TABLE)._fit.tree.splits[1].feature.name == "age"


@pytest.mark.parametrize("settings", [{}, {"search": "greedy", "sample_size": 300}])
def test_rules_keep_to_split_on_while_all_features_count(settings):
    table = mixed(600).drop(columns="grade")
    model = AAMRT(3, split_on=["x1", "visits"], **settings).fit(table)
    assert columns_in_rules(model) <= {"x1", "visits"}
    assert model.error == pytest.approx(squared_error(as_points(table), model.predict(table)))
    with pytest.raises(AamrtError, match="may not test 'x0'"):
        model.split(0, table, on="x0")


def test_split_on_may_name_what_preparation_would_leave_out():
    table = synthetic_customers(1500, messy=True)
    model = Segmenter(3, split_on=["last_order"]).fit(table)
    assert columns_in_rules(model) == {"last_order"}
    assert columns_in_rules(Segmenter(4).fit(table, previous=model)) == {"last_order"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 2, "first_split": "channel"}, "has 3 values.*Raise n_clusters"),
        ({"first_split": "region", "max_categories": 3}, "more than 3 values"),
        ({"first_split": "chanel"}, "Did you mean 'channel'"),
        ({"first_split": "channel", "n_clusters": "gap"}, "does not go with n_clusters='gap'"),
        ({"split_on": []}, "one or more columns"),
        ({"split_on": ["orders"], "row_weights": "orders"}, "two roles"),
    ],
)
def test_an_impossible_constraint_is_explained(settings, message):
    with pytest.raises(AamrtError, match=message):
        Segmenter(**settings).fit(TABLE)


@pytest.mark.parametrize("kind", [AAMRT, Segmenter])
def test_of_equal_splits_the_plainer_is_taken(kind):
    rng, line = np.random.default_rng(0), np.arange(600) % 2
    support = np.where(line, rng.choice(["No", "Yes"], 600), "No internet service")
    table = pd.DataFrame(
        {
            "support": support,
            "internet": np.where(line, "Yes", "No"),
            "bill": line + rng.random(600) * 1.5,
        }
    )
    assert columns_in_rules(kind(2, prepare=False).fit(table)) == {"internet"}


def test_a_segmenters_rule_tests_at_most_five_columns():
    tree = Segmenter(12).fit(blobs(1200, 30, 12, spread=1.2))._fit.tree
    assert tree.n_clusters == 12
    assert max(len(standalone_rule(tree, leaf).conditions) for leaf in tree.leaves) <= 5


def test_a_part_that_the_sample_misses():
    table = pd.DataFrame({"k": (np.arange(2000) == 5).astype(int)})
    assert sorted(AAMRT(2, first_split="k", sample_size=300).fit(table).cluster_sizes) == [1, 1999]
