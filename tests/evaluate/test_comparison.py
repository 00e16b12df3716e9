import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate import compare_fit, evaluate_fit, peers
from aamrt_spark.model.errors import AamrtError

PACKAGES = {"k-medoids": "kmedoids", "self-organising map": "minisom"}
ABSENT = [name for name, package in PACKAGES.items() if not find_spec(package)]


@pytest.fixture(params=["affinity propagation", "self-organising map"])
def peer(request):
    if request.param in ABSENT:
        pytest.skip("needs the `compare` extra")
    return lambda points, codes, seed=0: peers.run_peer(
        request.param, peers.Problem(scale(points), np.empty(0), codes, seed)
    )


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
    methods = result.methods.drop(ABSENT)
    assert len(result.methods) == 11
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
    monkeypatch.setitem(sys.modules, "minisom", None)
    result = compared(blobs[::30], 3, "group")
    assert "purity of one cluster, 0.333" in str(result)
    assert result.methods.loc[[*PACKAGES, "spectral"], "sse"].isna().all()
    for name, package in PACKAGES.items():
        assert f"{name}: needs the package {package}: install the `compare` extra" in str(result)
    assert "spectral: failed on these rows: too few" in str(result)


@pytest.mark.compat
@pytest.mark.parametrize("size", [2, 5, 6])
def test_planted_blobs_are_found_in_more_rows_than_the_subset(peer, size):
    points, planted = make_blobs(600, 10, centers=size, random_state=1)
    assert adjusted_rand_score(planted, peer(points, planted)) == 1


@pytest.mark.compat
@pytest.mark.parametrize("counts", [[1, 1], [1, 1, 1], [50, 50, 50, 50], [999, 1]])
def test_tiny_tables_and_copies_of_a_few_rows(peer, counts):
    planted = np.repeat(np.arange(len(counts)), counts)
    assert adjusted_rand_score(planted, peer(np.eye(len(counts))[planted], planted)) == 1


def test_tied_distances_still_give_about_the_size_of_the_tree(peer):
    points = np.random.default_rng(0).integers(2, size=(500, 6))
    assert 3 <= len(set(peer(points, 2 * points[:, 0] + points[:, 1]))) <= 5


def test_the_seed_decides_the_labels(peer):
    points, codes = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 6
    assert (peer(points, codes, seed=1) == peer(points, codes, seed=1)).all()


def test_affinity_propagation_that_does_not_converge_says_so(blobs, compared, monkeypatch):
    monkeypatch.setattr(peers, "_AFFINITY_ROUNDS", 2)
    note = "affinity propagation: failed on these rows: it did not converge"
    assert note in str(compared(blobs, 3, "group"))


def test_a_large_table_is_sampled(blobs, compared):
    assert "on a sample of 50 rows" in str(compared(blobs, 3, "group", sample_size=50))


def test_one_cluster_is_refused(blobs, compared):
    with pytest.raises(AamrtError, match="nothing to compare"):
        compared(blobs, 1)
