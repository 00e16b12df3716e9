"""What `Segmenter()` returns on business tables, on messy planted groups and on noise.

python benchmarks/segments.py [DATA] [--parts planted known_k scans]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from known_k_tables import suite
from messy_tables import MESSES, messy
from prepared_space import explained, prepared_columns
from printing import header, line
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from aamrt_spark import AAMRT, Segmenter
from aamrt_spark.datasets import synthetic_customers

REPEATS = 5
GIVEN_SIZES = (4, 6)
SEEDS = range(100, 110)


def read(path):
    table = pd.read_csv(path, na_values=[" "])
    for name in table.select_dtypes(exclude="number"):
        if table[name].dropna().str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            table[name] = pd.to_datetime(table[name]).dt.date
    return table


def k_means(points, size, seed=0):
    return KMeans(size, n_init=10, random_state=seed).fit(points)


def agreement_of_halves(table, points, size, seed):
    """Of the trees, and of k-means, which is handed the columns as prepared on all rows."""
    halves = np.array_split(np.random.default_rng(seed).permutation(len(table)), 2)
    trees = (Segmenter(size).fit(table.iloc[half]).predict(table) for half in halves)
    centres = (k_means(points[half], size, seed).predict(points) for half in halves)
    return adjusted_rand_score(*trees), adjusted_rand_score(*centres)


def business(folder):
    header(
        "Table", "Segments", "Rules", "Smallest", "Largest", "Of k-means' explained",
        "ARI, 90% of rows", "ARI of halves", "k-means' halves",
    )  # fmt: skip
    figures = []
    for path in sorted(folder.glob("*.csv*")):
        table = read(path)
        model = Segmenter().fit(table)
        labels, points = model.predict(table), prepared_columns(model, table)
        best = explained(points, k_means(points, model.n_clusters).labels_)
        again = [
            Segmenter(seed=seed).fit(table.sample(frac=0.9, random_state=seed)).predict(table)
            for seed in range(1, REPEATS + 1)
        ]
        halves = [
            agreement_of_halves(table, points, size, seed)
            for size in GIVEN_SIZES
            for seed in range(REPEATS)
        ]
        stability = np.mean([adjusted_rand_score(labels, other) for other in again])
        figures.append([explained(points, labels) / best, stability, *np.mean(halves, axis=0)])
        shares = (f"{end(model.cluster_sizes) / len(table):.0%}" for end in (min, max))
        name = path.name.partition(".")[0]
        line(name, model.n_clusters, model.n_leaves, *shares, *(f"{x:.2f}" for x in figures[-1]))
    line("mean", "", "", "", "", *(f"{x:.2f}" for x in np.mean(figures, axis=0)))


def planted():
    header("Mess", "`Segmenter`, mean ARI", "Its worst", "`AAMRT`, mean ARI")
    for mess in MESSES:
        tables = [messy(mess, seed) for seed in SEEDS]
        ours, plain = (
            [adjusted_rand_score(groups, kind().fit(t).predict(t)) for t, groups in tables]
            for kind in (Segmenter, AAMRT)
        )
        line(mess, *(f"{x:.2f}" for x in (np.mean(ours), min(ours), np.mean(plain))))


def known_k():
    header("Estimator", "Exact k", "Noise called noise")
    cases = [
        (pd.DataFrame(v).rename(columns=str), k) for s in SEEDS[:2] for _, v, k in suite(s, 2000)
    ]
    for kind in (Segmenter, AAMRT):
        fits = [(kind().fit(table), k) for table, k in cases]
        exact = [model.has_structure and model.n_clusters == k for model, k in fits if k > 1]
        noise = [not model.has_structure for model, k in fits if k == 1]
        line(f"`{kind.__name__}`", *(f"{sum(hits)} of {len(hits)}" for hits in (exact, noise)))


def scans():
    header("Table of 300,000 rows", "`Segmenter`, scans", "`AAMRT`, scans")
    skewed = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300_000, 5))).add_prefix("x")
    for name, table in (("customers", synthetic_customers(300_000)), ("skewed noise", skewed)):
        line(name, *(kind().fit(table).scans for kind in (Segmenter, AAMRT)))


def main():
    parts = {part.__name__: part for part in (planted, known_k, scans)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of business tables, as CSV")
    parser.add_argument("--parts", nargs="*", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.data:
        business(arguments.data)
    for name in arguments.parts:
        parts[name]()


if __name__ == "__main__":
    main()
