"""Ordered answers, clocks, blocks of missing values and codes count as what they mean."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, AamrtError, Segmenter
from aamrt_spark.prepare.answers import places_of

N = 600
AGREE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prepared(table, **settings):
    return Segmenter(2, search="greedy", **settings).fit(table)


def feature(model, name):
    return next(f for f in model._fit.features if f.name == name)


def along(rng, values, name="x"):
    """Two measures, and a column whose values, in this order, rise with them."""
    trait = rng.normal(size=(N, 1)) + 0.5 * rng.normal(size=(N, 3))
    ranks = trait[:, 2].argsort().argsort()
    column = np.array(values, object)[ranks * len(values) // N].tolist()
    return pd.DataFrame({"a": trait[:, 0], "b": trait[:, 1], name: column})


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly Disagree|Somewhat disagree|Neither agree nor disagree|Tend to agree|Agree",
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Not at all important|Not very important|Moderately important|Extremely important",
        "Very unlikely|Unlikely|Likely|Very likely",
        "Definitely not|Probably not|Might or might not|Probably yes|Definitely yes",
        "Never|Rarely|Sometimes|Often|Very often|Always",
        "Never|Once a year|Monthly|A few times a month|Weekly|Every day",
        "Very poor|Poor|Fair|Good|Very good|Excellent",
        "Much worse|Worse|About the same|Better|Much better",
        "very_low|low|medium|high|very_high",
        "VeryLow|Low|High|VeryHigh",
        "not|notvery|somewhat|very",
        "XS|S|M|L|XL",
        "Not at all|A little|Moderately|Quite a bit|Extremely",
        "Not at all|Very little|A little|Somewhat|Quite a bit|Very much",
        "1 - Strongly disagree|2|3|4|5 - Strongly agree",
        "5 = Poor|4 = Fair|3 = Good|2 = Very good|1 = Excellent",
        "1 star|2 stars|3 stars",
        "Under 18|18-24|25 to 34|35-64|65 or older",
        "<$10k|$10k-$50k|$50,000 - $100,000|$100k+",
        "None|1-2|3-5|6+",
    ],
)
def test_the_usual_scales_are_put_in_order(scale):
    levels = scale.split("|")
    places = places_of(sorted(levels))
    assert sorted(sorted(levels), key=places.get) == levels
    assert len(set(places.values())) == len(levels)


@pytest.mark.parametrize(
    "labels",
    [
        "North|South|East",
        "1 - North|2 - South|3 - East",
        "Plan 1|Plan 2|Plan 3",
        "High school|Middle management|Small business",
        "Yes|No|No internet service",
        "M|S|D|W",
        "1-2|2-1|0-0",
        "1-5|3-8|9-12",
        "5 kg|6 days|7 m",
    ],
)
def test_other_labels_are_not(labels):
    assert places_of(labels.split("|")) is None


def test_a_step_that_nobody_took_keeps_its_place(rng):
    numbers = along(rng, [1, 3, 4, 5])
    words = numbers.assign(x=[AGREE[n - 1] for n in numbers.x])
    assert prepared(words).error == pytest.approx(prepared(numbers).error)


def test_dont_know_and_unknown_answers_count_as_missing(rng):
    table = along(rng, AGREE)
    blank = table.assign(x=table.x.mask(table.index % 10 == 0))
    spelled = blank.fillna("Don't know")
    spelled.loc[0, "x"] = "Agre"
    model = prepared(spelled)
    assert feature(model, "x").categories == tuple(AGREE)
    assert model.error == pytest.approx(prepared(blank).error)
    with pytest.raises(AamrtError, match="'x' has the value 'Agre'"):
        prepared(spelled, ordinal={"x": [*AGREE, "Don't know"]})


def test_orders_are_only_found_when_preparing_and_can_be_undone(rng):
    table = along(rng, AGREE)
    assert prepared(table).preparation == [
        "Read 'x' as ordered answers. Undo with nominal=[\"x\"]."
    ]
    for model in prepared(table, nominal=["x"]), AAMRT(2, search="greedy").fit(table):
        assert feature(model, "x").kind == "nominal"


def test_a_skewed_rating_is_not_eased_and_a_count_is(rng):
    rating = along(rng, np.repeat([1, 2, 3, 4, 5], [2, 3, 5, 20, 70]))
    assert prepared(rating).error == pytest.approx(prepared(rating, scale="standard").error)
    count = along(rng, np.repeat([0, 1, 2, 3, 4], [70, 20, 6, 3, 1]))
    assert prepared(count).preparation[0].startswith("Eased the skew of 'x'")


@pytest.mark.parametrize("written", [lambda hours: hours, lambda hours: hours.astype(int)])
def test_a_group_around_midnight_stays_whole(rng, written):
    groups = np.arange(N) % 3
    hours = (np.array([0, 8.5, 16])[groups] + rng.normal(size=N)) % 24
    table = pd.DataFrame({"hour_of_day": written(hours), "basket": rng.normal(50, 9, N)})
    model = Segmenter().fit(table)
    labels = model.predict(table)
    assert adjusted_rand_score(groups, labels) > 0.98
    assert re.fullmatch(
        r"hour of day( around 0|: (1[89]|2\d) to [34])", model.cluster_names[labels[0]]
    )


@pytest.mark.parametrize("name", ["hours", "tenure_month", "visits_per_month", "score"])
def test_durations_and_rates_do_not_wrap(rng, name):
    assert not prepared(along(rng, [*range(7, 13), *range(1, 7)], name)).preparation


@pytest.mark.parametrize("n_days", [170, 366])
def test_parts_of_the_calendar_do_not_become_the_segments(rng, n_days):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(n_days, size=N), "D")
    calendar = {"month": days.month, "week": days.dayofyear // 7 + 1, "quarter": days.quarter}
    table = along(rng, range(50)).assign(**calendar, weekday=days.day_name())
    tested = {split.feature.name for split in Segmenter().fit(table)._fit.tree.splits.values()}
    assert tested <= {"a", "b", "x"}


def test_a_second_spelling_of_a_clock_is_a_copy(rng):
    table = along(rng, ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "day")
    numbers = {day: n for n, day in enumerate(["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"], 1)}
    model = prepared(table.assign(dow=table.day.map(numbers)))
    assert len({"day", "dow"} & set(model.features)) == 1


def visitors(rng):
    """Buyers, browsers, and those who never came and so have no rates."""
    groups = np.arange(N) % 3
    rates = np.array([0.7, 0.3, np.nan])[groups, None] + 0.06 * rng.normal(size=(N, 3))
    table = pd.DataFrame(rates, columns=["opened", "clicked", "bought"])
    return table.assign(age=rng.normal(40, 9, N)), groups


def test_rows_that_lack_the_same_columns_are_a_group(rng):
    table, groups = visitors(rng)
    model = Segmenter().fit(table)
    assert adjusted_rand_score(groups, model.predict(table)) > 0.98
    assert "missing" in model.cluster_names[model.predict(table)[2]]
    assert list(model.r_squared) == list(table)
    assert sum(model.variable_shares.values()) == pytest.approx(1)


def test_far_values_do_not_join_the_block(rng):
    values = np.repeat(rng.normal(size=(1500, 2)), 3, axis=1) + 0.7 * rng.normal(size=(1500, 6))
    lacking = rng.random(1500) < 0.3
    values[lacking, :3] = np.nan
    table = pd.DataFrame(values, columns=list("abcdef"))
    mixture = pd.crosstab(Segmenter().fit(table).predict(table), lacking)
    assert mixture.min(axis=1).sum() < 0.04 * len(table)


def test_scattered_gaps_are_no_block(rng):
    table = along(rng, range(50)).mask(rng.random((N, 3)) < 0.3)
    assert not prepared(table).preparation


def test_a_column_that_only_denies_is_no_tick_box(rng):
    assert "x" in prepared(along(rng, [None, "Newsletter"])).features
    assert "x" not in prepared(along(rng, [None, "N"])).features


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", "02134 10001 94105"),
        ("postcode", "12134 10001 94105"),
        ("x", "+14155550100 +14155550123 +442079460000"),
        ("x", "1E5 2E3 12E3"),
        ("x", "1-2 2-1 0-0"),
        ("x", "1.1 1.10 1.2"),
        ("app_version", "1.9 1.10 1.11"),
        ("x", "9 10 11 12 other"),
    ],
)
def test_text_that_only_looks_like_numbers_is_a_category(rng, tmp_path, name, values):
    table = along(rng, values.split(), name)
    table.to_csv(tmp_path / "table.csv", index=False)
    for source in table, tmp_path / "table.csv":
        own = feature(prepared(source), name)
        assert (own.kind, len(own.categories)) == ("nominal", len(values.split()))


def test_times_to_the_minute_are_left_out_with_the_remedy(rng):
    table = along(rng, [f"{n // 60:02}:{n % 60:02}" for n in range(N)])
    assert "'x': it holds times of day, which need converting" in prepared(table).preparation[0]
