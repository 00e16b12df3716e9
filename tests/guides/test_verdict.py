"""Whether a table has groups, and how many, on tables where that is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.datasets import load_digits, load_iris, load_wine

from aamrt_spark import AAMRT
from aamrt_spark.backends import LocalBackend
from aamrt_spark.guides.groups import find_groups
from aamrt_spark.prepare.planning import plan
from aamrt_spark.prepare.profile import profile_columns
from aamrt_spark.prepare.selection import select
from aamrt_spark.settings import Settings
from benchmarks.known_k_awkward import CLUSTERED, NOISE, blobs
from benchmarks.known_k_tables import suite

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def find(values, **settings):
    table = LocalBackend(pd.DataFrame(values))
    selection = profile_columns(select(table, Settings(max_bins=4, **settings)))
    return find_groups(selection, plan(selection).criterion)


@pytest.mark.parametrize("name", CLUSTERED)
def test_awkward_clusters_are_counted(name, rng):
    k, make = CLUSTERED[name]
    assert find(make(rng, 1500)).size == k


@pytest.mark.parametrize("name", NOISE)
def test_noise_has_no_groups(name, rng):
    assert find(NOISE[name](rng, 1500)).size == 1


@pytest.mark.slow
def test_the_suite_of_known_k_gets_no_worse():
    cases = [(k, find(values).size) for seed in (100, 101) for _, values, k in suite(seed, 2000)]
    assert sum(found == k for k, found in cases if k > 1) >= 94
    assert {found for k, found in cases if k == 1} == {1}


@pytest.mark.parametrize(("load", "fewest", "most"), [(load_iris, 2, 3), (load_digits, 5, 15)])
def test_public_tables_have_groups(load, fewest, most):
    assert fewest <= find(load().data).size <= most


@pytest.mark.slow
def test_wine_has_three_clusters_whatever_the_seed():
    assert {find(load_wine().data, seed=seed).size for seed in range(6)} == {3}


def test_a_few_repeated_rows_are_the_clusters(rng):
    assert find(rng.normal(size=(4, 3)).repeat(100, axis=0)).size == 4


def test_a_column_without_weight_makes_no_clusters(rng):
    table = {"two": 8 * (np.arange(500) % 2) + rng.normal(size=500), "one": rng.normal(size=500)}
    assert find(table).size == 2
    assert find(table, weights={"two": 1e-8}).size == 1


def test_the_same_seed_gives_the_same_answer(rng):
    values = blobs(rng, np.arange(300) % 3, 3, separation=4)
    assert find(values).labels.tolist() == find(values).labels.tolist()


@pytest.mark.parametrize("table", [{"x": [1.0]}, {"x": [2.0] * 30, "kind": "a"}])
def test_identical_rows_are_one_cluster(table):
    model = AAMRT().fit(pd.DataFrame(table))
    assert (model.has_structure, model.n_clusters) == (False, 1)


@pytest.mark.parametrize("n_rows", [2, 3, 5, 9, 10, 11])
def test_tiny_tables_are_segmented(n_rows, rng):
    model = AAMRT().fit(pd.DataFrame(rng.normal(size=(n_rows, 3))))
    assert not model.has_structure
    assert model.n_clusters > 1


def test_a_gap_too_small_to_prove_still_decides_the_segments():
    table = pd.DataFrame({"x": [0.0, 0.1, 0.2, 0.3, 0.4, 9.0, 9.1, 9.2, 9.3]})
    assert AAMRT().fit(table).cluster_sizes == [5, 4]


@pytest.mark.parametrize("stretch", [np.log1p, lambda counts: rankdata(counts, axis=0)])
def test_logs_and_ranks_of_counts_make_no_gaps(stretch, rng):
    assert find(stretch(rng.poisson([0.7, 2, 4, 6], (1500, 4)))).size == 1
    means = np.array([[1, 12, 3, 20], [15, 2, 3, 5], [3, 3, 25, 1]])
    assert find(stretch(rng.poisson(means.repeat(500, axis=0)))).size == 3


@pytest.mark.parametrize(("k", "n_columns"), [(35, 2), (50, 6)])
def test_many_groups_are_counted(k, n_columns, rng):
    assert find(blobs(rng, np.arange(40 * k) % k, n_columns)).size == k


def test_flags_that_mark_real_groups_are_still_counted(rng):
    is_usual = np.arange(9) // 3 == (np.arange(1500) % 3)[:, None]
    assert find((rng.random(is_usual.shape) < np.where(is_usual, 0.9, 0.1)).astype(int)).size == 3
