"""Compare a tree with other clustering methods, on one sample. Runs on the driver."""

from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate.centres import ratio
from aamrt_spark.evaluate.external import adjusted_rand, baseline_of, cross_counts, external_indices
from aamrt_spark.evaluate.pairs import distances_between, pair_indices
from aamrt_spark.evaluate.partition import Partition
from aamrt_spark.evaluate.results import Comparison
from aamrt_spark.evaluate.sample import PAIRED_ROWS, draw_labelled_sample
from aamrt_spark.evaluate.totals import scan_totals
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.numeric.labels import NO_LABEL, read_labels
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Label


def compare_fit(backend: Backend, fit: Fit, *, truth: str | None = None) -> Comparison:
    """Each method is fitted to the sample, and asked for as many clusters as the tree has there."""
    from aamrt_spark.evaluate.peers import PEERS, Problem, run_peer

    settings = Settings.from_mapping(fit.settings)
    partition = Partition.of(backend, fit, truth)
    sample = draw_labelled_sample(backend, partition, settings)
    rows, tree_codes = sample.rows[:PAIRED_ROWS], _renumber(sample.labels.codes[:PAIRED_ROWS])
    if not tree_codes.any():
        raise AamrtError(
            "The model puts all the sampled rows in one cluster, so there is nothing to compare. "
            "Fit it with more clusters, or with scale='rank' if the others are a few outliers."
        )
    space, points = partition.space, partition.space.points(rows)
    label = Label("_" * (1 + max(map(len, rows.schema.names))), NO_LABEL)  # no column's name
    problem = Problem(points, distances_between(points), tree_codes, settings.seed)
    classes = read_labels(partition.truth, rows).codes if partition.truth else None

    def line(found: np.ndarray | str) -> dict[str, Any]:
        if isinstance(found, str):
            return {"note": found}
        codes = _renumber(found)
        kept = np.flatnonzero(codes >= 0)
        if not len(kept):
            return {"note": "calls every row noise"}
        labelled = LocalBackend(rows.append_column(label.name, [codes]))
        totals = scan_totals(labelled, Partition(space, label, []))
        n_noise = len(codes) - len(kept)
        return {
            "clusters": len(totals.clusters),
            "unassigned": n_noise,
            **totals.indices,
            **pair_indices(problem.distances[np.ix_(kept, kept)], codes[kept])[0],
            "agreement": adjusted_rand(cross_counts(codes, tree_codes)),
            **({} if classes is None else external_indices(cross_counts(codes, classes))),
            "note": "its figures leave out the unassigned rows, which flatters them"
            if n_noise
            else "",
        }

    lines = {"tree": line(tree_codes)} | {name: line(run_peer(name, problem)) for name in PEERS}
    methods = pd.DataFrame(list(lines.values()), pd.Index(lines, name="method"))
    of_tree, of_k_means = methods.at["tree", "sse"], methods.at["k-means", "sse"]
    return Comparison(
        n_rows=len(rows),
        sampled=sample.is_redrawn or len(rows) < backend.count(),
        cost=0.0 if of_tree <= of_k_means else ratio(of_tree, of_k_means) - 1,
        methods=methods.astype({"clusters": "Int64", "unassigned": "Int64"}),
        guide=fit.guidance.guide if fit.guidance else "kmeans",
        baseline=np.nan if classes is None else baseline_of(cross_counts(tree_codes, classes)),
    )


def _renumber(codes: np.ndarray) -> np.ndarray:
    """Number the clusters from 0 with no skipped ids. Noise stays -1."""
    return np.where(codes < 0, NO_LABEL, np.searchsorted(np.unique(codes[codes >= 0]), codes))
