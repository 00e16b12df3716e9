"""Text columns that hold ordered answers, and the levels of each. Runs on the driver."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.model.columns import Column
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.features import Feature
from aamrt_spark.model.targets import Target
from aamrt_spark.prepare.answers import is_in_plain_words, is_no_answer, places_of
from aamrt_spark.prepare.codes import names_a_code, names_a_kind

_MOST_LABELS = 40
_STRAY, _ALL_STRAYS = 0.01, 0.03  # of the rows: labels that may lie off the scale, as typos do
_FEWEST_LEVELS = 3


def find_scales(columns: Sequence[Column], keeps_placeholders: set[str]) -> dict[str, Feature]:
    """Ordinal features, by name. Questions on one scale share their levels, used or not."""
    own = [f for c in columns if (f := _answers(c, c.feature.name in keeps_placeholders))]
    lists = {frozenset(map(str, feature.categories)) for feature in own}
    shared = {
        labels: places_of(sorted(labels.union(*(o for o in lists if len(o & labels) > 1))))
        or places_of(sorted(labels))
        or {}
        for labels in lists
    }
    scales = {}
    for feature in own:
        places = shared[frozenset(map(str, feature.categories))]
        if len(set(places.values())) >= _FEWEST_LEVELS:
            levels = tuple(sorted(places, key=places.__getitem__))
            scales[feature.name] = replace(feature, kind="ordinal", categories=levels)
    return scales


def _answers(column: Column, keeps_placeholders: bool) -> Feature | None:
    """With the labels that lie on a scale as its categories, in any order."""
    feature, counted = (
        column.feature,
        pc.value_counts(column.array.filter(pa.array(~column.missing))),
    )
    if not 1 < len(counted) <= _MOST_LABELS:
        return None
    counts = dict(sorted((each["values"], each["counts"]) for each in counted.to_pylist()))
    unanswered = () if keeps_placeholders else tuple(filter(is_no_answer, counts))
    counts = {label: count for label, count in counts.items() if label not in unanswered}
    n_rows, fewest = sum(counts.values()), fewest_rows(len(column.array))
    labels = [label for label, count in counts.items() if count >= max(_STRAY * n_rows, fewest)]
    for label in sorted(counts, key=lambda label: -counts[label]):
        if label not in labels:
            may_be_stored = counts[label] >= fewest or is_in_plain_words(label, labels)
            labels += [label] if may_be_stored and places_of([*labels, label]) else []
    if not places_of(labels) or sum(counts[label] for label in labels) < (1 - _ALL_STRAYS) * n_rows:
        return None
    if not any(c.isalpha() or c in "+<>-\u2013" for label in labels for c in label):
        # Bare numbers that were left as text are codes, unless they are all a rating's points.
        are_points = all(label.strip() in map(str, range(11)) for label in counts)
        if not are_points or names_a_code(feature.name) or names_a_kind(feature.name):
            return None
    placeholders = (*feature.placeholders, *unanswered)
    return replace(feature, categories=tuple(labels), placeholders=placeholders)


def spaced(feature: Feature, places: Sequence[float] | None = None) -> Target:
    """An ordinal's target, with its levels at these places or at those that their labels give."""
    levels = feature.categories
    if places is None and feature.type == "string":
        found = places_of(list(map(str, levels)))
        places = (found and [found[str(level)] for level in levels]) or None
    if not places or list(places) != sorted(places) or places[0] == places[-1]:
        return Target(feature)
    if len({b - a for a, b in pairwise(places)}) == 1:
        return Target(feature)
    knots = tuple((i + 0.5) / len(levels) for i in range(len(levels)))
    ranks = tuple((place - places[0]) / (places[-1] - places[0]) for place in places)
    return Target(feature, knots=knots, ranks=ranks)
