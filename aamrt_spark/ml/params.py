"""The parameters that the estimator and its model share, and how both are saved."""

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasInputCols,
    HasPredictionCol,
    HasSeed,
    HasWeightCol,
)
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable, DefaultParamsWriter

from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.settings import Settings

Self = TypeVar("Self", bound="Stage")
_SETTING_OF = {
    "k": "n_clusters",
    "seed": "seed",
    "inputCols": "features",
    "weightCol": "row_weights",
}
_ALSO_SETTINGS = {"outcomeCol": "outcome", "outcomeWeight": "outcome_weight"}  # either may be set


def _size(value: Any) -> int | str:
    return Settings(n_clusters=value).n_clusters


class Stage(
    HasFeaturesCol,
    HasInputCols,
    HasPredictionCol,
    HasSeed,
    HasWeightCol,
    DefaultParamsReadable,
    DefaultParamsWritable,
):
    k = Param(Params._dummy(), "k", "A number of clusters, or the rule that chooses it.", _size)
    outcomeCol = Param(
        Params._dummy(),
        "outcomeCol",
        "A column that the clusters should differ in. No rule tests it.",
        TypeConverters.toString,
    )
    outcomeWeight = Param(
        Params._dummy(),
        "outcomeWeight",
        "The outcome's share of the error, from 0 to 1. By default it is chosen.",
        TypeConverters.toFloat,
    )
    settings = Param(
        Params._dummy(), "settings", "Other keywords of aamrt_spark.AAMRT.", TypeConverters.identity
    )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(k=Settings.n_clusters, seed=Settings.seed, settings={})
        self.setParams(**params)

    def setParams(self: Self, **params: Any) -> Self:
        for name in params:
            if not self.hasParam(name):
                advice = suggestion(name, (param.name for param in self.params))
                raise AamrtError(f"There is no parameter {name!r}. {advice}")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def getK(self) -> int | str:
        return self.getOrDefault(self.k)

    def setK(self: Self, value: int | str) -> Self:
        return self._set(k=value)

    def getOutcomeCol(self) -> str:
        return self.getOrDefault(self.outcomeCol)

    def setOutcomeCol(self: Self, value: str) -> Self:
        return self._set(outcomeCol=value)

    def getOutcomeWeight(self) -> float:
        return self.getOrDefault(self.outcomeWeight)

    def setOutcomeWeight(self: Self, value: float) -> Self:
        return self._set(outcomeWeight=value)

    def setInputCols(self: Self, value: list[str]) -> Self:
        return self._set(inputCols=value)

    def setFeaturesCol(self: Self, value: str) -> Self:
        return self._set(featuresCol=value)

    def setPredictionCol(self: Self, value: str) -> Self:
        return self._set(predictionCol=value)

    def setWeightCol(self: Self, value: str) -> Self:
        return self._set(weightCol=value)

    def setSeed(self: Self, value: int) -> Self:
        return self._set(seed=value)

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    def _settings(self) -> dict[str, Any]:
        others = self.getOrDefault(self.settings)
        names = _SETTING_OF | _ALSO_SETTINGS
        own = {s: self.getOrDefault(p) for p, s in names.items() if self.isDefined(p)}
        for param, setting in names.items():
            if setting in others and (setting in own or param in _SETTING_OF):
                raise AamrtError(f"settings has {setting!r}. Set only the parameter {param}.")
        return {**others, **own, "seed": own["seed"] % 2**31}  # MLlib's seeds are signed longs


class _Writer(DefaultParamsWriter):
    def _handleOverwrite(self, path: str) -> None:
        """Spark's own way calls the JVM, which a Connect client lacks."""
        nothing = self.sparkSession.createDataFrame([], "value string")
        nothing.write.mode("overwrite").text(path)
