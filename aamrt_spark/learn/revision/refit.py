"""A refit that holds still. `decision` says what to change, and one scan counts it."""

from dataclasses import replace
from functools import partial

from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.revision.account import what_changed
from aamrt_spark.learn.revision.decision import Decision
from aamrt_spark.learn.revision.inheritance import known_from
from aamrt_spark.learn.revision.recount import recount
from aamrt_spark.learn.revision.shift import outgrown_columns
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.fit import Fit
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.renaming import renamed
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.words import in_prose
from aamrt_spark.settings import Refit, Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.training import TrainingData


def refit(
    backend: Backend,
    settings: Settings,
    how: Refit,
    previous: Fit,
    is_prepared: bool,
    progress: Progress,
) -> Fit:
    """If it `is_prepared`, the columns are taken as `previous` has them."""

    def attempt(why_anew: str | None) -> Fit:
        work = partial(_refit, how=how, previous=previous, progress=progress, why_anew=why_anew)
        known = known_from(previous, backend.names, is_whole=not why_anew)
        return on_rows(backend, settings, work, progress, known)

    try:
        return attempt(None if is_prepared else "their settings have changed")
    except _Outgrown as outgrown:
        return attempt(f"most values of {outgrown} lie far from where they did")


class _Outgrown(Exception):
    """The sample shows that the previous scale does not suit these columns."""


def _refit(
    data: TrainingData,
    selection: Selection,
    how: Refit,
    previous: Fit,
    progress: Progress,
    why_anew: str | None,
) -> Fit:
    progress("checking the previous rules")
    for name in selection.known.tested:
        if selection.missing_shares[name] == 1:
            raise AamrtError(
                f"Column {name!r}, which the previous rules test, has no values here. Restore "
                "them, or use refit='fresh'."
            )
    if names := outgrown_columns(data.sample, selection.known.deviations):
        raise _Outgrown(listing(names))
    decision, noun = Decision(data, selection, previous), cluster_noun(previous)
    rules, why = decision.moving_thresholds() if how == "thresholds" else decision.keeping()
    counted = recount(data, selection, previous, decision.old, rules)
    fit = renamed(counted.fit, counted.given, previous.named, previous.names)
    said = [what_changed(decision.old, rules, counted, noun)]
    if why:
        said.append(why + " This was judged on a sample." * decision.is_sampled)
    if why_anew:
        said.append(f"The columns were prepared anew, since {why_anew}.")
    if renewed := [
        f"{noun} {c}" for c, name in fit.named.items() if previous.named.get(c, name) != name
    ]:
        said.append(f"It renamed {in_prose(renewed)}, to stay true of the rows.")
    return replace(counted, fit=fit).saying(*said)
