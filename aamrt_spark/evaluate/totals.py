"""The two scans of an evaluation: one for the cluster centres, one for distances to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aamrt_spark.evaluate.centres import Centres
from aamrt_spark.evaluate.partition import Partition
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Cluster, Distance, check_label_count
from aamrt_spark.stats.requests import MomentsRequest, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler, table_changed


@dataclass(frozen=True, eq=False)
class Totals:
    """`clusters` and `classes` are the sorted labels that occur; `cross` counts each pair.

    `distance_sums` is (2, clusters): to the cluster's own mean, and to the overall one.
    Whole weights count as so many rows; others are scaled in `cross` to add up to the rows.
    """

    n_rows: int
    clusters: list[Any]
    centres: Centres
    distance_sums: np.ndarray
    classes: list[Any]
    cross: np.ndarray
    n_compared: int  # the rows behind `cross`
    counts_rows: bool

    @property
    def indices(self) -> dict[str, float]:
        counts = self.centres.weights if self.counts_rows else self.centres.sizes
        return self.centres.indices(self.distance_sums, float(counts.sum()))


def scan_totals(backend: Backend, partition: Partition) -> Totals:
    space, key, truth = partition.space, partition.key, partition.truth
    scheduler = Scheduler(backend, replace(space.encoding, row_weights=partition.row_weights))
    criterion, weighing = space.criterion, [SummaryRequest()] if partition.row_weights else []
    moments, *summaries = scheduler.answer([MomentsRequest([key]), *weighing])
    counts_rows = all(summary.whole_weights for summary in summaries)
    space.refuse_overflow(moments.squares)
    if isinstance(key, Cluster):
        labels = key.tree.cluster_ids
    else:
        labels = moments.labels[0]
        check_label_count(key, len(labels))
        key = replace(key, values=labels)
    found = np.flatnonzero(moments.n_rows).tolist()
    if not found:
        raise AamrtError("No row is in a cluster: every label is NULL or -1. Name another column.")

    own = Distance(criterion.means(moments.sums), criterion.factors, key)
    overall = Distance(criterion.means(moments.sums.sum(axis=0))[None], criterion.factors)
    requests = [MomentsRequest([key], [own, overall])]
    requests += [MomentsRequest([key, truth], ())] if truth else []
    distances, *by_class = scheduler.answer(requests)
    if not np.array_equal(distances.n_rows, moments.n_rows):
        raise table_changed("its labels differ")
    classes, cross = [], np.zeros((len(found), 0), dtype=np.int64)
    if truth:
        classes, cross = list(by_class[0].labels[1]), by_class[0].n_rows[found]
        check_label_count(truth, len(classes))
    n_compared = int(cross.sum())
    if partition.row_weights and n_compared:
        cross = by_class[0].weights[found]
        cross = cross if counts_rows else cross * n_compared / cross.sum()
    return Totals(
        scheduler.n_rows or 0,
        [labels[position] for position in found],
        Centres.of(space, [moments.group(position) for position in found]),
        distances.sums[found, 1:].T,
        classes,
        cross,
        n_compared,
        counts_rows,
    )
