"""The two scans of an evaluation: one for the cluster centres, one for distances to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aamrt_spark.evaluate.centres import Centres
from aamrt_spark.evaluate.crossing import Crossing, cross_request
from aamrt_spark.evaluate.partition import Partition
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Cluster, Distance, check_label_count
from aamrt_spark.stats.requests import MomentsRequest, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler, table_changed


@dataclass(frozen=True, eq=False)
class Totals:
    """`clusters` are the sorted labels that occur. There is a `crossing` if there is a truth.

    `distance_sums` is (2, clusters): to the cluster's own mean, and to the overall one.
    """

    n_rows: int
    clusters: list[Any]
    centres: Centres
    distance_sums: np.ndarray
    crossing: Crossing | None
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
    requests += [cross_request(key, truth, partition.row_weights)] if truth else []
    distances, *by_class = scheduler.answer(requests)
    if not np.array_equal(distances.n_rows, moments.n_rows):
        raise table_changed("its labels differ")
    return Totals(
        scheduler.n_rows or 0,
        [labels[position] for position in found],
        Centres.of(space, [moments.group(position) for position in found]),
        distances.sums[found, 1:].T,
        Crossing.of(truth, by_class[0], found, counts_rows) if truth else None,
        counts_rows,
    )
