"""Putting a model together from the trees that a learner found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.learn.outcome.recording import with_outcome_apart
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature
from aamrt_spark.model.findings import Sizing
from aamrt_spark.model.fit import Effort, Fit
from aamrt_spark.model.targets import Target
from aamrt_spark.model.tree import Tree
from aamrt_spark.numeric.block import BAND_CELLS, Block
from aamrt_spark.numeric.kernels import bin_sums
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.quantiles import median
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report import columns, reasons
from aamrt_spark.sampling.draw import few_rows
from aamrt_spark.tree.binned_tree import BinnedTree, sum_upwards
from aamrt_spark.tree.splitter import Splitter
from aamrt_spark.tree.training import TrainingData

_ROWS_FOR_NAMES = 20_000


def build_fit(
    data: TrainingData,
    selection: Selection,
    tree: BinnedTree,
    larger: BinnedTree | None = None,
    sizing: Sizing | None = None,
    notes: Sequence[str] = (),
) -> Fit:
    criterion, settings = data.rows.criterion, selection.settings
    gain_by_feature = _gain_by_feature(larger or tree, data)
    every = [bins.feature for bins in criterion.encoding.bins]
    tested = {cut.feature for cut in (larger or tree).cuts.values()}
    kept = [
        position
        for position, feature in enumerate(every)
        if not feature.terms or position in tested or settings.score_named(feature.name)
    ]
    scores = [position for position in kept if every[position].terms]
    has_scores = any(every[cut.feature].terms for cut in tree.cuts.values())

    def finished(grown: BinnedTree) -> Tree:
        nodes = replace(grown, gain_by_feature=gain_by_feature).tree(criterion).nodes
        gains = {n: own.gains and tuple(own.gains[i] for i in kept) for n, own in nodes.items()}
        return Tree({n: replace(own, gains=gains[n]) for n, own in nodes.items()})

    findings, known = selection.findings, selection.known
    # Leaving a column out is part of the job when columns are prepared, and otherwise a surprise.
    omissions = columns.omissions(findings)
    decided, surprises = (omissions, []) if settings.prepare else ([], omissions)
    warnings = [
        *surprises,
        *known.notes,
        *columns.cautions(findings),
        *(reasons.size_warnings(sizing, settings) if sizing else ()),
        *notes,
        *reasons.constant_columns(criterion.targets[: -1 if selection.outcome else None], settings),
    ]
    fit = Fit(
        selection.features,
        tuple(map(_without_rare_classes, criterion.targets))
        if settings.predicts
        else criterion.targets,
        finished(tree),
        finished(larger) if larger else None,
        size_choice=reasons.size_choice(sizing, settings, has_scores) if sizing else None,
        effort=Effort(selection.scans + data.rows.scans, tree.shortfall, len(data.block)),
        notes=tuple(warnings),
        settings=settings.recorded(),
        task=selection.task,
        sampled_missing=tuple(selection.missing_shares[f.name] for f in selection.features),
        sampled_pooled=_pooled_shares(selection),
        decisions=tuple(dict.fromkeys([*known.decisions, *decided, *columns.treatments(findings)])),
        sampled_above=_sampled_above(larger or tree, data, scores) if settings.clusters else {},
        scores=tuple(every[position] for position in scores),
    )
    return with_outcome_apart(fit, larger or tree, data.sample, selection)


def _pooled_shares(selection: Selection) -> tuple[float, ...]:
    """For each feature, the share of the sample whose value is none of its categories."""
    table, weights = weighted_rows(selection.sample, selection.roles.row_weights)

    def share(feature: Feature) -> float:
        column = Column(feature, table.column(feature.name))
        is_pooled = (column.codes(feature.categories) < 0) & ~column.missing
        return float(f"{np.average(is_pooled, weights=weights):.9g}")

    return tuple(0.0 if f.kind == "quantitative" else share(f) for f in selection.features)


def _without_rare_classes(target: Target) -> Target:
    return replace(target, feature=replace(target.feature, placeholders=()))


def _sampled_above(
    tree: BinnedTree, data: TrainingData, scores: Sequence[int]
) -> dict[int, tuple[float, ...]]:
    """`scores` are positions among the bins."""
    block, criterion = _thinned(data.block, _ROWS_FOR_NAMES), data.rows.criterion
    encoding = criterion.encoding
    first = np.searchsorted(encoding.owners, np.arange(len(encoding.targets)))
    leaves = block.labels(tree.cuts, {leaf: i for i, leaf in enumerate(tree.leaves)})

    def numbers() -> Iterator[tuple[np.ndarray, np.ndarray | slice]]:
        """With the rows that have them."""
        yield from ((block.bins[position].astype(float), slice(None)) for position in scores)
        channels = zip(criterion.targets, first, _columns(block, 1 + first), strict=True)
        for target, channel, values in channels:
            rows = block.values[:, flag] == 0 if (flag := encoding.flags[channel]) else slice(None)
            is_converted = target.is_transformed and not target.is_clock
            yield target.own_units(values[rows]) if is_converted else values[rows], rows

    # The weight above, and that with a value.
    sums = np.zeros((len(tree.leaves), 2, len(scores) + len(first)))
    for i, (values, rows) in enumerate(numbers()):
        weights, own_leaves = block.row_weights[rows], leaves[rows]
        if weights.any():
            middle = median(values, None if block.weights is None else weights)
            # A much-repeated median, such as 0, is low if the mean in its own units lies above it.
            is_high = middle > (weights / weights.sum() * values).sum()
            above = weights * (values >= middle if is_high else values > middle)
            sums[:, 0, i] = np.bincount(own_leaves, above, len(sums))
            sums[:, 1, i] = np.bincount(own_leaves, weights, len(sums))
    by_node = sum_upwards(dict(zip(tree.leaves, sums, strict=True)), tree.cuts)
    at_node = block.route(tree.cuts)
    return {
        node: tuple((above / present.clip(1e-300)).round(3).tolist())
        for node, (above, present) in sorted(by_node.items())
        if len(at_node[node])
    }


def _columns(block: Block, positions: np.ndarray) -> Iterator[np.ndarray]:
    """Copied a few at a time, since reading one column of a wide block reads its neighbours too."""
    for band in np.array_split(positions, math.ceil(len(positions) * len(block) / BAND_CELLS)):
        yield from np.ascontiguousarray(block.values.take(band, axis=1).T)


def _thinned(block: Block, n_rows: float) -> Block:
    step = math.ceil(len(block) / n_rows)
    return block.take(np.arange(0, len(block), step)) if step > 1 else block


def _gain_by_feature(tree: BinnedTree, data: TrainingData) -> dict[int, np.ndarray]:
    """Each feature's best gain at each node, for variable importance.

    The grower's come from all rows. For cuts that the search placed, they come from the sample.
    """
    gain_by_feature, block = dict(tree.gain_by_feature), data.block
    if unknown := [node for node in tree.cuts if node not in gain_by_feature]:
        block = _thinned(block, few_rows(len(block.bins)))
        at_node = block.route(tree.cuts)
        for node in unknown:
            histogram = bin_sums(block, at_node[node], block.histogram_values[at_node[node]])
            splitter = Splitter(histogram, data.rows.criterion, 0.0)
            if (best := splitter.best()) and (own := splitter.gain_of(tree.cuts[node])) > 0:
                gain_by_feature[node] = best.gain_by_feature * (best.gain / own)
    return gain_by_feature
