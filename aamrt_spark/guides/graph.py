"""The graph that links each row to its nearest neighbours, and the groups that few links leave.

A group's *conductance* is the share of its links that lead out of it.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from aamrt_spark.guides.hierarchy import cut, merge_order

_NEIGHBOURS = 20  # with fewer, chance leaves gaps; with more, links reach across real ones
# Added to the links that leave a group, in rows' worth: half a link, since 0 is a matter of luck.
_PRIOR_LINKS = 0.5 / _NEIGHBOURS
_LEAST_DENSITY = 0.0025  # of the usual, so that the furthest row still belongs somewhere


class Graph:
    """Labels are per row. Equal rows share a node, or else they would only link to each other.

    Links count for less where rows are sparser than usual, so that scattered rows neither bridge
    groups nor form one.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self._nodes, self._first, own = np.unique(
            matrix, axis=0, return_index=True, return_inverse=True
        )
        self._own = own.ravel()
        count = min(_NEIGHBOURS, math.ceil(len(self) / 4))
        if len(self) > 1:
            distances, self._others = NearestNeighbors().fit(self._nodes).kneighbors(None, count)
        else:
            distances, self._others = np.ones((1, 1)), np.zeros((1, 1), dtype=int)
        reach = distances[:, count // 2].clip(1e-100)
        density = np.clip((np.median(reach) / reach) ** 2, _LEAST_DENSITY, 1)
        self._weights = np.minimum(density[:, None], density[self._others])
        self._links = self._symmetric(self._weights**2).tocoo()
        # A small table's groups may have fewer rows than a node has links.
        self._ties = self._shared_neighbours(min(count, math.isqrt(len(self))))

    def __len__(self) -> int:
        return len(self._nodes)

    def labels(self, size: int) -> np.ndarray:
        """The graph's own `size` groups, or one for each node if there are fewer."""
        return cut(self._merges, size)[self._own]

    def conductance(self, labels: np.ndarray) -> float:
        """The groups' mean. A row labelled -1 is in none, and its links do not count."""
        return float(self._conductances(labels[self._first]).mean())

    def jumps(self, most: int) -> dict[int, float]:
        """By size, how many times higher the worst conductance would be with one group more."""
        worst = {k: self._conductances(cut(self._merges, k)).max() for k in range(2, most + 2)}
        return {size: float(worst[size + 1] / worst[size]) for size in range(2, most + 1)}

    @cached_property
    def _merges(self) -> np.ndarray:
        return merge_order(self._ties, self._nodes)

    def _conductances(self, labels: np.ndarray) -> np.ndarray:
        own, other = labels.take(self._links.row), labels.take(self._links.col)
        is_counted = (own >= 0) & (other >= 0)
        own, other, weights = own[is_counted], other[is_counted], self._links.data[is_counted]
        volumes, leaving = np.bincount(own, weights), np.bincount(own, weights * (own != other))
        return ((leaving + _PRIOR_LINKS) / (volumes + _PRIOR_LINKS))[volumes > 0]

    def _shared_neighbours(self, count: int) -> sparse.csr_matrix:
        """Links weighted by the Jaccard index of their ends' neighbours, which sharpens borders.

        Conductance is measured without it, since it also makes a chance thinning look like a gap.
        """
        near = self._by_node(np.ones((len(self), count)))
        near = near.maximum(sparse.identity(len(self)))  # a row is in its own neighbourhood
        ends = np.repeat(np.arange(len(self)), count), self._others[:, :count].ravel()
        shared = np.asarray((near @ near.T)[ends]).reshape(-1, count)
        return self._symmetric(shared / (2 * count + 2 - shared) * self._weights[:, :count])

    def _by_node(self, weights: np.ndarray) -> sparse.csr_matrix:
        size, count = weights.shape
        ends = np.repeat(np.arange(size), count), self._others[:, :count].ravel()
        return sparse.csr_matrix((weights.ravel(), ends), (size, size))

    def _symmetric(self, weights: np.ndarray) -> sparse.csr_matrix:
        """An average node's links weigh 1."""
        links = self._by_node(weights * (len(self) / 2 / weights.sum()))
        return (links + links.T).tocsr()
