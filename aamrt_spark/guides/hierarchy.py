"""Average linkage on a graph's links, as in Paris (Bonald, Charpentier, Galland, Hollocou 2018)."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from aamrt_spark.numeric.kernels import group_indicator

_FAINT = 1e-30  # weaker than any link


def merge_order(links: sparse.csr_matrix, nodes: np.ndarray) -> np.ndarray:
    """(nodes - 1, 2): the group that is kept and the one it absorbs, each named by a node.

    The tie between two groups is the weight of their links over the product of their volumes. A
    merge never strengthens a tie, so all groups that are each other's best can merge at once.
    """
    names, volumes = np.arange(len(nodes)), np.asarray(links.sum(axis=1)).ravel()
    sums = nodes * volumes[:, None]
    merges, strengths = [np.empty((0, 2), dtype=int)], [np.empty(0)]
    while len(names) > 1:
        links = (links - sparse.diags(links.diagonal())).tocsr()
        if not links.nnz:  # of groups with no link, the near and small ones merge first
            distances = pdist(sums / volumes[:, None], "sqeuclidean") + _FAINT
            links = sparse.csr_matrix(squareform(_FAINT * distances.min() / distances))
        a, b, strength = _mutual_best(links, volumes)
        merges.append(np.column_stack([names[a], names[b]]))
        strengths.append(strength)
        groups = np.arange(len(names))
        groups[b] = a
        kept, groups = np.unique(groups, return_inverse=True)
        join = group_indicator(groups, len(kept)).tocsr()
        links, names = join @ links @ join.T, names[kept]
        volumes, sums = join @ volumes, join @ sums
    return np.vstack(merges)[np.argsort(-np.concatenate(strengths), kind="stable")]


def cut(merges: np.ndarray, size: int) -> np.ndarray:
    """The group of each node, numbered from 0, when `size` are left."""
    parents = np.arange(len(merges) + 1)
    kept, absorbed = merges[: max(0, len(parents) - size)].T
    parents[absorbed] = kept
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def _mutual_best(links: sparse.csr_matrix, volumes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs that are each other's strongest tie, and their strength."""
    degrees = np.diff(links.indptr)
    rows = np.repeat(np.arange(len(volumes)), degrees)
    # Single precision, so that a tie is the same from both ends whatever the order of its sum.
    strengths = np.log(links.data / (volumes[rows] * volumes[links.indices])).astype(np.float32)
    linked = np.flatnonzero(degrees)
    strongest = np.full(len(volumes), -np.inf)
    strongest[linked] = np.maximum.reduceat(strengths, links.indptr[linked])
    candidates = np.where(strengths == strongest[rows], links.indices, len(volumes))
    best = np.arange(len(volumes))
    best[linked] = np.minimum.reduceat(candidates, links.indptr[linked])
    a = linked[(best[best[linked]] == linked) & (linked < best[linked])]
    a = a if len(a) else np.array([strongest.argmax()])
    return a, best[a], strongest[a]
