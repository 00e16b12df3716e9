"""What is evaluated: the columns to read, how rows are compared, and where labels come from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.backends.executor.weights import weighted_rows
from aamrt_spark.evaluate.labels import ColumnLabels, Labeller, TreeLabels
from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import Tree


@dataclass(frozen=True)
class Subject:
    """`labelled_by` are the columns that the labeller reads, as the table spells them."""

    space: Space
    labeller: Labeller
    labelled_by: Sequence[str]
    truth: ColumnLabels | None

    @property
    def names(self) -> list[str]:
        truth = [self.truth.name] if self.truth else []
        return list(dict.fromkeys([*self.space.names, *self.labelled_by, *truth]))


@dataclass(frozen=True)
class Labelling:
    """A model's clusters in a table, whose rows are weighted as they were in the fit."""

    tree: Tree
    row_weights: Feature | None
    names: list[str]

    @classmethod
    def of(cls, backend: Backend, fit: Fit) -> "Labelling":
        weights = find_columns(filter(None, [fit.settings.get("row_weights")]), backend.names)
        tested = find_columns([feature.name for feature in fit.tree.features], backend.names)
        row_weights = Feature(weights[0], "float64") if weights else None
        return cls(fit.tree, row_weights, [*tested, *weights])

    def read(self, batch: pa.Table) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """The rows that count, the position of each one's cluster, and their weights."""
        batch, weights = weighted_rows(batch, self.row_weights)
        clusters = label_rows(self.tree, batch, self.tree.positions)
        return batch, clusters, np.ones(len(clusters)) if weights is None else weights


def subject_of_fit(backend: Backend, fit: Fit, truth: str | None) -> Subject:
    features = find_columns([feature.name for feature in fit.features], backend.names)
    space = Space(fit.targets, backend.names)
    return Subject(space, TreeLabels(fit.tree), features, truth_column(backend, truth))


def truth_column(backend: Backend, truth: str | None) -> ColumnLabels | None:
    return None if truth is None else ColumnLabels(column_named(backend, "truth", truth))


def column_named(backend: Backend, argument: str, name: object) -> str:
    if not isinstance(name, str | int):
        raise AamrtError(
            f"{argument} must be the name of a column, not {type(name).__name__}. "
            "Add the values to the table as a column, and pass its name."
        )
    return find_columns([str(name)], backend.names)[0]
