"""`pyspark.ml` Pipeline stages that can replace `KMeans`.

A saved stage records its class by module and name, so these stay where they are.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pyspark.ml import Estimator
from pyspark.ml import Model as SparkModel
from pyspark.ml.param import Param, Params
from pyspark.sql import DataFrame

import aamrt_spark
from aamrt_spark.backends.labelling import refuse_existing
from aamrt_spark.ml.params import Stage
from aamrt_spark.ml.vectors import element_names, element_places, unpacked
from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.settings import Settings

__all__ = ["AAMRT", "AAMRTModel", "Segmenter"]

_NAMING_OTHERS = ("describe", "values", "exclude")  # columns beside a vector


class Summary(NamedTuple):
    k: int
    clusterSizes: list[int]
    trainingCost: float


class AAMRTModel(Stage, SparkModel):
    """`model` is the ordinary `aamrt_spark.Model`, with its tree, SQL and report."""

    document: Param[str] = Param(Params._dummy(), "document", "The fitted model, as JSON.")
    elements: Param[list[str]] = Param(
        Params._dummy(), "elements", "The names of a vector's elements, if any."
    )
    hasSummary = True

    @property
    def model(self) -> aamrt_spark.Model:
        return _parse_model(self.getOrDefault(self.document))

    @property
    def summary(self) -> Summary:
        model = self.model
        return Summary(model.n_clusters, model.cluster_sizes, model.error)

    def clusterCenters(self) -> list[np.ndarray]:
        """Each cluster's means, in the order of the input. A column that was left out has NaN.

        For a column that was eased, it is the eased mean, turned back into the column's units.
        """
        fit = self.model._fit
        if any(t.scale in ("log", "rank") or t.feature.kind != "quantitative" for t in fit.targets):
            raise AamrtError(
                "Centres need plain numbers, not logs, ranks or text. Use model.profile."
            )
        channels = np.array([node.mean for node in cluster_nodes(fit.tree, fit.targets)]).T
        means = np.column_stack(
            [fit.targets[i].own_units(channels[i]) for i in fit.target_positions.values()]
        )
        table = pd.DataFrame(means, columns=[name.casefold() for name in fit.target_positions])
        return list(table.reindex(columns=[name.casefold() for name in self._inputs]).to_numpy())

    def predict(self, vector: Any) -> int:
        if len(vector) != len(self._inputs):
            raise AamrtError(f"The vector has {len(vector)} elements, not {len(self._inputs)}.")
        return self.model.predict_one({name: vector[i] for i, name in enumerate(self._inputs)})

    def lift(self, dataset: DataFrame | None = None, *, of: Any = None) -> pd.DataFrame:
        """`model.lift`, for a `dataset` like the one that this stage was fitted to."""
        model, names = self.model, self.getOrDefault(self.elements)
        if dataset is not None and names and model.outcome:
            kept = _beside(names, [model.outcome], dataset)
            weights = self._settings().get("row_weights")
            if weights and weights.casefold() in map(str.casefold, dataset.columns):
                kept[model._fit.settings["row_weights"]] = weights
            dataset = unpacked(dataset, self.getFeaturesCol(), names, kept)
        return model.lift(dataset, of=of)

    def explainParams(self) -> str:
        return "\n".join(self.explainParam(p) for p in self.params if p != self.document)

    @property
    def _inputs(self) -> list[str]:
        return self.getOrDefault(self.elements) or self.getInputCols()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        column, names = self.getPredictionCol(), self.getOrDefault(self.elements)
        if not names:
            return self.model.transform(dataset, column)
        refuse_existing(dataset.columns, [column])
        kept = [f"_aamrt_kept_{i}" for i in range(len(dataset.columns))]
        both = unpacked(
            dataset, self.getFeaturesCol(), names, dict(zip(kept, dataset.columns, strict=True))
        )
        labelled = self.model.transform(both, "_aamrt_label")
        return labelled.select(*kept, "_aamrt_label").toDF(*dataset.columns, column)


class AAMRT(Stage, Estimator[AAMRTModel]):
    """Clusters `inputCols` as they are or, without them, the vectors in `featuresCol`."""

    _ESTIMATOR: ClassVar[type[aamrt_spark.AAMRT]] = aamrt_spark.AAMRT

    def _fit(self, dataset: DataFrame) -> AAMRTModel:
        settings = self._settings()
        names: list[str] = []
        places = {}
        if not self.isDefined(self.inputCols):
            names = element_names(dataset, self.getFeaturesCol())
            places = element_places(dataset, self.getFeaturesCol(), names)
            weights = {}
            if column := settings.get("row_weights"):  # which may be an element too
                is_taken = column.casefold() in map(str.casefold, names)
                settings["row_weights"] = f"{column} as weight" if is_taken else column
                weights = {settings["row_weights"]: column}
            named = Settings(
                **{n: settings[n] for n in (*_NAMING_OTHERS, "outcome") if n in settings}
            )
            others = [n for each in _NAMING_OTHERS for n in getattr(named, each)]
            kept = _beside([*names, *weights], [*others, *filter(None, [named.outcome])], dataset)
            dataset = unpacked(dataset, self.getFeaturesCol(), names, weights | kept)
            settings["features"] = names
        fit = self._ESTIMATOR(**settings).fit(dataset)._fit
        model = aamrt_spark.Model(replace(fit, elements=places))
        return self._copyValues(AAMRTModel(document=model.to_json(), elements=names))


class Segmenter(AAMRT):
    """The stage with the defaults of `aamrt_spark.Segmenter`. It fits an `AAMRTModel`."""

    _ESTIMATOR = aamrt_spark.Segmenter


def _beside(taken: list[str], wanted: list[str], dataset: DataFrame) -> dict[str, str]:
    """The `wanted` columns to keep beside a vector's elements, which may hold some already."""
    folded = set(map(str.casefold, taken))
    kept = {name: name for name in wanted if name.casefold() not in folded}
    find_columns(kept, [*taken, *dataset.columns])
    return kept


@lru_cache(maxsize=8)
def _parse_model(document: str) -> aamrt_spark.Model:
    return aamrt_spark.Model.from_json(document)
