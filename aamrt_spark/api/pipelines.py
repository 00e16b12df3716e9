"""What makes an estimator a step of a scikit-learn Pipeline, with no import of it until asked."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from aamrt_spark.api import Model, Predictor
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.settings import Settings

Result = TypeVar("Result", Model, Predictor)
Self = TypeVar("Self", bound="PipelineStep[Any]")


class PipelineStep(Generic[Result]):
    """A pipeline drops what `fit` returns, so the estimator answers for its last `model_`."""

    model_: Result
    fit: Callable[..., Result]
    _array_width: int | None = None

    def predict(self, table: Any) -> np.ndarray:
        """Each row's cluster or prediction, by `model_`."""
        return self._fitted().predict(self._to_score(table))

    def predict_proba(self, table: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        return self._predictor("predict_proba").predict_proba(self._to_score(table))

    def transform(self, table: Any) -> Any:
        """The table plus a column of what `predict` gives. An array becomes a pandas DataFrame."""
        return self._fitted().transform(self._to_score(table))

    def fit_predict(self, table: Any, y: Any = None, **options: Any) -> np.ndarray:
        self.fit(table, y, **options)
        return self.predict(table)

    def fit_transform(self, table: Any, y: Any = None, **options: Any) -> Any:
        self.fit(table, y, **options)
        return self.transform(table)

    def score(self, table: Any, y: Any = None) -> float:
        """The accuracy for classes, or R squared for numbers. A clustering is refused."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if self._estimator_type == "classifier" else r2_score
        return float(metric(_as_targets(y, self._predictor("score").targets), self.predict(table)))

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """Changes nothing: `transform` keeps the kind of table that the step before gives."""
        return self

    @property
    def classes_(self) -> np.ndarray:
        if self._estimator_type != "classifier":
            raise AttributeError("classes_")
        return np.array(self._predictor("classes_").classes)

    @property
    def _estimator_type(self) -> str | None:
        """Unknown until the fit, which sees whether the target has classes."""
        model = vars(self).get("model_")
        if not isinstance(model, Predictor):
            return None if model is None else "clusterer"
        has_classes = [bool(output.classes) for output in model._scorer.outputs.values()]
        return "classifier" if has_classes == [True] else "regressor"

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # only 1.6 and later ask

        return Tags(self._estimator_type, TargetTags(required=False), TransformerTags([]))

    def _to_fit(self, table: Any, y: Any, settings: Settings) -> Any:
        # If this fit fails, the old rules must not go on scoring what refitted steps give.
        vars(self).pop("model_", None)
        if isinstance(y, str | os.PathLike | Model | Predictor):
            raise AamrtError(
                "The second argument of fit is y, a value for each row. Name columns in the "
                "estimator's settings, and give an earlier model as previous=."
            )
        self._array_width = table.shape[1] if _is_array(table) else None
        table = _with_names(table)
        return table if y is None or settings.clusters else _with_y(table, y, settings.predicted)

    def _to_score(self, table: Any) -> Any:
        if _is_array(table) and self._array_width not in (None, table.shape[1]):
            raise AamrtError(
                f"The array has {table.shape[1]} columns, and the fit's had {self._array_width}."
            )
        return _with_names(table)

    def _fitted(self) -> Result:
        if not self.__sklearn_is_fitted__():
            raise AamrtError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _predictor(self, wanted: str) -> Predictor:
        model = self._fitted()
        if isinstance(model, Predictor):
            return model
        raise AamrtError(f"A clustering has no {wanted}. See model_.evaluate.")


def _is_array(table: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    is_array = isinstance(table, np.ndarray) or bool(sparse and sparse.issparse(table))
    return is_array and table.ndim == 2


def _with_names(table: Any) -> Any:
    """An array's columns are x0, x1 and so on, as scikit-learn calls them."""
    if not _is_array(table):
        return table
    values = table if isinstance(table, np.ndarray) else table.toarray()
    return pd.DataFrame(values).add_prefix("x").infer_objects()


def _as_targets(y: Any, targets: Sequence[str]) -> pd.DataFrame:
    """By name if `y` has the targets' names, and otherwise in order."""
    is_pandas = isinstance(y, pd.Series | pd.DataFrame)
    given = pd.DataFrame(y.to_pandas() if not is_pandas and hasattr(y, "to_pandas") else y)
    if given.shape[1] != len(targets):
        raise AamrtError(f"y has {given.shape[1]} column(s). Give one for {listing(targets)}.")
    names, wanted = ([str(name).casefold() for name in each] for each in (given, targets))
    if set(names) == set(wanted):
        given = given.iloc[:, [names.index(name) for name in wanted]]
    return given.set_axis(list(targets), axis=1).infer_objects()


def _with_y(table: Any, y: Any, targets: Sequence[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        if not hasattr(table, "to_pandas"):
            raise AamrtError(
                f"y goes only with an array or a table in memory. Leave it out, and put "
                f"{listing(targets)} in the table."
            )
        table = table.to_pandas()
    given = _as_targets(y, targets)
    if len(given) != len(table):
        raise AamrtError(f"y has {len(given)} rows, and the table has {len(table)}.")
    # Rows pair by position, since a step may have dropped the index.
    table, given = table.reset_index(drop=True), given.reset_index(drop=True)
    present = {str(name).casefold(): name for name in table}
    for target in targets:
        name = present.get(target.casefold())
        if name is None:
            table[target] = given[target]
        elif not table[name].astype(object).equals(given[target].astype(object)):
            raise AamrtError(
                f"y differs from the table's column {name!r}, and either could be the target. "
                "Drop that column, or leave y out."
            )
    return table
