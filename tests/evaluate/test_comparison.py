import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate import compare_fit, evaluate_fit
from aamrt_spark.model.errors import AamrtError


@pytest.fixture
def compared(fit_of):
    def compare(table, n_clusters, truth=None, **settings):
        exclude = [truth] if truth else []
        fit = fit_of(table, n_clusters=n_clusters, exclude=exclude, search="greedy", **settings)
        return compare_fit(LocalBackend(table), fit, truth=truth)

    return compare


@pytest.mark.compat
def test_every_family_finds_plain_clusters(blobs, compared):
    result = compared(blobs, 3, "group")
    methods = result.methods if find_spec("kmedoids") else result.methods.drop("k-medoids")
    assert len(result.methods) == 9
    assert (methods[["agreement", "adjusted_rand"]] > 0.95).all(axis=None)
    assert (result.cost, result.n_rows, result.sampled) == (approx(0), 180, False)


def test_the_cost_on_a_slanted_border_is_against_scikit_learn(compared):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 4)) + np.repeat([0, 2], 100)[:, None]
    result = compared(pd.DataFrame(points, columns=list("abcd")), 2)
    k_means = KMeans(2, n_init=10, random_state=0).fit(scale(points)).inertia_ / 4
    assert result.cost == approx(result.methods.at["tree", "sse"] / k_means - 1, abs=1e-3)
    assert result.cost > 0.05
    assert f"costs {result.cost:.1%} more" in str(result)


def test_density_methods_win_on_moons_and_noise_is_counted(compared):
    points, moon = make_moons(300, noise=0.04, random_state=0)
    table = pd.DataFrame({"x": [*points[:, 0], 3.5], "y": [*points[:, 1], 2], "moon": [*moon, 0]})
    methods = compared(table, 2, "moon").methods
    assert methods.at["dbscan", "adjusted_rand"] == 1 > 0.6 > methods.at["tree", "adjusted_rand"]
    assert methods.at["dbscan", "unassigned"] >= 1
    assert "leave out the unassigned" in methods.at["dbscan", "note"]


def test_with_gaps_the_tree_scores_as_in_an_evaluation_and_k_means_is_tighter(mixed, fit_of):
    fit, engine = (
        fit_of(mixed, n_clusters=3, exclude=["group"], search="greedy"),
        LocalBackend(mixed),
    )
    methods = compare_fit(engine, fit).methods
    expected = evaluate_fit(engine, fit, resamples=0).indices["value"].drop("gap")
    assert dict(methods.loc["tree", expected.index]) == approx(dict(expected))
    assert methods.at["k-means", "sse"] < methods.at["tree", "sse"]


def test_a_family_that_cannot_run_says_why(blobs, compared, monkeypatch):
    monkeypatch.setitem(sys.modules, "kmedoids", None)
    result = compared(blobs[::30], 3, "group")
    assert result.methods.loc[["k-medoids", "spectral"], "sse"].isna().all()
    assert "install the `compare` extra" in str(result)
    assert "spectral: failed on these rows: too few" in str(result)


def test_a_large_table_is_sampled(blobs, compared):
    assert "on a sample of 50 rows" in str(compared(blobs, 3, "group", sample_size=50))


def test_one_cluster_is_refused(blobs, compared):
    with pytest.raises(AamrtError, match="nothing to compare"):
        compared(blobs, 1)
