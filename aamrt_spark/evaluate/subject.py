"""What is evaluated: the columns to read, how rows are compared, and where labels come from."""

from collections.abc import Sequence
from dataclasses import dataclass

from aamrt_spark.engines.base import Engine
from aamrt_spark.evaluate.labels import ColumnLabels, Labeller, TreeLabels
from aamrt_spark.evaluate.space import Space
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit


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


def subject_of_fit(engine: Engine, fit: Fit, truth: str | None) -> Subject:
    features = find_columns([feature.name for feature in fit.features], engine.names)
    space = Space(fit.targets, engine.names)
    return Subject(space, TreeLabels(fit.tree), features, truth_column(engine, truth))


def truth_column(engine: Engine, truth: str | None) -> ColumnLabels | None:
    return None if truth is None else ColumnLabels(column_named(engine, "truth", truth))


def column_named(engine: Engine, argument: str, name: object) -> str:
    if not isinstance(name, str | int):
        raise AamrtError(
            f"{argument} must be the name of a column, not {type(name).__name__}. "
            "Add the values to the table as a column, and pass its name."
        )
    return find_columns([str(name)], engine.names)[0]
