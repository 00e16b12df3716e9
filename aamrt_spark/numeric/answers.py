"""Answering requests for one block with NumPy. Any other backend must give the same results."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark.numeric.block import Block
from aamrt_spark.numeric.expressions import Evaluator
from aamrt_spark.numeric.kernels import bin_sums
from aamrt_spark.numeric.resampling import resample
from aamrt_spark.stats.expressions import Label
from aamrt_spark.stats.requests import (
    Distinct,
    FarthestRequest,
    HistogramRequest,
    MomentsRequest,
    OccupiedRequest,
    Request,
    SummaryRequest,
)
from aamrt_spark.stats.results import DistinctValues, FarRows, GroupMoments, Summary


def answer(requests: Sequence[Request], block: Block) -> Iterator[Any]:
    """One result at a time. Neighbouring requests share the work of resampling and routing."""
    rows, applied = Evaluator(block), None
    for request in requests:
        if (wanted := getattr(request, "resample", None)) is not applied:
            rows, applied = Evaluator(resample(block, wanted)), wanted
        with np.errstate(over="ignore", invalid="ignore"):  # the driver refuses sums that overflow
            result = _ANSWERS[type(request)](request, rows)
        yield result


def _summary(request: SummaryRequest, rows: Evaluator) -> Summary:
    block, weights, checksum = rows.block, rows.block.weights, 0
    if request.checksum:
        checksum = int((block.digests + (0 if weights is None else weights.view(np.uint64))).sum())
    bounded = block.values[:, block.encoding.channels] if request.ranges else np.empty((1, 0))
    return Summary(
        len(block),
        block.weight,
        weights is None or bool(np.all(np.floor(weights) == weights)),
        checksum,
        bounded.min(axis=0, initial=np.inf),
        bounded.max(axis=0, initial=-np.inf),
        tuple(_distinct(each, block) for each in request.distinct),
    )


def _distinct(request: Distinct, block: Block) -> DistinctValues:
    column = block.column(request.feature)
    kept = ~column.missing
    if request.unlisted:
        kept &= column.codes(request.feature.categories) < 0
    values = column.array if kept.all() else column.array.filter(pa.array(kept))
    return DistinctValues.of(values, request.limit)


def _moments(request: MomentsRequest, rows: Evaluator) -> GroupMoments:
    block, axes = rows.block, [rows.groups(key) for key in request.keys]
    shape = tuple(len(axis.values) for axis in axes)
    grouping = rows.grouping(request.keys, axes)
    if request.quantities is None:
        sums, squares = grouping.sums(block.values), grouping.sums(block.squares)
    else:
        parts = [(grouping.weights[:, None],) * 2]
        parts += [
            (grouping.sums(v), grouping.sums(v**2)) for v in map(rows.quantity, request.quantities)
        ]
        sums, squares = (np.hstack(each) for each in zip(*parts, strict=True))
    labels = tuple(
        tuple(axis.values) if isinstance(key, Label) and key.values is None else None
        for key, axis in zip(request.keys, axes, strict=True)
    )
    full = *shape, sums.shape[-1]
    return GroupMoments(
        grouping.n_rows.reshape(shape), sums.reshape(full), squares.reshape(full), labels
    )


def _histogram(request: HistogramRequest, rows: Evaluator) -> np.ndarray | None:
    block, at_node = rows.block, rows.route(request.cuts)[request.node]
    if len(at_node) == 0:
        return None
    return bin_sums(block, at_node, block.histogram_values.take(at_node, axis=0))


def _occupied(request: OccupiedRequest, rows: Evaluator) -> np.ndarray:
    block, at_node = rows.block, rows.route(request.cuts)
    occupied = np.zeros((len(request.cuts), block.encoding.n_bins), dtype=bool)
    for line, (node, cut) in zip(occupied, request.cuts.items(), strict=True):
        line[block.bins[cut.feature].take(at_node[node])] = True
    return occupied


def _farthest(request: FarthestRequest, rows: Evaluator) -> FarRows:
    block, distances = rows.block, rows.quantity(request.distance)[:, 0]
    encoded = block.digests, block.bins, block.values, block.row_weights
    return FarRows(request.size, distances, *encoded).best()


_ANSWERS: dict[type, Any] = {
    SummaryRequest: _summary,
    MomentsRequest: _moments,
    HistogramRequest: _histogram,
    OccupiedRequest: _occupied,
    FarthestRequest: _farthest,
}
