"""Adopting segments that a company already has: their explanation, as a model of clusters."""

from dataclasses import replace

from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.revision.inheritance import known_from
from aamrt_spark.learn.revision.recount import recount
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.settings import SEGMENTER, Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.training import TrainingData

_SHARED = (
    "features", "nominal", "ordinal", "row_weights", "values", "describe", "display_names",
    "max_bins", "max_categories", "sample_size", "memory_mb", "cache", "seed",
)  # fmt: skip


def with_adopted(backend: Backend, explanation: Fit, settings: Settings, progress: Progress) -> Fit:
    """The explanation, with its largest tree measured as `Segmenter` would measure its own.

    That takes a scan now, so that adopting it later needs no table, and no column of labels.
    """
    shared = {name: getattr(settings, name) for name in _SHARED}
    own = replace(SEGMENTER, exclude=[*settings.exclude, *settings.predicted], **shared)
    tree = explanation.larger_tree or explanation.tree
    start = replace(explanation, tree=tree, names=tuple(map(str, tree.cluster_ids)))

    def work(data: TrainingData, selection: Selection) -> Fit:
        rules = Rules.of(start, data.block.encoding)
        return recount(data, selection, start, rules, rules).fit

    try:
        fit = on_rows(backend, own, work, progress, known_from(start, backend.names, False))
    except AamrtError:  # columns that a clustering refuses can still explain labels
        return explanation
    effort = replace(explanation.effort, scans=explanation.effort.scans + fit.effort.scans)
    return replace(
        explanation, effort=effort, adopted=replace(fit, lineage=None, names=start.names)
    )
