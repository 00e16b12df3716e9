"""Plots of a model. Each function returns a matplotlib figure; docs/segmenting.md lists them."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from aamrt_spark.api import Model, Predictor
from aamrt_spark.api.tables import Table
from aamrt_spark.evaluate.partition import label_sample
from aamrt_spark.evaluate.plane import plane_of
from aamrt_spark.evaluate.profiles import (
    own_columns,
    profile_columns,
    profile_of,
    sample_for_profile,
)
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Fit
from aamrt_spark.report import figures
from aamrt_spark.report.display import displayed
from aamrt_spark.report.traits import traits_of_fit

__all__ = ["gains", "heatmap", "importance", "plane", "size_curve", "sizes", "tree"]


def tree(model: Model | Predictor) -> Figure:
    """The tree, with a small profile at each leaf."""
    return figures.tree(displayed(model._fit))


def size_curve(model: Model | Predictor) -> Figure:
    """The error at each size, and the criterion that chose this one."""
    return figures.size_curve(displayed(model._fit))


def importance(model: Model | Predictor) -> Figure:
    return figures.importance(displayed(model._fit))


def sizes(model: Model | Predictor) -> Figure:
    return figures.sizes(_clustering(model))


def gains(model: Model | Predictor, table: Any = None, *, of: Value | None = None) -> Figure:
    """The gains curve and each cluster's rate, as `model.lift` gives them."""
    return figures.gains(Model(_clustering(model))._gains(table, of))


def heatmap(
    model: Model | Predictor, table: Any = None, columns: Sequence[str] | None = None
) -> Figure:
    """Each cluster's most distinctive averages: the fit's own, or those of a table's `columns`."""
    fit = _clustering(model)
    if table is None:
        if columns is not None:
            raise AamrtError("columns are those of a table. Pass one.")
        return figures.heatmap(shown := displayed(fit), traits_of_fit(shown))
    with Table(table, fit).for_model(with_others=True) as backend:
        names = profile_columns(backend, columns)
        if names is None and fit.outcome:  # the others include those that give the outcome away
            names = own_columns(backend, fit)
        profile = profile_of(backend, fit, sample_for_profile(backend, fit, names), names)
    return figures.heatmap(displayed(fit), profile.telling)


def plane(model: Model | Predictor, table: Any, axes: Sequence[str] | str | None = None) -> Figure:
    """A sample on two features, with the cuts, or on its principal "components"."""
    fit = _clustering(model)
    with Table(table, fit).for_model() as backend:
        names = profile_columns(backend, [feature.name for feature in fit.columns])
        sample, clusters = label_sample(backend, fit, sample_for_profile(backend, fit, names))
    return figures.plane(displayed(fit), plane_of(fit, sample, clusters, axes))


def _clustering(model: Model | Predictor) -> Fit:
    return (model if isinstance(model, Model) else model.as_clusters())._fit
