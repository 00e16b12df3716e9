"""A model's outcome, counted on another table."""

import warnings
from dataclasses import replace

import numpy as np

from aamrt_spark.backends import LocalBackend
from aamrt_spark.evaluate.partition import row_weights_if_any
from aamrt_spark.learn.outcome.counting import counted
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.findings import Finding
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import Tree
from aamrt_spark.numeric.encoder import encode
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.outcome import as_recorded, infinite_outcome
from aamrt_spark.prepare.scaling import outcome_target
from aamrt_spark.report.columns import cautions
from aamrt_spark.sampling.draw import draw_sample
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Cluster
from aamrt_spark.stats.requests import MomentsRequest, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler
from aamrt_spark.tree.binned_tree import sum_upwards


def with_outcome_of(backend: Backend, fit: Fit) -> Fit:
    """The fit with this table's outcome, and its rows in each node. Takes a sample and a scan."""
    assert fit.outcome
    (name,), tree = find_columns([fit.outcome.column], backend.names), fit.tree
    if not (kind := backend.type_of(name)):
        raise AamrtError(f"The outcome {name!r} is not numbers, text or booleans. Convert it.")
    row_weights = row_weights_if_any(backend, fit)
    names = find_columns(
        (f.name for f in filter(None, [*tree.features, row_weights])), backend.names
    )
    sample = draw_sample(backend, [*dict.fromkeys([name, *names])], Settings.sample_size, 0)
    rows = LocalBackend(sample) if sample.num_rows == backend.count() else backend
    sample, weights = weighted_rows(sample, row_weights)
    outcome = as_recorded(Column(Feature(name, kind), sample.column(name)), fit.outcome)
    if outcome.has_strays:
        (note,) = cautions([Finding(name, "stray_answers", outcome.record.classes)])
        warnings.warn(note, AamrtWarning, stacklevel=2)
    target = outcome_target(Column(outcome.feature, sample.column(name)), weights)

    encoding = Encoding(targets=(target,), nullable=(0,), row_weights=row_weights)
    requests = MomentsRequest([Cluster(tree.subtree(tree.splits))]), SummaryRequest()
    found, summary = Scheduler(rows, encoding).answer(requests)
    if not np.isfinite(found.squares).all():
        raise infinite_outcome(name)
    moments = sum_upwards({leaf: found.group(i) for i, leaf in enumerate(tree.leaves)}, tree.splits)
    leaves = label_rows(tree, sample, {leaf: leaf for leaf in tree.leaves})
    at_node = {leaf: np.flatnonzero(leaves == leaf) for leaf in tree.leaves}
    for node in sorted(tree.splits, reverse=True):
        at_node[node] = np.concatenate([at_node[2 * node], at_node[2 * node + 1]])
    block = encode(replace(encoding, counts_rows=summary.whole_weights), sample)
    nodes = {
        n: replace(node, n_rows=moments[n].n_rows, weight=moments[n].weight)
        for n, node in tree.nodes.items()
    }
    return replace(fit, tree=Tree(nodes), outcome=counted(outcome, moments, block, at_node))
