"""A fitted clustering."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from aamrt_spark import sql
from aamrt_spark.engines import LocalEngine, engine_for, is_spark
from aamrt_spark.evaluate.comparison import Comparison, compare_fit
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, Evaluation, evaluate_fit
from aamrt_spark.model.clusters import CLUSTER_COLUMN, checked_names, cluster_nodes, default_name
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.routing import label_rows, leaf_of_row
from aamrt_spark.result.base import Fitted, local_columns, refuse_existing


class Model(Fitted):
    """A tree whose leaves are clusters. It never changes: `prune` returns another.

    Get one from `AAMRT.fit` or `load_model`. Every count and error comes from all fitted rows.
    """

    _SIZE = "n_clusters"

    @property
    def n_clusters(self) -> int:
        return self._fit.tree.n_clusters

    @property
    def cluster_sizes(self) -> list[int]:
        """The rows in each cluster."""
        return [node.n_rows for node in cluster_nodes(self._fit.tree, self._fit.targets)]

    @property
    def cluster_names(self) -> list[str]:
        return list(self._fit.names or map(default_name, range(self.n_clusters)))

    @property
    def has_structure(self) -> bool | None:
        """Whether the rows form clusters at all; None unless `n_clusters="auto"` tested it."""
        return self._fit.size_choice.has_structure if self._fit.size_choice else None

    @property
    def confidence(self) -> list[float] | None:
        """For each cluster of a forest's consensus, the share of the trees' votes that agree."""
        return list(self._fit.ensemble.confidence) if self._fit.ensemble else None

    def predict(self, table: Any) -> np.ndarray:
        """The cluster of each row of a pandas DataFrame or an Arrow table."""
        tree = self._fit.tree
        return label_rows(tree, local_columns(table, tree.features), tree.clusters)

    def predict_one(self, row: Mapping[str, Any]) -> int:
        """The cluster of one row. An absent key is a missing value."""
        tree = self._fit.tree
        return tree.clusters[leaf_of_row(tree, row)]

    def transform(self, table: Any, column: str = CLUSTER_COLUMN, *, labels: str = "ids") -> Any:
        """The same kind of table, plus a column of cluster "ids" or "names"."""
        if labels not in ("ids", "names"):
            raise AamrtError(f"labels={labels!r} is not known. Choose 'ids' or 'names'.")
        refuse_existing(table, [column])
        shown = self.cluster_names if labels == "names" else list(range(self.n_clusters))
        if is_spark(table):
            from aamrt_spark.engines.spark_labels import with_labels

            tree = self._fit.tree
            by_leaf = {leaf: shown[cluster] for leaf, cluster in tree.clusters.items()}
            return with_labels(table, tree, {column: by_leaf})
        return LocalEngine(table).with_columns({column: pa.array(shown).take(self.predict(table))})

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
        return Model(self._pruned(n_clusters, alpha))

    def with_names(self, names: Sequence[str] | Mapping[int, str]) -> "Model":
        """The same model with its clusters named: all of them in order, or some by id."""
        if isinstance(names, Mapping):
            if unknown := [key for key in names if key not in range(self.n_clusters)]:
                raise AamrtError(
                    f"There is no cluster {unknown[0]!r}. Ids run from 0 to {self.n_clusters - 1}."
                )
            names = [names.get(i, name) for i, name in enumerate(self.cluster_names)]
        return Model(replace(self._fit, names=checked_names(names, self.n_clusters)))
