"""Groups of rows against their known classes: the counts, the baseline and a class's rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark.evaluate.external import baseline_of
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import Feature
from aamrt_spark.model.lift import rate_interval
from aamrt_spark.report.words import in_prose
from aamrt_spark.stats.expressions import Key, Label, Number, check_label_count
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.results import GroupMoments


def cross_request(key: Key, truth: Label, row_weights: Feature | None) -> MomentsRequest:
    """The weighted sum of the weights themselves gives the effective number of rows."""
    return MomentsRequest([key, truth], [Number(row_weights)] if row_weights else ())


@dataclass(frozen=True, eq=False)
class Crossing:
    """`counts` is (groups, classes), and `classes` are the sorted values of `column` that occur.

    Whole weights count as so many rows; others are scaled to add up to the rows. For each group,
    `n_rows` have a class, and are as telling as `effective_rows` unweighted ones.
    """

    column: str
    classes: list[Any]
    counts: np.ndarray
    n_rows: np.ndarray
    effective_rows: np.ndarray

    @classmethod
    def of(
        cls, truth: Label, answer: GroupMoments, groups: Sequence[int], whole_weights: bool
    ) -> "Crossing":
        """From the answer to a `cross_request`, for the groups at these positions."""
        classes, counts = list(answer.labels[1] or ()), answer.n_rows[groups]
        check_label_count(truth, len(classes))
        n_rows, sums = counts.sum(axis=1), answer.sums[groups]
        if sums.shape[-1] == 1 or not n_rows.any():
            return cls(truth.name, classes, counts, n_rows, n_rows)
        counts = sums[..., 0]
        if whole_weights:
            return cls(truth.name, classes, counts, n_rows, counts.sum(axis=1))
        squares = sums[..., 2].sum(axis=1)
        effective = counts.sum(axis=1) ** 2 / np.where(squares > 0, squares, np.inf)  # Kish's
        return cls(truth.name, classes, counts * n_rows.sum() / counts.sum(), n_rows, effective)

    @property
    def n_compared(self) -> int:
        return int(self.n_rows.sum())

    @property
    def baseline(self) -> float:
        return baseline_of(self.counts)

    @property
    def commonest(self) -> str:
        return repr(str(self.classes[self.counts.sum(axis=0).argmax()]))

    def rates(self, spellings: Sequence[Any]) -> tuple[pd.DataFrame, str]:
        """A line for each group, of NaN for one with too few rows, and a note on what they are."""
        hits = self.counts[:, [value in spellings for value in self.classes]].sum(axis=1)
        overall = hits.sum() / self.counts.sum()
        is_shown = (self.effective_rows > 0) & ~are_few(self.n_rows, self.n_compared)
        figures = np.full((len(hits), 4), np.nan)
        for group in np.flatnonzero(is_shown):
            rate = hits[group] / self.counts[group].sum()
            lift = rate / overall if overall else np.nan
            figures[group] = rate, *rate_interval(rate, self.effective_rows[group]), lift
        named = in_prose([repr(str(value)) for value in spellings], "or")
        note = (
            f"The rate is of {named} in {self.column!r}, with its 95% interval. Lift is the rate "
            f"over that of all rows, {overall:.3g}."
        )
        return pd.DataFrame(figures, columns=["rate", "low", "high", "lift"]), note
