"""Baseline clustering methods from other libraries, run on a sample on the driver."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn import cluster, metrics, mixture

from aamrt_spark.evaluate.space import impute_means

_STARTS = 10
_IMPUTATION_ROUNDS = 10
_NEIGHBOURS = 10
_CORE_ROWS = 5
_CORE_SHARES = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5)
_MEAN_SHIFT_SEEDS = 100
_WIDEST_FULL_COVARIANCE = 50
_AFFINITY_ROWS = 400
_AFFINITY_RUNS = 8
_AFFINITY_ROUNDS = 250
_MAP_STARTS = 4
_MAP_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Problem:
    """`points` may have NaN. `tree_codes` number the tree's clusters from 0, skipping no id."""

    points: np.ndarray
    distances: np.ndarray
    tree_codes: np.ndarray
    seed: int

    @property
    def size(self) -> int:
        return int(self.tree_codes.max()) + 1

    @cached_property
    def matrix(self) -> np.ndarray:
        """The points, mean-imputed and near unit scale, which the libraries' tolerances expect."""
        matrix = impute_means(self.points)
        return matrix / (matrix.std() or 1.0)


def run_peer(name: str, problem: Problem) -> np.ndarray | str:
    """A label for each row, -1 for noise; or why there are none."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about settings that the user cannot change
            return np.asarray(PEERS[name](problem), dtype=np.int64)
    except ModuleNotFoundError as error:
        return f"needs the package {error.name}: install the `compare` extra"
    except (ValueError, RuntimeError, np.linalg.LinAlgError) as error:
        return f"failed on these rows: {str(error).splitlines()[0]}"


def _k_means(problem: Problem) -> np.ndarray:
    """The main baseline. It also starts from the tree's clusters, so it never has more error."""
    fresh = cluster.KMeans(problem.size, n_init=_STARTS, random_state=problem.seed).fit(
        problem.matrix
    )
    runs = [_lloyd(problem, start) for start in (fresh.labels_, problem.tree_codes)]
    return min(runs, key=lambda run: run[0])[1]


def _lloyd(problem: Problem, codes: np.ndarray) -> tuple[float, np.ndarray]:
    """The error and labels that k-means reaches from `codes`.

    Each round imputes missing values at their cluster's mean, where they add no error, as in the
    tree.
    """
    missing = np.isnan(problem.points)
    for _ in range(_IMPUTATION_ROUNDS if missing.any() else 1):
        members = (np.arange(problem.size)[:, None] == codes).astype(float)
        means = members @ problem.matrix / np.maximum(members @ ~missing, 1)
        matrix = np.where(missing, means[codes], problem.matrix)
        model = cluster.KMeans(problem.size, init=means, n_init=1).fit(matrix)
        codes = model.labels_
    return model.inertia_, codes


def _k_medoids(problem: Problem) -> np.ndarray:
    import kmedoids

    runs = [
        kmedoids.fasterpam(problem.distances, problem.size, random_state=seed, n_cpu=1)
        for seed in np.random.default_rng(problem.seed).integers(2**31, size=3).tolist()
    ]
    return min(runs, key=lambda run: run.loss).labels


def _agglomerative(problem: Problem) -> np.ndarray:
    return cluster.AgglomerativeClustering(problem.size, linkage="ward").fit_predict(problem.matrix)


def _divisive(problem: Problem) -> np.ndarray:
    model = cluster.BisectingKMeans(problem.size, n_init=_STARTS, random_state=problem.seed)
    return model.fit_predict(problem.matrix)


def _gaussian_mixture(problem: Problem) -> np.ndarray:
    shape = "full" if problem.matrix.shape[1] <= _WIDEST_FULL_COVARIANCE else "diag"
    # Without a floor on the variances, a component collapses onto one category or repeated value.
    model = mixture.GaussianMixture(
        problem.size, covariance_type=shape, reg_covar=1e-3, n_init=3, random_state=problem.seed
    )
    return model.fit_predict(problem.matrix)


def _mean_shift(problem: Problem) -> np.ndarray:
    """The bandwidth covers about half of an average cluster."""
    bandwidth = cluster.estimate_bandwidth(problem.matrix, quantile=0.5 / problem.size)
    seeds = problem.matrix[: max(_MEAN_SHIFT_SEEDS, 5 * problem.size)]
    return cluster.MeanShift(bandwidth=max(bandwidth, 1e-6), seeds=seeds).fit_predict(
        problem.matrix
    )


def _dbscan(problem: Problem) -> np.ndarray:
    """Of a few radii, the widest that comes nearest to the tree's number of clusters."""
    core_distances = np.sort(problem.distances, axis=1)[:, :_CORE_ROWS][:, -1]
    radii = np.maximum(np.quantile(core_distances, _CORE_SHARES), np.finfo(float).tiny)
    runs = [
        cluster.DBSCAN(radius, min_samples=_CORE_ROWS, metric="precomputed").fit_predict(
            problem.distances
        )
        for radius in dict.fromkeys(radii.tolist())
    ]
    return min(runs, key=lambda codes: abs(codes.max() + 1 - problem.size))


def _spectral(problem: Problem) -> np.ndarray:
    if len(problem.matrix) <= max(_NEIGHBOURS, problem.size):
        raise ValueError("too few for a graph of nearest neighbours")
    # Separate clusters repeat an eigenvalue, and the default solver can miss some of its vectors.
    model = cluster.SpectralClustering(
        problem.size,
        affinity="nearest_neighbors",
        n_neighbors=_NEIGHBOURS,
        eigen_solver="lobpcg",
        random_state=problem.seed,
    )
    return model.fit_predict(problem.matrix)


def _affinity_propagation(problem: Problem) -> np.ndarray:
    """Bisects the preference on a subset of the rows. Every row joins its nearest exemplar."""
    rng = np.random.default_rng(problem.seed)
    order = rng.permutation(len(problem.matrix))
    # Messages oscillate between copies of a row and between tied distances, so both are removed.
    firsts = np.unique(problem.matrix[order], axis=0, return_index=True)[1]
    subset = order[np.sort(firsts)[:_AFFINITY_ROWS]]
    rows, codes = problem.matrix[subset], problem.tree_codes[subset]
    squares = metrics.euclidean_distances(rows, squared=True)
    squares *= rng.uniform(0.99, 1.01, squares.shape)
    # An exemplar costs minus the preference. Above the tree's whole error, an extra one never pays.
    dear = 2.0 * sum(squares[codes == code].sum(axis=0).min() for code in np.unique(codes))
    cheap, runs = dear / 1000, []
    for _ in range(_AFFINITY_RUNS):
        cost = math.sqrt(cheap * dear)
        model = cluster.AffinityPropagation(
            damping=0.9,
            max_iter=_AFFINITY_ROUNDS,
            convergence_iter=30,
            preference=-cost,
            affinity="precomputed",
            random_state=problem.seed,
        ).fit(-squares)
        exemplars, converged = model.cluster_centers_indices_, model.n_iter_ < _AFFINITY_ROUNDS
        if converged:
            runs.append(exemplars)
            if len(exemplars) == problem.size:
                break
        too_many = converged and len(exemplars) > problem.size
        cheap, dear = (cost, dear) if too_many else (cheap, cost)
    if not runs:
        raise RuntimeError("it did not converge")
    best = min(runs, key=lambda run: abs(len(run) - problem.size))
    return metrics.pairwise_distances_argmin(problem.matrix, rows[best])


def _self_organising_map(problem: Problem) -> np.ndarray:
    """The squarest grid with one unit for each cluster. A unit may end with no rows."""
    from minisom import MiniSom

    height = max(n for n in range(1, math.isqrt(problem.size) + 1) if problem.size % n == 0)
    runs = []
    for seed in np.random.default_rng(problem.seed).integers(2**31, size=_MAP_STARTS).tolist():
        model = MiniSom(
            height,
            problem.size // height,
            problem.matrix.shape[1],
            decay_function="linear_decay_to_zero",
            random_seed=seed,
        )
        model.random_weights_init(problem.matrix)
        model.train(problem.matrix, _MAP_STEPS, random_order=True)
        units = model.get_weights().reshape(problem.size, -1)
        runs.append(metrics.pairwise_distances_argmin_min(problem.matrix, units))
    return min(runs, key=lambda run: run[1] @ run[1])[0]


PEERS: dict[str, Callable[[Problem], np.ndarray]] = {
    "k-means": _k_means,
    "k-medoids": _k_medoids,
    "agglomerative": _agglomerative,
    "divisive": _divisive,
    "gaussian mixture": _gaussian_mixture,
    "mean shift": _mean_shift,
    "dbscan": _dbscan,
    "spectral": _spectral,
    "affinity propagation": _affinity_propagation,
    "self-organising map": _self_organising_map,
}
