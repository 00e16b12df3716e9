"""Seeded tables with a known number of clusters: 48 clustered designs and 14 of noise.

A design keeps its geometry at every size; the seed changes the geometry and the rows.

It has 2 to 12 clusters, whose sizes differ up to eightfold. The closest are 4.5 or 8 deviations
apart, and more above four columns. They are round, correlated or skewed, or lie among up to three
times as many columns of noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist

# Between the two closest centres, in standard deviations; times (p / 4) ** 0.25 above 4 columns.
WELL, MODERATE = 8.0, 4.5


class Design(NamedTuple):
    k: int
    n_columns: int
    separation: float
    is_balanced: bool  # otherwise sizes range from 1 to 8


# fmt: off
_BLOBS = [
    (2, 2, WELL, True), (3, 2, WELL, False), (3, 2, MODERATE, True), (2, 3, MODERATE, False),
    (5, 2, MODERATE, False), (6, 2, MODERATE, True), (8, 3, WELL, False), (12, 2, WELL, True),
    (4, 5, MODERATE, False), (5, 5, WELL, True), (12, 5, WELL, True), (10, 5, MODERATE, True),
    (6, 10, WELL, False), (4, 10, MODERATE, False), (8, 10, MODERATE, True), (9, 10, WELL, False),
    (3, 20, MODERATE, False), (7, 20, WELL, False), (10, 30, WELL, True), (2, 30, MODERATE, True),
]
_NOISY = [
    (3, 2, WELL, True), (4, 3, WELL, False), (2, 4, MODERATE, False), (3, 5, MODERATE, True),
    (6, 5, WELL, False), (8, 6, WELL, True), (5, 10, MODERATE, True), (5, 8, MODERATE, False),
]
_CORRELATED = [
    (2, 2, WELL, True), (3, 3, WELL, False), (4, 5, MODERATE, True),
    (3, 6, MODERATE, True), (6, 10, WELL, False), (8, 12, WELL, True),
]
_SKEWED = [
    (3, 3, WELL, True), (2, 3, WELL, False), (4, 4, MODERATE, False),
    (3, 5, MODERATE, True), (5, 8, WELL, False), (6, 6, WELL, True),
]
_NOISE = [
    ("uniform", 2), ("uniform", 10), ("normal", 10), ("normal", 2),
    ("correlated", 5), ("correlated", 20), ("log-normal", 8), ("log-normal", 3),
    ("flag", 4), ("flag", 8), ("correlated log-normal", 4), ("correlated log-normal", 8),
    ("counts", 6), ("counts", 3),
]
# fmt: on
_FAMILIES = {
    "round": _BLOBS,
    "as many noise columns": _NOISY,
    "3 times as many noise columns": _NOISY,
    "correlated": _CORRELATED,
    "skewed": _SKEWED,
}
_NOISE_COLUMNS = {"as many noise columns": 1, "3 times as many noise columns": 3}


def suite(seed: int, n_rows: int) -> Iterator[tuple[str, np.ndarray, int]]:
    """The family, the values and the true number of clusters of each design; 1 for noise."""
    designs = [(family, Design(*spec)) for family, specs in _FAMILIES.items() for spec in specs]

    def generators(index: int) -> tuple[Generator, Generator]:
        return np.random.default_rng([seed, index]), np.random.default_rng([seed, index, n_rows])

    for index, (family, design) in enumerate(designs):
        yield family, _clustered(*generators(index), n_rows, family, design), design.k
    for index, (kind, n_columns) in enumerate(_NOISE, start=len(designs)):
        yield "noise", _noise(*generators(index), (n_rows, n_columns), kind), 1


def _clustered(
    geometry: Generator, rows: Generator, n_rows: int, family: str, design: Design
) -> np.ndarray:
    centres = _centres(geometry, design)
    sizes = np.ones(design.k) if design.is_balanced else np.geomspace(1, 8, design.k)
    labels = rows.choice(design.k, n_rows, p=sizes / sizes.sum())
    within = "correlated" if family == "correlated" else "normal"
    values = centres[labels] + _noise(geometry, rows, (n_rows, design.n_columns), within)
    if family == "skewed":
        return np.exp(0.35 * values)
    extra = design.n_columns * _NOISE_COLUMNS.get(family, 0)
    normal = rows.normal(size=(n_rows, extra - extra // 2))
    return np.hstack([values, normal, rows.uniform(size=(n_rows, extra // 2))])


def _centres(geometry: Generator, design: Design) -> np.ndarray:
    """The most evenly spread of 20 uniform draws, scaled to the design's separation."""
    draws = geometry.uniform(-1, 1, (20, design.k, design.n_columns))
    best = max(draws, key=lambda centres: pdist(centres).min() / pdist(centres).mean())
    return best / pdist(best).min() * design.separation * max(1, design.n_columns / 4) ** 0.25


def _noise(geometry: Generator, rows: Generator, shape: tuple[int, int], kind: str) -> np.ndarray:
    n_rows, n_columns = shape
    match kind:
        case "uniform":
            return rows.uniform(size=shape)
        case "normal":
            return rows.normal(size=shape)
        case "log-normal":
            return rows.lognormal(size=shape)
        case "correlated":  # one shared factor: every correlation is 0.6 or -0.6
            factor = rows.normal(size=(n_rows, 1)) * geometry.choice([-1.0, 1.0], n_columns)
            return 0.6**0.5 * factor + 0.4**0.5 * rows.normal(size=shape)
        case "correlated log-normal":
            return np.exp(0.7 * _noise(geometry, rows, shape, "correlated"))
        case "flag":
            flag = rows.random(n_rows) < geometry.uniform(0.2, 0.5)
            skewed = rows.lognormal(0, 0.5, n_rows)
            return np.column_stack([flag, skewed, rows.normal(size=(n_rows, n_columns - 2))])
        case "counts":
            counts = rows.poisson(geometry.uniform(0.5, 4, n_columns - 1), (n_rows, n_columns - 1))
            return np.column_stack([rows.integers(1, 6, n_rows), counts]).astype(float)
    raise ValueError(f"Unknown kind of noise: {kind}")
