"""What a fit makes of a log's entities: the roles of their columns, and what it remembers."""

from collections.abc import Sequence
from dataclasses import replace

from aamrt_spark.events.sequels import sequels_of
from aamrt_spark.events.table import EventTable
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import NEXT_ORDERS, NEXT_SPEND, SPEND, Snapshot
from aamrt_spark.model.fit import Fit
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend


def settings_for(entities: EventTable, settings: Settings, previous: Fit | None) -> Settings:
    """Neither the entity nor what came later is a feature, and no value is a placeholder."""
    events, outcomes = entities._events, entities._seen.outcomes
    kept_out = {name.casefold() for name in (events.entity.name, NEXT_ORDERS, NEXT_SPEND)}
    for name in (*(settings.features or ()), *settings.must_split_on):
        if name.casefold() in kept_out:
            raise AamrtError(
                f"Rules cannot test {name!r}, which says nothing of what was done up to "
                f"{entities.as_of}. Take it out of features, split_on and first_split."
            )
    check_outcomes(entities, settings.set_aside)
    before = Settings.from_mapping(previous.settings) if previous else settings
    has_role = {n.casefold() for own in (settings, before) for n in (*own.unfitted, *own.set_aside)}
    entity, *later = (
        [name] * (name.casefold() not in has_role) for name in (events.entity.name, *outcomes)
    )
    others = [name for names in later for name in names]
    is_shown = settings.clusters and not previous
    settings = replace(
        settings,
        exclude=[*settings.exclude, *entity, *others * (not is_shown)],
        describe=[*settings.describe, *others * is_shown],
    )
    if settings.scores == "auto" and not (previous and before.declared_scores):
        settings = replace(settings, scores=False)  # the trade reads plain cuts on these features
    if not is_shown:
        return settings
    money = [n for n in entities.columns if n in (SPEND, NEXT_SPEND) and n not in settings.exclude]
    settings = replace(settings, values=settings.values or money)
    if not settings.prepare:
        return settings
    given = settings.placeholders or {}
    spoken_for = set(map(str.casefold, given))
    none = {name: () for name in entities.columns[1:] if name.casefold() not in spoken_for}
    return replace(settings, placeholders={**none, **given})


def check_outcomes(entities: EventTable, needed: Sequence[str]) -> None:
    for name in needed:
        if name.casefold() in {NEXT_ORDERS, NEXT_SPEND} - set(entities.columns):
            raise AamrtError(
                f"There is no {name!r} as of {entities.as_of}. It needs `horizon_days`, a log that "
                f"goes on after that day{', and `amount`' * (name.casefold() == NEXT_SPEND)}."
            )


def no_orders(entities: EventTable) -> AamrtError:
    amount = " times ".join(repr(feature.name) for feature in entities._events.amount)
    if not amount:
        return AamrtError(f"Nobody has an order up to {entities.as_of}. Give a later `as_of`.")
    return AamrtError(
        f"Nobody has an order with a positive {amount} up to {entities.as_of}. Give a later "
        "`as_of`, or if purchases are negative in this log, change their sign."
    )


def with_log(fit: Fit, entities: EventTable, backend: Backend) -> Fit:
    """With the definition of the features, and what each cluster did next."""
    outcomes = entities._seen.outcomes
    sequels = sequels_of(backend, fit, outcomes) if outcomes and fit.task == "clusters" else {}
    return replace(
        fit,
        events=entities._events,
        snapshot=Snapshot(entities.as_of, entities._days_after, sequels),
        adopted=fit.adopted and replace(fit.adopted, events=entities._events),
    )
