"""Fitting from settings, and the functions that fit without an estimator."""

import warnings
from collections.abc import Sequence
from typing import Any

from aamrt_spark.api import Model, Predictor, model_of
from aamrt_spark.api.parameters import settings_of_kind
from aamrt_spark.backends import backend_for
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import Progress, silently


def fit_model(
    table: Any, settings: Settings, progress: Progress | None = None, previous: Model | None = None
) -> Any:
    # Imported here, since scoring needs none of this.
    from aamrt_spark.api.refitting import refitted
    from aamrt_spark.learn.fitting import fit_table
    from aamrt_spark.learn.revision.adoption import with_adopted

    backend, report = backend_for(table), progress or silently
    if previous is None:
        fit = fit_table(backend, settings, report)
        fit = with_adopted(backend, fit, settings, report) if settings.explain else fit
    elif not isinstance(previous, Model) or settings.predicts:
        raise AamrtError("previous is for a clustering, and must be a Model: see load_model.")
    else:
        fit = refitted(backend, settings, previous._fit, report)
    for note in fit.notes:
        warnings.warn(note, AamrtWarning, stacklevel=3)
    return model_of(fit)


def explain_labels(table: Any, labels: str, **settings: Any) -> Predictor:
    """A small tree that describes the clusters in the column `labels`; see its `fidelity`."""
    return fit_model(table, settings_of_kind({"explain": labels}, settings))


def select_variables(table: Any, targets: Sequence[str] = (), **settings: Any) -> list[str]:
    """The features that tell more about `targets`, or with none about clusters, than noise does."""
    from aamrt_spark.learn.fitting import find_relevant

    kind = {"targets": targets} if Settings(targets=targets).predicts else {}
    names, notes = find_relevant(backend_for(table), settings_of_kind(kind, settings))
    for note in notes:
        warnings.warn(note, AamrtWarning, stacklevel=2)
    return names
