"""Evaluating a fitted tree, in process and on Spark."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aamrt_spark.backends import LocalBackend, backend_for
from aamrt_spark.evaluate import evaluate_fit, evaluate_labels
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.routing import label_rows


@pytest.fixture(scope="module")
def fit(mixed, fit_of):
    return fit_of(mixed, n_clusters=3, exclude=["group"], weights={"x": 2}, search="greedy")


@pytest.mark.compat
def test_the_error_is_the_models_own(mixed, fit):
    result = evaluate_fit(LocalBackend(mixed), fit, resamples=0)
    leaves = [fit.tree.nodes[leaf] for leaf in fit.tree.leaves]
    assert list(result.clusters["rows"]) == [leaf.n_rows for leaf in leaves]
    assert list(result.clusters["sse"]) == approx([leaf.error for leaf in leaves])
    assert result["sse"] + result["separation"] == approx(fit.tree.nodes[1].error)


def test_a_model_and_its_label_column_score_alike(mixed, fit):
    engine = LocalBackend(mixed)
    labels = label_rows(fit.tree, engine.select(engine.names), fit.tree.clusters)
    options = {"truth": "group", "resamples": 0}
    of_column = evaluate_labels(mixed.assign(label=labels), "label", weights={"x": 2}, **options)
    pd.testing.assert_frame_equal(of_column.indices, evaluate_fit(engine, fit, **options).indices)


def test_new_rows_may_have_other_spellings_and_unseen_categories(mixed, fit):
    def error(table):
        return evaluate_fit(LocalBackend(table), fit, resamples=0)["sse"]

    assert "colour" not in [feature.name for feature in fit.tree.features]
    renamed = mixed.replace({"colour": {"grey": "pink"}}).rename(columns=str.upper)
    assert error(renamed) == approx(error(mixed))


def test_an_unknown_ordinal_level_is_missing(blobs, fit_of):
    table = blobs[["x"]].assign(size=np.tile(["S", "M", "L"], 60))
    fit = fit_of(table, n_clusters=2, ordinal={"size": ["S", "M", "L"]}, search="greedy")
    unknown, missing = (
        evaluate_fit(LocalBackend(table.replace({"size": {"L": level}})), fit, resamples=0)
        for level in ("XL", None)
    )
    pd.testing.assert_frame_equal(unknown.indices, missing.indices)


@pytest.mark.compat
def test_real_clusters_are_stable_and_cuts_of_noise_are_not(blobs, fit_of):
    def stability(table, **settings):
        fit = fit_of(table, n_clusters=3, search="greedy", **settings)
        return evaluate_fit(LocalBackend(table), fit, resamples=8).clusters["stability"]

    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(180, 6)), columns=list("abcdef"))
    assert stability(blobs, exclude=["group"], min_leaf_size=20).min() > 0.99
    assert stability(noise).mean() < 0.75


def test_names_and_a_truth_that_was_a_feature_are_shown(mixed, fit):
    named = replace(fit, names=("near", "north", "east"))
    result = evaluate_fit(LocalBackend(mixed), named, truth="colour", resamples=0)
    assert list(result.clusters["name"]) == ["near", "north", "east"]
    assert "fitted on 'colour'" in str(result)
    with pytest.raises(KeyError, match="Did you mean 'silhouette'"):
        result["silhuette"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:0], "no rows"),
        (lambda table: table.drop(columns="colour"), "no column 'colour'"),
        (lambda table: table.assign(y=np.inf), "'y' has a value that is infinite"),
    ],
)
def test_unusable_tables_are_refused(mixed, fit, change, message):
    with pytest.raises(AamrtError, match=message):
        evaluate_fit(LocalBackend(change(mixed)), fit)


def test_a_table_that_changes_between_scans_is_refused(mixed, fit):
    class Shrinking(LocalBackend):
        def scan(self, *arguments):
            totals = super().scan(*arguments)
            self.__init__(mixed[1:])
            return totals

    with pytest.raises(AamrtError, match="changed between scans"):
        evaluate_fit(Shrinking(mixed), fit)


def test_executors_do_not_need_scikit_learn():
    code = "import sys, aamrt_spark.evaluate; print({'sklearn', 'pyspark'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_spark_agrees_with_in_process(spark, mixed, fit):
    table = mixed.assign(group=mixed["group"].map({0: "a", 1: "b", 2: None}))
    rows = table.astype(object).where(table.notna(), None).values.tolist()
    on_spark = spark.createDataFrame(rows[::-1], "x double, y double, group string, colour string")
    local, remote = (
        evaluate_fit(backend_for(each), fit, truth="group", resamples=2)
        for each in (table, on_spark)
    )
    for name in ("indices", "clusters", "cross_table"):
        pd.testing.assert_frame_equal(getattr(remote, name), getattr(local, name))

    local, remote = (evaluate_labels(each, "group", resamples=0) for each in (table, on_spark))
    pd.testing.assert_frame_equal(remote.indices, local.indices)
    assert remote.n_unassigned == 60
