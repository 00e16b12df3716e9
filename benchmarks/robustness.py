"""Where the tree is weak, and what a wide table's projection costs.

python benchmarks/robustness.py
"""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import tables
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from aamrt_spark import AAMRT, AamrtWarning
from aamrt_spark.prepare import planning

SEEDS = range(10)
N_ROWS = 2000


def blobs(rng):
    truth = rng.integers(4, size=N_ROWS)
    return 3 * rng.normal(size=(4, 5))[truth] + rng.normal(size=(N_ROWS, 5)), truth


def with_noise(rng, correlation):
    values, truth = blobs(rng)
    shared, own = rng.normal(size=(N_ROWS, 1)), rng.normal(size=(N_ROWS, 15))
    return np.hstack([values, correlation**0.5 * shared + (1 - correlation) ** 0.5 * own]), truth


def with_outliers(rng):
    values, truth = blobs(rng)
    values[: N_ROWS // 100] = 50 * values.std(axis=0) * rng.normal(size=(N_ROWS // 100, 5))
    return values, truth


def slanted(rng):
    truth = rng.integers(2, size=N_ROWS)
    along, across = 1.2 * rng.normal(size=N_ROWS), 4 * truth + 0.5 * rng.normal(size=N_ROWS)
    return np.column_stack([along + across, along - across]), truth


def moons(rng):
    return make_moons(N_ROWS, noise=0.05, random_state=int(rng.integers(2**31)))


CONDITIONS = {
    "Four round groups": (blobs, {}),
    "Plus 15 independent noise columns": (lambda rng: with_noise(rng, 0), {}),
    "Plus 15 noise columns correlated at 0.8": (
        lambda rng: with_noise(rng, 0.8),
        {"weights": dict.fromkeys(range(5, 20), 1 / 15)},
    ),
    "1% outliers at 50 standard deviations": (with_outliers, {"scale": "rank"}),
    "A slanted border": (slanted, {"max_leaves": 12}),
    "Two interlocking moons": (moons, {"guide": "graph", "max_leaves": 12}),
}


def agreements(make, remedy, seed):
    values, truth = make(np.random.default_rng(seed))
    table, k = pd.DataFrame(values), len(set(truth))
    labels = [
        KMeans(k, n_init=10, random_state=0).fit_predict(scale(values)),
        *(AAMRT(k, **settings).fit(table).predict(table) for settings in ({}, remedy)),
    ]
    return [adjusted_rand_score(truth, each) for each in labels]


def main():
    warnings.simplefilter("ignore", AamrtWarning)
    print("| Data | k-means | Tree | Tree with the setting | Setting |\n|---|--:|--:|--:|---|")
    for name, (make, remedy) in CONDITIONS.items():
        k_means, tree, helped = np.mean([agreements(make, remedy, s) for s in SEEDS], axis=0)
        help_cells = f"{helped:.2f} | `{next(iter(remedy))}`" if remedy else " | "
        print(f"| {name} | {k_means:.2f} | {tree:.2f} | {help_cells} |", flush=True)

    print("\n| Data, 10,000 x 200 | Greedy | Default search |\n|---|--:|--:|")
    for shape in tables.SHAPES:
        table, losses = tables.chunk(shape, 10_000, 200, 0), []
        for search in ("greedy", "refined"):
            estimator = AAMRT(tables.N_GROUPS, search=search)
            with mock.patch.object(planning, "WIDE_CELLS", np.inf):
                full = estimator.fit(table).error
            losses.append(f"{estimator.fit(table).error / full - 1:+.2%}")
        print(f"| {shape} | {' | '.join(losses)} |", flush=True)


if __name__ == "__main__":
    main()
