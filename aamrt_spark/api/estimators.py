"""The estimators: settings in, a fitted model out. Defaults, checks and help are in `settings/`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from aamrt_spark.api import Model, Predictor
from aamrt_spark.api.fitting import fit_model
from aamrt_spark.api.parameters import Parameters, parameters, refuse_keywords, settings_of_kind
from aamrt_spark.api.pipelines import PipelineStep, Result
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Method
from aamrt_spark.model.targets import Scale
from aamrt_spark.settings import (
    KIND_SETTINGS,
    SEGMENTER,
    Criterion,
    CvRule,
    GuideChoice,
    Refit,
    Scores,
    Search,
    Settings,
    SizeRule,
    Sizing,
)
from aamrt_spark.stats.steps import Progress


class _Estimator(Parameters, PipelineStep[Result]):
    _DEFAULTS: ClassVar[Settings] = Settings()

    def fit(
        self, table: Any, y: Any = None, *, previous: Any = None, progress: Progress | None = None
    ) -> Result:
        """Fit a path, a Spark, pandas or polars DataFrame, a DuckDB relation, or any Arrow data.

        Clusters keep their ids and names from `previous`, a model or its path, and as much else as
        `refit` says. `progress` is called with a few words at each step. What the user should know
        about the fit is issued as `AamrtWarning`s and kept in the model's `notes`.

        The model is returned, and kept as `model_`. As in scikit-learn, `y` may hold the values of
        a target that the table lacks, and a clustering ignores it.
        """
        settings = self._settings
        model = fit_model(self._to_fit(table, y, settings), settings, progress, previous)
        self.model_ = model
        return model

    def __repr__(self) -> str:
        settings, defaults = vars(self._settings), vars(self._DEFAULTS)
        own = (name for name in settings if name in self._params)
        given = [f"{name}={settings[name]!r}" for name in own if settings[name] != defaults[name]]
        if "estimator" in self._params:
            given.insert(0, repr(self.get_params()["estimator"]))
        return f"{type(self).__name__}({', '.join(given)})"

    @property
    def _settings(self) -> Settings:
        return self._validated

    def _validate(self, own: Mapping[str, Any], others: Mapping[str, Any]) -> Settings:
        kind = {name: value for name, value in own.items() if name in KIND_SETTINGS}
        given = {name: value for name, value in own.items() if name not in kind}
        return settings_of_kind(kind, {**given, **others})


class AAMRT(_Estimator[Model]):
    """Clusters a table with a regression tree whose targets are its own features."""

    @parameters
    def __init__(
        self,
        n_clusters: int | SizeRule = Settings.n_clusters,
        *,
        features: Sequence[str] | None = Settings.features,
        exclude: Sequence[str] = Settings.exclude,
        describe: Sequence[str] = Settings.describe,
        outcome: str | None = Settings.outcome,
        outcome_weight: float | None = Settings.outcome_weight,
        nominal: Sequence[str] = Settings.nominal,
        ordinal: Mapping[str, Sequence[Value]] | None = Settings.ordinal,
        weights: Mapping[str, float] | None = Settings.weights,
        row_weights: str | None = Settings.row_weights,
        scale: Scale | Mapping[str, Scale] | None = Settings.scale,
        prepare: bool = Settings.prepare,
        placeholders: Mapping[str, Sequence[Value]] | None = Settings.placeholders,
        sizing: Sizing = Settings.sizing,
        guide: GuideChoice = Settings.guide,
        first_split: str | None = Settings.first_split,
        split_on: Sequence[str] | None = Settings.split_on,
        scores: Scores = Settings.scores,
        refit: Refit = Settings.refit,
        values: Sequence[str] = Settings.values,
        display_names: Mapping[str, str] | None = Settings.display_names,
        search: Search = Settings.search,
        max_leaves: int | None = Settings.max_leaves,
        min_clusters: int | None = Settings.min_clusters,
        max_clusters: int = Settings.max_clusters,
        max_depth: int | None = Settings.max_depth,
        min_leaf_size: float | None = Settings.min_leaf_size,
        min_split_size: int = Settings.min_split_size,
        min_gain: float = Settings.min_gain,
        alpha: float | None = Settings.alpha,
        cv_folds: int = Settings.cv_folds,
        cv_rule: CvRule = Settings.cv_rule,
        max_bins: int = Settings.max_bins,
        max_categories: int = Settings.max_categories,
        sample_size: int = Settings.sample_size,
        tolerance: float = Settings.tolerance,
        memory_mb: float = Settings.memory_mb,
        cache: bool | None = Settings.cache,
        seed: int = Settings.seed,
    ) -> None: ...


class Segmenter(AAMRT):
    """`AAMRT` with an analyst's defaults: prepared columns, and segments of useful sizes."""

    _DEFAULTS = SEGMENTER

    @parameters
    def __init__(
        self,
        n_clusters: int | SizeRule = SEGMENTER.n_clusters,
        *,
        features: Sequence[str] | None = SEGMENTER.features,
        exclude: Sequence[str] = SEGMENTER.exclude,
        describe: Sequence[str] = SEGMENTER.describe,
        outcome: str | None = SEGMENTER.outcome,
        outcome_weight: float | None = SEGMENTER.outcome_weight,
        nominal: Sequence[str] = SEGMENTER.nominal,
        ordinal: Mapping[str, Sequence[Value]] | None = SEGMENTER.ordinal,
        weights: Mapping[str, float] | None = SEGMENTER.weights,
        row_weights: str | None = SEGMENTER.row_weights,
        scale: Scale | Mapping[str, Scale] | None = SEGMENTER.scale,
        prepare: bool = SEGMENTER.prepare,
        placeholders: Mapping[str, Sequence[Value]] | None = SEGMENTER.placeholders,
        sizing: Sizing = SEGMENTER.sizing,
        guide: GuideChoice = SEGMENTER.guide,
        first_split: str | None = SEGMENTER.first_split,
        split_on: Sequence[str] | None = SEGMENTER.split_on,
        scores: Scores = SEGMENTER.scores,
        refit: Refit = SEGMENTER.refit,
        values: Sequence[str] = SEGMENTER.values,
        display_names: Mapping[str, str] | None = SEGMENTER.display_names,
        search: Search = SEGMENTER.search,
        max_leaves: int | None = SEGMENTER.max_leaves,
        min_clusters: int | None = SEGMENTER.min_clusters,
        max_clusters: int = SEGMENTER.max_clusters,
        max_depth: int | None = SEGMENTER.max_depth,
        min_leaf_size: float | None = SEGMENTER.min_leaf_size,
        min_split_size: int = SEGMENTER.min_split_size,
        min_gain: float = SEGMENTER.min_gain,
        alpha: float | None = SEGMENTER.alpha,
        cv_folds: int = SEGMENTER.cv_folds,
        cv_rule: CvRule = SEGMENTER.cv_rule,
        max_bins: int = SEGMENTER.max_bins,
        max_categories: int = SEGMENTER.max_categories,
        sample_size: int = SEGMENTER.sample_size,
        tolerance: float = SEGMENTER.tolerance,
        memory_mb: float = SEGMENTER.memory_mb,
        cache: bool | None = SEGMENTER.cache,
        seed: int = SEGMENTER.seed,
    ) -> None: ...


class MRT(_Estimator[Predictor]):
    """A multivariate regression tree: predicts numeric or nominal `targets` from other columns."""

    @parameters
    def __init__(
        self,
        targets: Sequence[str],
        *,
        n_leaves: int | Literal["cv"] = Settings.n_leaves,
        values: Sequence[str] = Settings.values,
        display_names: Mapping[str, str] | None = Settings.display_names,
        features: Sequence[str] | None = Settings.features,
        exclude: Sequence[str] = Settings.exclude,
        describe: Sequence[str] = Settings.describe,
        nominal: Sequence[str] = Settings.nominal,
        ordinal: Mapping[str, Sequence[Value]] | None = Settings.ordinal,
        weights: Mapping[str, float] | None = Settings.weights,
        row_weights: str | None = Settings.row_weights,
        scale: Scale | Mapping[str, Scale] | None = Settings.scale,
        max_leaves: int | None = Settings.max_leaves,
        max_depth: int | None = Settings.max_depth,
        min_leaf_size: float | None = Settings.min_leaf_size,
        min_split_size: int = Settings.min_split_size,
        min_gain: float = Settings.min_gain,
        alpha: float | None = Settings.alpha,
        cv_folds: int = Settings.cv_folds,
        cv_rule: CvRule = Settings.cv_rule,
        max_bins: int = Settings.max_bins,
        max_categories: int = Settings.max_categories,
        sample_size: int = Settings.sample_size,
        tolerance: float = Settings.tolerance,
        memory_mb: float = Settings.memory_mb,
        cache: bool | None = Settings.cache,
        seed: int = Settings.seed,
    ) -> None: ...


class CART(_Estimator[Predictor]):
    """A regression tree for a numeric `target`, or a classification tree for a nominal one."""

    @parameters
    def __init__(
        self,
        target: str,
        *,
        criterion: Criterion | None = Settings.criterion,
        n_leaves: int | Literal["cv"] = Settings.n_leaves,
        values: Sequence[str] = Settings.values,
        display_names: Mapping[str, str] | None = Settings.display_names,
        features: Sequence[str] | None = Settings.features,
        exclude: Sequence[str] = Settings.exclude,
        describe: Sequence[str] = Settings.describe,
        nominal: Sequence[str] = Settings.nominal,
        ordinal: Mapping[str, Sequence[Value]] | None = Settings.ordinal,
        weights: Mapping[str, float] | None = Settings.weights,
        row_weights: str | None = Settings.row_weights,
        scale: Scale | Mapping[str, Scale] | None = Settings.scale,
        max_leaves: int | None = Settings.max_leaves,
        max_depth: int | None = Settings.max_depth,
        min_leaf_size: float | None = Settings.min_leaf_size,
        min_split_size: int = Settings.min_split_size,
        min_gain: float = Settings.min_gain,
        alpha: float | None = Settings.alpha,
        cv_folds: int = Settings.cv_folds,
        cv_rule: CvRule = Settings.cv_rule,
        max_bins: int = Settings.max_bins,
        max_categories: int = Settings.max_categories,
        sample_size: int = Settings.sample_size,
        tolerance: float = Settings.tolerance,
        memory_mb: float = Settings.memory_mb,
        cache: bool | None = Settings.cache,
        seed: int = Settings.seed,
    ) -> None: ...


class _Ensemble(_Estimator[Result]):
    _METHOD: ClassVar[Method]

    @property
    def _settings(self) -> Settings:
        """Anew each time, since the estimator inside may have changed."""
        return self._validate(self.get_params(deep=False), {})

    def _validate(self, own: Mapping[str, Any], others: Mapping[str, Any]) -> Settings:
        refuse_keywords(self, own, others)
        settings = dict(own)
        estimator = settings.pop("estimator")
        if not isinstance(estimator, AAMRT | MRT | CART):
            raise AamrtError(
                f"An ensemble is made from an estimator, such as CART(target='price'), not from "
                f"{type(estimator).__name__}."
            )
        return replace(estimator._settings, ensemble=self._METHOD, **settings)


class RandomForest(_Ensemble[Result]):
    """Many trees like `estimator`'s, averaged. Of an `AAMRT`, their consensus as one tree."""

    _METHOD = "forest"

    @parameters
    def __init__(
        self,
        estimator: _Estimator[Result],
        *,
        n_trees: int | None = Settings.n_trees,
        max_features: float | None = Settings.max_features,
    ) -> None: ...


class GradientBoosting(_Ensemble[Predictor]):
    """Small trees like `estimator`'s, each fitted to what those before it left unexplained."""

    _METHOD = "boosting"

    @parameters
    def __init__(
        self,
        estimator: MRT | CART,
        *,
        n_trees: int | None = Settings.n_trees,
        learning_rate: float = Settings.learning_rate,
    ) -> None: ...
