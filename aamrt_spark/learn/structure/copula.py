"""Detect groups that overlap too much to leave a valley.

The table is compared with reference tables that have the same values in each column and the same
rank correlations, but no groups (a Gaussian copula).
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from aamrt_spark.learn.structure.segments import k_means_labels, within_error

_MAX_ROWS = 1500
_N_REFERENCES = 8
SIZES = (2, 3, 4, 6)


def copula_gaps(values: np.ndarray, rng: np.random.Generator) -> dict[int, tuple[float, float]]:
    """Per size, how much lower k-means' log error is than on the references, and its z-score."""
    values = values[:_MAX_ROWS]
    ordered = np.sort(values, axis=0)
    scores = ndtri((_ranks(values) + 0.5) / len(values))
    _, spreads, axes = np.linalg.svd(scores, full_matrices=False)

    references = []
    for _ in range(_N_REFERENCES):
        # Orthonormal noise reproduces the correlations exactly, which sharpens the test.
        noise = np.linalg.qr(rng.normal(size=(len(values), len(spreads))))[0]
        reference = np.take_along_axis(ordered, _ranks(noise * spreads @ axes), axis=0)
        references.append(_log_errors(reference, rng))
    gaps = np.mean(references, axis=0) - _log_errors(values, rng)
    deviation = np.sqrt(np.var(references, axis=0, ddof=1).mean()) + 1e-9
    return {
        size: (float(gap), float(gap / deviation)) for size, gap in zip(SIZES, gaps, strict=True)
    }


def _ranks(values: np.ndarray) -> np.ndarray:
    return values.argsort(axis=0, kind="stable").argsort(axis=0)


def _log_errors(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    errors = [within_error(values, k_means_labels(values, size, rng)) for size in SIZES]
    return np.log(np.maximum(errors, 1e-300))
