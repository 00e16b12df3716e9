"""Adding up a score's points, for a batch of rows. Runs on the driver and on executors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import Feature, Term, Value

SCORE_SUFFIX = " score"  # ends the name of one that a fit finds


def score_of(name: str, terms: Iterable[Term]) -> Feature:
    return Feature(name, "integer", terms=tuple(terms))


def extent(score: Feature) -> tuple[int, int]:
    """The least total that a row can have, and the greatest."""
    every = [(*term.points, term.otherwise) for term in score.terms]
    return sum(map(min, every)), sum(map(max, every))


def with_levels(term: Term, levels: Sequence[Value]) -> Term:
    """With its bands ending at these. One that would be empty is dropped."""
    kept = [i for i, level in enumerate(levels) if not i or level != levels[i - 1]]
    points = (*(term.points[i] for i in kept), term.points[-1])
    return replace(term, levels=tuple(levels[i] for i in kept), points=points)


def added_up(score: Feature, column_of: Callable[[Feature], Column]) -> Column:
    totals = sum(points_of(term, column_of(term.feature)) for term in score.terms)
    return Column(score, pa.array(totals, pa.int64()))


def column_in(table: pa.Table, feature: Feature) -> Column:
    """A column or a score, of a table that spells the names as the feature does."""
    if feature.terms:
        return added_up(feature, lambda own: column_in(table, own))
    return Column(feature, table.column(feature.name))


def points_of(term: Term, column: Column) -> np.ndarray:
    if term.has_bands:
        places = np.zeros(len(column.array), np.int16)
        for level in term.levels:
            places += ~column.at_most(level, slice(None))
    else:
        places = column.codes(term.levels)
    return np.take([*term.points, term.otherwise], np.where(column.missing, -1, places))
