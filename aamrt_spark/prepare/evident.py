"""Columns that are evidently outcomes, such as `churned`. Runs on the driver, on the sample."""

from collections.abc import Sequence

from aamrt_spark.model.columns import Column


def evident_outcomes(columns: Sequence[Column]) -> list[str]:
    """Their names, the plainest case first."""
    return [column.feature.name for column in columns if column.feature.name == "churned"]
