"""What models of every kind have: their figures, their pruning path and their file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from aamrt_spark.api.tables import typed_row
from aamrt_spark.model import contributions, document
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT, Tree, features_of, walk
from aamrt_spark.report.text import describe
from aamrt_spark.report.words import node_test
from aamrt_spark.settings import Settings

Self = TypeVar("Self", bound="Fitted")


class Fitted:
    _SIZE: ClassVar[str]  # the name of what pruning counts

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        return describe(self._fit)

    def details(self) -> str:
        """The printed model, with the method, each node's error, the preparation and warnings."""
        return describe(self._fit, details=True)

    def _repr_html_(self) -> str:
        from aamrt_spark.report.page import notebook_view

        return notebook_view(self._fit)

    @property
    def n_leaves(self) -> int:
        """Of an ensemble that predicts, those of all its trees."""
        return sum(len(tree.leaves) for tree in self._fit.trees)

    @property
    def features(self) -> list[str]:
        """The columns that rules could test. Scoring needs only those that they do."""
        return [feature.name for feature in self._fit.readable]

    @property
    def error(self) -> float:
        """The scaled, weighted sum of squares, or for one column of classes the rows missed."""
        return contributions.error_of(self._fit)

    @property
    def total_error(self) -> float:
        """The error with no split."""
        return self._fit.tree.nodes[ROOT].error

    @property
    def oob_error(self) -> float | None:
        """A forest's error per row, by the trees that did not draw the row."""
        return self._fit.ensemble.oob_error if self._fit.ensemble else None

    @property
    def variable_shares(self) -> dict[str, float]:
        """Each column's share of `total_error`: its influence, as opposed to its weight."""
        shares = [target.share for target in self._fit.targets] @ self._columns_of_targets
        return dict(zip(self._fit.target_positions, shares.tolist(), strict=True))

    @property
    def importance(self) -> pd.DataFrame:
        """Per feature and score, as shares of the total error, the most important first.

        `removed` is what its splits removed. `importance` adds what it could have removed at the
        splits that other features won, so the twin of a chosen column is not hidden. For classes
        the error is the criterion's impurity, and for a consensus it is that of the forest.
        """
        removed, potential = contributions.importance_of(self._fit)
        index = pd.Index([feature.name for feature in self._fit.in_use], name="feature")
        table = pd.DataFrame({"importance": potential, "removed": removed}, index)
        return table.sort_values(["importance", "removed"], ascending=False, kind="stable")

    @property
    def variance_explained(self) -> pd.DataFrame:
        """The share of all variation that each split (a row) removes from each column."""
        fit, nodes = self._fit, [n for n in walk(self._tree.splits) if n in self._tree.splits]
        removed = contributions.removed_by_split(fit)
        shares = np.reshape([removed[node] for node in nodes], (-1, len(fit.targets)))
        tests = [node_test(fit, 2 * node) for node in nodes]
        index = pd.MultiIndex.from_arrays([nodes, tests], names=["node", "split"])
        total = contributions.target_variation(fit).sum() or 1.0
        return pd.DataFrame(
            shares @ self._columns_of_targets / total, index, [*fit.target_positions]
        )

    @property
    def r_squared(self) -> dict[str, float]:
        """The share of each column's own variation that the tree explains."""
        fit = replace(self._fit, tree=self._tree)
        whole = contributions.target_variation(fit) @ self._columns_of_targets
        removed = contributions.removed_by_tree(fit) @ self._columns_of_targets
        shares = removed / np.where(whole > 0, whole, np.inf)
        return dict(zip(fit.target_positions, shares.tolist(), strict=True))

    @property
    def _columns_of_targets(self) -> np.ndarray:
        """(targets, columns), to add up by column. One may also count by its presence."""
        names = [target.feature.name for target in self._fit.targets]
        return np.equal.outer(np.array(names, object), list(self._fit.target_positions))

    @property
    def notes(self) -> list[str]:
        """The warnings that fitting gave."""
        return list(self._fit.notes)

    @property
    def scans(self) -> int:
        """Passes over all rows after sampling; 0 if the sample held them all."""
        return self._fit.effort.scans

    @property
    def shortfall(self) -> float:
        """The largest share of the best gain that a drafted greedy split gave up."""
        return self._fit.effort.shortfall

    @property
    def size_table(self) -> pd.DataFrame:
        """A row for each size that `prune` can give.

        `alpha` is the least cost per cluster or leaf at which a size is best, or NaN if it never
        is. `criterion` is the score of the rule that chose the size, where there is one.
        """
        sizes, choice = self._sizes, self._fit.size_choice
        size = pd.Series(np.arange(1, len(sizes.errors) + 1), name=self._SIZE)
        table = size.to_frame()
        table["alpha"] = size.map(sizes.alphas).astype(float)
        table["error"] = sizes.errors
        table["relative_error"] = sizes.relative_errors
        table["criterion"] = size.map(dict(choice.scores) if choice else {})
        if choice and choice.standard_errors:
            table["standard_error"] = size.map(dict(choice.standard_errors))
        return table

    @property
    def complexity_table(self) -> pd.DataFrame:
        """The rows of `size_table` that lie on the weakest-link path."""
        return self.size_table.dropna(subset="alpha").reset_index(drop=True)

    def to_json(self) -> str:
        return document.write(self._fit)

    @classmethod
    def from_json(cls: type[Self], text: str | bytes) -> Self:
        fit = read_fit(text)
        if (fit.task == "clusters") != (cls._SIZE == "n_clusters"):
            other = "Model" if fit.task == "clusters" else "Predictor"
            raise AamrtError(f"This is not a {cls.__name__}. Use {other}.from_json or load_model.")
        return cls(fit)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, whole or not at all. In a fit's folder, the SQL and report follow."""
        from aamrt_spark.api.folder import save_model  # which needs the models

        save_model(self, Path(path))  # type: ignore[arg-type]

    @property
    def _tree(self) -> Tree:
        if self._fit.is_many_trees:
            raise AamrtError("Only a single tree has this, and the model is an ensemble. Fit one.")
        return self._fit.tree

    @cached_property
    def _not_text(self) -> list[Feature]:
        return [feature for feature in features_of(self._fit.trees) if feature.type != "string"]

    def _typed(self, row: Mapping[str, Any]) -> Mapping[str, Any]:
        return typed_row(row, self._fit, self._not_text)

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(replace(self._fit, tree=self._tree))

    def _pruned(self, size: int | None, alpha: float | None) -> Fit:
        if (size is None) == (alpha is None):
            raise AamrtError(f"Give prune either {self._SIZE} or alpha.")
        if alpha is not None:
            size = self._sizes.size_at(Settings(alpha=alpha).alpha or 0.0)
        fewest, most = self._sizes.fewest, len(self._sizes.errors)
        if not isinstance(size, Integral) or not fewest <= size <= most:
            raise AamrtError(
                f"{self._SIZE}={size!r} is out of reach: this model can be pruned to a whole "
                f"number from {fewest} to {most}. Fit again for more."
            )
        if size == self._tree.n_clusters:
            return self._fit
        return self._fit.with_tree(self._sizes.tree(int(size)))


def read_fit(text: str | bytes) -> Fit:
    return _with_checked_settings(document.read(text))


def _with_checked_settings(fit: Fit) -> Fit:
    """A setting may be given in several forms, and its readers expect the checked one."""
    try:
        checked = Settings.from_mapping(fit.settings).recorded()
    except AamrtError as error:
        raise AamrtError(
            f"The model file is damaged: its settings are not valid. {error}"
        ) from None
    return replace(
        fit,
        settings={name: checked.get(name, value) for name, value in fit.settings.items()},
        adopted=fit.adopted and _with_checked_settings(fit.adopted),
    )
