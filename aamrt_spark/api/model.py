"""A fitted clustering."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark import sql
from aamrt_spark.api import explaining, following
from aamrt_spark.api.fitted import Fitted
from aamrt_spark.api.pruned import keep_ids_and_names
from aamrt_spark.api.tables import Table, columns_to_score, truth_features, with_labels
from aamrt_spark.backends.database.visits import one_snapshot
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.evaluate.comparison import Comparison, compare_fit
from aamrt_spark.evaluate.contrast import contrast_of, two_clusters
from aamrt_spark.evaluate.drift import DEFAULT_TOLERANCE, drift_of
from aamrt_spark.evaluate.evaluation import DEFAULT_RESAMPLES, Evaluation, evaluate_fit
from aamrt_spark.evaluate.matching import check_previous
from aamrt_spark.evaluate.profiles import (
    profile_columns,
    profile_of,
    sample_for_profile,
    value_columns,
)
from aamrt_spark.evaluate.report_data import gather_report_data
from aamrt_spark.evaluate.riding import Rider
from aamrt_spark.events.history import timeline_of
from aamrt_spark.io.writing.atomic import local_path, write_files
from aamrt_spark.model.clusters import CLUSTER_COLUMN, check_ids, cluster_nodes, validate_names
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows, leaf_of_row
from aamrt_spark.report import sheets
from aamrt_spark.report.contrasts import Contrast, contrast_table
from aamrt_spark.report.display import with_display_names
from aamrt_spark.report.gains import Gains, gains_of
from aamrt_spark.report.naming import suggested_names
from aamrt_spark.report.renaming import given_names, renamed
from aamrt_spark.report.summaries import Profile
from aamrt_spark.report.text import cluster_noun, preparation
from aamrt_spark.report.why import Why
from aamrt_spark.settings import Settings


class Model(Fitted):
    """A tree whose leaves are clusters. It never changes: `prune` and edits return another.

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
        """0, 1, 2 and so on, skipping an id only where a cluster was lost or merged."""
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
        """After a refit or edit: the rows by old cluster (a line) and new one (a column)."""
        if not (lineage := self._fit.lineage) or not lineage.moves:
            return None
        ids = pd.Index(lineage.ids, name="previous"), pd.Index(self.cluster_ids, name="cluster")
        return pd.DataFrame(lineage.moves, *ids)

    @property
    def changes(self) -> list[str]:
        """What the last refit, and the edits since, did and cost."""
        return list(self._fit.lineage.changes) if self._fit.lineage else []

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
    def scores(self) -> dict[str, list[str]]:
        """The columns of each score that a rule tests. The printed model has their points."""
        return {s.name: [term.feature.name for term in s.terms] for s in self._tree.scores}

    @property
    def confidence(self) -> list[float] | None:
        """For each cluster of a forest's consensus, the share of the trees' votes that agree."""
        return list(self._fit.ensemble.confidence) if self._fit.ensemble else None

    @property
    def outcome(self) -> str | None:
        """The column that `lift` ranks the clusters by: one that was given, or an evident one."""
        return self._fit.outcome.column if self._fit.outcome else None

    @property
    def outcome_weight(self) -> float | None:
        """The outcome's share of the error that the rules were grown on, given or chosen."""
        return self._fit.outcome.weight if self._fit.outcome else None

    def lift(self, table: Any = None, *, of: Any = None) -> pd.DataFrame:
        """The clusters from the highest rate of the outcome, or of its class `of`, to the lowest.

        Without a table, the rates are of fitted rows whose outcome did not help choose the rules.
        """
        lift = self._gains(table, of).lift
        frame = pd.DataFrame(lift.rows).assign(captured=lift.captured).set_index("cluster")
        frame = frame.rename(columns={"n_rows": "rows"})
        return frame[["rows", "rate", "low", "high", "lift", "captured"]]

    def predict(self, table: Any) -> np.ndarray:
        """The cluster of each row of a table that this process can read."""
        tree = self._fit.tree
        return label_rows(tree, columns_to_score(table, self._fit, tree.features), tree.clusters)

    def predict_one(self, row: Mapping[str, Any]) -> int:
        """The cluster of one row. An absent key is a missing value."""
        tree = self._fit.tree
        return tree.clusters[leaf_of_row(tree, self._typed(row))]

    def why(
        self, row: Any, *, key: Any = None, on: str | None = None, to: int | str | None = None
    ) -> Why:
        """The tests that put a row in its cluster, and the least change that would move it.

        `row` is one row, or a table or log in which it has `key` in the column `on`. The change
        leads to any other cluster, or `to` that one.
        """
        return explaining.why(row, self._fit, key, on, to)

    def contrast(
        self, a: int | str, b: int | str, table: Any, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A line for each column of a profile, from that in which two clusters differ most.

        `difference` is `a` less `b`, in standard deviations of the two together.
        """
        return contrast_table(self._contrast(a, b, table, columns))

    def transform(self, table: Any, column: str = CLUSTER_COLUMN, *, labels: str = "ids") -> Any:
        """The same kind of table, plus a column of cluster "ids" or "names"."""
        _check_labels(labels)
        tree, names = self._fit.tree, self.cluster_names
        shown = pa.array(names if labels == "names" else self.cluster_ids)
        labelling = Labelling(
            tree.features,
            [column],
            lambda rows: [shown.take(label_rows(tree, rows, tree.positions))],
            partial(sql.cluster_expressions, tree, names, labels),
        )
        return with_labels(table, self._fit, labelling)

    def history(
        self, customers: Any, every: str = "month", *, since: Any = None, labels: str = "ids"
    ) -> Any:
        """Each entity's cluster at the end of each week, month or quarter, by one query."""
        _check_labels(labels)
        return following.history(customers, self._fit, every, since, labels)

    def migration(
        self, before: Any, after: Any, on: str | None = None, value: str | None = None
    ) -> pd.DataFrame:
        """The rows that went from each cluster (a line) to each (a column), or their `value`.

        `on` is the key of plain tables. A value is the later one, but for those who are gone.
        """
        return following.migration(before, after, self._fit, on, value)

    def movers(
        self,
        before: Any,
        after: Any,
        on: str | None = None,
        *,
        left: int | str | None = None,
        joined: int | str | None = None,
    ) -> Any:
        """The key, `before` and `after` of all who moved, or who `left` or `joined` a cluster."""
        return following.movers(before, after, self._fit, on, left, joined)

    def to_sql(self, dialect: str = "spark", **options: Any) -> str:
        """A bare CASE expression, or another `form`; see docs/sql.md."""
        fit = self._fit
        if isinstance(options.get("cluster"), str):
            (options["cluster"],) = check_ids([options["cluster"]], fit.named)
        return sql.render(
            fit.tree,
            dialect,
            cluster_names=fit.names,
            elements=fit.elements,
            reading=fit.reading,
            events=fit.events,
            **options,
        )

    def profile(
        self,
        table: Any,
        columns: Sequence[str] | None = None,
        *,
        values: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Figures for all rows and each cluster, in any columns of a table; totals of `values`."""
        return sheets.profile_table(self._profile(table, columns, values), self._fit)

    def save_profile(
        self,
        table: Any,
        path: str | os.PathLike[str],
        columns: Sequence[str] | None = None,
        *,
        values: Sequence[str] | None = None,
    ) -> None:
        """Write the profile as a .csv file or an .xlsx workbook, whole or not at all."""
        write = sheets.profile_workbook if sheets.is_workbook(str(path)) else sheets.profile_csv
        write_files({local_path(path): write(self._profile(table, columns, values), self._fit)})

    def to_html(
        self, table: Any = None, *, examples: int = 0, values: Sequence[str] | None = None
    ) -> str:
        """The report, as one offline page. A `table` adds its profile, totals and example rows."""
        return self._report(table, examples, values)

    @one_snapshot()
    def _report(self, table: Any, examples: int, values: Any, rider: Rider | None = None) -> str:
        from aamrt_spark.report.page import cluster_report

        if table is None:
            if examples or values:
                raise AamrtError(
                    f"{'Example rows' if examples else 'Totals'} come from a table. Pass one."
                )
            return cluster_report(self._fit, None)
        rows, fit = Table(table, self._fit), self._fit
        with rows.for_model(with_others=True) as backend:
            summed = value_columns(backend, fit, values)
            data = gather_report_data(backend, fit, examples, summed, rider)
        return cluster_report(fit, data, timeline_of(rows.entities, fit) if rows.entities else None)

    def drift(self, table: Any, *, tolerance: float = DEFAULT_TOLERANCE) -> pd.DataFrame:
        """A table's shares, error, NULLs and unseen categories beside the fit's, a check a row."""
        with Table(table, self._fit).for_model() as backend:
            return drift_of(backend, self._fit, tolerance)

    def evaluate(
        self, table: Any, *, truth: str | None = None, resamples: int = DEFAULT_RESAMPLES
    ) -> Evaluation:
        """Validity indices and stability on a table, and agreement with its column `truth`."""
        with Table(table, self._fit).for_model(*truth_features(self._fit, truth)) as backend:
            return evaluate_fit(backend, self._fit, truth=truth, resamples=resamples)

    def compare(self, table: Any, *, truth: str | None = None) -> Comparison:
        """The tree beside other families of clustering, on one scaled sample of a table."""
        with Table(table, self._fit).for_model(*truth_features(self._fit, truth)) as backend:
            return compare_fit(backend, self._fit, truth=truth)

    def prune(self, n_clusters: int | None = None, *, alpha: float | None = None) -> "Model":
        """The best model of another size, or at a cost per cluster, without touching the data."""
        fit = self._pruned(n_clusters, alpha)
        return Model(fit if fit is self._fit else keep_ids_and_names(fit, self._fit))

    def with_names(self, names: Sequence[str] | Mapping[Any, str]) -> "Model":
        """The same model with its clusters named: all in order, or some by id or present name."""
        given = self.cluster_ids
        if isinstance(names, Mapping):
            new = dict(zip(check_ids(names, self._fit.named), names.values(), strict=True))
            if len(new) < len(names):
                raise AamrtError(f"Some of {list(names)} are the same cluster. Name each once.")
            given = sorted({*new, *given_names(self._fit)})
            names = list((self._fit.named | new).values())
        valid = validate_names(names, self.n_clusters)
        return Model(replace(self._fit, names=valid, given_names=tuple(given)))

    def with_display_names(self, names: Mapping[str, str]) -> "Model":
        """The same model, with other words for some columns in its names, profile and report."""
        fit = with_display_names(self._fit, Settings(display_names=names).display_names or {})
        return Model(renamed(fit, given_names(self._fit), fit.named, ()))

    def merge(self, clusters: Sequence[int | str], table: Any) -> "Model":
        """These clusters, by id or name, as one with the lowest id. `changes` has the cost."""
        return self._edited("merge", table, clusters)

    def split(self, cluster: int | str, table: Any, *, on: str | None = None) -> "Model":
        """A cluster cut in two, `on` a column or the best one. The larger side keeps the id."""
        return self._edited("split", table, cluster, on)

    def move_cut(self, node: int, threshold: Any, table: Any) -> "Model":
        """With another threshold in the test that is printed on the line of `node`."""
        return self._edited("move_cut", table, node, threshold)

    def _sizes_over_time(self, customers: Any, every: str, since: Any = None) -> pd.DataFrame:
        return following.sizes_over_time(customers, self._fit, every, since)

    def _gains(self, table: Any, of: Any) -> Gains:
        from aamrt_spark.evaluate.lifting import with_outcome_of

        fit = self._fit
        if fit.outcome is None:
            name = ((fit.events and fit.events.outcomes) or ["its column"])[-1]
            raise AamrtError(f"This model has no outcome. Fit one with outcome={name!r}.")
        judged = None
        if table is not None:
            with Table(table, fit).for_outcome() as backend:
                judged = with_outcome_of(backend, fit)
        if gains := gains_of(fit, judged, noun=cluster_noun(fit), of=of):
            return gains
        which = "The table" if table is not None else "The table of its last refit or edit"
        raise AamrtError(f"{which} has no value of {self.outcome!r}. Pass a table that has.")

    def _profile(self, table: Any, columns: Any, values: Any) -> Profile:
        fit = self._fit
        with Table(table, fit).for_model(with_others=True) as backend:
            names, summed = profile_columns(backend, columns), value_columns(backend, fit, values)
            sample = sample_for_profile(backend, fit, names, summed)
            return profile_of(backend, fit, sample, names, summed)

    def _contrast(self, a: Any, b: Any, table: Any, columns: Any) -> Contrast:
        clusters, rows = two_clusters(self._fit, a, b), Table(table, self._fit)
        with rows.for_model(with_others=True) as backend:
            found = contrast_of(backend, self._fit, clusters, profile_columns(backend, columns))
        return replace(found, as_of=rows.entities.as_of) if rows.entities else found

    def _edited(self, edit: str, table: Any, *arguments: Any) -> "Model":
        from aamrt_spark.learn.revision import edits  # scoring needs none of this

        rows = Table(table, self._fit)
        with rows.for_model(with_others=True) as backend:
            check_previous(backend, self._fit, "model")
            edited = getattr(edits, edit)(backend, self._fit, *arguments)
            edited = replace(edited, reading=self._fit.reading, elements=self._fit.elements)
            return Model(rows.remembered_in(edited, backend))


def _check_labels(labels: str) -> None:
    if labels not in ("ids", "names"):
        raise AamrtError(f"labels={labels!r} is not known. Choose 'ids' or 'names'.")
