"""Columns and scores in a model's document."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from typing import Any

from aamrt_spark.model.document.values import as_text, as_value, as_word, each, of_type, require
from aamrt_spark.model.features import MAX_POINTS, MAX_TERMS, ColumnType, Feature, Kind, Term
from aamrt_spark.model.scores import extent, score_of

_MOST_POINTS = 10**6  # of one term, so that every engine adds them exactly


def as_entry(holder: Any) -> dict[str, Any]:
    """A column, or a dataclass that has some. Only a score has terms."""
    return asdict(holder, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "terms"})


def read_feature(entry: Any) -> Feature:
    kind = as_word(entry["type"], ColumnType)
    categories, placeholders = (
        each(partial(as_value, kind=kind), entry[name]) for name in ("categories", "placeholders")
    )
    name = as_text(entry["name"])
    feature = Feature(name, kind, as_word(entry["kind"], Kind), categories, placeholders)
    unordered = feature.kind == "quantitative" and kind in ("string", "boolean")
    require(not unordered, f"column {feature.name!r} cannot be quantitative")
    return feature


def write_scores(scores: Sequence[Feature]) -> dict[str, Any]:
    written = [
        {"name": score.name, "terms": [vars(t) | {"feature": t.feature.name} for t in score.terms]}
        for score in scores
    ]
    return {"scores": written} if written else {}


def read_scores(entries: Any, columns: Sequence[Feature]) -> tuple[Feature, ...]:
    by_name = {feature.name: feature for feature in columns}

    def read(entry: Any) -> Feature:
        terms = each(lambda term: _read_term(term, by_name[term["feature"]]), entry["terms"])
        score = score_of(as_text(entry["name"]), terms)
        least, most = extent(score)
        is_sound = 0 < len(terms) <= MAX_TERMS and most - least <= MAX_POINTS
        require(is_sound, f"the score {score.name!r} is impossible")
        return score

    scores = each(read, entries)
    names = {*by_name, *(score.name for score in scores)}
    require(len(names) == len(by_name) + len(scores), "a score has another's name")
    return scores


def _read_term(entry: Any, feature: Feature) -> Term:
    levels: Any = each(partial(as_value, kind=feature.type), entry["levels"])
    points = each(partial(of_type, int), entry["points"])
    term = Term(feature, levels, points, of_type(int, entry["otherwise"]))
    is_sound = 0 < len(set(levels)) == len(levels) == len(points) - term.has_bands
    is_sound &= not term.has_bands or all(low < high for low, high in pairwise(levels))
    is_sound &= all(abs(each) <= _MOST_POINTS for each in (*points, term.otherwise))
    require(is_sound, f"the points for {feature.name!r} are impossible")
    return term
