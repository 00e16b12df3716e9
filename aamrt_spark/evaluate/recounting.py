"""A model with another table's figures in its nodes, so that a report speaks of one table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.evaluate.lifting import with_outcome_of
from aamrt_spark.evaluate.partition import has_outcome, row_weights_of
from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import read_columns
from aamrt_spark.model.tree import ROOT, Tree
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Cluster
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.scheduler import Scheduler
from aamrt_spark.tree.binned_tree import node_of, sum_upwards


def recounted(backend: Backend, fit: Fit, sample: pa.Table) -> Fit:
    """A copy to describe and draw, without what was found on the fitted rows.

    The rules, names and scales stay. Unlike a fit's, a node may have no rows.
    """
    tree, space = fit.tree, Space(fit.targets, backend.names, row_weights_of(backend, fit))
    request = MomentsRequest([Cluster(tree.subtree(tree.splits))])
    (found,) = Scheduler(backend, space.encoding).answer([request])
    space.refuse_overflow(found.squares)
    moments = sum_upwards({leaf: found.group(i) for i, leaf in enumerate(tree.leaves)}, tree.splits)
    if not moments[ROOT].n_rows:
        raise AamrtError("Every row has the weight 0, which leaves none to report. Check them.")
    criterion = space.criterion
    nodes = {
        n: replace(node_of(moments[n], criterion), split=old.split, cluster=old.cluster)
        for n, old in tree.nodes.items()
    }
    errors = criterion.channel_errors(moments[ROOT]) * criterion.factors
    shares = np.bincount(space.encoding.owners, errors) / (errors.sum() or 1)
    outcome = fit.outcome and replace(fit.outcome, nodes={})
    return Fit(
        fit.features,
        tuple(
            replace(target, pooled=target.is_nominal, share=share)
            for target, share in zip(fit.targets, shares.tolist(), strict=True)
        ),
        Tree(nodes),
        names=fit.names,
        notes=fit.notes,
        settings=fit.settings,
        sampled_missing=tuple(
            c.missing.mean() for c in read_columns(fit.features, sample).values()
        ),
        decisions=fit.decisions,
        guidance=fit.guidance,
        elements=fit.elements,
        reading=fit.reading,
        events=fit.events,
        scores=fit.scores,
        outcome=with_outcome_of(backend, fit).outcome
        if has_outcome(backend.names, fit)
        else outcome,
    )
