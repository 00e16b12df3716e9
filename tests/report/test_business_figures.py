"""Totals, medians, lift and display names, in profiles, files and the report."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from aamrt_spark import AAMRT, AamrtError, AamrtWarning, Model
from aamrt_spark.datasets import synthetic_customers

TABLE = synthetic_customers(1200).assign(revenue=lambda t: t.orders * t.basket_value)
SETTINGS = {"features": ["orders", "basket_value"], "scale": "log", "search": "greedy"}


@pytest.fixture(scope="module")
def valued():
    return AAMRT(3, values=["Revenue"], **SETTINGS).fit(TABLE)


@pytest.mark.compat
def test_totals_medians_and_lift_are_those_of_pandas(valued):
    profile = valued.profile(TABLE)
    for cluster, rows in TABLE.groupby(valued.predict(TABLE)):
        own = profile[cluster]
        assert own["", "share"] == pytest.approx(len(rows) / len(TABLE))
        assert own["revenue", "total"] == pytest.approx(rows.revenue.sum())
        assert own["revenue", "share of total"] == pytest.approx(
            rows.revenue.sum() / TABLE.revenue.sum()
        )
        assert own["revenue", "median"] == pytest.approx(rows.revenue.median())
        lift = (rows.channel == "app").mean() / (TABLE.channel == "app").mean()
        assert own["channel", "lift of app"] == pytest.approx(lift)
    assert ("age", "median") not in profile.index


def test_totals_come_from_all_rows_and_a_sampled_median_says_so():
    model = AAMRT(2, sample_size=200, **SETTINGS).fit(TABLE)
    profile = model.profile(TABLE, ["revenue"], values=["orders"])["all"]
    assert profile["orders", "total"] == TABLE.orders.sum()
    assert list(profile["revenue"].index) == ["mean", "sampled median"]


def test_the_report_sets_rows_against_value(valued, no_plots):
    by_cluster = TABLE.revenue.groupby(valued.predict(TABLE))
    rows, revenue = by_cluster.size() / len(TABLE), by_cluster.sum() / TABLE.revenue.sum()
    best = (revenue - rows).idxmax()
    said = f"Segment {best} has {rows[best]:.0%} of the rows and {revenue[best]:.0%} of revenue."
    assert said in valued.to_html(TABLE)
    losses = valued.to_html(TABLE.assign(revenue=-TABLE.revenue))
    assert f"{-TABLE.revenue.sum():,.0f}" in losses
    assert "of revenue" not in losses.replace("Share of revenue", "")


def test_a_column_of_money_is_totalled_unasked(no_plots):
    spend = TABLE.revenue.mask(TABLE.index % 7 == 0)
    decoys = ["avg_spend", "SalesPrice", "spending score", "days_since_sales", "sales_rep"]
    table = TABLE[["orders"]].assign(
        **dict.fromkeys(decoys, 9 * spend), sales_help=TABLE.index % 5, balance=99 * spend
    )
    table["TotalSpend"] = spend.mask(TABLE.index % 14 == 0, np.inf)  # which no total counts
    model = AAMRT(3, search="greedy").fit(table)
    summary = model.to_html(table).replace("<wbr>", "").partition("</header>")[0]
    assert summary.count("Share of") == 2 and "Share of TotalSpend" in summary
    for total in [*spend.groupby(model.predict(table)).sum(), spend.sum()]:
        assert f"<small>{total:,.0f} " in summary
    losing = table.assign(TotalSpend=spend - 0.5 * spend.mean())
    assert "Total TotalSpend" in AAMRT(3).fit(losing[["TotalSpend"]]).to_html(losing).replace(
        "<wbr>", ""
    )
    without = table.drop(columns=["TotalSpend", "balance"])
    assert "To see what each" in AAMRT(2, search="greedy").fit(without).to_html(without)


def test_display_names_reach_readers_but_not_the_sql(valued, no_plots):
    shown = valued.with_names({0: "Mine"}).with_display_names({"BASKET_VALUE": "Average <b>spend"})
    model = Model.from_json(shown.to_json())
    assert model.to_sql() == valued.to_sql()
    assert model.cluster_names[0] == "Mine"
    assert "spend" in str(model.cluster_names) and "basket" not in str(model.cluster_names)
    assert ("Average <b>spend", "mean") in model.profile(TABLE).index
    page = model.to_html(TABLE)
    assert "Average &lt;b&gt;spend is at most" in page and "basket_value &gt;" in page
    refit = AAMRT(3, **SETTINGS).fit(TABLE, previous=model)
    assert ("revenue", "total") in refit.profile(TABLE).index
    assert refit.cluster_names == model.cluster_names
    with pytest.warns(AamrtWarning, match="Did you mean 'orders'"):
        valued.with_display_names({"ordres": "Purchases"})


@pytest.mark.compat
def test_files_hold_the_profile_and_text_stays_text(valued, tmp_path):
    table = TABLE.assign(**{"=1+1": np.where(TABLE.member, "=A1", "é\x07")})
    model = valued.with_names({0: "=SUM(A1)"})
    expected = model.profile(table)
    for name in ("p.csv", "p.XLSX"):
        model.save_profile(table, tmp_path / name)
    with open(tmp_path / "p.csv", encoding="utf-8-sig", newline="") as file:
        assert not [cell for line in csv.reader(file) for cell in line if cell.startswith("=")]
    workbook = openpyxl.load_workbook(tmp_path / "p.XLSX")
    assert "f" not in {cell.data_type for sheet in workbook for line in sheet for cell in line}
    assert workbook["Clusters"]["B2"].value == "=SUM(A1)"
    header, *lines = workbook["Profile"].values
    for written in (pd.read_csv(tmp_path / "p.csv"), pd.DataFrame(lines, columns=header)):
        written = written.set_index(["column", "statistic"])
        assert len(written) == len(expected)
        total = written.loc[[("revenue", "total")]].to_numpy(float)[0]
        np.testing.assert_allclose(total, expected.loc[[("revenue", "total")]].to_numpy(float)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.profile(TABLE, values=["channel"]), "'channel', which is not numbers"),
        (lambda m: AAMRT(values=["revenu"]).fit(TABLE), "Did you mean 'revenue'"),
        (lambda m: m.to_html(values=["revenue"]), "Totals come from a table"),
        (lambda m: m.save_profile(TABLE, "p.xls"), "End the name with .csv or .xlsx"),
        (lambda m: m.with_display_names({"orders": "basket_value"}), "both be shown"),
        (lambda m: m.with_display_names({"orders": " "}), "some text"),
    ],
)
def test_mistakes_are_explained(valued, call, message):
    with pytest.raises(AamrtError, match=message):
        call(valued)
