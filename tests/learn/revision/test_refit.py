"""Refits that hold still, and that change as little as they can when they must."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, AamrtWarning, Model, Segmenter, database_table
from aamrt_spark.datasets import synthetic_customers
from aamrt_spark.model.baseline import Baseline


def shoppers(seed, n_rows=1500):
    """Skewed and correlated, with no groups, so that a fresh fit wanders."""
    rng = np.random.default_rng(seed)
    loyalty, noise = rng.normal(size=n_rows), rng.normal(size=(3, n_rows))
    return pd.DataFrame(
        {
            "spend": np.exp(6 + loyalty + 0.6 * noise[0]).round(2),
            "orders": np.exp(1.5 + 0.6 * loyalty + 0.4 * noise[1]).astype(int) + 1,
            "recency": np.exp(4 - 0.4 * loyalty + 0.8 * noise[2]).astype(int),
        }
    )


@pytest.fixture(scope="module")
def first():
    return Segmenter().fit(shoppers(0)).with_names({0: "Mine"})


def moved(old, new, table):
    return np.mean(old.predict(table) != new.predict(table))


@pytest.mark.parametrize(
    ("refit", "seed", "n_rows"), [("keep", 1, 1500), ("keep", 2, 150), ("thresholds", 3, 1500)]
)
def test_more_of_the_same_keeps_the_rules_and_updates_the_figures(first, refit, seed, n_rows):
    table = shoppers(seed, n_rows)
    model = Segmenter(refit=refit).fit(table, previous=first)
    assert model.to_sql() == first.to_sql()
    assert model.cluster_sizes == np.bincount(first.predict(table)).tolist()
    assert model.cluster_names[0] == "Mine"
    assert "kept the previous rules" in model.changes[0]
    assert Model.from_json(model.to_json())._fit == model._fit


def test_fresh_is_a_fit_from_nothing_and_the_default_of_aamrt(first):
    table = shoppers(1, 400)
    labels = AAMRT(3).fit(table).predict(table)
    assert adjusted_rand_score(AAMRT(3).fit(table, previous=first).predict(table), labels) == 1


NEWCOMERS = {
    "compact": lambda rows: rows.assign(spend=rows.spend / 100 + 40_000, orders=1),
    "across every segment": lambda rows: rows.assign(recency=rows.recency + 4000),
}


@pytest.mark.parametrize("kind", NEWCOMERS)
@pytest.mark.parametrize(("sample_size", "is_marked"), [(2000, True), (700, True), (2000, False)])
def test_a_new_fifth_gets_a_segment_and_the_rest_stay(first, kind, sample_size, is_marked):
    first = first if is_marked else Model(replace(first._fit, baseline=Baseline()))
    old, new = shoppers(1, 1200), NEWCOMERS[kind](shoppers(2, 300))
    table = pd.concat([old, new])
    model = Segmenter(sample_size=sample_size).fit(table, previous=first)
    assert model.cluster_ids == [*first.cluster_ids, first.n_clusters]
    assert np.mean(model.predict(new) == first.n_clusters) > 0.95
    assert moved(first, model, old) < 0.03
    assert f"added segment {first.n_clusters}" in model.changes[0]
    assert f"moved {round(moved(first, model, table) * len(table))} rows" in model.changes[0]


def test_a_new_fifth_stays_and_a_given_size_holds(first):
    table = pd.concat([shoppers(1, 1200), new := NEWCOMERS["compact"](shoppers(2, 300))])
    named = first.with_names(list("ABCDEFGH"[: first.n_clusters]))
    model = Segmenter(first.n_clusters).fit(table, previous=named)
    assert model.n_clusters == first.n_clusters
    assert sorted(" + ".join(model.cluster_names[:-1]).split(" + ")) == named.cluster_names
    assert set(model.predict(new)) == {first.n_clusters}
    assert Segmenter().fit(table, previous=model).to_sql() == model.to_sql()


@pytest.mark.parametrize("refit", ["keep", "thresholds"])
def test_thresholds_follow_a_change_of_units(first, refit):
    table = shoppers(1)
    dearer = table.assign(spend=3 * table.spend, orders=3 * table.orders)
    model = Segmenter(refit=refit).fit(dearer, previous=first)
    assert model._fit.tree.clusters == first._fit.tree.clusters
    assert np.mean(model.predict(dearer) == first.predict(table)) > 0.85
    assert "moved the cut on" in model.changes[0]


def test_rules_that_no_longer_fit_are_replaced():
    rng, group = np.random.default_rng(0), np.arange(600) % 2
    a, b, c, d = rng.normal(size=(4, 600))
    model = AAMRT(2).fit(pd.DataFrame({"a": a + 9 * group, "b": b + 9 * group, "c": c, "d": d}))
    table = pd.DataFrame({"a": 4 + 4 * a, "b": 4 + 4 * b, "c": c + 9 * group, "d": d + 9 * group})
    refit = AAMRT(2, refit="keep").fit(table, previous=model)
    assert adjusted_rand_score(refit.predict(table), group) == 1


def test_edits_outlive_a_refit_with_the_first_size(first):
    table, last = shoppers(0), first.n_clusters - 1
    split = first._fit.tree.splits[1]
    edited = first.merge([0, last], table).move_cut(2, split.threshold + 1, table)
    later = shoppers(1)
    for estimator in (Segmenter(), Segmenter(first.n_clusters)):
        assert estimator.fit(later, previous=edited).to_sql() == edited.to_sql()
    drifted = Segmenter(refit="thresholds").fit(later * 3, previous=edited)
    assert drifted._fit.tree.splits[1].threshold == split.threshold + 1
    assert drifted._fit.tree.clusters == edited._fit.tree.clusters


def test_another_size_takes_one_split_or_one_merge(first):
    table = shoppers(1)
    for step in (1, -1):
        model = Segmenter(first.n_clusters + step).fit(table, previous=first)
        assert np.count_nonzero(model.moves) == max(first.n_clusters, model.n_clusters)
        assert model.n_clusters == first.n_clusters + step
    with pytest.raises(AamrtError, match="keeps the previous model's"):
        Segmenter(2, refit="thresholds").fit(table, previous=first)


def test_a_number_asked_for_after_edits_counts_them_in(first):
    table, size = shoppers(0), first.n_clusters
    larger = Segmenter(size + 2).fit(table, previous=first.split(0, table))
    assert Segmenter(size + 1).fit(table, previous=larger).n_clusters == size + 1


def test_rings_are_not_cut_across_for_their_error():
    def rings(seed):
        points, ring = make_circles(700, noise=0.03, factor=0.3, random_state=seed)
        return pd.DataFrame(points, columns=["x", "y"]), ring

    model = Segmenter().fit(rings(0)[0])
    for seed, scale in ((1, 1), (2, 1), (3, 2)):
        table, ring = rings(seed)
        model = Segmenter().fit(table * scale, previous=model)
        assert adjusted_rand_score(model.predict(table * scale), ring) > 0.9


@pytest.mark.parametrize("refit", ["keep", "fresh"])
def test_a_suggested_name_is_renewed_when_untrue_and_a_given_one_stays(refit):
    rng, group = np.random.default_rng(0), np.arange(300) % 3
    x = "a_name_too_long_to_stand_in_a_segments_name"
    table = pd.DataFrame({x: 20 * group + rng.normal(size=300), "age": rng.normal(size=300)})
    settings = {"split_on": [x], "weights": {"age": 0.01}}
    model = AAMRT(3, **settings).fit(table.assign(age=table.age + 5 * group))
    assert ["younger" in model.cluster_names[0], "older" in model.cluster_names[2]] == [True] * 2
    named = model.with_names({2: model.cluster_names[2]})
    later = table.assign(age=table.age + 10 - 5 * group)
    names = AAMRT(3, refit=refit, **settings).fit(later, previous=named).cluster_names
    assert "younger" not in names[0] and names[1:] == model.cluster_names[1:]


def test_the_preparation_carries_over_and_types_may_differ():
    model = Segmenter(4, exclude=["churned"]).fit(synthetic_customers(1500, messy=True))
    later = synthetic_customers(1500, seed=1, messy=True).drop(columns=["refund", "postcode"])
    later = later.assign(extra=np.arange(1500) % 7, orders=later.orders.astype(float))
    refit = Segmenter().fit(later.rename(columns=str.upper), previous=model)
    assert refit.preparation == model.preparation
    assert set(refit.features) == {name.upper() for name in model.features} - {"POSTCODE"}
    assert moved(model, refit, later) == 0
    assert refit.profile(later, ["income"])["all"]["income", "missing"] == pytest.approx(
        np.mean(later.income == -999)
    )


def test_a_new_slip_of_the_decimal_point_changes_nothing():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((600, 2)) + np.arange(600)[:, None] % 3, columns=["x", "y"])
    model = Segmenter(3, weights={"x": 1, "y": 1}).fit(table)
    refit = Segmenter().fit(table.assign(y=table.y.mask(table.index == 2, 1e6)), previous=model)
    assert refit.to_sql() == model.to_sql()
    assert refit.error / refit.total_error < 1.5 * model.error / model.total_error


def test_the_scale_follows_a_change_of_units():
    table = pd.DataFrame({"x": 100 + np.repeat([0.0, 50, 100], 50) + np.arange(150) % 5})
    model = AAMRT(3).fit(table)
    refit = AAMRT(refit="thresholds").fit(table * 100, previous=model)
    np.testing.assert_array_equal(refit.predict(table * 100), model.predict(table))
    assert "values of x have risen by about 9,900%" in refit.changes[1]
    assert refit.error == pytest.approx(model.error, rel=0.05)


def test_settings_that_rule_out_the_rules_give_new_ones(first):
    tested, table = first._fit.tree.splits[1].feature.name, shoppers(1, 400)
    model = Segmenter(exclude=[tested]).fit(table, previous=first)
    assert tested not in model.to_sql()
    assert "could not stay" in model.changes[0]
    with pytest.raises(AamrtError, match=f"'{tested}', which the previous rules test, has no"):
        Segmenter().fit(table.assign(**{tested: np.nan}), previous=first)


def test_a_segment_with_no_rows_is_dropped():
    table = pd.DataFrame({"x": np.repeat([0.0, 50, 100], 50) + np.arange(150) % 5})
    model = Segmenter().fit(table[:100], previous=AAMRT(3).fit(table))
    assert (model.cluster_ids, model.cluster_sizes) == ([0, 1], [50, 50])
    assert "dropped cluster 2" in model.changes[0]


def with_secrets(seed):
    table = shoppers(seed, 400)
    return table.assign(churn=100.0 * (table.recency > 60), country=np.arange(400) % 3)


@pytest.fixture(
    scope="module",
    params=[{"exclude": ["churn"]}, {"describe": ["churn"]}, {"row_weights": "churn"}],
    ids=str,
)
def without_churn(request):
    return AAMRT(2, **request.param).fit(with_secrets(0))


@pytest.mark.parametrize("refit", ["keep", "fresh"])
@pytest.mark.parametrize("later", [{}, {"exclude": ["country"]}, {"describe": ["spend"]}], ids=str)
def test_a_column_that_was_left_out_stays_out(without_churn, refit, later):
    model = AAMRT(2, refit=refit, **later).fit(with_secrets(1), previous=without_churn)
    assert "churn" not in model.features


def test_an_exclusion_outlives_a_month_without_its_column_until_features_names_it():
    model = AAMRT(2, exclude=["churn"]).fit(with_secrets(0))
    model = AAMRT(2).fit(with_secrets(1).drop(columns="churn"), previous=model)
    assert "churn" not in AAMRT(2).fit(with_secrets(2), previous=model).features
    asked = AAMRT(2, features=["churn", "spend"]).fit(with_secrets(2), previous=model)
    assert asked.features == ["churn", "spend"]


def test_a_new_column_is_ignored_or_announced():
    model, table = AAMRT(2).fit(shoppers(0, 400)), with_secrets(1)
    for settings in ({"weights": {"spend": 2}}, {"exclude": ["spend", "orders"]}):
        refit = AAMRT(2, refit="keep", **settings).fit(table, previous=model)
        assert set(refit.features) <= set(model.features)
    with pytest.warns(AamrtWarning, match="uses 'churn', 'country', which the previous model did"):
        AAMRT(2).fit(table, previous=model)


@pytest.mark.parametrize("dropped", ["spend", "orders", "recency"])
def test_a_given_name_stays_only_with_mostly_the_same_rows(first, dropped):
    table, named = shoppers(0), first.with_names([f"S{c}" for c in first.cluster_ids])
    model = Segmenter(3, exclude=[dropped]).fit(table, previous=named)
    before, after = (m.transform(table, labels="names").cluster for m in (named, model))
    assert set(named.cluster_names) - set(model.cluster_names)
    for name in named.cluster_names:
        if name in " ".join(model.cluster_names):
            is_now = after.str.contains(name)
            was = before.isin(after[is_now].iloc[0].split(" + "))
            assert is_now[was].mean() >= 1 / 2 and was[is_now].mean() >= 2 / 3
        else:
            assert any(f"{name!r} is no longer used" in note for note in model.notes)


@pytest.mark.parametrize("kind", ["instant", "date"])
def test_a_time_keeps_its_type_in_a_copy_that_lost_it(kind, tmp_path):
    times = pd.Series(pd.date_range("2024-01-01", periods=90).repeat(2))
    times += pd.to_timedelta(200 * (times.index // 90), "D")
    typed = times.dt.tz_localize("UTC") if kind == "instant" else times.dt.date
    model = AAMRT(2).fit(pd.DataFrame({"at": typed}))
    with closing(sqlite3.connect(tmp_path / "copy.db")) as connection:
        pd.DataFrame({"at": times}).to_sql("copy", connection, index=False)
    for table in (
        pd.DataFrame({"at": times}),
        database_table(f"sqlite:///{tmp_path}/copy.db", "copy"),
    ):
        refit = AAMRT(2, refit="keep", sample_size=100).fit(table, previous=model)
        assert refit.to_sql("postgres") == model.to_sql("postgres")
        assert refit.cluster_sizes == [90, 90]
    if kind == "date":
        with pytest.raises(AamrtError, match="'at' as a date, but here it has times of day"):
            Segmenter().fit(pd.DataFrame({"at": times + pd.Timedelta(hours=9)}), previous=model)


def test_a_model_with_no_baseline_follows_the_calendar_and_gains_one():
    days = pd.to_timedelta(np.arange(300) % 20 + 50 * (np.arange(300) % 3), "D")
    table = pd.DataFrame({"at": pd.Timestamp("2024-01-01") + days})
    first = AAMRT(3).fit(table)
    old = Model(replace(first._fit, baseline=Baseline()))
    assert Segmenter().fit(table, previous=old).to_sql() == first.to_sql()
    model = Segmenter().fit(later := table + pd.Timedelta(days=30), previous=old)
    np.testing.assert_array_equal(model.predict(later), first.predict(table))
    assert model._fit.baseline.marks
