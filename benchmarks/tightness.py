"""The trees' squared error over k-means', on public tables, beside other explainable methods.

    python benchmarks/tightness.py DATA_FOLDER PEERS_JSON

The folder holds the tables and a manifest.json naming each one's file and numeric columns. The
peers' file holds k, k-means' error and the other methods' ratios for each table.

Refined figures are medians of three seeds.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from aamrt_spark import AAMRT, AamrtWarning


def standardised(folder, entry):
    table = pd.read_csv(folder / entry["file"], sep=None, engine="python")
    table = table[entry["numeric"]].dropna(how="all").astype(float)
    table = table.fillna(table.mean()).loc[:, table.nunique() > 1]
    return (table - table.mean()) / table.std(ddof=0)


def squared_error(table, **settings):
    """From the labels alone, so that it does not rely on the model's own figures."""
    labels = AAMRT(features=table.columns, **settings).fit(table).predict(table)
    return float(((table - table.groupby(labels).transform("mean")) ** 2).to_numpy().sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", AamrtWarning)
    manifest = json.loads((arguments.data / "manifest.json").read_text())
    entries = {entry["name"]: entry for entry in manifest}

    print("| Table | k | Greedy | Refined | Best peer | Refined, 4k leaves | Best peer, 4k |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    lines = []
    for name, peer in json.loads(arguments.peers.read_text())["datasets"].items():
        table, k = standardised(arguments.data, entries[name]), peer["k"]
        greedy, refined, larger = (
            np.median([squared_error(table, n_clusters=k, seed=s, **how) for s in range(seeds)])
            / peer["kmeans_sse"]
            for how, seeds in (
                ({"search": "greedy"}, 1),
                ({}, arguments.seeds),
                ({"max_leaves": 4 * k}, arguments.seeds),
            )
        )
        lines.append([greedy, refined, peer["best_peer"], larger, peer["best_peer_4k"]])
        print(f"| {name} | {k} | {cells(lines[-1])} |", flush=True)
    print(f"| **Geometric mean** | | {cells(np.exp(np.log(lines).mean(axis=0)))} |")


def cells(ratios):
    return " | ".join(f"{ratio:.3f}" for ratio in ratios)


if __name__ == "__main__":
    main()
