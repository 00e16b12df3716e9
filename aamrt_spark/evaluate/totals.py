"""The two passes over all rows: one finds the clusters' centres, the other measures from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.centres import Centres
from aamrt_spark.evaluate.external import cross_counts
from aamrt_spark.evaluate.labels import Tally
from aamrt_spark.evaluate.space import moments_by_code
from aamrt_spark.evaluate.subject import Subject
from aamrt_spark.model.errors import AamrtError


@dataclass(frozen=True, eq=False)
class Totals:
    """`clusters` and `classes` are the sorted labels that occur; `cross` counts each pair."""

    n_rows: int
    clusters: list[Any]
    centres: Centres
    distance_sums: np.ndarray
    classes: list[Any]
    cross: np.ndarray


def scan_totals(backend: Backend, subject: Subject) -> Totals:
    batch_rows = subject.space.encoding.batch_rows
    first = backend.scan(subject.names, partial(_gather_moments, subject), batch_rows)
    moments = first["moments"].totals
    subject.labeller.check_count(len(moments))
    if not moments:
        raise AamrtError("No row is in a cluster: every label is NULL or -1. Name another column.")
    clusters = sorted(moments)
    centres = Centres.of(subject.space, [moments[cluster] for cluster in clusters])

    gather = partial(_gather_distances, subject, clusters, centres)
    second = backend.scan(subject.names, gather, batch_rows)
    if not np.array_equal(second.get("sizes", ()), centres.sizes):
        raise table_changed()
    by_class = {}
    if subject.truth:
        by_class = second["classes"].totals
        subject.truth.check_count(len(by_class))
    classes = sorted(by_class)
    cross = np.array([by_class[c] for c in classes], dtype=np.int64).reshape(-1, len(clusters)).T
    return Totals(first["rows"], clusters, centres, second["distances"], classes, cross)


def table_changed() -> AamrtError:
    return AamrtError("The table changed between two passes over it. Save or cache it first.")


def _gather_moments(subject: Subject, batch: pa.Table) -> Iterator[tuple[str, Any]]:
    labels = subject.labeller.read(batch)
    moments = moments_by_code(subject.space.encode(batch), labels.codes)
    by_label = {labels.values[code]: part for code, part in moments.items()}
    yield "rows", batch.num_rows
    yield "moments", Tally(by_label, subject.labeller.most)


def _gather_distances(
    subject: Subject, clusters: list[Any], centres: Centres, batch: pa.Table
) -> Iterator[tuple[str, Any]]:
    codes = subject.labeller.read(batch).among(clusters)
    points = subject.space.points(subject.space.encode(batch))
    yield "sizes", np.bincount(codes[codes >= 0], minlength=len(clusters))
    yield "distances", centres.distance_sums(points, codes)
    if subject.truth:
        truth = subject.truth.read(batch)
        counts = cross_counts(truth.codes, codes, (len(truth.values), len(clusters)))
        yield "classes", Tally(dict(zip(truth.values, counts, strict=True)), subject.truth.most)
