"""Internal validity indices that need only counts, sums, squares and distances to centres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.spatial.distance import cdist

from aamrt_spark.evaluate.space import Space
from aamrt_spark.stats.results import Moments


@dataclass(frozen=True, eq=False)
class Centres:
    """Per cluster: its rows, weight, squared error and mean, which is (clusters, channels)."""

    sizes: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    means: np.ndarray
    total_error: float

    @classmethod
    def of(cls, space: Space, moments: Sequence[Moments]) -> "Centres":
        """A cluster with no value in some column takes the overall mean there."""
        criterion, total = space.criterion, reduce(add, moments)
        return cls(
            sizes=np.array([part.n_rows for part in moments]),
            weights=np.array([part.weight for part in moments]),
            errors=np.array([criterion.error(part) for part in moments]),
            means=criterion.profiles(np.array([part.sums for part in moments])),
            total_error=criterion.error(total),
        )

    def indices(self, distance_sums: np.ndarray, n_rows: float) -> dict[str, float]:
        n_clusters = len(self.sizes)
        within = float(self.errors.sum())
        between = max(self.total_error - within, 0.0)
        figures = {
            "sse": within,
            "separation": between,
            "explained": ratio(between, self.total_error),
            **dict.fromkeys(("calinski_harabasz", "davies_bouldin", "i_index"), math.nan),
        }
        if 1 < n_clusters < n_rows:
            centre_distances = cdist(self.means, self.means)
            to_own, to_overall = distance_sums.sum(axis=1)
            figures |= {
                "calinski_harabasz": ratio(
                    between / (n_clusters - 1), within / (n_rows - n_clusters)
                ),
                "davies_bouldin": _davies_bouldin(
                    distance_sums[0] / self.weights, centre_distances
                ),
                "i_index": (ratio(to_overall, to_own) * float(centre_distances.max()) / n_clusters)
                ** 2,
            }
        return figures


def ratio(top: float, bottom: float) -> float:
    """Infinite or NaN, rather than an error, when `bottom` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(top, bottom))


def _davies_bouldin(radii: np.ndarray, centre_distances: np.ndarray) -> float:
    """Infinite when two clusters share a centre, since nothing then separates them."""
    overlap = np.divide(
        radii[:, None] + radii,
        centre_distances,
        out=np.full_like(centre_distances, np.inf),
        where=centre_distances > 0,
    )
    np.fill_diagonal(overlap, 0.0)
    return float(overlap.max(axis=1).mean())
