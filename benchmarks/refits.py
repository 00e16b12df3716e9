"""A year of monthly refits, in which the truth is known; and one real table, month by month.

python benchmarks/refits.py FOLDER ... [--tables aside] [--each] [--months FILE FILE ...]

A model is fitted to half of a table and named. Each month is then drawn from the other half, and
changed as the year requires. A row's true segment is the first model's, before that change.

A newcomer is right if it is in a new segment. Only tables whose rules test an amount take part.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import public_tables
from printing import header, line
from public_tables import read

from aamrt_spark import Segmenter

YEARS = ("steady", "calendar", "drifting", "edited", "seasonal", "resized", "comes", "goes")
REFITS = ("keep", "thresholds", "fresh")
MOST_ROWS = 2000
FAR = 6  # deviations
NEW = -1


def amounts(table, names):
    return [n for n in names if table[n].dtype.kind in "if" and table[n].nunique() > 50]


def dated(table, name, month):
    """With a column as the date that it ranks as, within a year that moves on."""
    days = (365 * table.pop(name)).round() + 30 * month
    return table.assign(**{name: pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})


def year(table, kind, rng):
    """The share of the rows in their true segment, at worst and on average; and any faults."""
    halves = np.array_split(rng.permutation(len(table))[: 2 * MOST_ROWS], 2)
    model = Segmenter().fit(first := table.iloc[halves[0]])
    tested = amounts(table, [feature.name for feature in model._fit.tree.features])
    if not tested:
        return None
    column = tested[0]
    if kind == "calendar":
        table = table.assign(**{column: table[column].rank(pct=True)})
        model = Segmenter().fit(dated(table.iloc[halves[0]].copy(), column, 0))
    if kind == "edited":
        splits = model._fit.tree.splits.items()
        nodes = [n for n, s in splits if s.feature.name != column and getattr(s, "threshold", None)]
        if not nodes:
            return None
        model = model.move_cut(2 * nodes[0], model._fit.tree.splits[nodes[0]].threshold, first)
    start = model = model.with_names([f"S{cluster}" for cluster in model.cluster_ids])
    special, far = (
        rng.choice(start.cluster_ids),
        rng.permutation(amounts(table, start.features))[:2],
    )
    right = []
    for month in range(1, 13):
        rows = table.iloc[halves[1]].sample(frac=0.8, random_state=rng)
        truth = start.predict(dated(rows.copy(), column, 0) if kind == "calendar" else rows)
        season = np.sin(np.pi * month / 6)
        if kind == "calendar":
            rows = dated(rows, column, month)
        elif kind in ("drifting", "edited", "seasonal"):
            rows[column] = rows[column] * (1.4**season if kind == "seasonal" else 1.05**month)
        elif kind == "resized" or (kind == "goes" and month >= 6):
            odds = np.where(truth == special, 2**season if kind == "resized" else 0, 1)
            kept = rng.random(len(rows)) < odds / odds.max()
            rows, truth = rows[kept], truth[kept]
        elif kind == "comes" and month >= 6:
            is_new = rng.random(len(rows)) < 0.2
            rows = rows.assign(**{n: rows[n] + FAR * table[n].std() * is_new for n in far})
            truth = np.where(is_new, NEW, truth)
        model = Segmenter().fit(rows, previous=model)
        labels = model.predict(rows)
        right.append(np.mean(np.where(np.isin(labels, start.cluster_ids), labels, NEW) == truth))
    n_added = model._fit.next_id - start._fit.next_id
    lost = {*start.cluster_names} - {*model.cluster_names} - {f"S{special}" * (kind == "goes")}
    return min(right), np.mean(right), n_added != (kind == "comes"), bool(lost)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--tables", choices=public_tables.PARTS, default="aside")
    parser.add_argument("--years", nargs="*", choices=YEARS, default=YEARS)
    parser.add_argument("--each", action="store_true", help="a line for each table")
    parser.add_argument("--months", nargs="*", type=Path, default=[], help="one table over time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [p for f in arguments.folders for p in public_tables.paths(f, arguments.tables)]
    header("Year", "Tables", "Right, worst month", "Right, mean", "Wrong count", "Name lost")
    for kind in arguments.years if paths else ():
        found = {p.name: year(read(p), kind, np.random.default_rng(0)) for p in paths}
        found = {name: figures for name, figures in found.items() if figures}
        for name, figures in found.items() if arguments.each else ():
            line(kind, name, *(f"{x:.3g}" for x in figures))
        worst, mean, wrong, lost = np.transpose(list(found.values()))
        counts = int(wrong.sum()), int(lost.sum())
        line(kind, len(found), f"{worst.mean():.1%}", f"{mean.mean():.1%}", *counts)
    if arguments.months:
        header("Month", *(f"`{r}`" for r in REFITS))
        models = dict.fromkeys(REFITS, Segmenter().fit(read(arguments.months[0])))
    for path in arguments.months[1:]:
        table, before = read(path), models
        models = {r: Segmenter(refit=r).fit(table, previous=before[r]) for r in REFITS}
        shares = (np.mean(before[r].predict(table) != models[r].predict(table)) for r in REFITS)
        line(path.name.partition(".")[0], *(f"{x:.0%}" for x in shares))


if __name__ == "__main__":
    main()
