"""Seeded tables of the kinds that mislead a choice of k, each with its true number; 1 is noise."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial.distance import pdist
from sklearn.datasets import make_moons

Maker = Callable[[Generator, int], np.ndarray | pd.DataFrame]


def blobs(
    rng: Generator, labels: np.ndarray, n_columns: int, separation: float = 8, tails: float = 1e6
) -> np.ndarray:
    """Clusters whose closest centres are `separation` apart. `tails` is Student's freedom."""
    centres = rng.normal(size=(labels.max() + 1, n_columns))
    centres *= separation / pdist(centres).min()
    return centres[labels] + rng.standard_t(tails, (len(labels), n_columns))


def categories(rng: Generator, labels: np.ndarray, n_columns: int) -> pd.DataFrame:
    """Text columns that give the cluster away in 80% of rows, and are random in the rest."""
    shape = len(labels), n_columns
    random = rng.integers(labels.max() + 1, size=shape)
    return _text(np.where(rng.random(shape) < 0.8, labels[:, None], random))


def correlated(rng: Generator, n_rows: int, n_columns: int, correlation: float) -> np.ndarray:
    own = rng.normal(size=(n_rows, n_columns))
    return correlation**0.5 * rng.normal(size=(n_rows, 1)) + (1 - correlation) ** 0.5 * own


def _text(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(np.array(list("abcdefgh"))[codes]).add_prefix("kind")


def _beside(values: np.ndarray, text: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x").join(text)


def _even(k: int, n_rows: int) -> np.ndarray:
    return np.arange(n_rows) % k


def _uneven(percentages: Sequence[int], n_rows: int) -> np.ndarray:
    return np.resize(np.repeat(np.arange(len(percentages)), percentages), n_rows)


def _with_gaps(rng: Generator, values: np.ndarray) -> np.ndarray:
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


def _with_outliers(rng: Generator, values: np.ndarray) -> np.ndarray:
    is_wild = rng.random((len(values), 1)) < 0.01
    return np.where(is_wild, rng.normal(0, 50 * values.std(axis=0), values.shape), values)


def _with_band(rng: Generator, values: np.ndarray) -> pd.DataFrame:
    """Add a category that is only a blurred, coarse copy of the first column."""
    blurred = values[:, :1] + rng.normal(size=(len(values), 1))
    return _beside(values, _text(np.digitize(blurred, [-1, 1])))


def _baskets(rng: Generator, n_rows: int) -> np.ndarray:
    """Three kinds of customer, who each buy from two of six departments and rarely the others."""
    is_usual = np.arange(6) // 2 == _even(3, n_rows)[:, None]
    buys = rng.random(is_usual.shape) < np.where(is_usual, 0.95, 0.05)
    return buys * rng.lognormal(3, 0.4, buys.shape)


CLUSTERED: dict[str, tuple[int, Maker]] = {
    "20 clusters": (20, lambda rng, n: blobs(rng, _even(20, n), 6)),
    "one column": (3, lambda rng, n: 8 * _even(3, n) + rng.normal(size=n)),
    "100 columns": (5, lambda rng, n: blobs(rng, _even(5, n), 100, 18)),
    "a 1% cluster": (3, lambda rng, n: blobs(rng, _uneven([60, 39, 1], n), 4, 10)),
    "10 times as many noise columns": (
        3,
        lambda rng, n: np.hstack([blobs(rng, _even(3, n), 3), rng.normal(size=(n, 30))]),
    ),
    "heavy tails": (4, lambda rng, n: blobs(rng, _even(4, n), 4, 10, tails=3)),
    "1% outliers": (4, lambda rng, n: _with_outliers(rng, blobs(rng, _even(4, n), 4))),
    "20% missing": (4, lambda rng, n: _with_gaps(rng, blobs(rng, _even(4, n), 6))),
    "coarsely rounded": (3, lambda rng, n: np.round(blobs(rng, _even(3, n), 4) / 2)),
    "each row 10 times": (3, lambda rng, n: blobs(rng, _even(3, n // 10), 4).repeat(10, axis=0)),
    "two crescents": (
        2,
        lambda rng, n: make_moons(n, noise=0.06, random_state=rng.integers(2**31))[0],
    ),
    "zero-heavy": (3, _baskets),
    "all nominal": (4, lambda rng, n: categories(rng, _even(4, n), 6)),
    "mixed types": (
        4,
        lambda rng, n: _beside(blobs(rng, _even(4, n), 3), categories(rng, _even(4, n), 3)),
    ),
    "irrelevant nominals": (
        3,
        lambda rng, n: _beside(blobs(rng, _even(3, n), 3), _text(rng.integers(4, size=(n, 3)))),
    ),
}

NOISE: dict[str, Maker] = {
    "independent zero-heavy": lambda rng, n: (
        rng.lognormal(size=(n, 6)) * (rng.random((n, 6)) < 0.3)
    ),
    "independent nominal": lambda rng, n: _text(rng.integers(4, size=(n, 6))),
    "heavy tails": lambda rng, n: rng.standard_t(2, (n, 5)),
    "correlation 0.9": lambda rng, n: correlated(rng, n, 4, 0.9),
    "correlated and skewed": lambda rng, n: np.exp(1.5 * correlated(rng, n, 5, 0.7)),
    "correlated ratings": lambda rng, n: np.round(3.5 + correlated(rng, n, 8, 0.5)).clip(1, 5),
    "correlated, 20% missing": lambda rng, n: _with_gaps(rng, correlated(rng, n, 5, 0.6)),
    "each row 10 times": lambda rng, n: correlated(rng, n // 10, 4, 0.3).repeat(10, axis=0),
    "correlated yes/no columns": lambda rng, n: (correlated(rng, n, 6, 0.3) > 0).astype(int),
    "strongly correlated yes/no columns": lambda rng, n: (correlated(rng, n, 8, 0.6) > 0).astype(
        int
    ),
    "correlated zero-heavy columns": lambda rng, n: correlated(rng, n, 5, 0.5).clip(0),
    "a category derived from a number": lambda rng, n: _with_band(rng, correlated(rng, n, 3, 0.5)),
}

# Where the choice is known to go wrong.
WEAK: dict[str, tuple[int, Maker]] = {
    "sums of shared skewed parts": (
        1,
        lambda rng, n: rng.exponential(size=(n, 4)) @ rng.normal(size=(4, 4)),
    ),
    "clusters 2.5 deviations apart": (3, lambda rng, n: blobs(rng, _even(3, n), 4, 2.5)),
}
