"""External validity indices (adjusted Rand, NMI, purity), from a contingency table."""

import math

import numpy as np
from scipy.special import entr


def cross_counts(
    first: np.ndarray, second: np.ndarray, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """The contingency table of two labellings. A row with a negative code is left out."""
    height, width = shape or (int(first.max(initial=-1)) + 1, int(second.max(initial=-1)) + 1)
    both = (first >= 0) & (second >= 0)
    cells = first[both].astype(np.int64) * width + second[both]
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def external_indices(cross: np.ndarray) -> dict[str, float]:
    """`cross` is (clusters, classes). NaN when it counts no row."""
    indices = {"adjusted_rand": adjusted_rand, "nmi": _mutual_information, "purity": _purity}
    return {name: index(cross) if cross.any() else math.nan for name, index in indices.items()}


def baseline_of(cross: np.ndarray) -> float:
    """The commonest class's share: the purity of one cluster, and the accuracy of one leaf."""
    return _purity(cross.sum(axis=0, keepdims=True)) if cross.any() else math.nan


def adjusted_rand(cross: np.ndarray) -> float:
    if not cross.any():
        return math.nan
    together, in_cluster, in_class, every = map(
        _pairs, (cross, cross.sum(axis=1), cross.sum(axis=0), cross.sum(keepdims=True))
    )
    chance = in_cluster * in_class
    room = every * (in_cluster + in_class) - 2 * chance
    return 2 * (every * together - chance) / room if room else 1.0


def _pairs(counts: np.ndarray) -> float:
    """Pairs within cells, in floats: products overflow 64 bits from about 100,000 rows."""
    several = counts[counts > 1].astype(float)
    return float((several * (several - 1)).sum() / 2)


def _mutual_information(cross: np.ndarray) -> float:
    """Normalised mutual information (NMI), with the arithmetic mean of the two entropies."""
    of_clusters, of_classes, joint = (
        float(entr(counts / cross.sum()).sum())
        for counts in (cross.sum(axis=1), cross.sum(axis=0), cross)
    )
    both = of_clusters + of_classes
    return min(max(2 * (both - joint) / both, 0.0), 1.0) if both else 1.0


def _purity(cross: np.ndarray) -> float:
    return float(cross.max(axis=1).sum() / cross.sum())
