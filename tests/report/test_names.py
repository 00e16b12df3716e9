"""Names and cards are true of their rows."""

import re

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, Segmenter
from aamrt_spark.backends import LocalBackend
from aamrt_spark.datasets import synthetic_customers
from aamrt_spark.evaluate.report_data import gather_report_data
from aamrt_spark.model.features import Feature
from aamrt_spark.report import phrases
from aamrt_spark.report.segments import segments_of
from tests.tables import blobs


def cards(model, table):
    return segments_of(
        model._fit, gather_report_data(LocalBackend(table), model._fit).profile.telling
    )


@pytest.mark.parametrize(
    ("column", "kind", "low"),
    [
        ("MntWines", "integer", "low mnt wines"),
        ("unit_prc", "float64", "low unit prc"),
        ("no_of_adults", "integer", "few adults"),
        ("age_years", "integer", "younger"),
        ("R", "integer", "low R"),
        ("NumWebPurchases", "integer", "few web purchases"),
        ("number_of_reviews", "float64", "few reviews"),
        ("recency_days", "integer", "short recency"),
        ("days_since_order", "integer", "few days since order"),
        ("TotalCharges", "integer", "low total charges"),
        ("Year.Built", "integer", "earlier year built"),
        ("CASH_ADVANCE", "float64", "low cash advance"),
    ],
)
def test_columns_read_as_words(column, kind, low):
    assert phrases.level(Feature(column, kind), False, 1990) == low


def test_a_value_that_most_rows_lack_is_not_described():
    rng, has_none = np.random.default_rng(0), np.arange(900) < 300
    table = pd.DataFrame(
        {
            "nights": rng.normal(20 * has_none),
            "price": np.where(has_none, np.nan, rng.normal(100, 10, 900)),
            "alley": np.where(has_none, None, rng.choice(["gravel"] * 9 + ["paved"], 900)),
        }
    )
    table.loc[:2, ["price", "alley"]] = 150, "paved"
    model = AAMRT(2, weights={"nights": 9}).fit(table)
    card = cards(model, table)[model.predict(table)[0]]
    assert "high price" not in card.name
    assert "paved" not in card.name
    assert {f.label for f in card.facts} - {"alley is missing"} == {"nights", "price is missing"}


@pytest.mark.parametrize(
    ("column", "denied"),
    [
        ("active_member", "not active member"),
        ("IsActiveMember", "not active member"),
        ("HasCrCard", "no cr card"),
        ("TechSupport", "no tech support"),
        ("left", "not left"),
        ("mortgage", "no mortgage"),
        ("not care about prices", "not care about prices: no"),
        ("owns_home", "owns home: no"),
        ("SLG", "SLG: no"),
        ("is_not_active", "not active: no"),
    ],
)
def test_a_flag_is_denied_grammatically(column, denied):
    assert phrases.flag(Feature(column, "boolean"), False) == denied


def fitting(phrase, table):
    """The rows that a phrase about a numbered column is true of."""
    values = table[re.search(r"x\d", phrase)[0]]
    if found := re.search(r"x\d (?:over (\S+)|up to (\S+)|(\S+) to (\S+))", phrase):
        return values.between(
            float(found[1] or found[3] or "-inf"), float(found[2] or found[4] or "inf")
        )
    return {
        "high": values > values.median(),
        "low": values <= values.median(),
        "very high": values > values.quantile(0.8),
        "very low": values <= values.quantile(0.2),
        "mid": values.between(*values.quantile([0.05, 0.95])),
        "no": values == 0,
        "with": values > 0,
    }[phrase.rpartition(" ")[0]]


@pytest.mark.parametrize("estimator", [AAMRT(7), Segmenter(9, scores=False)], ids=repr)
def test_a_name_is_true_of_most_rows_and_fits_its_own_segment_best(estimator):
    rng = np.random.default_rng(1)
    table = np.exp(blobs(1500, 5, spread=1.0, seed=1)) * (rng.random((1500, 5)) < 0.8)
    model = estimator.fit(table)
    labels = model.predict(table)
    for card in cards(model, table):
        assert len(card.name) <= 32
        if card.name == "the rest":
            assert (labels == card.id).mean() > 0.5
            continue
        each = [fitting(phrase, table) for phrase in card.name.split(", ")]
        assert all(rows[labels == card.id].mean() > 0.5 for rows in each), card.name
        assert np.bincount(labels[np.all(each, axis=0)]).argmax() == card.id, card.name
        on_card = {fact.label.split()[0] for fact in card.facts}
        assert card.is_tiny or on_card >= {*re.findall(r"x\d", card.name)}


def test_what_nearly_everyone_has_is_not_said_and_next_to_nothing_is_not_high():
    rng, group = np.random.default_rng(0), np.arange(2000) % 4
    trace = np.where(group % 2, 10 ** rng.uniform(-4, -3, 2000), 0)
    table = pd.DataFrame(
        {
            "debt": np.where(np.arange(2000) < 60, rng.normal(9000, 100, 2000), 0),
            "visits": rng.normal(10 + 10 * (group // 2)),
            "noise": np.where(rng.random(2000) < 0.05, rng.uniform(0.5, 1, 2000), trace),
        }
    )
    model = AAMRT(5, scale={"noise": "rank"}).fit(table)
    assert sum("debt" in name for name in model.cluster_names) == 1
    assert "high noise" not in str(model.cluster_names)


def test_values_that_only_average_zero_are_not_called_none():
    flow = np.tile([-5, 5, 40, 41], 100)
    assert "no flow" in AAMRT(2).fit(pd.DataFrame({"flow": flow * (flow > 9)})).cluster_names
    assert "no flow" not in AAMRT(2).fit(pd.DataFrame({"flow": flow})).cluster_names


@pytest.mark.parametrize(
    ("other", "name"),
    [("fee", "high utilization, high income"), ("spouse_income", "high utilization")],
)
def test_a_column_is_shortened_only_where_no_other_could_be_meant(other, name):
    rng, group = np.random.default_rng(0), np.arange(400) % 4
    table = pd.DataFrame(
        {
            "Avg_Utilization_Ratio": rng.normal(10 * (group // 2)),
            "Annual Income (k$)": rng.normal(10 * (group % 2)),
            other: rng.normal(size=400),
        }
    )
    model = AAMRT(4, weights={other: 0.01}).fit(table)
    said = {*model.cluster_names[model.predict(table)[3]].split(", ")}
    assert said == {*name.split(", ")} | ({"high annual income"} if "spouse" in other else set())


def test_many_names_differ_without_being_numbered():
    names = AAMRT(30, search="greedy").fit(blobs(600, 2)).cluster_names
    assert len(set(names)) == 30
    assert not [name for name in names if "(" in name or "group" in name]


def test_the_report_has_each_decision_and_medians_of_skewed_columns(no_plots):
    table = synthetic_customers(1500, messy=True)
    model = Segmenter().fit(table)
    page, labels = model.to_html(table), model.predict(table)
    assert page.partition('id="preparation"')[2].count("<li>") == len(model.preparation) > 5
    incomes = [
        (float(fact.own.replace(",", "")), table.income[(labels == card.id) & (table.income > 0)])
        for card in cards(model, table)
        for fact in card.facts
        if fact.label == "income (median)"
    ]
    assert incomes
    assert [shown for shown, _ in incomes] == [own.median() for _, own in incomes]
