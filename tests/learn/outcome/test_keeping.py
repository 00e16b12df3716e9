"""Edits and refits keep a model's outcome, and the rows that were held out."""

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AamrtError, Segmenter


def test_an_edit_judges_untouched_segments_on_the_same_rows(steered, table):
    first, second, *others = steered.cluster_ids
    for edited in (steered.merge([first, second], table), steered.split(first, table)):
        assert (edited.outcome, edited.outcome_weight) == ("gone", steered.outcome_weight)
        figures = (model.lift().loc[others, "rows":"high"] for model in (edited, steered))
        pd.testing.assert_frame_equal(*figures)
    with pytest.raises(AamrtError, match="'gone' is the outcome"):
        steered.split(first, table, on="gone")


def test_a_split_is_steered_too(table):
    model = Segmenter(2, outcome="gone", outcome_weight=1).fit(table)
    assert "plan" in model.split(int(np.argmax(model.cluster_sizes)), table).changes[0]


def test_a_refit_with_more_rows_still_holds_out_the_old_ones():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1300, 12))).add_prefix("x")
    table["toss"] = rng.random(len(table)) < 0.5
    model = Segmenter(8, outcome="toss", outcome_weight=1).fit(table[:1200])
    later = Segmenter().fit(table, previous=model)
    own, naive = (
        ((lift["low"] < 0.5) & (lift["high"] > 0.5)).sum()
        for lift in (later.lift(), later.lift(table))
    )
    assert own >= 7 and naive <= 4


@pytest.mark.parametrize("refit", ["keep", "thresholds", "fresh"])
def test_a_refit_takes_the_outcome_over(refit, steered, make_customers):
    later = make_customers(seed=2)[0]
    later["gone"] = later["gone"].map({True: "Yes", False: "No"})
    model = Segmenter(6, refit=refit).fit(later, previous=steered)
    assert model.outcome == "gone" and model.outcome_weight > 0 and "gone" not in model.features
    assert model.lift()["lift"].iloc[0] > 1.7
    assert refit == "fresh" or model.to_sql() == steered.to_sql()


@pytest.mark.parametrize("given", [{}, {"outcome": "gone"}])
def test_a_month_without_the_outcome_loses_only_its_rates(given, steered, table):
    with pytest.warns(match="lacks the outcome 'gone'"):
        blind = Segmenter(**given).fit(table.drop(columns="gone"), previous=steered)
    assert blind.to_sql() == steered.to_sql() and "gone" in str(blind)
    with pytest.raises(AamrtError, match="last refit or edit has no value of 'gone'"):
        blind.lift()
    pd.testing.assert_frame_equal(blind.lift(table), steered.lift(table))
    pd.testing.assert_frame_equal(
        Segmenter(**given).fit(table, previous=blind).lift(), steered.lift()
    )


def test_a_month_in_which_nobody_left_keeps_the_rules(steered, table):
    model = Segmenter().fit(table.assign(gone=False), previous=steered)
    assert model.to_sql() == steered.to_sql() and not model.lift()["rate"].any()


@pytest.mark.slow
def test_a_reported_outcome_can_be_added_and_later_steered_by(table):
    plain = Segmenter(5, exclude=["gone"]).fit(table)
    reported = Segmenter(5, outcome="gone", outcome_weight=0).fit(table, previous=plain)
    assert reported.to_sql() == plain.to_sql() and len(reported.lift()) == 5
    steered = Segmenter(5, outcome="gone").fit(table, previous=reported)
    assert "the outcome or its weight has changed" in " ".join(steered.changes)
    assert steered.lift()["lift"].iloc[0] > reported.lift()["lift"].iloc[0] + 0.5
    assert Segmenter(5, exclude=["gone"]).fit(table, previous=steered).outcome is None


@pytest.mark.slow
def test_a_leak_stays_out_of_a_refit(table):
    table = table.rename(columns={"gone": "churned"}).assign(refund=lambda t: t["churned"] * t["a"])
    first = Segmenter(4).fit(table)
    for settings in ({}, {"refit": "fresh"}, {"outcome": "churned"}, {"scale": "rank"}):
        model = Segmenter(4, **settings).fit(table, previous=first)
        assert model.outcome == "churned" and {"churned", "refund"}.isdisjoint(model.features)


def test_rules_from_another_table_say_that_shared_rows_flatter_them(steered, table):
    caveat = "Any rows that also helped to choose the rules"
    same = Segmenter(seed=5).fit(table, previous=steered)
    pd.testing.assert_frame_equal(same.lift(), steered.lift())
    later = Segmenter().fit(table.assign(a=table["a"] + 0.01), previous=steered)
    again = Segmenter().fit(table, previous=later)
    said = [caveat in " ".join(str(model).split()) for model in (same, later, again)]
    assert said == [False, True, True]


def test_steered_rules_do_not_outlive_their_outcome(steered, table):
    renamed = Segmenter(6, outcome="y2", outcome_weight=0)
    model = renamed.fit(table.rename(columns={"gone": "y2"}), previous=steered)
    assert "the outcome or its weight has changed" in " ".join(model.changes)


def test_an_evident_outcome_never_stops_a_refit(table):
    table = table.rename(columns={"gone": "churned"}).assign(refund=lambda t: t["churned"] * t["a"])
    first, fresh = Segmenter(4).fit(table), Segmenter(4, refit="fresh")
    worded = table.assign(churned=np.where(table["churned"], "Churned", "Stayed"))
    pd.testing.assert_frame_equal(Segmenter().fit(worded, previous=first).lift(), first.lift())
    assert fresh.fit(table.assign(churned=None), previous=first).n_clusters == 4
    assert "refund" not in fresh.fit(table.drop(columns="churned"), previous=first).features
