"""Check a classification tree against a table's known classes, in one scan."""

import numpy as np
import pandas as pd

from aamrt_spark.evaluate.crossing import Crossing, cross_request
from aamrt_spark.evaluate.partition import column_named, row_weights_if_any, weights_notes
from aamrt_spark.evaluate.results import Evaluation
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rarer_class import rarer_class_of
from aamrt_spark.model.scoring import Scorer
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.encoding import Encoding
from aamrt_spark.stats.expressions import Cluster, Label
from aamrt_spark.stats.requests import MomentsRequest, SummaryRequest
from aamrt_spark.stats.scheduler import Scheduler


def evaluate_classifier(backend: Backend, fit: Fit, truth: str) -> Evaluation:
    """The groups of the result are the leaves that hold rows, by their printed numbers."""
    tree, scorer = fit.tree, Scorer(fit)
    (output,) = scorer.outputs.values()
    key, known = Cluster(tree.subtree(tree.splits)), Label(column_named(backend, "truth", truth))
    weights = row_weights_if_any(backend, fit)
    requests = [MomentsRequest([key], ()), cross_request(key, known, weights)]
    scheduler = Scheduler(backend, Encoding(row_weights=weights))
    sizes, by_class, *summaries = scheduler.answer([*requests, *[SummaryRequest()] * bool(weights)])
    found = np.flatnonzero(sizes.n_rows).tolist()
    crossing = Crossing.of(known, by_class, found, all(s.whole_weights for s in summaries))
    if not set(crossing.classes) & set(output.classes):
        raise AamrtError(
            f"No row has one of the tree's classes, {listing(output.classes)}, in {known.name!r}. "
            "Name the column that has them as truth."
        )

    predictions = scorer.leaf_values(output)
    leaves = pd.DataFrame({"leaf": [tree.leaves[position] for position in found]})
    leaves["prediction"] = [predictions[leaf] for leaf in leaves["leaf"]]
    leaves["rows"] = sizes.n_rows[found]
    leaves["share"] = sizes.weights[found] / sizes.weights.sum()
    cross = pd.DataFrame(crossing.counts, columns=pd.Index(crossing.classes, name=known.name))
    cross = cross.groupby(leaves["prediction"]).sum()
    right = cross.to_numpy()[[[p == value for value in crossing.classes] for p in cross.index]]
    accuracy = {"accuracy": (right.sum() / crossing.counts.sum(), crossing.n_compared, False)}

    notes = [f"The baseline is the accuracy of always predicting {crossing.commonest}."]
    if rarer := rarer_class_of(fit):
        rates, note = crossing.rates(rarer)
        leaves, notes = leaves.join(rates), [*notes, note]
    n_rows = int(sizes.n_rows.sum())
    if unknown := n_rows - crossing.n_compared:
        notes.append(f"Rows with no {known.name!r} are not compared with it: {unknown:,} of them.")
    if others := [value for value in crossing.classes if value not in output.classes]:
        notes.append(f"The tree has no class {listing(others)}, so those rows count as wrong.")
    return Evaluation.of(
        accuracy,
        n_rows=n_rows,
        n_unassigned=0,
        clusters=leaves.set_index("leaf"),
        cross_table=cross,
        notes=(*notes, *weights_notes(fit, weights)),
        baseline=crossing.baseline,
    )
