"""The scores that a fit starts with: an earlier model's, and those that the user has declared."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aamrt_spark.binning.bins import ThresholdBins, score_bins
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import MAX_POINTS, TIME_TYPES, Feature, Term, Value, find_columns
from aamrt_spark.model.scores import extent, points_of, score_of, with_levels
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.prepare.terms import is_flag, terms_of, weighted

MARGIN = 0.05  # of the best column's gain, by which that of a score that a fit found must be higher
_OPPOSED = -0.1  # a scale that correlates so with the others is worded the other way round


def given_scores(selection: Selection, table: pa.Table) -> Iterator[ThresholdBins]:
    """`table` is the sample."""
    settings, known = selection.settings, selection.known
    features = {f.name: f for f in (*selection.compared, *selection.features)}

    def column(name: str) -> Column:
        (own,) = find_columns([name], list(features))
        return Column(features[own], table.column(own))

    # A score that the user has declared otherwise is made anew.
    kept = [score for score in known.scores if score in known.stale or settings.allows(score)]
    for score in kept:
        terms = (_as_known(term, column(term.feature.name)) for term in score.terms)
        margin = 0.0 if settings.score_named(score.name) else MARGIN
        yield score_bins(score_of(score.name, terms), math.inf if score in known.stale else margin)
    for name, columns in settings.declared_scores.items():
        is_allowed = not settings.split_on or name in (*settings.split_on, settings.first_split)
        if is_allowed and name.casefold() not in (score.name.casefold() for score in kept):
            yield score_bins(_declared(name, list(map(column, columns))))


def _as_known(term: Term, column: Column) -> Term:
    """In the table's own spelling and type."""
    term = replace(term, feature=column.feature)
    if term.has_bands:
        return with_levels(term, list(map(column.rounded_down, term.levels)))
    points = dict(zip(term.levels, term.points, strict=True))
    levels = tuple(value for value in column.feature.categories if value in points)
    return replace(term, levels=levels, points=tuple(map(points.__getitem__, levels)))


def _declared(name: str, columns: Sequence[Column]) -> Feature:
    terms, firsts = [_term(name, column) for column in columns], dict[tuple[Value, ...], Term]()
    for i, term in enumerate(terms):
        if term.feature.kind == "nominal":  # of the same two words, the same one counts
            terms[i] = replace(
                firsts.setdefault(term.feature.categories, term), feature=term.feature
            )
    points = np.array([points_of(*pair) for pair in zip(terms, columns, strict=True)], float)
    score = score_of(name, map(weighted, terms, _signs(terms, points)))
    if (width := np.ptp(extent(score))) > MAX_POINTS:
        raise AamrtError(
            f"The score {name!r} would span {width:,} points, and the limit is {MAX_POINTS:,}. "
            "Give it fewer columns."
        )
    return score


def _term(score: str, column: Column) -> Term:
    feature = column.feature
    if feature.kind == "nominal" and len(feature.categories) > 2:
        raise AamrtError(
            f"The score {score!r} cannot add up {feature.name!r}, whose categories, such as "
            f"{feature.categories[0]!r}, have no order. List them in ordinal, or leave it out."
        )
    if feature.type in TIME_TYPES:
        raise AamrtError(
            f"The score {score!r} cannot add up {feature.name!r}, whose bands of dates would go "
            "stale. Give it an age in days instead."
        )
    if not (terms := terms_of(column, is_declared=True)):
        raise AamrtError(
            f"The score {score!r} cannot add up {feature.name!r}, which has the same value, or "
            "none, in every sampled row. Leave it out."
        )
    return terms[0]


def _signs(terms: Sequence[Term], points: np.ndarray) -> list[int]:
    """A scale that runs against most others is reversed. A count of flags stays a count."""
    points = points - points.mean(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-9)
    signs = np.sign(np.linalg.eigh(points @ points.T)[1][:, -1].round(9))
    signs *= np.sign(signs.sum()) or signs[0] or 1
    others = signs @ points - signs[:, None] * points
    against = (points * others).sum(axis=1) < _OPPOSED * np.linalg.norm(others, axis=1)
    return [
        -1 if a and not is_flag(t) else 1 for a, t in zip(against & (signs < 0), terms, strict=True)
    ]
