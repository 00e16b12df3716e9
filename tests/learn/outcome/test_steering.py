"""Segments that differ in an outcome, and are still kinds of row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from aamrt_spark import AAMRT, AamrtError, RandomForest, Segmenter
from aamrt_spark.datasets import synthetic_customers


def explained(model):
    return 1 - model.error / model.total_error


def auc(model, fresh, column="gone"):
    return roc_auc_score(fresh[column], model.lift()["rate"][model.predict(fresh)])


def test_the_segments_rank_the_outcome_and_keep_most_of_the_variation(
    table, steered, make_customers
):
    fresh, plain = make_customers(seed=1)[0], Segmenter(6, exclude=["gone"]).fit(table)
    fitted, new = (pd.get_dummies(rows.drop(columns="gone")) for rows in (table, fresh))
    peer = DecisionTreeClassifier(max_leaf_nodes=6, random_state=0).fit(fitted, table["gone"])
    assert auc(steered, fresh) > roc_auc_score(fresh["gone"], peer.predict_proba(new)[:, 1]) - 0.04
    assert explained(steered) > 0.75 * explained(plain)
    assert "gone" not in [*steered.features, *steered.variable_shares]
    assert "gone" not in steered.to_sql()
    assert np.array_equal(steered.predict(fresh.drop(columns="gone")), steered.predict(fresh))


def test_the_weight_runs_from_only_reporting_to_nothing_else(table, make_customers):
    models = [Segmenter(6, outcome="gone", outcome_weight=w).fit(table) for w in (0, 0.7, 1)]
    assert models[0].to_sql() == Segmenter(6, exclude=["gone"]).fit(table).to_sql()
    assert explained(models[0]) > explained(models[1]) > explained(models[2])
    fresh = make_customers(seed=1)[0]
    assert auc(models[2], fresh) > auc(models[0], fresh) + 0.1
    assert [model.outcome_weight for model in models] == [0, 0.7, 1]


def test_the_chosen_weight_gives_the_same_rules_again(table, steered):
    again = Segmenter(6, outcome="gone", outcome_weight=steered.outcome_weight)
    assert again.fit(table.sample(frac=1, random_state=0)).to_sql() == steered.to_sql()


def test_an_outcome_that_is_harder_to_predict_gets_more_weight(table, steered):
    is_noise = np.random.default_rng(0).random(len(table)) < 0.5
    diluted = table.assign(gone=table["gone"].mask(is_noise, np.roll(table["gone"], 1)))
    assert Segmenter(6, outcome="gone").fit(diluted).outcome_weight > steered.outcome_weight


def test_a_coin_toss_leaves_the_natural_groups_alone():
    table = synthetic_customers(2000).drop(columns="churned")
    tossed = table.assign(toss=np.random.default_rng(1).random(len(table)) < 0.3)
    with pytest.warns(match="do not differ in 'toss' beyond chance"):
        model = Segmenter(outcome="toss").fit(tossed)
    assert model.outcome_weight == 0
    assert model.to_sql() == Segmenter().fit(table).to_sql()


def test_natural_groups_are_divided_where_the_outcome_differs_within_one():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=2400)
    table = pd.DataFrame(rng.normal(size=(2400, 3)) + 9 * np.eye(3)[groups], columns=list("abc"))
    table["d"] = rng.random(2400)
    table["gone"] = rng.random(2400) < np.where((groups == 0) & (table["d"] > 0.5), 0.7, 0.05)
    model = Segmenter(outcome="gone").fit(table)
    assert model.n_clusters == 4 and model.has_structure
    assert pd.Series(groups).groupby(model.predict(table)).nunique().max() == 1
    assert model.lift()["rate"].iloc[0] == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize(
    "estimator",
    [
        lambda **own: AAMRT(6, **own),
        lambda **own: AAMRT(6, search="greedy", **own),
        lambda **own: AAMRT(alpha=0.01, **own),
        lambda **own: AAMRT(5, max_leaves=7, **own),
        lambda **own: Segmenter(**own),
        lambda **own: Segmenter(first_split="plan", **own),
        lambda **own: Segmenter(5, split_on=["a", "calls", "plan"], **own),
        lambda **own: RandomForest(AAMRT(6, **own), n_trees=4, max_features=4),
    ],
)
@pytest.mark.slow
def test_every_kind_of_clustering_is_steered_in_one_scan(estimator, table):
    model = estimator(outcome="gone", outcome_weight=0.9, sample_size=1200).fit(table)
    assert model.scans == 1 + ("first_split" in repr(estimator()))  # which must list its values
    assert model.cluster_sizes == np.bincount(model.predict(table)).tolist()
    assert model.lift()["lift"].iloc[0] > 1.7


@pytest.mark.slow
def test_a_wide_table_is_steered_through_its_projection():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 100))).add_prefix("x")
    table["gone"] = rng.random(900) < np.where(table["x77"] > 0.5, 0.6, 0.1)
    model = Segmenter(4, outcome="gone").fit(table)
    assert "x77" in model.to_sql() and model.lift()["lift"].iloc[0] > 2


def test_pruning_keeps_the_splits_that_the_outcome_paid_for(steered, table):
    smaller = steered.prune(4)
    assert "calls" in smaller.to_sql()
    assert smaller.lift()["rows"].sum() == len(table)
    assert steered.size_table.set_index("n_clusters")["error"][4] == pytest.approx(smaller.error)


def test_an_evident_outcome_is_reported_and_its_line_has_both_ways_out(table):
    table = table.rename(columns={"gone": "churned"})
    model = Segmenter(4).fit(table)
    assert (model.outcome, model.outcome_weight) == ("churned", 0)
    assert model.to_sql() == Segmenter(4, exclude=["churned"]).fit(table).to_sql()
    (line,) = (line for line in model.preparation if "churned" in line)
    assert 'outcome="churned"' in line and 'weights={"churned": 1}' in line
    by_hand = table["churned"].groupby(model.predict(table)).mean()
    assert model.lift()["rate"].sort_index().tolist() == pytest.approx(by_hand.tolist())
    for used in (Segmenter(4, weights={"churned": 1}), Segmenter(4, features=["a", "churned"])):
        assert "churned" in used.fit(table).features
    assert AAMRT(4).fit(table).outcome is None


def test_a_leak_is_left_out_until_it_is_given_a_weight(table):
    table = table.assign(refund=table["gone"] * np.random.default_rng(0).gamma(3, 20, len(table)))
    model = AAMRT(4, outcome="gone", features=["a", "calls", "refund"]).fit(table)
    assert model.features == ["a", "calls"]
    assert model.preparation == [
        "Left out 'refund', for giving away the outcome 'gone'. Undo with weights={\"refund\": 1}."
    ]
    assert "refund" in Segmenter(4, outcome="gone", weights={"refund": 1}).fit(table).to_sql()


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (None, {"outcome": "gon"}, "no column 'gon'.*gone"),
        (None, {"outcome": None, "outcome_weight": 0.5}, "needs an outcome"),
        (None, {"outcome_weight": 2}, "from 0 to 1"),
        (None, {"split_on": ["gone", "a"]}, "'gone' is the outcome"),
        (None, {"guide": "mixture"}, "cannot be steered"),
        ("no", {}, "'gone' is empty or the same"),
        (np.nan, {}, "'gone' is empty or the same"),
        (pd.Timestamp("2020-01-01"), {}, "'gone' is a timestamp"),
        (np.r_[np.arange(2999.0), np.inf], {}, "'gone' holds a value that is infinite"),
        (
            np.r_[np.arange(2999.0), np.inf],
            {"sample_size": 100},
            "'gone' holds a value that is inf",
        ),
        ([f"reason {i % 30}" for i in range(3000)], {}, "more than 20 classes"),
    ],
)
def test_an_outcome_that_cannot_be_used_is_named(table, values, settings, message):
    table = table if values is None else table.assign(gone=values)
    with pytest.raises(AamrtError, match=message):
        Segmenter(4, **{"outcome": "gone", **settings}).fit(table)
