"""Set a tree beside other families of clustering, on one sample. Runs on the driver."""

from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.centres import Centres, ratio
from aamrt_spark.evaluate.external import adjusted_rand, cross_counts, external_indices
from aamrt_spark.evaluate.labels import NO_LABEL
from aamrt_spark.evaluate.pairs import distances_between, pair_indices
from aamrt_spark.evaluate.results import Comparison
from aamrt_spark.evaluate.sample import PAIRED_ROWS, draw_sample
from aamrt_spark.evaluate.space import moments_by_code
from aamrt_spark.evaluate.subject import subject_of_fit
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.settings import Settings


def compare_fit(backend: Backend, fit: Fit, *, truth: str | None = None) -> Comparison:
    """Each family is fitted to the sample, and asked for as many clusters as the tree has there."""
    from aamrt_spark.evaluate.peers import PEERS, Problem, run_peer

    settings = Settings.from_mapping(fit.settings)
    subject = subject_of_fit(backend, fit, truth)
    sample = draw_sample(backend, subject, settings)
    rows, tree_codes = sample.rows[:PAIRED_ROWS], _renumbered(sample.labels.codes[:PAIRED_ROWS])
    if not tree_codes.any():
        raise AamrtError(
            "The model puts all the sampled rows in one cluster, so there is nothing to compare. "
            "Fit it with more clusters, or with scale='rank' if the others are a few outliers."
        )
    space, block = subject.space, subject.space.encode(rows)
    points = space.points(block)
    problem = Problem(points, distances_between(points), tree_codes, settings.seed)
    classes = subject.truth.read(rows).codes if subject.truth else None

    def line(found: np.ndarray | str) -> dict[str, Any]:
        if isinstance(found, str):
            return {"note": found}
        codes = _renumbered(found)
        kept = np.flatnonzero(codes >= 0)
        if not len(kept):
            return {"note": "calls every row noise"}
        centres = Centres.of(space, list(moments_by_code(block, codes).values()))
        n_noise = len(codes) - len(kept)
        return {
            "clusters": len(centres.sizes),
            "unassigned": n_noise,
            **centres.indices(centres.distance_sums(points, codes)),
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
        sampled=len(rows) < backend.count(),
        cost=0.0 if of_tree <= of_k_means else ratio(of_tree, of_k_means) - 1,
        methods=methods.astype({"clusters": "Int64", "unassigned": "Int64"}),
    )


def _renumbered(codes: np.ndarray) -> np.ndarray:
    """From 0 with none skipped; noise stays as it is."""
    return np.where(codes < 0, NO_LABEL, np.searchsorted(np.unique(codes[codes >= 0]), codes))
