import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, ndtri
from sklearn.datasets import load_iris

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature, column_type
from aamrt_spark.prepare.evident import evident_outcomes
from aamrt_spark.prepare.kinds import assign_kind
from aamrt_spark.prepare.leaks import leaking
from aamrt_spark.settings import Settings

FLAG = [0, 1]
SETTINGS = Settings()


def columns_of(table):
    arrays = {name: pa.array(values) for name, values in table.items()}
    columns = (Column(Feature(name, column_type(a.type)), a) for name, a in arrays.items())
    return [assign_kind(column, SETTINGS, [], None) for column in columns]


def evident(table):
    table = {"age": range(60), **table}
    return evident_outcomes(columns_of({n: np.resize(values, 60) for n, values in table.items()}))


@pytest.mark.parametrize(
    "name",
    ["churned", "is_churn", "Churn?", "churn_30d", "Exited", "Attrition_Flag", "left", "Response",
     "has_converted", "default.payment.next.month", "loan_default", "isFraud", "is_canceled",
     "TARGET", "label", "Outcome", "y", "subscribed", "made_purchase", "No-show", "LeftCompany"],
)  # fmt: skip
def test_a_flag_named_for_an_outcome_is_one(name):
    assert evident({name: FLAG}) == evident({name: ["Yes", "No", "no"]}) == [name]


@pytest.mark.parametrize(
    "name",
    ["previously_defaulted", "has_default_address", "left_handed", "target_market", "days_left",
     "churn_risk", "cancelled_before", "purchased_last_month", "free_cancellation", "is_member",
     "private_label", "status", "fraud_checked", "response_required"],
)  # fmt: skip
def test_a_flag_that_describes_the_row_is_none(name):
    assert evident({name: FLAG}) == []


@pytest.mark.parametrize(
    ("name", "values", "is_outcome"),
    [
        ("booking_status", ["Canceled", "Not_Canceled"], True),
        ("Customer Status", ["Churned", "Stayed", "Joined"], True),
        ("Attrition_Flag", ["Attrited Customer", "Existing Customer"], True),
        ("loan_status", ["Fully Paid", "Charged Off"], True),
        ("target", [0, 1, 2], True),
        ("target", [100, 200, 500], False),
        ("previous_status", ["Cancelled", "Completed"], False),
        ("status", ["single", "married"], False),
        ("cancelled", [0, 1, 2, 3], False),
        ("churn", [0.1, 0.7], False),
        ("y", [0.0, 1.0, 2.5], False),
        ("response", ["agree", "disagree"], False),
        ("churned", [1], False),
    ],
)
def test_the_values_must_be_those_of_an_outcome(name, values, is_outcome):
    assert evident({name: values}) == [name] * is_outcome


def test_the_other_columns_settle_a_doubtful_name():
    assert evident({"response_1": FLAG, "response_2": FLAG}) == []
    assert evident({"default": FLAG, "y": FLAG}) == ["y"]
    assert evident({"subscribed": FLAG, "target": FLAG, "churned": FLAG}) == ["churned", "target"]
    assert evident_outcomes(columns_of({"default": FLAG, "fraud": FLAG}), True) == ["fraud"]
    assert evident_outcomes(columns_of({"default": FLAG}), has_outcome=True) == []


@pytest.mark.parametrize(("n_rows", "rate"), [(1000, 0.2), (3000, 0.55), (20_000, 0.01)])
def test_what_gives_an_event_away_is_told_from_strong_predictors(n_rows, rate):
    rng = np.random.default_rng(0)
    left = np.arange(n_rows) >= (1 - rate) * n_rows
    luck, noise, amount = rng.random(n_rows), rng.normal(size=n_rows), rng.lognormal(size=n_rows)
    days = rng.integers(0, 365, n_rows).astype("datetime64[D]")
    plans = rng.choice(["a", "b", "c"], n_rows)
    leaks = {
        "refund": amount * left,
        "some refunds": amount * np.where(left, luck < 0.4, luck < rate / 60),
        "cancelled on": np.where(left & (luck < 0.3), days, np.datetime64("NaT")),
        "next bill": np.where(left, np.datetime64("NaT"), days),
        "reason": np.where(left, plans, "none"),
        "status": np.where(left & (luck < 0.7), "closed", plans),
        "negated": np.where(luck < 0.3, np.nan, ~left),
        "score": expit(8 * left - 4 + noise),
    }
    predictors = {
        "auc 0.97": np.sqrt(2) * ndtri(0.97) * left + noise,
        "mostly zero": amount * (luck < np.where(left, 0.8, 0.1)),
        "complained": luck < np.where(left, 0.2, 0.2 * rate / (1 - rate) / 6),
        "nobody leaves": ~left & (luck < 0.3),
        "seldom filled": np.where(luck < 0.02, amount, np.nan),
        "empty": np.full(n_rows, np.nan),
    }
    outcome = np.where(rng.random(n_rows) < 0.1, np.nan, left)
    assert leaking(columns_of(leaks | predictors), outcome, False, 1) == list(leaks)


def test_a_date_for_those_who_did_not_renew_is_a_leak():
    rng = np.random.default_rng(0)
    renewed = rng.random(1000) < 0.6
    table = {"left on": np.where(~renewed & (rng.random(1000) < 0.6), rng.random(1000), np.nan)}
    assert leaking(columns_of(table), 1.0 * renewed, False, 1) == ["left on"]


def test_a_date_for_either_way_of_leaving_is_a_leak():
    rng = np.random.default_rng(0)
    status = rng.choice(3, 1000, p=[0.7, 0.15, 0.15])
    table = {"left on": np.where(status > 0, rng.random(1000), np.nan), "age": rng.random(1000)}
    assert leaking(columns_of(table), status.astype(float), False, 1) == ["left on"]


@pytest.mark.parametrize(("n_rows", "zeros"), [(500, 0.3), (8000, 0.9)])
def test_what_gives_an_amount_away_is_told_from_last_years(n_rows, zeros):
    rng = np.random.default_rng(0)
    now, noise = rng.normal(size=(2, n_rows))
    spend, before = (np.exp(4 + z) * (z > ndtri(zeros)) for z in (now, 0.95 * now + 0.31 * noise))
    leaks = {
        "thousands": spend / 1000,
        "log": np.log(np.where(spend > 0, spend, np.nan)),
        "band": np.array(["none", "low", "high"])[np.digitize(spend, [0.01, 300])],
        "tax": (spend * rng.choice([0.19, 0.21], n_rows)).round(2),
        "bought": spend > 0,
        "refund": 0.3 * spend * (rng.random(n_rows) < 0.5 if zeros > 0.5 else 1),
        "orders": (spend > 0) * rng.geometric(0.7, n_rows),
    }
    predictors = {"last year": before, "never buys": (spend == 0) & (noise > 0), "noise": noise}
    assert leaking(columns_of(leaks | predictors), spend, True, 0) == list(leaks)


def test_a_few_rows_that_chance_separates_are_no_leak():
    rng = np.random.default_rng(0)
    table = {f"x{i}": rng.normal(size=30) * (rng.random(30) < i / 100) for i in range(200)}
    table["separates"] = np.arange(30.0)
    outcome = (np.arange(30) < 3).astype(float)
    assert leaking(columns_of(table), outcome, False, 1) == []
    assert leaking(columns_of(table), outcome * 50, True, 0) == []
    assert leaking(columns_of(table), np.full(30, np.nan), False, 1) == []


def test_measurements_that_tell_species_apart_are_no_leak():
    points, species = load_iris(return_X_y=True)
    table = {f"x{i}": each for i, each in enumerate(points.T)} | {"code": 7 * species % 4}
    assert leaking(columns_of(table), species.astype(float), False, 0) == ["code"]


def test_a_factor_of_an_amount_is_no_leak():
    rng = np.random.default_rng(0)
    months = np.where(rng.random(2000) < 0.12, 1, rng.integers(5, 70, 2000))
    paid = months * rng.uniform(20, 100, 2000)
    assert leaking(columns_of({"months": months}), paid, True, 0) == []
