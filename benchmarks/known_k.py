"""How often `AAMRT()` or `Segmenter()` finds the true number of clusters, as Markdown tables.

python benchmarks/known_k.py [--segmenter] [--parts suite awkward] [--rows 2000] [--seeds 100 101]

The peer is k-means with three starts, on at most 6,000 rows, at the size from 2 to 20 with the best
silhouette. The manual's seeds, from 100, were not used to set any threshold.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from known_k_awkward import CLUSTERED, NOISE, WEAK
from known_k_tables import suite
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from aamrt_spark import AAMRT, Segmenter

# The thresholds of the method were set on seeds 0 to 9.
SEEDS = (100, 101)
K_MEANS_SIZES = range(2, 21)
K_MEANS_ROWS = 6000
SILHOUETTE_ROWS = 2000


def clusters_found(kind: type, values: np.ndarray | pd.DataFrame) -> int:
    """By a fit with the default settings; 1 if it finds no structure."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = kind().fit(pd.DataFrame(values).rename(columns=str))
    return model.n_clusters if model.has_structure else 1


def k_means_choice(values: np.ndarray | pd.DataFrame) -> int:
    """The size with the best silhouette, on z-scored numbers and one-hot categories."""
    table = pd.DataFrame(values)
    table = table.sample(min(len(table), K_MEANS_ROWS), random_state=0)
    numbers = table.select_dtypes("number").columns
    table[numbers] = ((table[numbers] - table[numbers].mean()) / table[numbers].std()).fillna(0)
    matrix = pd.get_dummies(table).to_numpy(float)
    distances = pairwise_distances(matrix[:SILHOUETTE_ROWS])

    def silhouette(size: int) -> float:
        labels = KMeans(size, n_init=3, random_state=0).fit_predict(matrix)
        return silhouette_score(distances, labels[:SILHOUETTE_ROWS], metric="precomputed")

    return max(K_MEANS_SIZES, key=silhouette)


def suite_rows(
    kind: type, sizes: Sequence[int], seeds: Sequence[int]
) -> Iterator[Sequence[object]]:
    yield "Rows", "Tables", "Right verdict", "Exact k", "k-means with silhouette, exact k"
    for n_rows in sizes:
        cases = pd.DataFrame(
            [
                (family, k, clusters_found(kind, values), k_means_choice(values) if k > 1 else 0)
                for seed in seeds
                for family, values, k in suite(seed, n_rows)
            ],
            columns=["family", "k", "found", "k_means"],
        )
        clustered, noise = cases[cases.k > 1], cases[cases.k == 1]
        for name, part in [*clustered.groupby("family", sort=False), ("all clustered", clustered)]:
            hits = part.found > 1, part.found == part.k, part.k_means == part.k
            yield f"{n_rows:,}", name, *map(_share, hits)
        yield f"{n_rows:,}", "noise", _share(noise.found == 1), "", "gives no verdict"


def awkward_rows(kind: type, n_rows: int, seeds: Sequence[int]) -> Iterator[Sequence[object]]:
    yield "Table", "True k", "Right", "Answers", "k-means with silhouette, right"
    noise = {f"noise: {name}": (1, make) for name, make in NOISE.items()}
    for name, (k, make) in (CLUSTERED | noise | WEAK).items():
        tables = [make(np.random.default_rng(seed), n_rows) for seed in seeds]
        found = np.array([clusters_found(kind, table) for table in tables])
        rival = _share(np.array([k_means_choice(table) for table in tables]) == k) if k > 1 else ""
        yield name, k, _share(found == k), ", ".join(map(str, np.unique(found))), rival


def _share(hits: np.ndarray | pd.Series) -> str:
    return f"{hits.sum()}/{len(hits)}"


def print_table(rows: Iterator[Sequence[object]]) -> None:
    for index, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=["suite", "awkward"], default=["suite"])
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 50_000])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--segmenter", action="store_true")
    arguments = parser.parse_args()
    kind = Segmenter if arguments.segmenter else AAMRT
    if "suite" in arguments.parts:
        print_table(suite_rows(kind, arguments.rows, arguments.seeds))
    if "awkward" in arguments.parts:
        print_table(awkward_rows(kind, arguments.rows[0], arguments.seeds))


if __name__ == "__main__":
    main()
