"""A model of an event log in words: whom it was fitted to, and what its columns mean."""

import re
from dataclasses import replace

from aamrt_spark.model import events as log
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.display import display_name
from aamrt_spark.report.words import counted, plain, row_noun, value_text

# Stored sentences quote a user's own text. An apostrophe within a word opens no quotation.
_QUOTED_OR_ROW = re.compile(r"""(?<!\w)(['"`])(?:\\.|(?!\1).)*\1|\b([Rr])ow(?=s?\b)""")


def reworded(sentence: str, fit: Fit) -> str:
    """With the entity's word for "row", except in quotes."""
    noun = row_noun(fit)
    nouns = {"r": noun, "R": noun.capitalize()}
    return _QUOTED_OR_ROW.sub(lambda found: nouns.get(found[2], found[0]), sentence)


def with_own_words(fit: Fit) -> Fit:
    """The learners wrote their sentences before anyone told them what a row is."""

    def each(sentences: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(reworded(sentence, fit) for sentence in sentences)

    choice, guidance, lineage = fit.size_choice, fit.guidance, fit.lineage
    return replace(
        fit,
        notes=each(fit.notes),
        decisions=tuple(dict.fromkeys(each(fit.decisions))),  # a refit inherits reworded ones
        size_choice=choice and replace(choice, reason=reworded(choice.reason, fit)),
        guidance=guidance and replace(guidance, reason=reworded(guidance.reason, fit)),
        lineage=lineage and replace(lineage, changes=each(lineage.changes)),
        adopted=fit.adopted and with_own_words(fit.adopted),
    )


def fitted_rows(fit: Fit) -> str:
    """Such as "3,370 customers as of 2011-09-10"."""
    said = counted(fit.tree.nodes[ROOT].n_rows, row_noun(fit))
    if fit.snapshot:
        said += f" as of {fit.snapshot.as_of}"
    if fit.events and fit.events.window_days:
        said += f", with a window of {counted(fit.events.window_days, 'day')}"
    return said


def definitions(fit: Fit) -> dict[str, str]:
    """What each column that is made from the log means, by the name that it is shown under."""
    if not (events := fit.events):
        return {}
    amount = " times ".join(plain(feature.name) for feature in events.amount)
    window = f" in the last {counted(events.window_days, 'day')}" if events.window_days else ""
    recent, later = f"in the last {log.RECENT_DAYS} days", "after the date, which no rule sees"
    order = plain(events.order.name) if events.order else "day"
    positive = ", if their total is above 0" if amount else ""
    meanings = {
        log.RECENCY: "Days since the last order",
        log.TENURE: "Days since the first order in the log",
        log.ORDERS: f"Orders placed{window}. The lines of one {order} make one{positive}",
        log.SPEND: f"The sum of {amount}{window}, net of returns",
        log.AVERAGE_ORDER: "Spend divided by orders",
        log.RECENT_ORDERS: f"Orders {recent}",
        log.RECENT_SPEND: f"Spend {recent}",
        log.NEXT_ORDERS: f"Orders {later}",
        log.NEXT_SPEND: f"Spend {later}",
    }
    whole = "the amount bought" if amount else "the lines"
    for name, category in events.shares.items():
        assert events.category
        where = f"{plain(events.category.name)} is {value_text(category)}"
        meanings[name] = f"The share of {whole}{window} where {where}"
    return {
        plain(display_name(fit, name)): meanings[name]
        for name in (*events.features, *events.outcomes)
    }
