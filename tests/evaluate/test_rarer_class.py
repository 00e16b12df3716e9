"""The rarer class's rate, and the baseline beside an accuracy, in print and in `evaluate`."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from aamrt_spark import AAMRT, CART, AamrtError, RandomForest, evaluate_labels, explain_labels
from aamrt_spark.cli import evaluate
from aamrt_spark.model.rarer_class import rarer_class
from tests.tables import leavers

TABLE, NEW = leavers(1000), leavers(600, seed=1)
LEFT = TABLE.left == "Yes"


@pytest.fixture(scope="module")
def tree():
    return CART("left", n_leaves=2, max_depth=1).fit(TABLE)


def words(model):
    return " ".join(str(model).split())


def printed_rates(model):
    return re.findall(r"(?m)^ *\d+\) .*% +(\S+%) +([\d.]+)(?:  \*.*)?$", str(model))


def expected_rates(weights):
    parts = [TABLE.months >= 0, TABLE.months < 8, TABLE.months >= 8]
    rates = [np.average(LEFT[part], weights=weights[part]) for part in parts]
    return [(f"{rate:.1%}", f"{rate / rates[0]:.2f}") for rate in rates]


@pytest.mark.parametrize(
    ("totals", "rarer"),
    [
        ({"No": 30, "Yes": 70}, ["No"]),
        ({"No": 50, "Yes": 50}, ["Yes"]),
        ({"No": 80, "Yes": 9, "y": 6, "unknown": 5}, ["Yes", "y"]),
        ({"gone": 20, "gnoe": 1, "stayed": 79}, ["gone"]),
        ({"gone": 1, "stayed": 99}, ["gone"]),
        ({"gone": 0, "stayed": 100}, []),
        (dict.fromkeys(range(11), 9), []),
    ],
)
def test_which_class_is_the_rarer(totals, rarer):
    assert rarer_class(list(totals), list(totals.values()), 100) == rarer


def test_each_node_has_the_rate_and_the_accuracy_its_baseline(tree, no_plots):
    expected, stayed = expected_rates(np.ones(len(TABLE))), f"{1 - LEFT.mean():.1%}"
    assert printed_rates(tree) == expected
    said = f"{stayed} of the fitted rows right. The baseline, always predicting 'No', gets {stayed}"
    assert said in words(tree)
    assert "No leaf predicts 'Yes'" in words(tree)
    assert re.findall(r"<td>([\d.]+%)</td><td>([\d.]+)</td>", tree.to_html()) == expected


@pytest.mark.parametrize("left", [LEFT, LEFT * 1, 1 - LEFT])
def test_rates_are_weighted_and_of_a_flag_too(left):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(TABLE))
    model = CART("left", n_leaves=2, max_depth=1, row_weights="w")
    assert printed_rates(model.fit(TABLE.assign(left=left, w=weights))) == expected_rates(weights)


def test_a_tree_pruned_to_its_root_says_what_to_do():
    model = CART("left", max_leaves=4).fit(TABLE)
    assert model.n_leaves == 1
    assert "n_leaves=6, or fit Segmenter(outcome='left')" in words(model)


def test_forests_and_explanations_have_a_baseline():
    forest = RandomForest(CART("left", n_leaves=4), n_trees=3).fit(TABLE)
    said = f"{1 - forest.oob_error:.1%} right, against the baseline's {1 - LEFT.mean():.1%}"
    assert said in words(forest)
    baselines = explain_labels(TABLE, "left").fidelity["baseline"]
    np.testing.assert_allclose(baselines, [1 - LEFT.mean(), LEFT.mean()])


def test_a_tree_is_checked_on_new_rows():
    model = CART("left", n_leaves=12).fit(TABLE)
    rows = NEW.assign(left=[None, "Moved", *NEW.left[2:]])
    result, known = model.evaluate(rows), rows[1:]
    predicted = model.predict(known)
    assert set(predicted) == {"No", "Yes"}
    assert result["accuracy"] == pytest.approx((predicted == known.left).mean())
    assert result.baseline == pytest.approx((known.left == "No").mean())
    np.testing.assert_array_equal(result.cross_table, pd.crosstab(predicted, known.left))
    assert result.clusters["rows"].sum() == len(rows)
    assert result.clusters["rate"].isna().equals(result.clusters["rows"] < 5)
    assert "no class 'Moved'" in str(result)


def test_the_command_gives_each_leafs_rate_and_interval(tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NEW.rename(columns={"left": "gone"}).to_csv("new.csv", index=False)
    tree.save("model.json")
    result = tree.evaluate("new.csv", truth="gone")
    for leaf, part in ((2, NEW[NEW.months < 8]), (3, NEW[NEW.months >= 8])):
        test = binomtest(int((part.left == "Yes").sum()), len(part))
        lift = test.statistic / (NEW.left == "Yes").mean()
        expected = [len(part), test.statistic, *test.proportion_ci(method="wilson"), lift]
        figures = result.clusters.loc[leaf, ["rows", "rate", "low", "high", "lift"]]
        assert list(figures) == pytest.approx(expected)
    ran = CliRunner().invoke(evaluate.command, "model.json new.csv --truth gone --quiet")
    assert ran.output == f"{result}\n"
    with pytest.raises(AamrtError, match="'left'"):
        tree.evaluate("new.csv")
    with pytest.raises(AamrtError, match="No row has one of the tree's classes"):
        tree.evaluate(NEW.assign(left="Moved"))


def test_a_regression_tree_of_a_flag_is_checked_too():
    fitted, new = (rows.assign(left=(rows.left == "Yes") * 1) for rows in (TABLE, NEW))
    result = CART("left", n_leaves=2).fit(fitted).evaluate(new, resamples=0)
    np.testing.assert_allclose(result.clusters["rate"], new.left.groupby(new.months >= 8).mean())


def test_clusters_get_the_rate_of_a_truth_and_the_baseline_of_purity():
    result = evaluate_labels(NEW.assign(new=NEW.months < 8), "new", truth="left", resamples=0)
    rates = (NEW.left == "Yes").groupby(NEW.months < 8).mean()
    np.testing.assert_allclose(result.clusters["rate"], rates)
    assert result["purity"] == result["baseline"] == (NEW.left == "No").mean()
    assert re.search(rf"purity +{result.baseline:.3f} +{result.baseline:.3f}", str(result))


def test_uneven_weights_widen_an_interval():
    weights = np.random.default_rng(0).uniform(0.1, 5, len(NEW))
    rows = NEW.assign(w=weights)
    model = AAMRT(1, row_weights="w", exclude=["left"]).fit(rows)
    (line,) = model.evaluate(rows, truth="left", resamples=0).clusters.itertuples()
    rate, n = np.average(NEW.left == "Yes", weights=weights), weights.sum() ** 2 / sum(weights**2)
    assert line.rate == pytest.approx(rate)
    for end in (line.low, line.high):  # Wilson's ends are where the z test just rejects
        assert abs(rate - end) == pytest.approx(1.959964 * np.sqrt(end * (1 - end) / n))
