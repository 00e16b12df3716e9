"""What a tree, or an ensemble of them, predicts. Runs on the driver and on executors.

Every leaf has a *score* per channel, in the target's own units, and a row's scores are the sum over
its leaves. NumPy and SQL add them in one order, `balanced_sum`, so they agree to the last bit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from operator import add
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from aamrt_spark.model.errors import AamrtError, listing, suggestion
from aamrt_spark.model.features import ColumnType, Value, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_columns, leaf_of_row, read_columns
from aamrt_spark.model.targets import Target, target_of_channel
from aamrt_spark.model.tree import ROOT, Tree, features_of, walk

T = TypeVar("T")
LeafScores = Mapping[int, np.ndarray]
PREDICTION_COLUMN = "prediction"
_DIGITS = 12  # of a mean's distance from the centre; the rest is rounding in the sums
_BATCH_ROWS = 1 << 16


def balanced_sum(term: Callable[[int], T], positions: range, plus: Callable[[T, T], T] = add) -> T:
    """Pairwise summation, since SQL engines limit how deeply an expression nests."""
    if len(positions) == 1:
        return term(positions[0])
    half = len(positions) // 2
    return plus(*(balanced_sum(term, part, plus) for part in (positions[:half], positions[half:])))


def leaf_means(tree: Tree, targets: Sequence[Target], rate: float = 1.0) -> LeafScores:
    """Leaf means, shrunk to the root's by `rate`. A leaf with no value takes its parent's."""
    owners = target_of_channel(targets)
    means = {0: np.zeros(len(owners))}
    for number in walk(tree.splits):
        node = tree.nodes[number]
        means[number] = np.where(np.take(node.present, owners) > 0, node.mean, means[number // 2])
    return {leaf: rate * means[leaf] + (1 - rate) * means[ROOT] for leaf in tree.leaves}


@dataclass(frozen=True)
class Output:
    """A predicted column: one channel's score, or the first of `classes` with the highest."""

    channels: range
    classes: tuple[Value, ...] = ()
    type: ColumnType = "float64"

    def value(self, scores: np.ndarray) -> Value:
        own = scores[self.channels.start : self.channels.stop]
        return self.classes[own.argmax()] if self.classes else float(own[0])

    def values(self, scores: np.ndarray) -> pa.Array:
        own = scores[:, self.channels.start : self.channels.stop]
        return (
            pa.array(self.classes).take(own.argmax(axis=1)) if self.classes else pa.array(own[:, 0])
        )


class Scorer:
    def __init__(self, fit: Fit) -> None:
        ensemble, self._targets = fit.ensemble, fit.targets
        self.trees, self.features = fit.trees, features_of(fit.trees)
        self._rate = ensemble.rate if ensemble else 1.0
        self._is_boosted = bool(ensemble and ensemble.method == "boosting")
        self.outputs: dict[str, Output] = {}
        start = 0
        for target in fit.targets:
            feature, channels = target.feature, range(start, start + target.n_channels)
            if target.is_nominal:
                self.outputs[feature.name] = Output(channels, feature.categories, feature.type)
            elif not target.is_transformed:
                self.outputs[feature.name] = Output(channels)
            start = channels.stop

    @cached_property
    def leaf_scores(self) -> list[LeafScores]:
        """The leaves' scores, for each tree."""
        owners = target_of_channel(self._targets)
        centres, units = np.array([(t.centre, t.unit) for t in self._targets])[owners].T
        share = 1.0 if self._is_boosted else 1 / len(self.trees)
        scores: list[LeafScores] = []
        for tree in self.trees:
            start = 0 * centres if self._is_boosted and scores else share * centres
            means = leaf_means(tree, self._targets, self._rate)
            scores.append(
                {leaf: _rounded_sums(start, share * units * m) for leaf, m in means.items()}
            )
        return scores

    def columns(
        self,
        column: str = PREDICTION_COLUMN,
        target: str | None = None,
        probabilities: bool = False,
    ) -> dict[str, Output]:
        """Named `column`, with the target's name added if there are several, and each class's."""
        names = list(self.outputs)
        if target is not None:
            if target.casefold() not in map(str.casefold, names):
                raise AamrtError(f"The model has no target {target!r}. {suggestion(target, names)}")
            names = find_columns([target], names)
        if probabilities and not any(self.outputs[name].classes for name in names):
            raise AamrtError(f"Only classes have probabilities, and {listing(names)} has none.")
        columns = []
        for name in names:
            output, stem = self.outputs[name], f"{column}_{name}" if names[1:] else column
            columns.append((stem, output))
            for i, value in enumerate(output.classes if probabilities else ()):
                columns.append((f"{stem}_{value}", Output(output.channels[i : i + 1])))
        if len({name.casefold() for name, _ in columns}) < len(columns):
            raise AamrtError(
                f"Two of the columns {listing(name for name, _ in columns)} would have one name. "
                "Ask for one target at a time, or use predict_proba."
            )
        return dict(columns)

    def leaf_values(self, output: Output, position: int = 0) -> dict[int, Value]:
        """What each leaf of one tree gives, or adds to the sum."""
        return {leaf: output.value(scores) for leaf, scores in self.leaf_scores[position].items()}

    def scores(self, table: pa.Table) -> np.ndarray:
        """(rows, channels)."""
        starts = range(0, max(1, table.num_rows), _BATCH_ROWS)
        return np.vstack([self._scores(table.slice(start, _BATCH_ROWS)) for start in starts])

    def scores_of_row(self, row: Mapping[str, Any]) -> np.ndarray:
        return balanced_sum(
            lambda i: self.leaf_scores[i][leaf_of_row(self.trees[i], row)], range(len(self.trees))
        )

    def predicted(self, outputs: Sequence[Output], table: pa.Table) -> list[pa.Array]:
        scores = self.scores(table)
        return [output.values(scores) for output in outputs]

    def _scores(self, table: pa.Table) -> np.ndarray:
        columns = read_columns(self.features, table)

        def of_tree(i: int) -> np.ndarray:
            by_leaf = self.leaf_scores[i]
            positions = {leaf: position for position, leaf in enumerate(by_leaf)}
            reached = label_columns(self.trees[i], columns, table.num_rows, positions)
            return np.array(list(by_leaf.values())).take(reached, axis=0)

        return balanced_sum(of_tree, range(len(self.trees)))


def _rounded_sums(starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`starts + offsets`, rounded so that a mean of 0.3 is not 0.30000000000000004."""
    return np.array(
        [
            round(start + offset, _DIGITS - Decimal(offset or 1e-300).adjusted()) + 0.0
            for start, offset in zip(starts.tolist(), offsets.tolist(), strict=True)
        ]
    )
