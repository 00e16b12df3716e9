"""Carry cluster ids and names over to a refit, by matching clusters on the rows they share."""

from dataclasses import replace

import numpy as np

from aamrt_spark.evaluate.partition import row_weights_of
from aamrt_spark.evaluate.space import FittedCentres
from aamrt_spark.model.clusters import MIN_JACCARD, with_same_rows
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit, Lineage
from aamrt_spark.report.renaming import given_names, renamed
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Cluster, Similarity
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.results import GroupMoments
from aamrt_spark.stats.scheduler import Scheduler

# Shared rows with less than this share of the mean similarity satisfy the old cluster's rule but
# lie far from its centre, so they do not make a match.
MIN_RELATIVE_OVERLAP = 0.1


def check_previous(backend: Backend, previous: Fit, role: str = "previous model") -> None:
    """Check that the previous model can label this table, to fail before fitting. Reads no rows."""
    features = previous.tree.features
    try:
        for feature, name in zip(
            features, find_columns([f.name for f in features], backend.names), strict=True
        ):
            feature.check_type(backend.type_of(name), backend.type_of(name))
    except AamrtError as error:
        raise AamrtError(f"The {role} cannot label this table. {error}") from None


def match_clusters(backend: Backend, fit: Fit, previous: Fit, moved: Fit) -> Fit:
    """`fit`, with the ids and true names of `previous` on the clusters that overlap them best.

    `moved` is `previous` as its columns' drift has carried it, which tells the same rows.
    """
    overlap, crossed = _overlap(backend, fit, previous, moved)
    weight, similar = overlap.weights, overlap.sums[..., 1]
    is_near = similar > MIN_RELATIVE_OVERLAP * weight * similar.sum() / weight.sum()
    matches = _matches(is_near, similar)
    ids, next_id = {}, previous.next_id
    for position, cluster in enumerate(fit.tree.cluster_ids):
        if position in matches:
            ids[cluster] = previous.tree.cluster_ids[matches[position]]
        else:
            ids[cluster], next_id = next_id, next_id + 1
    moves = crossed.n_rows[:, np.argsort(list(ids.values()))].tolist()
    lineage = Lineage(next_id, previous.tree.cluster_ids, previous.names, tuple(map(tuple, moves)))
    ensemble = fit.ensemble and replace(
        fit.ensemble,
        confidence=tuple(
            c for _, c in sorted(zip(ids.values(), fit.ensemble.confidence, strict=True))
        ),
    )
    fit = replace(fit, tree=fit.tree.renumbered(ids), lineage=lineage, ensemble=ensemble)
    before, after = np.meshgrid(previous.tree.cluster_ids, list(ids.values()), indexing="ij")
    same = with_same_rows(before.ravel(), after.ravel(), (weight * is_near).ravel())
    given = {cluster: name for cluster, name in given_names(previous).items() if cluster in same}
    return renamed(replace(fit, events=previous.events), given, previous.named, previous.names)


def _overlap(backend: Backend, fit: Fit, previous: Fit, moved: Fit) -> list[GroupMoments]:
    """(old, new) tables: by `moved`, with the rows' similarity to their centre, and by `previous`.

    By row counts alone, a large new group would take the id of the cluster whose rule it satisfies.
    """
    centres = FittedCentres(moved, backend.names, row_weights_of(backend, fit))
    old, usual = Cluster(moved.tree), centres.errors_per_row + 0.1 * centres.error_per_row
    similarity = Similarity(centres.means, centres.factors, old, scales=4 * (usual + 1e-300))
    requests = [MomentsRequest(), MomentsRequest([old, Cluster(fit.tree)], [similarity])]
    requests.append(MomentsRequest([Cluster(previous.tree), Cluster(fit.tree)], ()))
    values, *tables = Scheduler(backend, centres.space.encoding).answer(requests)
    centres.space.refuse_overflow(values.squares)
    return tables


def _matches(is_near: np.ndarray, similar: np.ndarray) -> dict[int, int]:
    """Map new clusters to old ones, by position, with a maximum-weight bipartite matching.

    A pair needs enough similarity per row, and a weighted Jaccard index above `MIN_JACCARD`.
    """
    from scipy.optimize import linear_sum_assignment

    union = similar.sum(axis=1, keepdims=True) + similar.sum(axis=0) - similar
    is_match = is_near & (similar > MIN_JACCARD * union)
    pairs = zip(*linear_sum_assignment(similar * is_match, maximize=True), strict=True)
    return {int(new): int(old) for old, new in pairs if is_match[old, new]}
