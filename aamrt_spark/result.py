"""The fitted model, as users hold it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark import sql
from aamrt_spark.engines import LocalEngine, engine_for, is_spark
from aamrt_spark.evaluate.comparison import Comparison, compare_fit
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, Evaluation, evaluate_fit
from aamrt_spark.model import atomic, document
from aamrt_spark.model.clusters import checked_names, cluster_nodes, default_name
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows, leaf_of_row
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.text import describe
from aamrt_spark.settings import Settings


class Model:
    """A tree whose leaves are clusters. It never changes: `prune` returns another.

    Get one from `AAMRT.fit` or `load_model`. Every count and error comes from all fitted rows.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        return describe(self._fit)

    @property
    def n_clusters(self) -> int:
        return self._fit.tree.n_clusters

    @property
    def n_leaves(self) -> int:
        return len(self._fit.tree.leaves)

    @property
    def cluster_sizes(self) -> list[int]:
        """The rows in each cluster."""
        return [node.n_rows for node in cluster_nodes(self._fit.tree, self._fit.targets)]

    @property
    def cluster_names(self) -> list[str]:
        return list(self._fit.names or map(default_name, range(self.n_clusters)))

    @property
    def features(self) -> list[str]:
        """The columns that were fitted. Labelling needs only those that the tree tests."""
        return [feature.name for feature in self._fit.features]

    @property
    def error(self) -> float:
        """The scaled, weighted sum of squares within clusters."""
        return sum(node.error for node in cluster_nodes(self._fit.tree, self._fit.targets))

    @property
    def total_error(self) -> float:
        """The error of one cluster holding every row."""
        return self._fit.tree.nodes[ROOT].error

    @property
    def variable_shares(self) -> dict[str, float]:
        """Each column's share of `total_error`: its influence, as opposed to its weight."""
        return {target.feature.name: target.share for target in self._fit.targets}

    @property
    def has_structure(self) -> bool | None:
        """Whether the rows form clusters at all; None unless `n_clusters="auto"` tested it."""
        return self._fit.size_choice.has_structure if self._fit.size_choice else None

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
        """A row for each number of clusters that `prune` can give.

        `alpha` is the least cost per cluster at which a size is best, or NaN if it never is.
        `criterion` is the score of the rule that chose the size, where there is one.
        """
        sizes, choice = self._sizes, self._fit.size_choice
        table = pd.DataFrame({"n_clusters": np.arange(1, len(sizes.errors) + 1)})
        table["alpha"] = table["n_clusters"].map(sizes.alphas).astype(float)
        table["error"] = sizes.errors
        table["relative_error"] = sizes.relative_errors
        table["criterion"] = table["n_clusters"].map(dict(choice.scores) if choice else {})
        if choice and choice.standard_errors:
            table["standard_error"] = table["n_clusters"].map(dict(choice.standard_errors))
        return table

    @property
    def complexity_table(self) -> pd.DataFrame:
        """The rows of `size_table` that lie on the weakest-link path."""
        return self.size_table.dropna(subset="alpha").reset_index(drop=True)

    def predict(self, table: Any) -> np.ndarray:
        """The cluster of each row of a pandas DataFrame or an Arrow table."""
        if is_spark(table):
            raise AamrtError("predict returns a NumPy array. For a Spark DataFrame, use transform.")
        engine, tree = LocalEngine(table), self._fit.tree
        names = find_columns([feature.name for feature in tree.features], engine.names)
        return label_rows(tree, engine.select(names), tree.clusters)

    def predict_one(self, row: Mapping[str, Any]) -> int:
        """The cluster of one row. An absent key is a missing value."""
        tree = self._fit.tree
        return tree.clusters[leaf_of_row(tree, row)]

    def transform(self, table: Any, column: str = "cluster", *, labels: str = "ids") -> Any:
        """The same kind of table, plus a column of cluster "ids" or "names"."""
        if labels not in ("ids", "names"):
            raise AamrtError(f"labels={labels!r} is not known. Choose 'ids' or 'names'.")
        names = table.columns if is_spark(table) else LocalEngine(table).names
        if taken := [name for name in names if name.casefold() == column.casefold()]:
            raise AamrtError(
                f"The table already has a column {taken[0]!r}. Drop it, or give the new column "
                "another name."
            )
        shown = self.cluster_names if labels == "names" else list(range(self.n_clusters))
        if is_spark(table):
            from aamrt_spark.engines.spark_labels import with_labels

            tree = self._fit.tree
            by_leaf = {leaf: shown[cluster] for leaf, cluster in tree.clusters.items()}
            return with_labels(table, tree, by_leaf, column)
        values = np.array(shown, dtype=object if labels == "names" else np.int64)
        return LocalEngine(table).with_column(column, values[self.predict(table)])

    def to_sql(self, dialect: str = "spark", **options: Any) -> str:
        """A bare CASE expression, or another `form`; see docs/sql.md."""
        return sql.render(self._fit.tree, dialect, cluster_names=self.cluster_names, **options)

    def evaluate(
        self, table: Any, *, truth: str | None = None, resamples: int = DEFAULT_RESAMPLES
    ) -> Evaluation:
        """Validity indices and stability on a table, and agreement with its column `truth`."""
        return evaluate_fit(engine_for(table), self._fit, truth=truth, resamples=resamples)

    def compare(self, table: Any, *, truth: str | None = None) -> Comparison:
        """The tree beside other families of clustering, on one scaled sample of a table."""
        return compare_fit(engine_for(table), self._fit, truth=truth)

    def prune(self, n_clusters: int | None = None, *, alpha: float | None = None) -> "Model":
        """The best model of another size, or at a cost per cluster, without touching the data."""
        if (n_clusters is None) == (alpha is None):
            raise AamrtError("Give prune either n_clusters or alpha.")
        if alpha is not None:
            n_clusters = self._sizes.size_at(Settings(alpha=alpha).alpha or 0.0)
        most = len(self._sizes.errors)
        if not isinstance(n_clusters, Integral) or not 1 <= n_clusters <= most:
            raise AamrtError(
                f"n_clusters={n_clusters!r} is out of reach: this model can be pruned to a whole "
                f"number from 1 to {most}. Fit again for more."
            )
        if n_clusters == self.n_clusters:
            return self
        return Model(replace(self._fit, tree=self._sizes.tree(int(n_clusters)), names=None))

    def with_names(self, names: Sequence[str] | Mapping[int, str]) -> "Model":
        """The same model with its clusters named: all of them in order, or some by id."""
        if isinstance(names, Mapping):
            if unknown := [key for key in names if key not in range(self.n_clusters)]:
                raise AamrtError(
                    f"There is no cluster {unknown[0]!r}. Ids run from 0 to {self.n_clusters - 1}."
                )
            names = [names.get(i, name) for i, name in enumerate(self.cluster_names)]
        return Model(replace(self._fit, names=checked_names(names, self.n_clusters)))

    def to_json(self) -> str:
        return document.write(self._fit)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Model":
        return cls(document.read(text))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all."""
        atomic.write_text(path, self.to_json())

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self._fit)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Needs no Spark, and runs nothing in the file."""
    with Path(path).open("rb") as file:
        return Model.from_json(file.read(document.MAX_BYTES + 1))
