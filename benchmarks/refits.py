"""How many rows a refit moves: between halves of a table, with a new group, and month by month.

python benchmarks/refits.py DATA [--months FILE FILE ...]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, line
from segments import read

from aamrt_spark import Segmenter

REFITS = ("keep", "thresholds", "fresh")
DRAWS = 3
FAR = 6  # deviations


def moved(old, new, table):
    return np.mean(old.predict(table) != new.predict(table))


def newcomers(table, model, rng):
    """A copy of a quarter of the rows, far up in two random numeric features."""
    numbers = [n for n in model.features if table[n].dtype.kind in "if" and table[n].nunique() > 20]
    rows = table.sample(frac=0.25, random_state=rng)
    return rows.assign(**{n: rows[n] + FAR * table[n].std() for n in rng.choice(numbers, 2, False)})


def halves(table, seed):
    rng = np.random.default_rng(seed)
    first, second = (table.iloc[half] for half in np.array_split(rng.permutation(len(table)), 2))
    model = Segmenter().fit(first)
    shares = [moved(model, Segmenter(refit=r).fit(second, previous=model), second) for r in REFITS]
    new = newcomers(second, model, rng)
    refit = Segmenter().fit(pd.concat([second, new]), previous=model)
    counts = pd.Series(refit.predict(new)).value_counts(normalize=True)
    own = counts.drop(model.cluster_ids, errors="ignore").to_numpy().max(initial=0)
    return [*shares, own, moved(model, refit, second)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of business tables, as CSV")
    parser.add_argument("--months", nargs="*", type=Path, default=[], help="one table over time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header("Table", *(f"`{r}`" for r in REFITS), "New rows in a new segment", "Old rows moved then")
    for path in sorted(arguments.data.glob("*.csv*")):
        figures = np.mean([halves(read(path), seed) for seed in range(DRAWS)], axis=0)
        line(path.name.partition(".")[0], *(f"{x:.0%}" for x in figures))
    if arguments.months:
        header("Month", *(f"`{r}`" for r in REFITS))
        models = dict.fromkeys(REFITS, Segmenter().fit(read(arguments.months[0])))
    for path in arguments.months[1:]:
        table, before = read(path), models
        models = {r: Segmenter(refit=r).fit(table, previous=before[r]) for r in REFITS}
        shares = (moved(before[r], models[r], table) for r in REFITS)
        line(path.name.partition(".")[0], *(f"{x:.0%}" for x in shares))


if __name__ == "__main__":
    main()
