"""The scores that a fit finds, named, as further features of its plan."""

from collections.abc import Sequence
from dataclasses import replace

from aamrt_spark.binning.bins import score_bins
from aamrt_spark.learn.scores.binned import with_scores
from aamrt_spark.learn.scores.finding import found_scores
from aamrt_spark.learn.scores.naming import name_for
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.scores import score_of
from aamrt_spark.prepare.planning import Plan
from aamrt_spark.prepare.scores import MARGIN
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.tree.rows import RowsInMemory


def with_found_scores(plan: Plan, selection: Selection, columns: Sequence[str]) -> Plan:
    """No score gets the name of one of the table's `columns`."""
    rows, taken, found = (
        RowsInMemory(plan.sample, plan.criterion),
        {*map(str.casefold, columns)},
        [],
    )
    features = [f for f in selection.features if f.type not in TIME_TYPES]  # which would go stale
    for terms in found_scores(rows, features, selection.has_themes):
        name = name_for([t.feature.name for t in terms], [f.name for f in features], taken)
        taken.add(name.casefold())
        found.append(score_bins(score_of(name, terms), MARGIN))
    rows = with_scores(rows, found)
    return replace(plan, sample=rows.block, criterion=rows.criterion)
