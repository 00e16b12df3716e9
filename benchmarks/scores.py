"""What scores gain over plain rules, on public tables and planted baskets, and what they cost.

python benchmarks/scores.py [FOLDER ...] [--tables aside] [--surveys FILE ...] [--parts time]

Of a survey whose columns are mostly boxes to tick, only those are fitted.

k-means gets the same number of clusters and the same prepared columns. In a planted basket, each
customer buys in 3 to 5 of their kind's aisles, and in some strays. There only k-means is told the
number of kinds, and it gets the purchases as flags.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import public_tables
import tables
from prepared_space import explained, prepared_columns
from printing import header, line
from segments import seconds
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from wide_tables import questionnaire, sparse_spend

from aamrt_spark import Segmenter

HARD = 0.85  # of what k-means explains, which plain rules do not reach
SEEDS = range(100, 105)
BASKETS = {
    "4 kinds, 100 aisles": {},
    "3 kinds, 60 aisles, 1 stray": {"n_kinds": 3, "n_aisles": 60, "strays": 1},
    "6 kinds, 90 aisles, 1 stray": {"n_kinds": 6, "n_aisles": 90, "strays": 1},
    "5 uneven kinds, 80 aisles, 2 strays": {
        "n_kinds": 5, "n_aisles": 80, "strays": 2, "is_even": False,
    },
    "4 kinds, 100 aisles, 500 rows": {"n_rows": 500},
}  # fmt: skip


def of_k_means(table, scores):
    model = Segmenter(scores=scores).fit(table)
    points = prepared_columns(model, table)
    peer = KMeans(model.n_clusters, n_init=10, random_state=0).fit_predict(points)
    return explained(points, model.predict(table)) / explained(points, peer), model


def compared(named_tables, below):
    header("Table", "Plain rules", "With scores", "Terms in each score")
    every, n_others, n_scored = [], 0, 0
    for name, table in named_tables:
        (plain, _), (own, model) = (of_k_means(table, scores) for scores in (False, "auto"))
        if plain < below:
            every.append((plain, own))
            terms = ", ".join(str(len(columns)) for columns in model.scores.values())
            line(name, f"{plain:.2f}", f"{own:.2f}", terms)
        else:
            n_others, n_scored = n_others + 1, n_scored + bool(model.scores)
    line(f"mean of {len(every)}", *(f"{x:.3f}" for x in np.mean(every, axis=0)), "")
    print(f"{n_scored} of the {n_others} other tables have a score.")


def survey(path):
    table = public_tables.read(path)
    boxes = table.loc[:, table.nunique() == 2].select_dtypes("number")
    return public_tables.name_of(path), boxes if 2 * boxes.shape[1] > table.shape[1] else table


def baskets():
    header("Sparse spend", "Plain rules", "With scores", "Its worst", "k-means, given k")
    for name, design in BASKETS.items():
        figures = []
        for table, kinds in (sparse_spend(seed, **design) for seed in SEEDS):
            labels = [Segmenter(scores=s).fit(table).predict(table) for s in (False, "auto")]
            labels.append(KMeans(kinds.max() + 1, n_init=10, random_state=0).fit_predict(table > 0))
            figures.append([adjusted_rand_score(kinds, own) for own in labels])
        plain, own, peer = np.transpose(figures)
        line(name, *(f"{x:.2f}" for x in (plain.mean(), own.mean(), own.min(), peer.mean())))


def driver_time():
    header("20 columns", "Rows", "Scores", "Time, over that with `scores=False`")
    cases = [(shape, tables.chunk(shape, 100_000, 20, 0)) for shape in tables.SHAPES]
    cases += [("questionnaire", questionnaire(100, n, "abcd")) for n in (100_000, 3000)]
    for name, table in cases:
        own, plain = (seconds(Segmenter(scores=scores), table) for scores in ("auto", False))
        line(name, f"{len(table):,}", len(Segmenter().fit(table).scores), f"{own / plain:.2f}")


def main():
    parts = {"baskets": baskets, "time": driver_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of CSV files and workbooks")
    parser.add_argument("--tables", choices=public_tables.PARTS, default="aside")
    parser.add_argument("--surveys", nargs="*", type=Path, default=[])
    parser.add_argument("--parts", nargs="*", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [
        p for folder in arguments.folders for p in public_tables.paths(folder, arguments.tables)
    ]
    if paths:
        compared(((public_tables.name_of(p), public_tables.read(p)) for p in paths), HARD)
    if arguments.surveys:
        compared(map(survey, arguments.surveys), np.inf)
    for name in arguments.parts:
        parts[name]()


if __name__ == "__main__":
    main()
