"""Carrying ids and names over to a refit, by where the table's rows fall under both models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.profiles import BATCH_ROWS
from aamrt_spark.evaluate.space import FittedCentres
from aamrt_spark.evaluate.subject import Labelling
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit, Lineage
from aamrt_spark.report.naming import ALL_ROWS, with_inherited_names

MIN_RELATIVE_OVERLAP = (
    0.1  # of the usual familiarity: such rows only happen to pass an old cluster's rule
)
MIN_JACCARD = 0.1  # of both clusters' rows together


def check_previous(backend: Backend, previous: Fit) -> None:
    """Before the fit, rather than after it. Reads no rows."""
    features = previous.tree.features
    try:
        for feature, name in zip(
            features, find_columns([f.name for f in features], backend.names), strict=True
        ):
            feature.check_type(backend.type_of(name), backend.type_of(name))
    except AamrtError as error:
        raise AamrtError(f"The previous model cannot label this table. {error}") from None


def match_clusters(backend: Backend, fit: Fit, previous: Fit) -> Fit:
    """`fit`, with the ids and names of `previous` on the clusters that overlap them best."""
    new = Labelling.of(backend, fit)
    old = Labelling.of(backend, replace(previous, settings={}))
    centres = FittedCentres(previous, backend.names)
    names = list(dict.fromkeys([*new.names, *old.names, *centres.space.names]))
    gather = partial(_gather, old, new, centres)
    rows, weight, familiar = backend.scan(names, gather, BATCH_ROWS)[None]

    matches = _matches(weight, familiar)
    next_id = previous.lineage.next_id if previous.lineage else previous.tree.n_clusters
    ids, inherited = {}, {}
    for position, cluster in enumerate(fit.tree.cluster_ids):
        if position in matches:
            ids[cluster] = previous.tree.cluster_ids[matches[position]]
            inherited[ids[cluster]] = previous.names[matches[position]]
        else:
            ids[cluster], next_id = next_id, next_id + 1
    moves = rows[:, np.argsort(list(ids.values()))].astype(int).tolist()
    lineage = Lineage(next_id, previous.tree.cluster_ids, previous.names, tuple(map(tuple, moves)))
    ensemble = fit.ensemble and replace(
        fit.ensemble,
        confidence=tuple(
            c for _, c in sorted(zip(ids.values(), fit.ensemble.confidence, strict=True))
        ),
    )
    fit = replace(fit, tree=fit.tree.renumbered(ids), lineage=lineage, ensemble=ensemble)
    kept = {cluster: name for cluster, name in inherited.items() if name != ALL_ROWS}
    return with_inherited_names(fit, kept, previous.names)


def _gather(
    old: Labelling, new: Labelling, centres: FittedCentres, batch: pa.Table
) -> Iterator[tuple[None, np.ndarray]]:
    """(3, old, new): rows, their weight, and that weight less the further they lie from the old
    centre. Otherwise a large new group would take the id of the cluster whose rule it passes.
    """
    batch, now, weights = new.read(batch)
    before = old.read(batch)[1]
    usual = centres.errors_per_row[before] + 0.1 * centres.error_per_row + 1e-300
    familiarity = 1 / (1 + np.minimum(centres.row_errors(batch, before) / usual / 4, 1e100) ** 2)
    shape = old.tree.n_clusters, new.tree.n_clusters
    cells = before * shape[1] + now
    sums = [
        np.bincount(cells, w, shape[0] * shape[1]) for w in (None, weights, weights * familiarity)
    ]
    yield None, np.reshape(sums, (3, *shape))


def _matches(weight: np.ndarray, familiar: np.ndarray) -> dict[int, int]:
    """For each new cluster that has one, the position of its old one."""
    from scipy.optimize import linear_sum_assignment

    either = familiar.sum(axis=1, keepdims=True) + familiar.sum(axis=0) - familiar
    is_match = (familiar > MIN_RELATIVE_OVERLAP * weight * familiar.sum() / weight.sum()) & (
        familiar > MIN_JACCARD * either
    )
    pairs = zip(*linear_sum_assignment(familiar * is_match, maximize=True), strict=True)
    return {int(new): int(old) for old, new in pairs if is_match[old, new]}
