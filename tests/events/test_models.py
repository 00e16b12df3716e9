"""A model that carries the definition of its features."""

from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, AamrtError, AamrtWarning, Model, Segmenter, from_events, load_model
from aamrt_spark.datasets import synthetic_orders
from aamrt_spark.events.history import timeline_of
from aamrt_spark.model.events import Sequel
from tests.events.logs import LAST, ROLES, expected, messy_log

LOG, EARLIER = messy_log(400).to_pandas(), date(2024, 3, 31)


@pytest.fixture(scope="module")
def customers():
    return from_events(LOG, **ROLES, category="kind", horizon_days=91)


@pytest.fixture(scope="module")
def model(customers):
    return Segmenter(5, outcome="next_spend", outcome_weight=0.5).fit(customers)


def sequels(model):
    own = model._fit.snapshot.sequels
    return [
        Sequel.of_all(own[leaf] for leaf in leaves) for leaves in model._fit.tree.members.values()
    ]


def test_what_came_later_and_the_entity_are_no_features(customers):
    assert AAMRT(3).fit(customers).features == customers.columns[1:-2]
    for setting in ({"features": ["orders", "Next_Orders"]}, {"first_split": "who"}):
        with pytest.raises(AamrtError, match="Rules cannot test"):
            AAMRT(3, **setting).fit(customers)


def test_a_past_that_tells_the_future_is_no_leak_and_a_price_no_placeholder():
    fees = np.random.default_rng(0).choice([5, 12, 20, 99], 300)
    months = pd.date_range("2024-01-15", periods=6, freq="30D")
    log = pd.DataFrame([(i, m, f) for i, f in enumerate(fees) for m in months], None, list("etf"))
    customers = from_events(log, entity="e", time="t", amount="f", horizon_days=60)
    model = Segmenter(4, outcome="next_spend").fit(customers)
    assert sorted(model.lift()["rate"]) == pytest.approx([10, 24, 40, 198])
    assert not any(feature.placeholders for feature in model._fit.features)


@pytest.mark.slow
def test_each_segment_knows_what_it_did_next_after_any_change(model, customers):
    changed = model.prune(3), model.merge([0, 1], LOG), model.split(0, customers)
    for each in (model, *changed, Segmenter().fit(LOG, previous=model)):
        each = Model.from_json(each.to_json())
        groups = each.transform(customers).groupby("cluster")
        assert sequels(each) == [
            Sequel(len(g), (g["next_orders"] > 0).sum(), pytest.approx(g["next_spend"].sum()))
            for _, g in groups
        ]
        assert each._fit.events == model._fit.events
        assert each.outcome == "next_spend"


@pytest.mark.slow
def test_a_log_is_labelled_as_of_its_last_day_and_compared_as_it_was_fitted(model, customers):
    pd.testing.assert_frame_equal(model.transform(LOG), model.transform(customers.at(LAST).table))
    assert list(model.predict(LOG.iloc[::-1])) == list(model.transform(LOG)["cluster"])
    pd.testing.assert_frame_equal(model.lift(LOG), model.lift(customers.table))
    pd.testing.assert_frame_equal(model.profile(LOG), model.profile(customers.table))
    assert not model.drift(LOG)["drifted"].any()
    assert model.drift(LOG.assign(price=LOG["price"] * 100))["drifted"].any()


def test_a_later_log_gets_the_models_own_categories(model):
    later = LOG.assign(kind=LOG["kind"].replace({"Toys": "Games"}))
    for table in (later, from_events(later, **ROLES, category="kind")):
        rows = model.transform(table)
        assert list(rows)[1:-1] == model._fit.events.features
        assert not rows["share_Toys" if "share_Toys" in rows else "share_Toys__2"].any()


@pytest.mark.parametrize("change", [{"window_days": 200}, {"order": None}, {"amount": None}])
def test_features_that_mean_something_else_are_refused(model, change):
    with pytest.raises(AamrtError, match=f"made with .*`{next(iter(change))}"):
        model.transform(from_events(LOG, **ROLES | change, category="kind"))


def test_a_refit_on_the_plain_features_keeps_the_definition(model, customers):
    refit = Segmenter().fit(customers.table, previous=model)
    assert refit.to_sql(form="select") == model.to_sql(form="select")


def test_a_saved_model_of_a_log_opens():
    folder = Path(__file__).parents[1] / "fixtures" / "v3"
    model, log = load_model(folder / "events.json"), messy_log()
    rows = expected(log, kinds=model._fit.events.category.categories)
    assert (
        model.transform(log)
        .drop_columns("cluster")
        .to_pandas()
        .set_index("who")
        .pipe(
            lambda frame: np.array_equal(
                frame, pd.DataFrame(rows).T.loc[frame.index], equal_nan=True
            )
        )
    )
    assert sum(sequel.n_rows for sequel in sequels(model)) == sum(model.cluster_sizes)


@pytest.mark.parametrize("every", ["week", "month"])
def test_a_history_is_the_table_at_each_date(model, customers, every):
    history = model.history(customers, every, since="2024-02-20", labels="names")
    days = history["as_of"].dt.date
    assert (days.max(), days.nunique()) == (EARLIER, {"week": 6, "month": 2}[every])
    for day, rows in history.groupby(days):
        then = model.transform(customers.at(day), labels="names")
        assert rows[["who", "cluster"]].values.tolist() == then[["who", "cluster"]].values.tolist()


def test_a_history_needs_a_log_and_a_bounded_number_of_periods(model, customers):
    with pytest.raises(AamrtError, match="needs a log"):
        model.history(customers.table)
    with pytest.raises(AamrtError, match="every='day' is not known"):
        model.history(customers, "day")
    with pytest.raises(AamrtError, match="the limit is 500"):
        model.history(customers.at("2040-01-01"), "week")


def test_a_timelines_spend_is_that_of_its_last_two_periods(model, customers):
    timeline = timeline_of(customers, model._fit)
    ages = (pd.Timestamp(EARLIER) - LOG["at"].dt.normalize()).dt.days
    for periods, side in enumerate(["value_after", "value_before"]):
        known = customers.at(EARLIER - timedelta(periods * timeline.step_days)).table["who"]
        lines = LOG[(ages // timeline.step_days == periods) & LOG["who"].isin(known)]
        total = sum(getattr(move, side) for move in timeline.moves)
        assert total == pytest.approx((lines["qty"] * lines["price"]).sum())


@pytest.fixture(scope="module")
def snapshots():
    rng = np.random.default_rng(1)
    before = pd.DataFrame({"id": range(300), "x": rng.normal(size=300), "paid": rng.random(300)})
    after = before.assign(id=before["id"] + 20, paid=rng.random(300)).sample(frac=1, random_state=0)
    model = AAMRT(3, features=["x"]).fit(before)
    both = model.transform(before).merge(model.transform(after), "outer", "id")
    return model, before, after, both


def test_migration_between_plain_snapshots(snapshots, tmp_path):
    pl = pytest.importorskip("polars")
    model, before, after, both = snapshots
    sides = (
        both["cluster_x"].astype(object).fillna("new"),
        both["cluster_y"].astype(object).fillna("gone"),
    )
    after.astype({"id": float}).to_parquet(tmp_path / "after.parquet")
    after.to_csv(tmp_path / "after.csv", index=False)
    for later in (after, pl.DataFrame(after), tmp_path / "after.parquet", tmp_path / "after.csv"):
        moves = model.migration(before, later, on="ID")
        assert (list(moves.index), list(moves)) == ([0, 1, 2, "new"], [0, 1, 2, "gone"])
        assert moves.stack()[lambda counts: counts > 0].to_dict() == Counter(
            zip(*sides, strict=True)
        )
    totals = both["paid_y"].fillna(both["paid_x"]).groupby(list(sides), sort=False).sum()
    values = model.migration(before, after, on="id", value="paid").stack()
    assert values[values > 0].to_dict() == pytest.approx(totals.to_dict())


def test_who_left_a_segment(snapshots):
    model, before, after, both = snapshots
    left = both.query("cluster_x == 1 and cluster_y != 1")
    found = model.movers(before, after, on="id", left=1)
    assert list(found["id"]) == list(left["id"])
    assert list(found["after"].fillna(-1)) == list(left["cluster_y"].fillna(-1))


def test_rows_that_cannot_be_matched(snapshots):
    model, before, after, _ = snapshots
    with pytest.raises(AamrtError, match="on='customer_id'"):
        model.migration(before, after)
    with pytest.raises(AamrtError, match="Column 'id' has 7 more than once"):
        model.migration(pd.concat([before, before[7:8]]), after, on="id")
    with pytest.warns(AamrtWarning, match="Left out 2 row.s. of the two tables with no 'id'"):
        moves = model.migration(before.assign(id=before["id"].where(before["id"] > 1)), after, "id")
    assert moves.to_numpy().sum() == 318


@pytest.mark.slow
def test_an_older_log_has_no_new_kind_of_customer():
    roles = {"entity": "customer_id", "time": "ordered_at", "amount": ["quantity", "price"]}
    customers = from_events(synthetic_orders(2000), **roles)
    model = Segmenter(6).fit(customers.at("2025-05-31"))
    assert Segmenter().fit(customers, previous=model).cluster_ids == model.cluster_ids


@pytest.mark.slow
def test_fresh_rules_may_have_other_features(model):
    later = LOG.assign(kind=LOG["kind"].replace({"Home & garden": "Games"}))
    customers = from_events(later, **ROLES, category="kind", window_days=200, horizon_days=91)
    fresh = Segmenter(5, refit="fresh").fit(customers, previous=model)
    assert "Games" in fresh._fit.events.shares.values()
    assert fresh.transform(later)["spend"].equals(customers.at(LAST).table["spend"])


def test_a_lift_says_when_the_horizon_is_not_over(model, customers):
    with pytest.warns(AamrtWarning, match="counted in those, not in 91"):
        model.lift(customers.at("2024-06-01"))
    with pytest.raises(AamrtError, match="no 'next_spend' as of 2024-06-30"):
        model.lift(customers.at(LAST))
