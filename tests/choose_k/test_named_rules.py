import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from aamrt_spark.choose_k.named_rules import choose_by_rule, gap_statistic

RULES = ("gap", "elbow", "calinski_harabasz", "silhouette")


def partitions_of(matrix, largest):
    sizes = range(1, largest + 1)
    return {k: KMeans(k, n_init=3, random_state=0).fit_predict(matrix) for k in sizes}


@pytest.fixture(scope="module")
def three_blobs():
    matrix, _ = make_blobs(150, centers=[[0, 0], [10, 0], [5, 9]], random_state=0)
    return matrix, partitions_of(matrix, 6)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_finds_three_plain_blobs(rule, three_blobs):
    assert choose_by_rule(rule, *three_blobs, seed=0)[0] == 3


@pytest.mark.parametrize(
    ("rule", "oracle"),
    [("silhouette", silhouette_score), ("calinski_harabasz", calinski_harabasz_score)],
)
def test_scores_agree_with_scikit_learn(rule, oracle, three_blobs):
    matrix, partitions = three_blobs
    expected = {k: oracle(matrix, partitions[k]) for k in range(2, 7)}
    assert choose_by_rule(rule, matrix, partitions, seed=0)[1] == pytest.approx(expected)


def test_elbow_by_hand():
    matrix = np.array([[0.0], [2.0], [10.0], [12.0]])
    labels = {1: [0, 0, 0, 0], 2: [0, 0, 1, 1], 3: [0, 1, 2, 2], 4: [0, 1, 2, 3]}
    size, scores = choose_by_rule("elbow", matrix, {k: np.array(v) for k, v in labels.items()}, 0)
    # The errors are 104, 4, 2 and 0.
    assert scores == pytest.approx({2: 100 / 104 - 1 / 3, 3: 102 / 104 - 2 / 3})
    assert size == 2


def test_gap_by_hand():
    matrix = np.repeat([0.0, 0.1, 0.9, 1.0], 250)[:, None]
    gap, error = gap_statistic(matrix, (matrix[:, 0] > 0.5).astype(int), seed=0)
    # Each half of a uniform [0, 1] has variance 1/48, and each cluster here 0.05^2.
    assert gap == pytest.approx(np.log(1 / 48 / 0.05**2), abs=0.03)
    assert 0 < error < 0.06


def test_gap_gives_one_cloud_one_cluster(rng):
    matrix = rng.normal(size=(400, 2))
    assert choose_by_rule("gap", matrix, partitions_of(matrix, 4), seed=0)[0] == 1


def test_gap_clusters_its_references_with_the_given_method(three_blobs):
    def at_random(reference, sizes):
        return {size: np.arange(len(reference)) % size for size in sizes}

    matrix, partitions = three_blobs
    against_k_means = gap_statistic(matrix, partitions[3], 0)[0]
    assert gap_statistic(matrix, partitions[3], 0, at_random)[0] > against_k_means + 0.5


@pytest.mark.parametrize("rule", RULES)
def test_identical_rows_have_no_scores(rule):
    assert choose_by_rule(rule, np.ones((5, 2)), {1: np.zeros(5, dtype=int)}, 0) == (1, {})
