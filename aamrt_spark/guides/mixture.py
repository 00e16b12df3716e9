"""Gaussian mixtures, fitted by EM. Memberships are (components, rows).

scikit-learn's cannot take the sample's blur, without which components collapse onto categories and
heaps, nor go on from a fit with one component more.
"""

from collections.abc import Callable

import numpy as np

from aamrt_spark.guides.cleaning import MIN_GROUP_ROWS
from aamrt_spark.guides.kmeans import MAX_STEPS, k_means_labels
from aamrt_spark.guides.sample import MAX_ROWS, ClusteringSample

STARTS = 5  # of k-means, whose faults EM keeps
_TOLERANCE = 3e-4  # of the log-likelihood per row
# The share of the mean variance that is added in every direction. Otherwise columns that nearly
# determine each other would decide the fit.
_SHRINKAGE = 0.05
_PATIENCE = 4  # once BIC has fallen for so many components in a row, it does not recover

Densities = Callable[[ClusteringSample, np.ndarray], np.ndarray]


def mixture_labels(sample: ClusteringSample, size: int, rng: np.random.Generator) -> np.ndarray:
    """A component for each group. Its own covariance comes last: it leads to poor optima."""
    runs = (_run_em(sample, _start(sample, size, rng), _tied) for _ in range(STARTS))
    memberships, _ = max(runs, key=lambda run: run[1])
    return _run_em(sample, memberships, _own)[0].argmax(axis=0)


def best_components(sample: ClusteringSample, most: int, rng: np.random.Generator) -> np.ndarray:
    """The memberships with one covariance and the best BIC. A group may take several components.

    Starting with too many components and removing the least useful, one at a time, avoids most
    of the poor optima that a fresh start at each size would meet.
    """
    # In a small table the result depends on the start, and starts are cheap.
    n_starts = min(STARTS, max(1, MAX_ROWS // 2 // len(sample)))
    runs = (_eliminate(sample, most, rng) for _ in range(n_starts))
    return max(runs, key=lambda run: run[1])[0]


def _eliminate(
    sample: ClusteringSample, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    n_rows, n_dimensions = sample.points.shape
    memberships = _start(sample, min(most, n_rows // MIN_GROUP_ROWS), rng)
    penalty = (1 + n_dimensions) * np.log(n_rows) / 2
    best, best_score = memberships, -np.inf
    while True:
        memberships, log_likelihood = _run_em(sample, memberships, _tied)
        score = log_likelihood - penalty * len(memberships)
        if score > best_score:
            best, best_score = memberships, score
        if len(memberships) in (1, len(best) - _PATIENCE):
            return best, best_score
        memberships = _without_least_useful(memberships)


def regularised(covariance: np.ndarray, sample: ClusteringSample) -> np.ndarray:
    ridge = _SHRINKAGE * covariance.trace() + 1e-9  # the variances sum to 1 at most
    return covariance + sample.blur + ridge / len(covariance) * np.eye(len(covariance))


def _start(sample: ClusteringSample, size: int, rng: np.random.Generator) -> np.ndarray:
    labels = k_means_labels(sample.points, size, rng)
    return (labels == np.unique(labels)[:, None]).astype(float)


def _run_em(
    sample: ClusteringSample, memberships: np.ndarray, log_densities: Densities
) -> tuple[np.ndarray, float]:
    """The new memberships, and the log-likelihood up to a constant."""
    previous = -np.inf
    for _ in range(MAX_STEPS):
        logits = log_densities(sample, memberships)
        logits += np.log(memberships.mean(axis=1, keepdims=True))
        highest = logits.max(axis=0)
        logits -= highest
        # The floor keeps every membership positive, and clear of slow subnormal numbers.
        memberships = np.exp(np.maximum(logits, -50, out=logits), out=logits)
        totals = memberships.sum(axis=0)
        memberships /= totals
        log_likelihood = float((highest + np.log(totals)).sum())
        if log_likelihood - previous < _TOLERANCE * len(totals):
            break
        previous = log_likelihood
    return memberships, log_likelihood


def _moments(points: np.ndarray, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's mean, and their pooled covariance."""
    sizes = memberships.sum(axis=1)
    means = memberships @ points / sizes[:, None]
    return means, (points.T @ points - (means.T * sizes) @ means) / len(points)


def _tied(sample: ClusteringSample, memberships: np.ndarray) -> np.ndarray:
    """Log densities with one covariance. What all components share is averaged over the rows."""
    points = sample.points
    means, pooled = _moments(points, memberships)
    covariance = regularised(pooled, sample)
    precision = np.linalg.inv(covariance)
    slopes = means @ precision
    scatter = pooled + (means.T * memberships.mean(axis=1)) @ means + sample.blur
    shared = (precision * scatter).sum() + np.linalg.slogdet(covariance)[1]
    logits = slopes @ points.T
    logits -= ((slopes * means).sum(axis=1, keepdims=True) + shared) / 2
    return logits


def _own(sample: ClusteringSample, memberships: np.ndarray) -> np.ndarray:
    """Log densities where each covariance leans to the pooled one, by a row for each parameter."""
    means, pooled = _moments(sample.points, memberships)
    prior_rows = 1 + len(pooled) * (len(pooled) + 1) / 2
    logits = np.empty_like(memberships)
    for line, weights, mean in zip(logits, memberships, means, strict=True):
        offsets = sample.points - mean
        scatter = (offsets.T * weights) @ offsets + prior_rows * pooled
        root = np.linalg.cholesky(regularised(scatter / (weights.sum() + prior_rows), sample))
        whitened = offsets @ np.linalg.inv(root).T
        line[:] = -np.einsum("ij,ij->i", whitened, whitened) / 2 - np.log(root.diagonal()).sum()
    return logits


def _without_least_useful(memberships: np.ndarray) -> np.ndarray:
    """Remove the component whose rows the others would explain at the least loss."""
    losses = -np.log(np.maximum(1 - memberships, 1e-15)).sum(axis=1)
    shares = memberships.mean(axis=1)
    losses += memberships.shape[1] * np.log(np.maximum(1 - shares, 1e-15))
    rest = np.delete(memberships, losses.argmin(), axis=0)
    return rest / rest.sum(axis=0)
