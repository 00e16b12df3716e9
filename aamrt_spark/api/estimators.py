"""The estimators: settings in, a fitted model out. docs/settings.md lists every keyword."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from inspect import signature
from typing import Any, Generic, TypeVar

from aamrt_spark.api import Model, Predictor, model_of
from aamrt_spark.backends import backend_for
from aamrt_spark.evaluate.matching import check_previous, match_clusters
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.settings import KIND_SETTINGS, Settings

Result = TypeVar("Result", Model, Predictor)
Progress = Callable[[str], None]


def fit_model(
    table: Any, settings: Settings, progress: Progress | None = None, previous: Model | None = None
) -> Any:
    from aamrt_spark.learn.fitting import fit_table  # scoring needs none of this

    backend = backend_for(table)
    if previous is not None:
        if not isinstance(previous, Model) or settings.predicts:
            raise AamrtError("previous is for a clustering, and must be a Model: see load_model.")
        check_previous(backend, previous._fit)
    fit = fit_table(backend, settings, progress)
    if previous is not None:
        fit = match_clusters(backend, fit, previous._fit)
    for note in fit.notes:
        warnings.warn(note, AamrtWarning, stacklevel=3)
    return model_of(fit)


class _Estimator(Generic[Result]):
    _settings: Settings

    def fit(
        self, table: Any, *, previous: Model | None = None, progress: Progress | None = None
    ) -> Result:
        """Fit a Spark DataFrame, a pandas DataFrame or an Arrow table.

        Clusters keep the ids and names of those in `previous` that they overlap best. `progress`
        is called with a few words at each step. What the user should know about the fit is issued
        as `AamrtWarning`s and kept in the model's `notes`.
        """
        return fit_model(table, self._settings, progress, previous)

    def __repr__(self) -> str:
        values = ((setting, getattr(self._settings, setting.name)) for setting in fields(Settings))
        given = {s.name: f"{s.name}={value!r}" for s, value in values if value != s.default}
        if given.pop("ensemble", None):
            own: list[str] = [given.pop(n) for n in signature(type(self)).parameters if n in given]
            kind = "CART" if "target" in given else "MRT" if "targets" in given else "AAMRT"
            tree = f"{kind}({', '.join(given.values())})"
            return f"{type(self).__name__}({', '.join([tree, *own])})"
        return f"{type(self).__name__}({', '.join(given.values())})"


class AAMRT(_Estimator[Model]):
    """Clusters a table with a regression tree whose targets are its own features."""

    def __init__(self, n_clusters: int | str = Settings.n_clusters, **settings: Any) -> None:
        self._settings = _of_kind({}, {"n_clusters": n_clusters, **settings})


class MRT(_Estimator[Predictor]):
    """A multivariate regression tree: predicts numeric or nominal `targets` from other columns."""

    def __init__(self, targets: Sequence[str], **settings: Any) -> None:
        self._settings = _of_kind({"targets": targets}, settings)


class CART(_Estimator[Predictor]):
    """A regression tree for a numeric `target`, or a classification tree for a nominal one."""

    def __init__(self, target: str, **settings: Any) -> None:
        self._settings = _of_kind({"target": target}, settings)


class RandomForest(_Estimator[Result]):
    """Many trees like `estimator`'s, averaged. Of an `AAMRT`, their consensus as one tree."""

    def __init__(
        self,
        estimator: _Estimator[Result],
        *,
        n_trees: int | None = Settings.n_trees,
        max_features: float | None = Settings.max_features,
    ) -> None:
        self._settings = _ensemble(estimator, "forest", n_trees=n_trees, max_features=max_features)


class GradientBoosting(_Estimator[Predictor]):
    """Small trees like `estimator`'s, each fitted to what those before it left unexplained."""

    def __init__(
        self,
        estimator: MRT | CART,
        *,
        n_trees: int | None = Settings.n_trees,
        learning_rate: float = Settings.learning_rate,
    ) -> None:
        self._settings = _ensemble(
            estimator, "boosting", n_trees=n_trees, learning_rate=learning_rate
        )


def explain_labels(table: Any, labels: str, **settings: Any) -> Predictor:
    """A small tree that describes the clusters in the column `labels`; see its `fidelity`."""
    return fit_model(table, _of_kind({"explain": labels}, settings))


def select_variables(table: Any, targets: Sequence[str] = (), **settings: Any) -> list[str]:
    """The features that tell more about `targets`, or with none about clusters, than noise does."""
    from aamrt_spark.learn.fitting import find_relevant

    kind = {"targets": targets} if Settings(targets=targets).predicts else {}
    names, notes = find_relevant(backend_for(table), _of_kind(kind, settings))
    for note in notes:
        warnings.warn(note, AamrtWarning, stacklevel=2)
    return names


def _of_kind(kind: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    for name in KIND_SETTINGS:
        if name in given:
            raise AamrtError(f"{name} is not a keyword here. Use {KIND_SETTINGS[name]}.")
    if kind and not Settings(**kind).predicts:
        raise AamrtError("There is nothing to predict. Name a column.")
    return Settings.from_mapping({**kind, **given})


def _ensemble(estimator: object, method: str, **settings: Any) -> Settings:
    if not isinstance(estimator, AAMRT | MRT | CART):
        raise AamrtError(
            f"An ensemble is made from an estimator, such as CART(target='price'), not from "
            f"{type(estimator).__name__}."
        )
    return replace(estimator._settings, ensemble=method, **settings)
