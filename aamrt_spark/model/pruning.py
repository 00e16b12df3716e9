"""Cost-complexity pruning: the best subtree of every size, and the weakest-link path."""

from collections.abc import Collection, Container, Mapping, Sequence
from itertools import pairwise

import numpy as np

from aamrt_spark.model.tree import ROOT

_TIE = 1e-12  # errors that differ by less than this share of the root's are tied


class Subtrees:
    """Dynamic programming from the leaves up. Of equal subtrees, the one that leans left wins.

    `errors[s - 1]` is the least error with s leaves, or infinity if the `forced` splits need more.
    """

    def __init__(
        self, errors: Mapping[int, float], internal: Collection[int], forced: Container[int] = ()
    ) -> None:
        tie = _TIE * errors[ROOT]
        best: dict[int, np.ndarray] = {}
        self._left_leaves: dict[int, np.ndarray] = {}
        for node in sorted(internal, reverse=True):
            left, right = (best.pop(c, np.array([errors[c]])) for c in (2 * node, 2 * node + 1))
            least = np.full(len(left) + len(right), np.inf)
            on_left = np.zeros(len(least), dtype=int)
            for n_right, error in enumerate(right, start=1):
                sizes = slice(n_right, n_right + len(left))
                better = left + error + tie < least[sizes]
                least[sizes][better] = (left + error)[better]
                on_left[sizes][better] = np.flatnonzero(better) + 1
            least[0] = np.inf if node in forced else errors[node]
            best[node], self._left_leaves[node] = least, on_left
        self.errors = best.get(ROOT, np.array([errors[ROOT]]))

    def splits(self, n_leaves: int) -> set[int]:
        """The internal nodes of the best subtree with exactly `n_leaves`."""
        kept, stack = set(), [(ROOT, n_leaves)]
        while stack:
            node, size = stack.pop()
            if size > 1:
                kept.add(node)
                on_left = int(self._left_leaves[node][size - 1])
                stack += [(2 * node, on_left), (2 * node + 1, size - on_left)]
        return kept


def weakest_link_path(errors: Sequence[float] | np.ndarray) -> dict[int, float]:
    """Each size that some alpha makes best, with the least such alpha, a share of the root's error.

    The sizes that minimise `error + alpha * size` are the corners of the lower convex hull.
    """

    def slope(smaller: int, larger: int) -> float:
        return float((errors[smaller - 1] - errors[larger - 1]) / (larger - smaller) / errors[0])

    corners = [1]
    for size in range(2, len(errors) + 1) if errors[0] > 0 else ():
        while len(corners) > 1 and slope(*corners[-2:]) <= slope(corners[-1], size) + _TIE:
            corners.pop()
        corners.append(size)
    alphas = {smaller: max(0.0, slope(smaller, larger)) for smaller, larger in pairwise(corners)}
    return alphas | {corners[-1]: 0.0}


def size_at(path: Mapping[int, float], alpha: float) -> int:
    """The smallest size that is best at `alpha`."""
    return min(size for size, least in path.items() if least <= alpha)
