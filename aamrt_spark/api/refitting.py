"""A fit that follows on from a model."""

from dataclasses import replace

from aamrt_spark.evaluate.matching import check_previous, match_clusters
from aamrt_spark.learn.fitting import fit_table
from aamrt_spark.learn.revision import account, inheritance
from aamrt_spark.learn.revision.carrying import carried_to
from aamrt_spark.learn.revision.refit import refit
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.fit import Fit
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress


def refitted(backend: Backend, settings: Settings, previous: Fit, progress: Progress) -> Fit:
    check_previous(backend, previous)
    settings = inheritance.continued(settings, previous, backend.names)
    if settings.refit == "fresh":
        fit = _fresh(backend, settings, previous, progress)
    else:
        fit = _following_on(backend, settings, previous, progress)
    warnings = account.lost_names(previous, fit)
    if entered := inheritance.entered_unasked(fit, previous):
        warnings.append(
            f"This refit uses {listing(entered)}, which the previous model did not. To leave a "
            "column out, add it to exclude."
        )
    fit = replace(fit, notes=(*fit.notes, *warnings)).saying(*warnings)
    return inheritance.still_excluding(fit, previous, backend.names)


def _following_on(backend: Backend, given: Settings, previous: Fit, progress: Progress) -> Fit:
    how, columns = given.refit, backend.names
    settings = inheritance.inherited(given, previous, columns)
    why = inheritance.why_rules_cannot_stay(settings, previous, columns)
    is_prepared = not why and inheritance.prepares_alike(settings, previous, columns)
    if not is_prepared:
        settings = inheritance.without_unused(settings, previous, columns)
    if not why:
        fit = refit(backend, settings, how, previous, is_prepared, progress)
        return inheritance.with_absent_outcome(fit, previous, columns, is_fresh=False)
    if how == "thresholds":
        raise AamrtError(f"The previous rules cannot stay, since {why}. Use refit='fresh'.")
    fit = _fresh(backend, settings, previous, progress)
    return fit.saying(f"The previous rules and edits could not stay, since {why}.")


def _fresh(backend: Backend, settings: Settings, previous: Fit, progress: Progress) -> Fit:
    fit = fit_table(
        backend, inheritance.for_fresh_rules(settings, previous, backend.names), progress
    )
    fit = inheritance.with_absent_outcome(fit, previous, backend.names, is_fresh=True)
    return match_clusters(backend, fit, previous, carried_to(backend, previous, settings.seed))
