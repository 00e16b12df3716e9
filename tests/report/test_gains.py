"""What a model, its report and its chart say of an outcome is what the rows say."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, AamrtError, plots
from tests.report.conftest import HOSTILE

GROUP = np.repeat([0, 1, 2], [300, 200, 100])
TENTH = np.arange(600) % 10
LEFT = np.array([1, 2, 7])[GROUP] > TENTH  # 30, 40 and 70 rows


def rows(**columns):
    return pd.DataFrame({"x": 10 * GROUP + np.random.default_rng(0).random(600), **columns})


def reporting(table, **settings):
    return AAMRT(3, features=["x"], outcome="y", outcome_weight=0, **settings).fit(table)


def said(text):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())


@pytest.mark.parametrize(
    ("y", "settings", "sentence"),
    [
        (LEFT, {}, "17% of the rows and 50% of those where y is true. Its rate is 70.0%, against"),
        (1.0 * LEFT, {"display_names": {"y": "Has left"}}, "50% of those where Has left is 1."),
        (np.where(LEFT, "Gone away", "Here"), {}, "50% of those where y is 'Gone away'."),
        (2.5 * LEFT, {}, "50% of y. Its average is 1.75, against 0.583 overall."),
        (10 * LEFT - 5, {}, "17% of the rows, with above-average y. Its average is 2, against"),
        (
            np.where(np.arange(600) < 200, None, LEFT),
            {},
            "25% of the rows where y is known and 58% of those where it is true.",
        ),
        (LEFT, {"row_weights": "w"}, "By weight, cluster 2 holds 38% of the rows and 75% of"),
    ],
)
def test_the_lead_sentence_is_true_of_any_outcome(y, settings, sentence):
    table = rows(y=y, w=np.where(GROUP == 2, 1.5, 0.5))
    assert sentence in " ".join(str(reporting(table, **settings)).split())


def test_the_tree_has_the_rate_of_every_node():
    model = reporting(rows(y=LEFT))
    lines = re.findall(r"(?m)^ *\d+\) .*? (\d+) +\S+% +(\S+%)", str(model))
    assert lines[0] == ("600", "23.3%")
    assert {("300", "10.0%"), ("200", "20.0%"), ("100", "70.0%")} < set(lines)
    assert "70.0% 60.4% to 78.1%" in said(model._repr_html_())  # Wilson's interval


def test_the_targets_end_at_the_knee_of_the_curve():
    y = np.array([0, 4, 10])[GROUP] > TENTH
    model = reporting(rows(y=y))
    assert model.lift().low[1] > y.mean()
    assert "Cluster 2 holds" in str(model)
    model = reporting(rows(y=np.array([0, 8, 10])[GROUP] > TENTH))
    assert "Clusters 2 and 1 hold 50% of the rows and 100% of" in str(model)


@pytest.mark.filterwarnings("ignore:The segments do not differ")
def test_nobody_is_a_target_for_a_coin_toss(no_plots):
    model = reporting(rows(y=np.random.default_rng(1).random(600) < 0.5))
    for text in (str(model), said(model.to_html())):
        assert "do not differ beyond chance in how often y is true" in text
        assert not re.search("hold|(to|>) ?target|targeting|Captured", text)


def test_a_report_has_held_out_rates_or_those_of_its_table(no_plots):
    table = rows(y=np.random.default_rng(2).random(600) < np.array([0.1, 0.2, 0.7])[GROUP])
    model = AAMRT(3, outcome="y", outcome_weight=0.5, describe=["y"]).fit(table)
    top, rate = model.lift().index[0], model.lift().rate.iloc[0]
    report = said(page := model.to_html(table))
    assert f"y is true for {rate:.1%}" in report
    assert "held-out rows" in report
    assert "y is true" not in said(page.partition('id="profile"')[2])

    for other in (table[::2], table.assign(y=~table.y)):
        report = said(model.to_html(other))
        assert f"y is true for {other.y[model.predict(other) == top].mean():.1%}" in report
        assert "held-out" not in report

    report = said(model.to_html(table[::2].drop(columns="y")))
    assert "no figures for the outcome y, which this table lacks" in report
    assert "y is true" not in report


def test_a_refit_without_the_outcome_has_no_figures(no_plots):
    model = AAMRT(3, refit="keep").fit(rows(), previous=reporting(rows(y=LEFT)))
    for text in (str(model), model.to_html(), model._repr_html_()):
        assert "no figures for the outcome y" in text
    assert "Segment 2 holds 17%" in model.to_html(rows(y=LEFT))


def test_the_rate_of_a_few_rows_is_hidden(no_plots):
    table = rows(y=np.where(GROUP == 2, np.nan, TENTH))
    table.loc[599, "y"] = 987
    model = reporting(table)
    assert "hidden" in str(model)
    assert "987" not in str(model) + said(model.to_html(table))


def test_the_chart_is_the_gains_table_and_text_stays_text():
    table = rows(**{HOSTILE: np.where(LEFT, "<script>$", "b")})
    model = AAMRT(3, outcome=HOSTILE, outcome_weight=0).fit(table)
    curve = plots.gains(model).axes[0].lines[1].get_xydata()
    assert curve == pytest.approx(np.array([[0, 0], [1 / 6, 1 / 2], [1 / 2, 11 / 14], [1, 1]]))
    view = model._repr_html_()
    assert "<script" not in view
    assert "<img src=x" not in view
    with pytest.raises(AamrtError, match="no outcome"):
        plots.gains(AAMRT(2).fit(rows()))
