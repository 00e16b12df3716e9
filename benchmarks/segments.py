"""What `Segmenter()` returns on business tables and on messy planted groups, and what it costs.

python benchmarks/segments.py [FOLDER ...] [--tables aside] [--each] [--parts planted time]

Each table of a folder is fitted whole, and less two random columns. Every third is set aside.

k-means has ten starts, on the same prepared columns. Stability is the adjusted Rand index with
three fits to a random 90% of the rows, each with another seed. `usable.py` says which fits count as
usable. Each kind of mess has ten tables of 4,000 rows.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import public_tables
import tables
from messy_tables import MESSES, messy
from prepared_space import explained, prepared_columns
from printing import header, line
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from usable import is_usable

from aamrt_spark import AAMRT, Segmenter
from aamrt_spark.report.naming import LONGEST

DRAWS = 3  # of two columns to leave out, and of rows to refit on
SEEDS = range(100, 110)


def figures_of(table, name):
    model = Segmenter().fit(table)
    labels, points = model.predict(table), prepared_columns(model, table)
    peer = KMeans(model.n_clusters, n_init=10, random_state=0).fit_predict(points)
    narrower = (public_tables.less_two_columns(table, name, draw) for draw in range(DRAWS))
    refits = (
        Segmenter(seed=seed).fit(table.sample(frac=0.9, random_state=seed))
        for seed in range(1, DRAWS + 1)
    )
    return model, [
        is_usable(model),
        np.mean([is_usable(Segmenter().fit(each)) for each in narrower]),
        explained(points, labels) / explained(points, peer),
        np.mean([adjusted_rand_score(labels, refit.predict(table)) for refit in refits]),
    ]


def business(folders, part, each):
    header(
        "Table", "Segments", "Rules", "Smallest", "Largest", "Usable", "Less two columns",
        "Of k-means' explained", "ARI, 90% of rows",
    )  # fmt: skip
    every, lengths = [], []
    for path in (path for folder in folders for path in public_tables.paths(folder, part)):
        name, table = public_tables.name_of(path), public_tables.read(path)
        model, figures = figures_of(table, name)
        every.append(figures)
        lengths += map(len, model.cluster_names)
        shares = (f"{end(model.cluster_sizes) / len(table):.0%}" for end in (min, max))
        line(name, model.n_clusters, model.n_leaves, *shares, *(f"{x:.2f}" for x in figures))
        if each:
            print(model)
    line("mean", "", "", "", "", *(f"{x:.2f}" for x in np.mean(every, axis=0)))
    n_short = sum(length <= LONGEST for length in lengths)
    print(f"\n{n_short} of {len(lengths)} names have at most {LONGEST} characters.")


def planted():
    header("Mess", "`Segmenter`, mean ARI", "Its worst", "`AAMRT`, mean ARI")
    for mess in MESSES:
        cases = [messy(mess, seed) for seed in SEEDS]
        ours, plain = (
            [adjusted_rand_score(groups, kind().fit(t).predict(t)) for t, groups in cases]
            for kind in (Segmenter, AAMRT)
        )
        line(mess, *(f"{x:.2f}" for x in (np.mean(ours), min(ours), np.mean(plain))))


def seconds(estimator, table):
    def once():
        start = time.perf_counter()
        estimator.fit(table)
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def driver_time():
    """On as many rows as the sample holds, so that the driver's work is all there is."""
    header("100,000 x 20", "`Segmenter()`, seconds", "`AAMRT(8)`, seconds", "Ratio")
    for shape in tables.SHAPES:
        table = tables.chunk(shape, 100_000, 20, 0)
        own, peer = seconds(Segmenter(), table), seconds(AAMRT(8), table)
        line(shape, *(f"{x:.2f}" for x in (own, peer, own / peer)))


def main():
    parts = {"planted": planted, "time": driver_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of CSV files and workbooks")
    parser.add_argument("--tables", choices=public_tables.PARTS, default="aside")
    parser.add_argument("--each", action="store_true", help="print each table's model")
    parser.add_argument("--parts", nargs="*", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.folders:
        business(arguments.folders, arguments.tables, arguments.each)
    for name in arguments.parts:
        parts[name]()


if __name__ == "__main__":
    main()
