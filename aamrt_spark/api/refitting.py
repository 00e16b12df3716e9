"""A fit that follows on from a model."""

from aamrt_spark.evaluate.matching import check_previous, match_clusters
from aamrt_spark.learn.fitting import fit_table
from aamrt_spark.learn.revision import inheritance
from aamrt_spark.learn.revision.refit import refit
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress


def refitted(backend: Backend, settings: Settings, previous: Fit, progress: Progress) -> Fit:
    check_previous(backend, previous)
    settings, changes = inheritance.presented_alike(settings, previous, backend.names), []
    if (how := settings.refit) != "fresh":
        settings, is_prepared = inheritance.inherited(settings, previous, backend.names)
        if not (why := inheritance.why_rules_cannot_stay(settings, previous)):
            return refit(backend, settings, how, previous, is_prepared, progress)
        if how == "thresholds":
            raise AamrtError(f"The previous rules cannot stay, since {why}. Use refit='fresh'.")
        changes.append(f"The previous rules and edits could not stay, since {why}.")
    return match_clusters(backend, fit_table(backend, settings, progress), previous, changes)
