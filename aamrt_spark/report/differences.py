"""The few figures by which all segments are compared, the same for each and in one order."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.naming import named_columns
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.phrases import answer_of
from aamrt_spark.report.traits import NOTABLE, Trait, telling

_MOST_LINES = 10
_MARKED = 0.5  # standard deviations from all rows, for a column to get a further line


def compared(
    fit: Fit, traits: Sequence[Trait], n_lines: int, named_by: Fit | None = None
) -> list[Trait]:
    """Those of the rules' columns and the names', then the most telling, to make `n_lines`."""
    of_interest = {outcome.column.casefold(): outcome.category for outcome in outcomes_of(fit)}
    by_column: dict[str, list[Trait]] = {}
    for trait in telling(traits):
        name = trait.feature.name.casefold()
        if of_interest.get(name, trait.category) == trait.category:
            by_column.setdefault(name, []).append(trait)
    ranked = sorted(by_column, key=lambda name: -max(_spread(t) for t in by_column[name]))

    def stands_for(feature: Feature) -> str:
        """A profile has no figures of a score, so its most telling column does."""
        terms = {term.feature.name.casefold() for term in feature.terms}
        return next((name for name in ranked if name in terms), feature.name)

    tested = [stands_for(split.feature) for _, split in sorted(fit.tree.splits.items())]
    named = filter(None, chain(*zip_longest(*named_columns(named_by or fit))))
    wanted = dict.fromkeys(map(str.casefold, [*of_interest, *tested, *named]))
    first = [name for name in wanted if name in by_column][:_MOST_LINES]
    for most in (3, 2, 1):
        lines = [trait for name in first for trait in _lines(by_column[name], most)]
        if len(lines) < n_lines:  # with room for what the rules do not say
            break
    for name in (name for name in ranked if name not in first and len(lines) < n_lines):
        own = [t for t in by_column[name] if not any(_repeats(t, line) for line in lines)]
        if own and (max(t.strength for t in own) >= NOTABLE or not fit.tree.splits):
            lines += _lines(own, 1)
    return lines


def _repeats(trait: Trait, other: Trait) -> bool:
    """As several columns do that all say "no account" of the same rows."""
    return trait.is_share and np.allclose(trait.values, other.values, atol=0.02, equal_nan=True)


def _spread(trait: Trait) -> float:
    return float(np.abs(trait.contrasts).mean())


def _lines(traits: list[Trait], most: int) -> Iterator[Trait]:
    """Of one column's traits, those that are some segment's most distinctive."""
    shares = [trait for trait in traits if trait.statistic in ("share", "other")]
    if len(shares) == 2:  # one tells the other, so the yes or else the rarer will do
        other = min(shares, key=lambda t: (_is_yes(t), t.category is not None, -t.overall))
        traits = [trait for trait in traits if trait is not other]
    # Among several categories, what a segment is says more than what it is not.
    is_several = len(shares) > 2
    marks = np.array([t.contrasts if is_several else np.abs(t.contrasts) for t in traits])
    best = np.where(marks == marks.max(axis=0), marks, 0).max(axis=1)
    first, *rest = np.argsort(-best, kind="stable")[:most]
    return (traits[at] for at in sorted([first, *(at for at in rest if best[at] >= _MARKED)]))


def _is_yes(trait: Trait) -> bool:
    return trait.category is not None and bool(answer_of(trait.category))
