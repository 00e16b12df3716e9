"""The guides' parts, each against an independent computation."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from aamrt_spark.guides.graph import Graph
from aamrt_spark.guides.hierarchy import cut, merge_order
from aamrt_spark.guides.mixture import mixture_labels
from aamrt_spark.guides.sample import ClusteringSample


@pytest.mark.parametrize("seed", range(5))
def test_the_hierarchy_merges_as_one_pair_at_a_time_would(seed):
    rng = np.random.default_rng(seed)
    links = np.triu(rng.random((14, 14)) * (rng.random((14, 14)) < 0.3) + np.eye(14, k=1) / 9, 1)
    links += links.T
    merges = merge_order(sparse.csr_matrix(links), rng.random((14, 2)))
    groups = [[node] for node in range(14)]
    while len(groups) > 2:
        a, b = max(
            combinations(groups, 2),
            key=lambda p: links[np.ix_(*p)].sum() / (links[p[0]].sum() * links[p[1]].sum()),
        )
        groups = [a + b, *(group for group in groups if group not in (a, b))]
        labels = cut(merges, len(groups))
        assert {frozenset(np.flatnonzero(labels == n)) for n in labels} == {*map(frozenset, groups)}


def test_unlinked_groups_merge_with_the_nearest():
    places = np.repeat([0, 30, 200, 230], 50)
    graph = Graph(places[:, None] + np.random.default_rng(0).normal(size=(200, 2)))
    assert adjusted_rand_score(places, graph.labels(4)) == 1
    assert adjusted_rand_score(places > 100, graph.labels(2)) == 1


def test_the_conductance_jumps_at_the_number_of_rings_and_not_in_a_cloud():
    values, rings = make_circles(800, noise=0.04, factor=0.5, random_state=0)
    graph = Graph(values)
    jumps = graph.jumps(10)
    assert max(jumps, key=jumps.get) == 2
    assert (
        graph.conductance(rings) < 0.001 < 0.01 < graph.conductance((values[:, 0] > 0).astype(int))
    )
    assert max(Graph(np.random.default_rng(0).random((800, 2))).jumps(10).values()) < 3 < jumps[2]


def test_equal_rows_share_a_node():
    assert Graph(np.ones((5, 2))).labels(3).tolist() == [0] * 5
    assert adjusted_rand_score(Graph(np.eye(3).repeat(40, 0)).labels(3), np.arange(120) // 40) == 1


def test_the_mixture_agrees_with_scikit_learn_on_unequal_spreads():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(0, 0.4, (600, 3)), rng.normal(2, 1.5, (600, 3))])
    points = values - values.mean(axis=0)
    sample = ClusteringSample(None, np.ones(1200), points, np.eye(3), np.zeros(3), np.arange(3), 0)
    peer = GaussianMixture(2, random_state=0).fit_predict(values)
    assert adjusted_rand_score(peer, mixture_labels(sample, 2, rng)) > 0.97
