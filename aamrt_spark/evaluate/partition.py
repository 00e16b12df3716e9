"""What is evaluated: where the labels come from, and the space in which rows are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Cluster, Label


@dataclass(frozen=True)
class Partition:
    """`other_names` are further columns for a sample to hold, as the table spells them."""

    space: Space
    key: Cluster | Label
    other_names: list[str]
    truth: Label | None = None
    row_weights: Feature | None = None

    @classmethod
    def of(cls, backend: Backend, fit: Fit, truth: str | None) -> "Partition":
        features = find_columns([feature.name for feature in fit.features], backend.names)
        space = Space(fit.targets, backend.names)
        weights = row_weights_if_any(backend, fit)
        if fit.outcome and fit.outcome.weight and has_outcome(backend.names, fit):  # for stability
            features += find_columns([fit.outcome.column], backend.names)
        return cls(space, Cluster(fit.tree), features, truth_column(backend, truth), weights)

    @property
    def names(self) -> list[str]:
        extra = [column.name for column in (self.truth, self.row_weights) if column]
        return list(dict.fromkeys([*self.space.names, *self.other_names, *extra]))


def row_weights_of(backend: Backend, fit: Fit) -> Feature | None:
    """The table's row weight column, if the model was fitted with one."""
    name = fit.settings.get("row_weights")
    return Feature(find_columns([name], backend.names)[0], "float64") if name else None


def row_weights_if_any(backend: Backend, fit: Fit) -> Feature | None:
    """New rows may have none."""
    name = str(fit.settings.get("row_weights")).casefold()
    return row_weights_of(backend, fit) if name in map(str.casefold, backend.names) else None


def has_outcome(columns: Sequence[str], fit: Fit) -> bool:
    return fit.outcome is not None and fit.outcome.column.casefold() in map(str.casefold, columns)


def weights_notes(fit: Fit, found: Feature | None) -> list[str]:
    if not (name := fit.settings.get("row_weights")):
        return []
    if found:
        return [f"Rows count by their weights in {name!r}, and those of weight 0 are left out."]
    return [f"The table lacks the row weights, {name!r}, so all rows count alike."]


def labelling_columns(backend: Backend, fit: Fit) -> list[str]:
    """The columns that `label_sample` needs."""
    tested = find_columns([feature.name for feature in fit.tree.features], backend.names)
    weights = row_weights_of(backend, fit)
    return [*tested, weights.name] if weights else tested


def label_sample(backend: Backend, fit: Fit, sample: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The rows whose weight is not 0, and the position of each one's cluster."""
    sample = weighted_rows(sample, row_weights_of(backend, fit))[0]
    return sample, label_rows(fit.tree, sample, fit.tree.positions)


def truth_column(backend: Backend, truth: str | None) -> Label | None:
    return None if truth is None else Label(column_named(backend, "truth", truth))


def column_named(backend: Backend, argument: str, name: object) -> str:
    if not isinstance(name, str | int):
        raise AamrtError(
            f"{argument} must be the name of a column, not {type(name).__name__}. "
            "Add the values to the table as a column, and pass its name."
        )
    return find_columns([str(name)], backend.names)[0]
