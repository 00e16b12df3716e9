"""A fitted clustering."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark import sql
from aamrt_spark.api.fitted import Fitted, local_columns, refuse_existing
from aamrt_spark.backends import LocalBackend, backend_for, is_spark
from aamrt_spark.evaluate.comparison import Comparison, compare_fit
from aamrt_spark.evaluate.drift import DEFAULT_TOLERANCE, drift_of
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, Evaluation, evaluate_fit
from aamrt_spark.evaluate.profiles import (
    profile_columns,
    profile_of,
    profile_table,
    sample_for_profile,
)
from aamrt_spark.evaluate.report_data import gather_report_data
from aamrt_spark.model.clusters import CLUSTER_COLUMN, cluster_nodes, validate_names
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.fit import Fit, Lineage
from aamrt_spark.model.routing import label_rows, leaf_of_row
from aamrt_spark.report.naming import suggested_names, with_inherited_names
from aamrt_spark.report.text import preparation


class Model(Fitted):
    """A tree whose leaves are clusters. It never changes: `prune` returns another.

    Get one from a fit or from `load_model`. Every count and error comes from all fitted rows.
    """

    _SIZE = "n_clusters"

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit if fit.names else replace(fit, names=suggested_names(fit)))

    @property
    def n_clusters(self) -> int:
        return self._fit.tree.n_clusters

    @property
    def cluster_ids(self) -> list[int]:
        """0, 1, 2 and so on, skipping an id only where a refit lost a cluster."""
        return list(self._fit.tree.cluster_ids)

    @property
    def cluster_sizes(self) -> list[int]:
        """The rows in each cluster, in the order of `cluster_ids`."""
        return [node.n_rows for node in cluster_nodes(self._fit.tree, self._fit.targets)]

    @property
    def cluster_names(self) -> list[str]:
        """Suggested by what sets each cluster apart, until `with_names` replaces them."""
        return list(self._fit.names)

    @property
    def moves(self) -> pd.DataFrame | None:
        """Of a refit: the rows in each previous cluster (a line) and each new one (a column)."""
        if not (lineage := self._fit.lineage) or not lineage.moves:
            return None
        ids = pd.Index(lineage.ids, name="previous"), pd.Index(self.cluster_ids, name="cluster")
        return pd.DataFrame(lineage.moves, *ids)

    @property
    def has_structure(self) -> bool | None:
        """Whether the rows form clusters at all; None unless `n_clusters="auto"` tested it."""
        return self._fit.size_choice.has_structure if self._fit.size_choice else None

    @property
    def guide(self) -> str | None:
        """The clustering that the tree follows; None once it is pruned, or if none was chosen."""
        return self._fit.guidance.guide if self._fit.guidance else None

    @property
    def agreement(self) -> float | None:
        """The share of the guide's sampled rows that the rules put in the matching cluster."""
        return self._fit.guidance.agreement if self._fit.guidance else None

    @property
    def preparation(self) -> list[str]:
        """A line for each decision about a column, with the setting that undoes it."""
        return preparation(self._fit)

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
        tree, shown = self._fit.tree, self.cluster_names if labels == "names" else self.cluster_ids
        if is_spark(table):
            from aamrt_spark.backends.spark.labels import with_labels

            by_leaf = {leaf: shown[position] for leaf, position in tree.positions.items()}
            return with_labels(table, tree, {column: by_leaf})
        positions = label_rows(tree, local_columns(table, tree.features), tree.positions)
        return LocalBackend(table).with_columns({column: pa.array(shown).take(positions)})

    def to_sql(self, dialect: str = "spark", **options: Any) -> str:
        """A bare CASE expression, or another `form`; see docs/sql.md."""
        return sql.render(self._fit.tree, dialect, cluster_names=self.cluster_names, **options)

    def profile(self, table: Any, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Means and shares for all rows and each cluster, in any columns of a table."""
        backend = backend_for(table)
        names = profile_columns(backend, columns)
        sample = sample_for_profile(backend, self._fit, names)
        return profile_table(profile_of(backend, self._fit, sample, names), self._fit)

    def to_html(self, table: Any = None, *, examples: int = 0) -> str:
        """The report, as one offline page. A `table` adds its profile, and any example rows."""
        from aamrt_spark.report.page import cluster_report

        if table is None and examples:
            raise AamrtError("Example rows come from a table. Pass one.")
        data = (
            None if table is None else gather_report_data(backend_for(table), self._fit, examples)
        )
        return cluster_report(self._fit, data)

    def drift(self, table: Any, *, tolerance: float = DEFAULT_TOLERANCE) -> pd.DataFrame:
        """A table's shares, error, NULLs and unseen categories beside the fit's, a check a row."""
        return drift_of(backend_for(table), self._fit, tolerance)

    def evaluate(
        self, table: Any, *, truth: str | None = None, resamples: int = DEFAULT_RESAMPLES
    ) -> Evaluation:
        """Validity indices and stability on a table, and agreement with its column `truth`."""
        return evaluate_fit(backend_for(table), self._fit, truth=truth, resamples=resamples)

    def compare(self, table: Any, *, truth: str | None = None) -> Comparison:
        """The tree beside other families of clustering, on one scaled sample of a table."""
        return compare_fit(backend_for(table), self._fit, truth=truth)

    def prune(self, n_clusters: int | None = None, *, alpha: float | None = None) -> "Model":
        """The best model of another size, or at a cost per cluster, without touching the data."""
        fit = self._pruned(n_clusters, alpha)
        return Model(fit if fit is self._fit else _keep_ids_and_names(fit, self._fit))

    def with_names(self, names: Sequence[str] | Mapping[int, str]) -> "Model":
        """The same model with its clusters named: all of them in order, or some by id."""
        if isinstance(names, Mapping):
            if unknown := [key for key in names if key not in self.cluster_ids]:
                raise AamrtError(
                    f"There is no cluster {unknown[0]!r}. The ids are {listing(self.cluster_ids)}."
                )
            names = [names.get(cluster, name) for cluster, name in self._fit.named.items()]
        return Model(replace(self._fit, names=validate_names(names, self.n_clusters)))


def _keep_ids_and_names(pruned: Fit, old: Fit) -> Fit:
    """Untouched clusters keep the names that a user gave them and, after a refit, their ids."""
    old_ids = {leaves: cluster for cluster, leaves in old.tree.members.items()}
    if old.lineage:
        fresh, members = count(old.lineage.next_id), pruned.tree.members.items()
        ids = {c: old_ids[leaves] if leaves in old_ids else next(fresh) for c, leaves in members}
        pruned = replace(pruned, tree=pruned.tree.renumbered(ids), lineage=Lineage(next(fresh)))
    given = set(old.names) - set(() if old.lineage else suggested_names(old))
    names = {leaves: name for leaves, name in zip(old_ids, old.names, strict=True) if name in given}
    kept = {c: names[leaves] for c, leaves in pruned.tree.members.items() if leaves in names}
    return with_inherited_names(pruned, kept, given)
