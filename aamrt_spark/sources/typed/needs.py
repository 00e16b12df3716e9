"""What a fit or a model needs of a table's columns, by the table's own names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from aamrt_spark.model.features import ColumnType, Feature, find_columns, refuse_too_many
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import features_of
from aamrt_spark.settings import CLASS_CRITERIA, Settings


@dataclass(frozen=True)
class Needs:
    """A fault in a `required` column is an error. An `optional` one then stays text.

    `expected` has the types that are settled already. `categories` keep their spelling, and so do
    the `parts` of `first_split` if they are few. `targets` may be either classes or numbers.
    `levels` are ordinal, with levels that were given as numbers.
    """

    required: set[str]
    optional: set[str] = field(default_factory=set)
    expected: Mapping[str, ColumnType] = field(default_factory=dict)
    categories: set[str] = field(default_factory=set)
    parts: set[str] = field(default_factory=set)
    targets: set[str] = field(default_factory=set)
    levels: set[str] = field(default_factory=set)

    @cached_property
    def wanted(self) -> set[str]:
        return self.required | self.optional


def needs_of_model(
    names: Sequence[str], known: Sequence[Feature], required: Sequence[Feature]
) -> Needs:
    """The model itself says which absent columns it needs."""
    every = {feature.name: feature for feature in (*known, *required)}
    own = own_names(every, names)
    return Needs(
        set(own_names((feature.name for feature in required), names).values()),
        expected={own[name]: every[name].type for name in own},
        categories={own[name] for name in own if every[name].kind != "quantitative"},
    )


def needs_of_outcome(names: Sequence[str], fit: Fit) -> Needs:
    assert fit.outcome
    needs = needs_of_model(names, (), [*fit.tree.features, *model_columns(fit)[len(fit.columns) :]])
    outcome = set(find_columns([fit.outcome.column], names))
    return replace(needs, required=needs.required | outcome, targets=outcome)


def needs_of_fit(
    names: Sequence[str], settings: Settings, previous: Fit | None, with_others: bool
) -> Needs:
    def found(*wanted: str) -> set[str]:
        return set(find_columns(wanted, names))

    if previous and previous.outcome:  # which a refit takes over, if the table has it
        own = own_names([settings.outcome or previous.outcome.column], names).values()
        weight = settings.outcome_weight if own else None
        settings = replace(settings, outcome=next(iter(own), None), outcome_weight=weight)
    used = found(*(settings.features or names), *settings.scored) - found(*settings.unfitted)
    aside = found(*settings.set_aside, *settings.must_split_on, *settings.values)
    refuse_too_many(used - aside)
    ordinal = settings.ordinal or {}
    worded = found(*(name for name, levels in ordinal.items() if isinstance(levels[0], str)))
    has_classes = settings.explain or settings.criterion in CLASS_CRITERIA
    has_numbers = settings.criterion == "squared_error" or settings.is_boosted
    needs = Needs(
        used | aside,
        set(names) - found(*settings.hidden) if with_others else set(),
        dict.fromkeys(worded, "string"),
        found(*settings.nominal, *(settings.predicted if has_classes else ())),
        found(*{settings.first_split or ""} & set(settings.must_split_on)),
        set() if has_numbers else found(*settings.predicted, *filter(None, [settings.outcome])),
        found(*ordinal) - worded,
    )
    return _following(needs, names, settings, previous) if previous else needs


def _following(needs: Needs, names: Sequence[str], settings: Settings, previous: Fit) -> Needs:
    """The previous rules must label the table, so the columns that they test keep their types."""
    tested, before = features_of(previous.trees), Settings.from_mapping(previous.settings)
    asked = {*settings.must_split_on, *(settings.features or ())}
    left_out = set(own_names([*before.unfitted, *before.set_aside], names).values())
    left_out -= set(find_columns([*asked, *settings.set_aside], names))
    needs = replace(needs, required=needs.required - left_out, optional=needs.wanted)
    if settings.refit == "fresh":
        old = needs_of_model(names, (), tested)
    else:
        unfitted = set(map(str.casefold, settings.unfitted))
        categories = set(map(str.casefold, (*needs.categories, *needs.expected)))
        kept = [
            feature
            for feature in model_columns(previous)
            if (name := feature.name.casefold()) not in unfitted
            and not (name in categories and feature.kind == "quantitative")
        ]
        old = needs_of_model(names, (), [*kept, *tested])
        needs = replace(
            needs,
            required=needs.required & set(find_columns(asked, names)),
            categories=needs.categories | set(own_names(before.nominal, names).values()),
        )
    return replace(
        needs,
        required=needs.required | old.required,
        expected={**needs.expected, **old.expected},
        categories=needs.categories | old.categories,
    )


def model_columns(fit: Fit) -> list[Feature]:
    """Those that it was fitted on, with its row weights."""
    weights = [Feature(name, "float64") for name in filter(None, [fit.settings.get("row_weights")])]
    return [*fit.columns, *weights]


def own_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The table's spelling of each wanted name that means just one of its columns."""
    folded = {name: name.casefold() for name in wanted}
    asked = set(folded.values())
    alike = [name for name in names if name.casefold() in asked]
    counts, folded_counts = Counter(alike), Counter(map(str.casefold, alike))
    present = [name for name in folded if 1 in (counts[name], folded_counts[folded[name]])]
    return dict(zip(present, find_columns(present, alike), strict=True))
