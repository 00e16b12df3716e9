"""Each index against scikit-learn or a value worked by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from aamrt_spark.evaluate import evaluate_labels
from aamrt_spark.evaluate.external import external_indices
from aamrt_spark.evaluate.pairs import distances_between

pytestmark = pytest.mark.compat


def evaluated(columns, **options):
    return evaluate_labels(pd.DataFrame(columns), "label", **{"resamples": 0, **options})


def test_wine_agrees_with_scikit_learn():
    wine = load_wine(as_frame=True)
    truth, points = wine.target, scale(wine.data) / math.sqrt(13)
    labels = pd.qcut(wine.data["proline"], 4, labels=False).to_numpy()
    result = evaluated(wine.frame.assign(label=labels), truth="target")

    apart = pdist(labels[:, None]) > 0
    expected = {
        "calinski_harabasz": metrics.calinski_harabasz_score(points, labels),
        "davies_bouldin": metrics.davies_bouldin_score(points, labels),
        "silhouette": metrics.silhouette_score(points, labels),
        "hubert_gamma": np.corrcoef(pdist(points), apart)[0, 1],
        "dunn": pdist(points)[apart].min() / pdist(points)[~apart].max(),
        "adjusted_rand": metrics.adjusted_rand_score(truth, labels),
        "nmi": metrics.normalized_mutual_info_score(truth, labels),
    }
    assert {name: result[name] for name in expected} == approx(expected)
    assert result.cross_table.values.tolist() == pd.crosstab(labels, truth).values.tolist()
    each = pd.Series(metrics.silhouette_samples(points, labels)).groupby(labels).mean()
    assert list(result.clusters["silhouette"]) == approx(list(each))
    assert not result.indices["sampled"].any()


def test_four_points_by_hand():
    # Centres 1 and 12 with radii 1 and 2; the mean is 6.5. Distances: 2 and 4 within the
    # clusters, and 8, 10, 12 and 14 between them.
    columns = {"x": [0.0, 2, 10, 14], "label": list("aabb"), "truth": list("uvvv")}
    result = evaluated(columns, truth="truth", scale="none")
    expected = {
        "sse": 2 + 8,
        "separation": 4 * 5.5**2,
        "explained": 121 / 131,
        "calinski_harabasz": 121 / (10 / 2),
        "davies_bouldin": (1 + 2) / 11,
        "i_index": (1 / 2 * 22 / 6 * 11) ** 2,
        "silhouette": (10 / 12 + 8 / 10 + 5 / 9 + 9 / 13) / 4,
        "dunn": 8 / 4,
        "hubert_gamma": (11 - 3) * math.sqrt(2 * 4) / 6 / math.sqrt(524 / 6 - (50 / 6) ** 2),
        "purity": 3 / 4,
    }
    assert {name: result[name] for name in expected} == approx(expected)
    assert result.clusters[["rows", "sse", "radius"]].values.tolist() == [[2, 2, 1], [2, 8, 2]]


def test_gap_by_hand():
    # k-means halves a uniform reference of width 11, leaving a variance of 5.5² / 12 against 1/4.
    x = np.tile([0.0, 1, 10, 11], 250)
    result = evaluated({"x": x, "label": x > 5})
    assert result["gap"] == approx(math.log(5.5**2 / 12 / 0.25), abs=0.04)


def test_a_nominal_column_adds_its_gini_impurity():
    # The impurity is 1/2 in one cluster and 0 in the other, against 3/8 overall.
    result = evaluated({"colour": list("rgrr") * 3, "label": [0, 0, 1, 1] * 3})
    assert result["explained"] == approx(1 - (1 / 4) / (3 / 8))


def test_a_missing_value_adds_no_error_and_drops_no_row():
    result = evaluated({"x": [0, 2, None, 10, 14], "label": [0, 0, 0, 1, 1]}, scale="none")
    assert result.clusters[["rows", "sse"]].values.tolist() == [[3, 2], [2, 8]]
    assert result["separation"] == approx(121)


def test_distances_are_scaled_up_from_the_shared_columns():
    points = np.array([[0, 0], [4, np.nan], [np.nan, 2]])  # the variances are 4 and 1
    squared = distances_between(points) ** 2
    assert [squared[0, 1], squared[0, 2], squared[1, 2]] == approx([16 * 5 / 4, 4 * 5, 2 * 5])


def test_billions_of_rows_do_not_overflow():
    # In the limit, 5/16 of pairs share a cell and 1/2 share a cluster, as a class.
    indices = external_indices(np.array([[3, 1], [1, 3]]) * 5_000_000_000)
    entropy = -(0.75 * math.log2(0.75) + 0.25 * math.log2(0.25))
    assert indices == approx({"adjusted_rand": 0.25, "nmi": 1 - entropy, "purity": 0.75})


@pytest.mark.parametrize("cross", [[[5]], [[3, 2]], [[1, 0], [0, 1]], [[2, 0], [0, 0], [1, 4]]])
def test_degenerate_cross_tables_agree_with_scikit_learn(cross):
    cross = np.array(cross)
    first, second = (axis.ravel().repeat(cross.ravel()) for axis in np.indices(cross.shape))
    indices = external_indices(cross)
    assert indices["adjusted_rand"] == approx(metrics.adjusted_rand_score(first, second))
    assert indices["nmi"] == approx(metrics.normalized_mutual_info_score(first, second), abs=1e-12)


def test_one_cluster_has_no_index_of_separation():
    result = evaluated({"x": [0.0, 2, 10, 14], "label": 7}, scale="none")
    assert (result["sse"], result["separation"]) == (131, 0)
    assert all(math.isnan(result[name]) for name in ("davies_bouldin", "silhouette", "dunn"))


def test_perfect_clusters_score_the_limit():
    result = evaluated({"x": [0.1, 0.7] * 5, "label": [0, 1] * 5})
    assert result["calinski_harabasz"] == result["dunn"] == math.inf
    assert result["silhouette"] == 1


def test_sums_use_every_row_and_pairs_say_they_are_sampled():
    points = np.random.default_rng(0).normal(size=(5000, 2))
    labels = points[:, 0] > 0
    result = evaluated({"x": points[:, 0], "y": points[:, 1], "label": labels}, sample_size=300)
    assert result["davies_bouldin"] == approx(metrics.davies_bouldin_score(scale(points), labels))
    basis = result.indices[["rows", "sampled"]]
    assert list(basis.loc["davies_bouldin"]) == [5000, False]
    assert list(basis.loc["silhouette"]) == [300, True]
    assert "a sample of 300 rows" in str(result) and "all 5,000 rows" in str(result)
