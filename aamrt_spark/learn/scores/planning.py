"""The scores that a fit finds, named, as further features of its plan."""

from collections.abc import Sequence
from dataclasses import replace

from aamrt_spark.binning.bins import score_bins
from aamrt_spark.learn.scores.binned import with_scores
from aamrt_spark.learn.scores.finding import found_scores
from aamrt_spark.learn.scores.naming import name_for
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.scores import score_of
from aamrt_spark.prepare.planning import Plan
from aamrt_spark.prepare.scores import MARGIN
from aamrt_spark.prepare.selection import ColumnProfile, Selection
from aamrt_spark.tree.rows import RowsInMemory


def with_found_scores(plan: Plan, selection: Selection, columns: Sequence[str]) -> Plan:
    """No score gets the name of one of the table's `columns`."""
    rows, taken, found = (
        RowsInMemory(plan.sample, plan.criterion),
        {*map(str.casefold, columns)},
        [],
    )
    features = [feature for feature in selection.features if _may_add(feature, selection)]
    for terms in found_scores(rows, features, selection.has_themes):
        name = name_for([t.feature.name for t in terms], [f.name for f in features], taken)
        taken.add(name.casefold())
        found.append(score_bins(score_of(name, terms), MARGIN))
    rows = with_scores(rows, found)
    return replace(plan, sample=rows.block, criterion=rows.criterion)


def _may_add(feature: Feature, selection: Selection) -> bool:
    """Bands of dates would go stale, and a clock, or a category's dummy, has no more or less."""
    profile = selection.profiles.get(feature.name, ColumnProfile())
    is_timed = profile.placed and (profile.placed.is_clock or feature.kind == "quantitative")
    return not (feature.type in TIME_TYPES or is_timed or profile.part_of)
