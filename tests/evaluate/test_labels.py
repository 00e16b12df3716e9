"""Anyone's label column: its types, its gaps and what is refused."""

from datetime import date, datetime, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate import evaluate_fit, evaluate_labels
from aamrt_spark.model.errors import AamrtError

pytestmark = pytest.mark.compat

X = [0.0, 2, 10, 14, 100]


@pytest.mark.parametrize(
    ("first", "second", "nothing"),
    [
        (0, 2**62, -1),
        (0.5, 1.0, float("nan")),
        ("-1", "", None),
        (False, True, None),
        (Decimal("1.5"), Decimal("2.5"), Decimal("-1")),
        (date(2024, 1, 1), date(2024, 1, 2), None),
        (*(datetime(2024, 1, day, tzinfo=timezone.utc) for day in (1, 2)), None),
        (b"a", b"b", None),
        ([1, 2], [1], None),
    ],
)
def test_any_type_of_label_and_rows_with_none(first, second, nothing):
    table = pa.table({"x": X, "label": [first, first, second, second, nothing]})
    result = evaluate_labels(table, "label", resamples=0, scale="none")
    assert (result.n_rows, result.n_unassigned) == (5, 1)
    assert (result["sse"], result["dunn"]) == approx((10, 2))
    assert "NULL or -1" in str(result)


def test_unused_categories_are_not_clusters():
    labels = pd.Categorical([5, 5, 3, 3, None], categories=range(2000))
    result = evaluate_labels(pd.DataFrame({"x": X, "Label": labels}), "label", resamples=0)
    assert list(result.clusters.index) == [3, 5]


def test_truth_keeps_minus_one_and_leaves_out_null():
    table = pd.DataFrame({"x": X, "label": [0, 0, 1, 1, 1], "truth": [-1, -1, 1, 1, None]})
    result = evaluate_labels(table, "label", truth="truth", resamples=0)
    assert result.cross_table.to_dict("list") == {-1: [2, 0], 1: [0, 2]}
    assert list(result.indices.loc["adjusted_rand"]) == [1, 4, False]
    assert result.indices.at["sse", "rows"] == 5


def test_stability_tells_a_real_cluster_from_an_arbitrary_cut(blobs):
    # One group is cut in two at random, and the other two are whole.
    labels = blobs["group"].where(np.arange(180) % 2 | (blobs["group"] > 0), 3)
    whole = evaluate_labels(blobs, "group", resamples=3).clusters["stability"]
    cut = evaluate_labels(blobs.assign(group=labels), "group", resamples=5).clusters["stability"]
    assert list(whole) == [1, 1, 1]
    assert cut[[0, 3]].max() < 0.6 < cut[[1, 2]].min()


def test_the_order_of_rows_does_not_matter():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    table["label"] = table["x"] > 0
    one, other = (evaluate_labels(t, "label", resamples=2) for t in (table, table[::-1]))
    pd.testing.assert_frame_equal(one.indices, other.indices)
    pd.testing.assert_frame_equal(one.clusters, other.clusters)


def test_a_cluster_that_the_sample_misses_is_still_counted():
    table = pd.DataFrame({"x": np.sqrt(np.arange(3000)), "label": [2] + [0, 1] * 1499 + [1]})
    result = evaluate_labels(table, "label", resamples=2, sample_size=20)
    assert result.clusters.at[2, "rows"] == 1
    assert result.clusters.loc[2, ["silhouette", "stability"]].isna().all()
    assert "too small to be drawn: 2." in str(result)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("grup", {}, "Did you mean 'group'"),
        ([0, 1], {}, "labels must be the name of a column"),
        ("group", {"resamples": -1}, "resamples=-1"),
        ("group", {"n_clusters": 3}, "'n_clusters' has no effect"),
        ("group", {"features": ["x", "group"]}, "Take it out of features"),
        ("noise", {}, "every label is NULL or -1"),
    ],
)
def test_refusals(blobs, labels, options, message):
    with pytest.raises(AamrtError, match=message):
        evaluate_labels(blobs.assign(noise=-1), labels, **options)


def test_too_many_values_are_refused_before_any_scan(blobs, fit_of):
    class Unscannable(LocalBackend):
        def scan(self, *_):
            raise AssertionError("scanned")

    fit = fit_of(blobs[["x", "y"]], n_clusters=3, search="greedy")
    table = pd.concat([blobs] * 10).assign(id=range(1800))
    with pytest.raises(AamrtError, match="'id' has more than 1,000 different values"):
        evaluate_fit(Unscannable(table), fit, truth="id")


def test_too_many_values_are_refused_when_no_batch_shows_it(blobs, fit_of):
    class SmallBatches(LocalBackend):
        def scan(self, names, gather, batch_rows):
            return super().scan(names, gather, 400)

    fit = fit_of(blobs[["x", "y"]], n_clusters=3, search="greedy", sample_size=200)
    table = pd.concat([blobs] * 10).assign(id=range(1800))
    with pytest.raises(AamrtError, match="'id' has more than 1,000 different values"):
        evaluate_fit(SmallBatches(table), fit, truth="id")
