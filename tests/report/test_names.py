"""Names and cards are true of their rows."""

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
        ("MntWines", "integer", "low wines amount"),
        ("NumWebPurchases", "integer", "few web purchases"),
        ("number_of_reviews", "float64", "few reviews"),
        ("recency_days", "integer", "short recency"),
        ("days_since_order", "integer", "few days since order"),
        ("TotalCharges", "integer", "low total charges"),
        ("Year.Built", "integer", "early year built"),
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


@pytest.mark.parametrize("estimator", [AAMRT(7), Segmenter(9)], ids=repr)
def test_high_and_low_hold_for_most_rows_and_stand_on_the_card(estimator):
    rng = np.random.default_rng(1)
    table = np.exp(blobs(1500, 5, spread=1.0, seed=1)) * (rng.random((1500, 5)) < 0.8)
    model, n_checked = estimator.fit(table), 0
    labels = model.predict(table)
    for card in cards(model, table):
        for words in map(str.split, card.name.split(", ")):
            (column,) = set(words) & set(table.columns)
            assert card.is_tiny or column in [fact.label.split()[0] for fact in card.facts]
            own, middle = table[column][labels == card.id], table[column].median()
            if "high" in words:
                assert (own > middle).mean() > 0.5
            elif "low" in words:
                assert (own <= middle).mean() > 0.5
            elif "no" in words:
                assert not own.any()
            n_checked += bool({"high", "low", "no"} & set(words))
    assert n_checked >= model.n_clusters - 2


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
