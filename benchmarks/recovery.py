"""How well `Segmenter` recovers true groups, beside black-box methods.

python benchmarks/recovery.py FOLDER ... [--tables aside] [--each]

A folder holds CSV files whose column `label` is the true group; a row without one is not scored.
Every third table is set aside.
Genie needs `pip install genieclust`, which is under the AGPL and is no dependency of the package.

The peers get standardised columns. They have no rules, so their count is the leaves that a
classification tree needs to give 95% of their labels.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import public_tables
from printing import header, line
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from aamrt_spark import AAMRT, Segmenter

FIDELITY = 0.95


def genie(k):
    from genieclust import Genie

    return Genie(n_clusters=k, gini_threshold=0.3)


OURS = {
    "`Segmenter`, k given": Segmenter,
    "`Segmenter`, k not given": lambda k: Segmenter(),
    "`AAMRT`, k given": AAMRT,
}
PEERS = {
    "k-means, k given": lambda k: KMeans(k, n_init=10, random_state=0),
    "Gaussian mixture, k given": lambda k: GaussianMixture(k, n_init=3, random_state=0),
    "Genie, k given": genie,
    "HDBSCAN, k not given": lambda k: HDBSCAN(),
}


def standardised(table):
    numbers = table.select_dtypes("number")
    scores = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return pd.get_dummies(table.assign(**scores)).to_numpy(float)


def rules_needed(points, labels):
    """The leaves at which a best-first classification tree gives most of a black box's labels."""
    tree = DecisionTreeClassifier(max_leaf_nodes=len(points), random_state=0).fit(points, labels)
    nodes = tree.tree_
    right = nodes.n_node_samples * nodes.value[:, 0].max(axis=1) / nodes.value[:, 0].sum(axis=1)
    splits = np.flatnonzero(nodes.children_left >= 0)
    splits = splits[np.argsort(nodes.children_left[splits])]  # in the order they were made
    gains = right[nodes.children_left[splits]] + right[nodes.children_right[splits]] - right[splits]
    return 1 + int(np.sum(np.cumsum([right[0], *gains]) < FIDELITY * len(points)))


def results(path):
    table, truth = public_tables.labelled(path)
    k, points = int(truth.max() + 1), standardised(table)

    def score(labels):
        return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])

    for name, make in OURS.items():
        model = make(k).fit(table)
        yield name, score(model.predict(table)), model.n_leaves
    for name, make in PEERS.items():
        try:
            labels = make(k).fit_predict(points)
        except ModuleNotFoundError:
            continue
        yield name, score(labels), rules_needed(points, labels)


def recovery(folders, part, each):
    rows = [
        (folder.name, public_tables.name_of(path), *result)
        for folder in folders
        for path in public_tables.paths(folder, part)
        for result in results(path)
    ]
    found = pd.DataFrame(rows, columns=["folder", "table", "method", "ari", "rules"])
    if each:
        header("Table", *found.method.unique())
        for (_, name), own in found.groupby(["folder", "table"]):
            line(name, *(f"{x.ari:.2f} ({x.rules})" for x in own.itertuples()))
    header(
        "Method", *(f"{f.name}, {what}" for f in folders for what in ("mean ARI", "median rules"))
    )
    for method, own in found.groupby("method", sort=False):
        parts = (own[own.folder == folder.name] for folder in folders)
        line(
            method, *(x for p in parts for x in (f"{p.ari.mean():.2f}", f"{p.rules.median():.0f}"))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--each", action="store_true", help="a line for each table")
    parser.add_argument("--tables", choices=public_tables.PARTS, default="aside")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        recovery(arguments.folders, arguments.tables, arguments.each)


if __name__ == "__main__":
    main()
