"""A score in words, so that a person can add it up by hand."""

import math
from typing import NamedTuple

from aamrt_spark.model.features import Feature, Term
from aamrt_spark.model.scores import extent
from aamrt_spark.report.words import in_prose, plain, value_text

_MOST_NAMED = 4
_ROUNDING = "A value beyond its range counts as the nearer end, and a fraction is rounded up."


class Scorecard(NamedTuple):
    """Each of the `lines` has some columns, and the points that each of them adds."""

    title: str
    lines: list[tuple[str, str]]


def scorecard(score: Feature) -> Scorecard:
    alike: dict[str, list[str]] = {}
    for term in score.terms:
        alike.setdefault(_points(term), []).append(plain(term.feature.name))
    least, most = extent(score)
    title = f"{plain(score.name)}, from {least} to {most}, adds up these points for each column"
    return Scorecard(title, [(", ".join(names), points) for points, names in alike.items()])


def in_a_line(score: Feature) -> str:
    """Without the points."""
    names, (least, most) = [plain(term.feature.name) for term in score.terms], extent(score)
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return f"{plain(score.name)}, from {least} to {most}, adds up points for {in_prose(names)}."


def footnotes(scores: tuple[Feature, ...]) -> list[str]:
    return [_ROUNDING] * any(term.slope for score in scores for term in score.terms)


def _points(term: Term) -> str:
    levels, points, otherwise = list(map(value_text, term.levels)), term.points, term.otherwise
    if not term.has_bands:
        listed = [f"{p} for {v}" for p, v in zip(points, levels, strict=True) if p != otherwise]
        return ", ".join([*listed, f"{otherwise} for any other value or none"])
    if len(points) == 2 and points[0] == otherwise:
        return f"{points[1]} if above {levels[0]}, or else {otherwise}"
    if len(points) == 2 and points[1] == otherwise:
        return f"{points[0]} if at most {levels[0]}, or else {otherwise}"
    if term.slope:
        return f"{_formula(term)}; {otherwise} if missing"
    bands = (f"{p} up to {level}" for p, level in zip(points, levels, strict=False))
    return f"{', '.join(bands)}, {points[-1]} above that; {otherwise} if missing"


def _formula(term: Term) -> str:
    """Such as "7 - its value (1 to 6)"."""
    low, slope = math.floor(term.levels[0]), term.slope  # type: ignore[arg-type]
    start, times = term.points[0] - slope * low, f"{abs(slope)} x " * (abs(slope) > 1)
    lead = f"{start} {'+' if slope > 0 else '-'} " if start or slope < 0 else ""
    return f"{lead}{times}its value ({low} to {low + len(term.levels)})"
