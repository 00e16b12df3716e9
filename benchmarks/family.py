"""Trees that predict, ensembles and variable selection, beside R, scikit-learn and MLlib.

    python benchmarks/family.py ensembles selection consensus
    python benchmarks/family.py mvpart --data DATA_FOLDER --reference REFERENCE_FOLDER

The folders hold spider.csv, and the trees that R's mvpart fitted to it.

`ensembles` gives our held-out error over scikit-learn's, across ten folds: the squared error for
numbers and the Brier score for classes. Forests have 50 trees of 64 leaves, and boosting 100 of
depth 3. `selection` uses 1,000 rows, and `consensus` compares fits to 15 bootstrap resamples.
"""

import argparse
import json
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from joblib import Parallel, delayed
from printing import header, line
from sklearn import base, datasets, ensemble
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import KFold

from aamrt_spark import AAMRT, CART, MRT, GradientBoosting, RandomForest, select_variables

LEAVES = 64


def mvpart(data, reference):
    spider = pd.read_csv(data / "spider.csv")
    species, sites = spider.iloc[:, :12], spider.iloc[:, 12:]
    scaled = species / species.mean()
    scaled = scaled.div(scaled.mean(axis=1), axis=0)
    header("Spider MRT", "Leaves", "Partition", "Node errors", "Complexity table")
    for name, targets, size in (
        ("spider_mrt", species, {}),
        ("spider_mrt_size4", species, {"n_leaves": 4}),
        ("spider_mrt_standardised", scaled, {}),
    ):
        theirs = json.loads((reference / f"{name}.json").read_text())
        limits = {"alpha": 0.01, "min_split_size": 5, "min_leaf_size": 2}
        model = MRT(species.columns, **limits, **size).fit(sites.join(targets))
        labels = model.as_clusters().predict(sites)
        nodes = sorted((node.n_rows, node.error) for node in model._fit.tree.nodes.values())
        path, table = model.complexity_table, pd.DataFrame(theirs["cptable"])
        agreements = (
            adjusted_rand_score(labels, theirs["leaf_of_row"]) == 1,
            np.allclose(nodes, sorted((node["n"], node["ss"]) for node in theirs["nodes"])),
            list(path.n_leaves - 1) == list(table.nsplit)
            and np.allclose(path.relative_error, table["rel error"])
            and np.allclose(path.alpha[:-1], table.CP[:-1]),
        )
        line(name, model.n_leaves, *("same" if agrees else "DIFFERENT" for agrees in agreements))


def ensembles():
    """Held-out squared error, or for classes the Brier score, over 10 folds."""
    seeded = {"random_state": 0}
    regression = {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "Friedman 1": datasets.make_friedman1(4000, noise=1, **seeded),
        "Friedman 2": datasets.make_friedman2(4000, noise=100, **seeded),
    }
    classification = {
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "synthetic classes": datasets.make_classification(4000, n_informative=6, **seeded),
    }
    forest, classes = {"n_leaves": LEAVES}, {"n_leaves": LEAVES, "criterion": "gini"}
    header("Table", "Ensemble", "Our error over scikit-learn's")
    for name, data in regression.items():
        peer = ensemble.RandomForestRegressor(50, max_features=1 / 3, max_leaf_nodes=LEAVES)
        line(name, "forest", error_ratio(data, RandomForest, forest, peer))
        peer = ensemble.GradientBoostingRegressor(max_depth=3)
        line(name, "boosting", error_ratio(data, GradientBoosting, {"max_depth": 3}, peer))
    for name, data in classification.items():
        peer = ensemble.RandomForestClassifier(50, max_leaf_nodes=LEAVES)
        line(name, "forest", error_ratio(data, RandomForest, classes, peer))


def on_all_cores(work, items):
    return Parallel(n_jobs=-1)(delayed(quietly)(work, item) for item in items)


def quietly(work, item):
    warnings.simplefilter("ignore")
    return work(item)


def error_ratio(data, method, settings, peer):
    features, target = pd.DataFrame(data[0]).add_prefix("x"), data[1]
    has_classes = "criterion" in settings
    truth = np.eye(target.max() + 1)[target] if has_classes else target
    folds = list(KFold(10, shuffle=True, random_state=0).split(features))

    def errors(seed):
        train, test = folds[seed]
        rows, new = features.iloc[train], features.iloc[test]
        ours = method(CART("y", seed=seed, **settings)).fit(rows.assign(y=target[train]))
        theirs = base.clone(peer).set_params(random_state=seed).fit(rows, target[train])
        found = (m.predict_proba(new) if has_classes else m.predict(new) for m in (ours, theirs))
        return [np.square(predicted - truth[test]).sum() for predicted in found]

    own, peers = np.sum(on_all_cores(errors, range(len(folds))), axis=0)
    return f"{own / peers:.3f}"


def selection(runs=30):
    """Four informative columns and twelve of noise, some skewed, some whole, some nominal."""
    header("Selecting for", "Runs that keep no noise", "Informative columns kept")
    for purpose in ("clusters", "a number", "classes"):
        clean = found = 0
        for seed in range(1000, 1000 + runs):
            rng = np.random.default_rng(seed)
            group = rng.integers(4, size=1000)
            table = pd.DataFrame(4 * np.eye(4)[group] + rng.normal(size=(1000, 4))).add_prefix("x")
            number = table @ [1, -1, 2, -2] + 3 * rng.normal(size=1000)
            for i in range(3):
                table[f"normal{i}"], table[f"skewed{i}"] = (
                    rng.normal(size=1000),
                    rng.lognormal(size=1000),
                )
                table[f"count{i}"] = rng.poisson(3, 1000)
                table[f"word{i}"] = rng.choice(list("abcdefgh"), 1000)
            if purpose != "clusters":
                table["y"] = number if purpose == "a number" else group.astype(str)
            kept = select_variables(table, ["y"] * ("y" in table))
            informative = sum(name.startswith("x") for name in kept)
            clean, found = clean + (informative == len(kept)), found + informative
        line(purpose, f"{clean}/{runs}", f"{found / (4 * runs):.0%}")


def consensus(resamples=15):
    """The mean adjusted Rand index between the labels of fits to different bootstrap resamples."""
    cases = {
        "iris": (datasets.load_iris(as_frame=True).data, 3),
        "wine": (datasets.load_wine(as_frame=True).data, 3),
        "breast cancer": (datasets.load_breast_cancer(as_frame=True).data, 4),
        "diabetes": (datasets.load_diabetes(as_frame=True).data, 4),
        "digits": (datasets.load_digits(as_frame=True).data, 10),
        "skewed": (tables.chunk("skewed", 2000, 10, 0).to_pandas(), 8),
        "mixed": (tables.chunk("mixed", 2000, 10, 0).to_pandas(), 8),
    }
    header("Table", "k", "Greedy tree", "Refined tree", "Consensus")
    lines = []
    for name, (table, k) in cases.items():
        samples = [table.sample(frac=1, replace=True, random_state=s) for s in range(resamples)]
        lines.append([])
        for estimator in (AAMRT(k, search="greedy"), AAMRT(k), RandomForest(AAMRT(k))):
            labels = on_all_cores(partial(labels_by, estimator, table), samples)
            lines[-1].append(np.mean([adjusted_rand_score(*p) for p in combinations(labels, 2)]))
        line(name, k, *(f"{figure:.2f}" for figure in lines[-1]))
    line("**Mean**", "", *(f"{figure:.2f}" for figure in np.mean(lines, axis=0)))


def labels_by(estimator, table, sample):
    return estimator.fit(sample).predict(table)


def main():
    parts = {part.__name__: part for part in (mvpart, ensembles, selection, consensus)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--reference", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name](*[arguments.data, arguments.reference] * (name == "mvpart"))


if __name__ == "__main__":
    main()
