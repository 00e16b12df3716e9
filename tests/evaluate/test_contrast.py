"""Two clusters side by side, against pandas."""

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, AamrtError

pytestmark = pytest.mark.compat
GROUP = np.repeat([0, 1, 2], [300, 200, 100])
LEVELS = list("abcdef")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def chance(*shares):
        return rng.random(600) < np.array(shares)[GROUP]

    return pd.DataFrame(
        {
            "x": rng.uniform(size=600) + 5 * GROUP,
            "near": rng.uniform(size=600) + np.array([0, 0.6, 1000])[GROUP],
            "noise": rng.uniform(size=600),
            "town": np.where(chance(0.7, 0.2, 0), "Rome", rng.choice(["Oslo", "Bern"], 600)),
            "joined": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(99, size=600) + 30 * GROUP, "D"),
            "gaps": np.where(chance(0.6, 0.1, 0), np.nan, rng.uniform(size=600)),
            "sparse": np.where(chance(0.7, 0.7, 0), np.nan, rng.uniform(size=600) + GROUP),
            "spend": np.exp(rng.normal(size=600) + GROUP) * np.where(np.arange(600) == 0, 1e9, 1),
            "level": np.take(LEVELS, rng.integers(3, size=600) + 3 * (GROUP > 0)),
            "secret": GROUP * 1.5,
            "few": np.where(np.arange(600) % 150 == 0, GROUP, np.nan),
            "customer_id": np.arange(600),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    settings = {"exclude": ["secret"], "ordinal": {"level": LEVELS}, "split_on": ["x"]}
    model = AAMRT(3, features=["x", "level"], **settings).fit(table)
    assert model.predict(table).tolist() == GROUP.tolist()
    return model.with_names(["Small", "Medium", "Large"])


@pytest.fixture(scope="module")
def contrast(model, table):
    return model.contrast("small", 1, table)


def standardised(values):
    a, b = (values[group == GROUP].dropna().astype(float) for group in (0, 1))
    both = np.concatenate([np.repeat(a, len(b)), np.repeat(b, len(a))])  # each counts equally
    return [a.mean(), b.mean(), (a.mean() - b.mean()) / both.std()]


def test_figures_are_those_of_pandas(contrast, table):
    expected = {
        ("x", "mean"): table.x,
        ("noise", "mean"): table.noise,
        ("sparse", "mean"): table["sparse"],
        ("town", "share of Rome"): table.town == "Rome",
        ("gaps", "missing"): table.gaps.isna(),
        ("level", "share of d to f"): table.level >= "d",
    }
    for (name, statistic), values in expected.items():
        assert contrast.statistic[name] == statistic
        assert contrast.loc[name, [0, 1, "difference"]].tolist() == pytest.approx(
            standardised(values)
        )
    days = (table.joined - table.joined.min()).dt.days
    assert contrast.difference["joined"] == pytest.approx(standardised(days)[2])
    assert abs(contrast.loc["joined", 1] - table.joined[GROUP == 1].mean()) < pd.Timedelta("1s")
    assert contrast.difference.abs().is_monotonic_decreasing
    assert contrast["size"][["x", "noise"]].tolist() == ["large", "hardly any"]


def test_neither_a_far_value_nor_a_far_cluster_hides_a_difference(contrast, table):
    medians = table.spend.groupby(GROUP).median()
    assert contrast.loc["spend", ["statistic", 0, 1]].tolist() == [
        "median",
        *map(pytest.approx, medians[:2]),
    ]
    assert contrast.difference["spend"] == pytest.approx(
        standardised(np.log(table.spend[1:]).reindex(table.index))[2], abs=0.1
    )
    assert contrast.difference["near"] == pytest.approx(standardised(table.near)[2], abs=0.1)


def test_a_far_value_that_the_sample_missed(table):
    model = AAMRT(3, features=["x"], sample_size=100).fit(table)
    table = table.assign(y=(table.noise + (GROUP > 0)).mask(table.index == 1, 1e9))
    line = model.contrast(0, 1, table, ["y"]).loc["y"]
    assert (line.statistic, line["size"]) == ("sampled median", "large")


def test_equal_medians_give_way_to_a_figure_that_shows_the_difference(model, table):
    claims = np.where(table.noise < 0.1 + 0.3 * GROUP, table.index % 5 + 1, 0)
    table = table.assign(claims=claims, far=np.where(table.index == 0, 1e9, claims))
    found = model.contrast(0, 1, table, ["claims", "far"])
    assert found.statistic.to_dict() == {"claims": "mean", "far": "typical"}
    assert (found[0] < found[1]).all()


def test_what_is_not_shown(model, contrast, table):
    assert set(table) - set(contrast.index) == {"secret", "customer_id"}
    assert contrast.statistic["few"] == "missing"
    with pytest.raises(AamrtError, match="2 has 3 rows, too few"):
        model.contrast(0, 2, table[:503])
    with pytest.raises(AamrtError, match="two different"):
        model.contrast(0, "Small", table)


@pytest.mark.slow
def test_spark(spark, model, table, contrast):
    found = model.contrast(0, 1, spark.createDataFrame(table.drop(columns="joined")))
    assert found.difference.to_dict() == pytest.approx(contrast.difference.drop("joined").to_dict())
