"""Putting a model together from the trees that a learner found."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.block import Block
from aamrt_spark.backends.executor.kernels import bin_sums
from aamrt_spark.learn import diagnosis
from aamrt_spark.model.fit import Effort, Fit, SizeChoice
from aamrt_spark.model.tree import ROOT
from aamrt_spark.prepare.quantiles import median
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.tree.binned_tree import BinnedTree
from aamrt_spark.tree.splitter import Splitter
from aamrt_spark.tree.training import TrainingData

_GAIN_SAMPLE_CELLS = 400_000
_MIN_GAIN_SAMPLE_ROWS = 5000
_ROWS_FOR_NAMES = 20_000


def build_fit(
    data: TrainingData,
    selection: Selection,
    tree: BinnedTree,
    larger: BinnedTree | None = None,
    choice: SizeChoice | None = None,
    notes: Sequence[str] = (),
) -> Fit:
    criterion, settings = data.rows.criterion, selection.settings
    gain_by_feature = _gain_by_feature(larger or tree, data)
    constant_notes = diagnosis.constant_columns(
        criterion, criterion.error(tree.moments[ROOT]), settings
    )
    return Fit(
        selection.features,
        criterion.targets,
        replace(tree, gain_by_feature=gain_by_feature).tree(criterion),
        replace(larger, gain_by_feature=gain_by_feature).tree(criterion) if larger else None,
        size_choice=choice,
        effort=Effort(selection.scans + data.rows.scans, tree.shortfall, len(data.block)),
        notes=(*selection.notes, *notes, *constant_notes),
        settings=settings.recorded(),
        task=selection.task,
        sampled_missing=tuple(selection.missing_shares[f.name] for f in selection.features),
        decisions=selection.decisions,
        sampled_above=_sampled_above(larger or tree, data) if settings.clusters else {},
    )


def _sampled_above(tree: BinnedTree, data: TrainingData) -> dict[int, tuple[float, ...]]:
    block, criterion = _thinned(data.block, _ROWS_FOR_NAMES), data.rows.criterion
    encoding = criterion.encoding
    first = np.searchsorted(encoding.owners, np.arange(len(encoding.targets)))
    present = criterion.present(block.values)[:, first] * block.row_weights[:, None]
    channels = zip(criterion.targets, block.values[:, 1 + first].T, strict=True)
    values = np.column_stack([t.own_units(c) if t.is_transformed else c for t, c in channels])
    means = (present / present.sum(axis=0).clip(1e-300) * values).sum(axis=0)
    medians = np.array(
        [
            median(v[w > 0], w[w > 0]) if w.any() else 0
            for v, w in zip(values.T, present.T, strict=True)
        ]
    )
    # A much-repeated median, such as 0, is low if the mean in its own units lies above it.
    above = present * np.where(medians > means, values >= medians, values > medians)
    return {
        node: tuple(
            (above[rows].sum(axis=0) / present[rows].sum(axis=0).clip(1e-300)).round(3).tolist()
        )
        for node, rows in sorted(block.route(tree.cuts).items())
        if len(rows)
    }


def _thinned(block: Block, n_rows: float) -> Block:
    return block.take(np.arange(0, len(block), math.ceil(len(block) / n_rows)))


def _gain_by_feature(tree: BinnedTree, data: TrainingData) -> dict[int, np.ndarray]:
    """Each feature's best gain at each node, for variable importance.

    The grower's come from all rows. For cuts that the search placed, they come from the sample.
    """
    gain_by_feature, block = dict(tree.gain_by_feature), data.block
    if unknown := [node for node in tree.cuts if node not in gain_by_feature]:
        block = _thinned(block, max(_MIN_GAIN_SAMPLE_ROWS, _GAIN_SAMPLE_CELLS / len(block.bins)))
        at_node = block.route(tree.cuts)
        for node in unknown:
            histogram = bin_sums(block, at_node[node], block.histogram_values[at_node[node]])
            splitter = Splitter(histogram, data.rows.criterion, 0.0)
            if (best := splitter.best()) and (own := splitter.gain_of(tree.cuts[node])) > 0:
                gain_by_feature[node] = best.gain_by_feature * (best.gain / own)
    return gain_by_feature
