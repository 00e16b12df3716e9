"""A fitted tree or ensemble that predicts other columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark import sql
from aamrt_spark.api.adopting import adopted_clusters
from aamrt_spark.api.fitted import Fitted
from aamrt_spark.api.model import Model
from aamrt_spark.api.tables import Table, columns_to_score, with_labels
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.evaluate.accuracy import evaluate_classifier
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, Evaluation
from aamrt_spark.model.contributions import class_fidelity
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import Value
from aamrt_spark.model.scoring import PREDICTION_COLUMN, Output, Scorer
from aamrt_spark.report.predictions import rate_columns


class Predictor(Fitted):
    """What `MRT`, `CART`, `explain_labels` and ensembles with a target give. It never changes.

    Predictions are in the targets' own units. Of equally likely classes, the first is predicted.
    """

    _SIZE = "n_leaves"

    @property
    def targets(self) -> list[str]:
        return list(self._fit.target_positions)

    @property
    def classes(self) -> list[Value]:
        """Those of a single nominal target, sorted."""
        return list(self._classes(None).classes)

    @property
    def fidelity(self) -> pd.DataFrame:
        """For each class of a classification tree, how well its rules match the fitted rows.

        `fidelity` is the share of its rows that they capture; `precision`, the share of the rows
        that they capture that is its own; `baseline`, the precision of always predicting it.
        """
        if self._fit.task != "classification":
            raise AamrtError("Only a classification tree has a fidelity. See r_squared.")
        index = pd.Index(self.classes, name=self.targets[0])
        return pd.DataFrame(class_fidelity(replace(self._fit, tree=self._tree)), index)

    def predict(self, table: Any) -> np.ndarray:
        """For a table that this process can read: (rows,), or (rows, targets) for several."""
        outputs = list(self._scorer.columns().values())
        arrays = self._scorer.predicted(
            outputs, columns_to_score(table, self._fit, self._scorer.features)
        )
        columns = [array.to_numpy(zero_copy_only=False, writable=True) for array in arrays]
        if len(columns) == 1:
            return columns[0]
        kind = object if any(output.classes for output in outputs) else float
        return np.column_stack([column.astype(kind) for column in columns])

    def predict_proba(self, table: Any, target: str | None = None) -> np.ndarray:
        """(rows, classes), the classes sorted. `target` chooses among several."""
        channels = self._classes(target).channels
        return self._scorer.scores(columns_to_score(table, self._fit, self._scorer.features))[
            :, channels
        ]

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """One row's prediction, or a dict of them for several targets."""
        scores = self._scorer.scores_of_row(self._typed(row))
        values = {name: output.value(scores) for name, output in self._scorer.outputs.items()}
        return values if len(values) > 1 else values.popitem()[1]

    def transform(
        self,
        table: Any,
        column: str = PREDICTION_COLUMN,
        *,
        target: str | None = None,
        probabilities: bool = False,
    ) -> Any:
        """The same kind of table, plus a column for each target, or for `target` alone.

        Several are named `{column}_{target}`. `probabilities` adds a column for each class.
        """
        scorer = self._scorer
        columns = scorer.columns(column, target, probabilities)
        labelling = Labelling(
            scorer.features,
            list(columns),
            partial(scorer.predicted, list(columns.values())),
            partial(sql.prediction_expressions, scorer, target, probabilities),
            not self._fit.is_many_trees,
        )
        return with_labels(table, self._fit, labelling)

    def to_sql(self, dialect: str = "spark", **options: Any) -> str:
        """The prediction as a bare expression, or another `form`; see docs/sql.md."""
        fit = self._fit
        return sql.render_predictions(
            self._scorer, dialect, reading=fit.reading, events=fit.events, **options
        )

    def to_html(self) -> str:
        """The report, as one offline page."""
        from aamrt_spark.report.page import prediction_report

        return prediction_report(self._fit)

    def evaluate(
        self, table: Any, *, truth: str | None = None, resamples: int = DEFAULT_RESAMPLES
    ) -> Evaluation:
        """A classification tree's accuracy and baseline on a table, and the rarer class by leaf.

        `truth` is the column of classes, if not the target's. Any other tree is evaluated
        `as_clusters`, and only then do `resamples` count.
        """
        fit = replace(self._fit, tree=self._tree)
        if fit.task != "classification" or fit.settings.get("explain"):
            if truth is None and rate_columns(fit):  # such as a target of 0s and 1s
                truth = self.targets[0]
            return self.as_clusters().evaluate(table, truth=truth, resamples=resamples)
        target = fit.targets[0].feature
        more = [replace(target, name=truth)] if isinstance(truth, str) else []
        with Table(table, fit).for_model(*more) as backend:
            return evaluate_classifier(backend, fit, target.name if truth is None else truth)

    def prune(self, n_leaves: int | None = None, *, alpha: float | None = None) -> "Predictor":
        """The best tree of another size, or at a cost per leaf, without touching the data."""
        return Predictor(self._pruned(n_leaves, alpha))

    def as_clusters(self) -> Model:
        """A regression tree's leaves as clusters, or the labels that `explain_labels` described."""
        if self._fit.settings.get("explain"):
            return Model(adopted_clusters(self._fit))
        if self._fit.task == "classification":
            raise AamrtError(
                "A classification tree's groups are its classes. For a cluster per leaf, fit "
                f"MRT(targets={self.targets})."
            )
        return Model(replace(self._fit, tree=self._tree, task="clusters"))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._fit)

    def _classes(self, target: str | None) -> Output:
        outputs = self._scorer.columns(target=target, probabilities=True).values()
        first, *others = (output for output in outputs if output.classes)
        if others:
            raise AamrtError(f"Several targets have classes. Name one of {listing(self.targets)}.")
        return first
