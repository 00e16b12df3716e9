"""The scores that a fit finds, named, as further features of its rows."""

from dataclasses import replace

from aamrt_spark.binning.bins import score_bins
from aamrt_spark.guides.groups import Groups
from aamrt_spark.learn.scores.binned import block_with, rows_with
from aamrt_spark.learn.scores.finding import found_scores
from aamrt_spark.learn.scores.naming import name_for
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.scores import score_of
from aamrt_spark.prepare.scores import MARGIN
from aamrt_spark.prepare.selection import ColumnProfile, Selection
from aamrt_spark.tree.training import TrainingData


def with_found_scores(
    data: TrainingData, groups: Groups | None, selection: Selection
) -> tuple[TrainingData, Groups | None]:
    """The same two if there are none. No row has been scanned yet."""
    taken = set(map(str.casefold, [*selection.sample.column_names, *selection.settings.unfitted]))
    features, found = [f for f in selection.features if _may_add(f, selection)], []
    for terms in found_scores(data.sample, features, selection.has_themes):
        name = name_for([t.feature.name for t in terms], [f.name for f in features], taken)
        taken.add(name.casefold())
        in_order = sorted(terms, key=lambda term: features.index(term.feature))
        found.append(score_bins(score_of(name, in_order), MARGIN))
    if not found:
        return data, groups
    if groups:
        sample = replace(groups.sample, block=block_with(groups.sample.block, found))
        groups = replace(groups, sample=sample)
    return replace(data, rows=data.rows.with_sample(rows_with(data.sample, found))), groups


def _may_add(feature: Feature, selection: Selection) -> bool:
    """Bands of dates would go stale, and a clock, or a category's dummy, has no more or less."""
    profile = selection.profiles.get(feature.name, ColumnProfile())
    is_timed = profile.placed and (profile.placed.is_clock or feature.kind == "quantitative")
    return not (feature.type in TIME_TYPES or is_timed or profile.part_of)
