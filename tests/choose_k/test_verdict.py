import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from aamrt_spark.backends import LocalBackend
from aamrt_spark.choose_k.copula import copula_gap
from aamrt_spark.choose_k.verdict import find_structure
from aamrt_spark.guides.points import Points
from aamrt_spark.guides.sample import points_for_verdict
from aamrt_spark.guides.tidy import tidy_sample
from aamrt_spark.guides.tidy.skew import standardise
from aamrt_spark.prepare.planning import plan
from aamrt_spark.prepare.selection import select
from aamrt_spark.settings import Settings
from benchmarks.known_k_awkward import CLUSTERED, NOISE, blobs, correlated
from benchmarks.known_k_tables import suite

README = Path(__file__).parents[2] / "README.md"
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def find(as_points):
    return lambda values, max_clusters=20: find_structure(
        tidy_sample(as_points(values), 0), max_clusters
    )


@pytest.mark.parametrize("name", CLUSTERED)
def test_awkward_clusters_are_counted(name, find, rng):
    k, make = CLUSTERED[name]
    found = find(make(rng, 1500))
    assert (found.has_structure, found.n_clusters) == (True, k)


@pytest.mark.parametrize("name", NOISE)
def test_noise_gets_a_segmentation_that_is_called_one(name, find, rng):
    found = find(NOISE[name](rng, 1500))
    assert not found.has_structure
    assert 3 <= found.n_clusters <= 6
    assert "not natural groups" in found.reason


@pytest.mark.slow
def test_the_suite_gives_what_the_readme_claims():
    """On the benchmark's own tables, as `AAMRT().fit` chooses before it grows the tree."""

    def choice(values):
        settings = Settings(max_bins=4)  # bins play no part
        planned = plan(selection := select(LocalBackend(pd.DataFrame(values)), settings))
        points = points_for_verdict(planned.sample, planned.criterion, selection.minor)
        return find_structure(tidy_sample(points, 0), 20)

    cases = [(k, choice(values)) for seed in (100, 101) for _, values, k in suite(seed, 2000)]
    exact = [found.has_structure and found.n_clusters == k for k, found in cases if k > 1]
    called_noise = [not found.has_structure for k, found in cases if k == 1]
    claim = re.search(r"Exact on (\d+) of (\d+),.* all (\d+) of noise", README.read_text("utf-8"))
    assert sum(exact) >= int(claim[1])
    assert [len(exact), sum(called_noise), len(called_noise)] == [int(claim[i]) for i in (2, 3, 3)]


@pytest.mark.parametrize(
    ("load", "sizes"),
    [(load_iris, {2, 3}), (load_wine, {3}), (load_breast_cancer, {2}), (load_digits, range(6, 11))],
)
def test_public_tables_have_structure(load, sizes, find):
    found = find(load().data)
    assert found.has_structure
    assert found.n_clusters in sizes


def test_the_limit_holds_and_is_named(find, rng):
    found = find(blobs(rng, np.arange(600) % 6, 4), max_clusters=4)
    assert (found.has_structure, found.n_clusters) == (True, 4)
    assert "more groups than max_clusters=4" in found.reason
    assert "6" not in found.reason  # no second count under a heading of 4


def test_a_few_repeated_rows_are_the_clusters(find, rng):
    found = find(rng.normal(size=(4, 3)).repeat(100, axis=0))
    assert (found.has_structure, found.n_clusters) == (True, 4)


def test_a_column_without_weight_makes_no_clusters(rng):
    two_peaks = 8 * (np.arange(500) % 2) + rng.normal(size=500)
    numeric = np.column_stack([two_peaks - 4, rng.normal(size=500)])

    def verdict(weight):
        points = Points(numeric * [weight, 1], np.empty((500, 0), dtype=int), np.empty(0))
        return find_structure(tidy_sample(points, 0), 20).has_structure

    assert verdict(1)
    assert not verdict(1e-4)


def test_the_same_seed_gives_the_same_answer(find, rng):
    values = blobs(rng, np.arange(300) % 3, 3)
    first, second = find(values), find(values)
    assert first == second
    assert (first.found.grouping.labels == second.found.grouping.labels).all()


@pytest.mark.parametrize(
    "table",
    [{"x": [1.0]}, {"x": [2.0] * 30, "kind": "a"}, {"x": [np.nan] * 30}, {"kind": ["a", None] * 9}],
)
def test_identical_rows_are_one_cluster(table, find):
    found = find(pd.DataFrame(table))
    assert (found.has_structure, found.n_clusters) == (False, 1)


@pytest.mark.parametrize("n_rows", [2, 3, 5, 9, 10, 11])
def test_tiny_tables_are_segmented(n_rows, find, rng):
    found = find(rng.normal(size=(n_rows, 3)))
    assert not found.has_structure
    assert 2 <= found.n_clusters <= min(3, n_rows)


def test_a_gap_too_small_to_prove_still_decides_the_segments(find):
    assert find([0.0, 0.1, 0.2, 0.3, 0.4, 9.0, 9.1, 9.2, 9.3]).n_clusters == 2


@pytest.mark.parametrize("stretch", [np.log1p, lambda counts: rankdata(counts, axis=0)])
def test_logs_and_ranks_of_counts_make_no_gaps(stretch, find, rng):
    assert not find(stretch(rng.poisson([0.7, 2, 4, 6], (1500, 4)))).has_structure
    means = np.array([[1, 12, 3, 20], [15, 2, 3, 5], [3, 3, 25, 1]])
    assert find(stretch(rng.poisson(means.repeat(500, axis=0)))).n_clusters == 3


def test_wine_has_three_clusters_whatever_the_seed(as_points):
    points = as_points(load_wine().data)
    assert {find_structure(tidy_sample(points, seed), 20).n_clusters for seed in range(6)} == {3}


def test_the_copula_gap_tells_groups_from_correlation(rng):
    assert copula_gap(standardise(correlated(rng, 500, 6, 0.6)), rng) is None
    assert copula_gap(standardise(blobs(rng, np.arange(500) % 4, 6, 5)), rng) > 0.05


@pytest.mark.parametrize(("k", "n_columns"), [(35, 2), (50, 6)])
def test_many_groups_are_counted_or_else_said_to_pass_the_limit(k, n_columns, find, rng):
    values = blobs(rng, np.arange(40 * k) % k, n_columns)
    assert find(values, max_clusters=60).n_clusters == k
    assert "more groups than max_clusters=20" in find(values).reason


def test_flags_that_mark_real_groups_are_still_counted(find, rng):
    is_usual = np.arange(9) // 3 == (np.arange(1500) % 3)[:, None]
    found = find((rng.random(is_usual.shape) < np.where(is_usual, 0.9, 0.1)).astype(int))
    assert (found.has_structure, found.n_clusters) == (True, 3)
