"""A score as SQL: a CASE for each term's points, added up."""

from collections.abc import Callable

from aamrt_spark.model.features import Feature, Term, Value
from aamrt_spark.model.rules import Among, Between, Condition, IsMissing
from aamrt_spark.sql.dialect import Dialect

_TERMS_IN_A_PART = 30  # a long chain of additions is a deep one, and Trino compiles it as one
_PLUS = "\n      + "

Test = Callable[[Condition], str]


def total_sql(score: Feature, test: Test, dialect: Dialect) -> str:
    """In brackets. It is never NULL, and has no arithmetic but the sum of small whole numbers."""
    cases = [_points_sql(term, test) for term in score.terms]
    part = "TRY({})" if dialect.max_comparisons else "({})"
    parts = [
        part.format(_PLUS.join(cases[start : start + _TERMS_IN_A_PART]))
        for start in range(0, len(cases), _TERMS_IN_A_PART)
    ]
    return f"({_PLUS.join(parts)})" if parts[1:] else parts[0]


def _points_sql(term: Term, test: Test) -> str:
    branches, last = _bands(term) if term.has_bands else _categories(term)
    whens = "".join(f"WHEN {test(condition)} THEN {points} " for condition, points in branches)
    return f"CASE {whens}ELSE {last} END" if whens else str(last)


def _bands(term: Term) -> tuple[list[tuple[Condition, int]], int]:
    feature, (*lower, top), otherwise = term.feature, term.points, term.otherwise
    if lower == [otherwise]:
        return [(Between(feature, term.levels[0], None, False), top)], otherwise
    bare = Feature(feature.name, feature.type)  # whose placeholders the first branch has taken
    bands = (Between(bare, None, level, False) for level in term.levels)
    return [(IsMissing(feature), otherwise), *zip(bands, lower, strict=True)], top


def _categories(term: Term) -> tuple[list[tuple[Condition, int]], int]:
    by_points: dict[int, list[Value]] = {}
    for level, points in zip(term.levels, term.points, strict=True):
        by_points.setdefault(points, []).append(level)
    by_points.pop(term.otherwise, None)
    listed = by_points.items()
    return [(Among(term.feature, tuple(own), False), p) for p, own in listed], term.otherwise
