"""Columns that give an outcome away. Runs on the driver, on the sample."""

from collections.abc import Sequence

import numpy as np

from aamrt_spark.model.columns import Column


def leaking(columns: Sequence[Column], outcome: np.ndarray, is_amount: bool) -> list[str]:
    """`outcome` has each row's amount, or the number of its class from 0, or NaN for none."""
    return []
