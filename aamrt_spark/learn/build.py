"""Putting a model together from the trees that a learner found."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.backends.executor.kernels import bin_sums
from aamrt_spark.learn import diagnosis
from aamrt_spark.model.fit import Effort, Fit, SizeChoice
from aamrt_spark.model.tree import ROOT
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.tree.binned_tree import Grown
from aamrt_spark.tree.splitter import Splitter
from aamrt_spark.tree.training import Source

_RIVAL_CELLS = 400_000
_FEWEST_RIVAL_ROWS = 5000


def assembled(
    source: Source,
    selection: Selection,
    tree: Grown,
    larger: Grown | None = None,
    choice: SizeChoice | None = None,
    notes: Sequence[str] = (),
) -> Fit:
    criterion, settings = source.rows.criterion, selection.settings
    rivals = _rivals(larger or tree, source)
    idle = diagnosis.constant_columns(criterion, criterion.error(tree.moments[ROOT]), settings)
    return Fit(
        selection.features,
        criterion.targets,
        replace(tree, rivals=rivals).tree(criterion),
        replace(larger, rivals=rivals).tree(criterion) if larger else None,
        size_choice=choice,
        effort=Effort(selection.scans + source.rows.scans, tree.shortfall, len(source.block)),
        notes=(*selection.notes, *notes, *idle),
        settings=settings.recorded(),
        task=selection.task,
        sampled_gaps=selection.gaps,
    )


def _rivals(tree: Grown, source: Source) -> dict[int, np.ndarray]:
    """The grower knows them from all rows. For a cut that the search placed, the sample tells."""
    rivals, block = dict(tree.rivals), source.block
    if unknown := [node for node in tree.cuts if node not in rivals]:
        step = math.ceil(len(block) / max(_FEWEST_RIVAL_ROWS, _RIVAL_CELLS / len(block.bins)))
        block = block.take(np.arange(0, len(block), step))
        at_node = block.route(tree.cuts)
        for node in unknown:
            histogram = bin_sums(block, at_node[node], block.histogram_values[at_node[node]])
            splitter = Splitter(histogram, source.rows.criterion, 0.0)
            if (best := splitter.best()) and (own := splitter.gain_of(tree.cuts[node])) > 0:
                rivals[node] = best.rivals * (best.gain / own)
    return rivals
