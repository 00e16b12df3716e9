"""Suggested names, such as "high balance, few purchases", from what sets each cluster apart."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Between, standalone_rule
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.traits import Trait, traits_of_fit

ALL_ROWS = "all rows"
_MIN_CONTRAST = 0.4  # standard deviations from the other clusters
_EXTREME = 3.0
_RULE_WEIGHT = 2.0  # how much more a column counts if it defines the cluster
_LONGEST_WORDS = 40


def suggested_names(fit: Fit, taken: Container[str] = ()) -> tuple[str, ...]:
    """One per cluster. They differ from each other, and from those `taken`."""
    ids = fit.tree.cluster_ids
    if len(ids) == 1 and ALL_ROWS not in taken:
        return (ALL_ROWS,)
    by_column = [list(same) for _, same in groupby(traits_of_fit(fit), lambda t: t.feature)]
    sizes = [node.size for node in cluster_nodes(fit.tree, fit.targets)]
    phrases = [
        _phrases(fit, by_column, position, size, fit.tree.members[cluster])
        for position, (cluster, size) in enumerate(zip(ids, sizes, strict=True))
    ]
    names = [", ".join(own[:2]) or "typical" for own in phrases]
    said = Counter((name, p) for name, own in zip(names, phrases, strict=True) for p in own[2:])
    longer = [
        ", ".join([name, *sorted(own[2:], key=lambda phrase: said[name, phrase])[:1]])
        for name, own in zip(names, phrases, strict=True)
    ]
    numbered = [f"{name} ({cluster})" for name, cluster in zip(names, ids, strict=True)]
    for others in (longer, numbered):
        counts, pairs = Counter(names), zip(names, others, strict=True)
        names = [other if counts[name] > 1 or name in taken else name for name, other in pairs]
    return tuple(names)


def with_inherited_names(fit: Fit, inherited: Mapping[int, str], taken: Container[str]) -> Fit:
    suggested = zip(fit.tree.cluster_ids, suggested_names(fit, taken), strict=True)
    return replace(fit, names=tuple(inherited.get(cluster, name) for cluster, name in suggested))


def _phrases(
    fit: Fit,
    by_column: Sequence[Sequence[Trait]],
    position: int,
    size: float,
    leaves: Sequence[int],
) -> list[str]:
    """Phrases that describe a cluster, the most distinctive first."""
    largest = max(leaves, key=lambda leaf: fit.tree.nodes[leaf].size)
    tests = {c.feature.name: c for c in standalone_rule(fit.tree, largest).conditions}
    # A large cluster is near the mean of all rows because it dominates that mean.
    of_others = max(1 - size / fit.tree.nodes[ROOT].size, 1e-9)
    scored = []
    for traits in by_column:
        feature = traits[0].feature
        test = tests.get(feature.name)
        contrast, phrase = max(_phrase(trait, traits, position) for trait in traits)
        is_band = isinstance(test, Between) and None not in (test.above, test.at_most)
        if is_band and contrast < 1 and feature.type not in TIME_TYPES:
            scored.append(
                (_RULE_WEIGHT * _MIN_CONTRAST, f"mid {_words(feature.name)}", feature.name)
            )
        elif contrast / of_others >= _MIN_CONTRAST:
            scored.append(
                (contrast / of_others * (_RULE_WEIGHT if test else 1), phrase, feature.name)
            )
    phrases: list[str] = []
    said: set[str] = set()
    for _, phrase, column in sorted(scored, key=lambda each: -round(each[0], 6)):
        # Columns whose names share a word mostly say the same thing.
        words = set(re.findall(r"[^\W\d]{4,}", _words(column).lower()))
        if column in tests or said.isdisjoint(words):
            phrases.append(phrase)
            said |= words
    return phrases


def _phrase(trait: Trait, of_column: Sequence[Trait], position: int) -> tuple[float, str]:
    """The cluster's standardised difference from all rows (0 if misleading), and its phrase."""
    name, contrast = _words(trait.feature.name), float(trait.contrasts[position])
    value = trait.values[position]
    if trait.statistic == "missing":
        return contrast * (value > 0.5), f"{name} missing"
    if isinstance(trait.category, bool):
        return contrast * (value > 0.6), name if trait.category else f"not {name}"
    if trait.category is not None:
        category = _text(str(trait.category)) or "blank"
        if contrast < 0:
            has_more_than_two = sum(other.category is not None for other in of_column) > 2
            return -contrast / 2 * (value < 0.02 and has_more_than_two), f"{name} not {category}"
        return contrast * (value > 0.6), f"{name} {category}"
    if trait.feature.kind == "ordinal":
        return abs(contrast), f"{name} {_text(str(trait.value(value)))}"
    if trait.feature.type in TIME_TYPES:
        words = ("early", "recent")
    elif trait.feature.type == "integer" and re.search("[^su]s$", name):
        words = ("few", "many")
    else:
        words = ("low", "high")
    return abs(contrast), f"{'very ' * (abs(contrast) > _EXTREME)}{words[contrast > 0]} {name}"


def _words(column: str) -> str:
    # A spreadsheet would take a name that begins with a sign for a formula.
    words = _text(column.replace("_", " ")).lstrip("=+-@ ") or "column"
    return words.lower() if words.isupper() or words.istitle() else words


def _text(text: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= _LONGEST_WORDS else text[: _LONGEST_WORDS - 3] + "..."
