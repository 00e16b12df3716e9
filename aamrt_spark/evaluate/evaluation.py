"""Evaluate one labelling: a model's clusters, or a column of labels. Runs on the driver."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from aamrt_spark.backends import backend_for
from aamrt_spark.evaluate.external import external_indices
from aamrt_spark.evaluate.pairs import distances_between, pair_indices
from aamrt_spark.evaluate.partition import Partition, column_named, truth_column, weights_notes
from aamrt_spark.evaluate.results import Evaluation, rows_text
from aamrt_spark.evaluate.sample import PAIRED_ROWS, draw_labelled_sample
from aamrt_spark.evaluate.space import Space, impute_means
from aamrt_spark.evaluate.stability import by_k_means, by_tree, stabilities
from aamrt_spark.evaluate.totals import Totals, scan_totals
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rarer_class import rarer_class
from aamrt_spark.numeric.labels import NO_LABEL
from aamrt_spark.report.words import row_noun
from aamrt_spark.settings import Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.expressions import Label
from aamrt_spark.stats.scheduler import table_changed

DEFAULT_RESAMPLES = 20
# The settings that say how rows are compared and sampled. The others shape a tree.
LABEL_SETTINGS = (
    "features", "exclude", "describe", "nominal", "ordinal", "weights", "scale", "max_categories",
    "sample_size", "seed",
)  # fmt: skip


def evaluate_fit(
    backend: Backend, fit: Fit, *, truth: str | None = None, resamples: int = DEFAULT_RESAMPLES
) -> Evaluation:
    """A model's clusters in any table that has its columns, scaled as when it was fitted."""
    _check_resamples(resamples)
    partition = Partition.of(backend, fit, truth)
    evaluation = _evaluate(backend, partition, Settings.from_mapping(fit.settings), resamples, fit)
    evaluation.clusters.insert(0, "name", evaluation.clusters.index.map(fit.named))
    return evaluation


def evaluate_labels(
    table: Any,
    labels: str,
    *,
    truth: str | None = None,
    resamples: int = DEFAULT_RESAMPLES,
    **settings: Any,
) -> Evaluation:
    """Evaluate the clusters that the column `labels` gives, in any kind of table.

    A row labelled NULL, NaN or the number -1 is in no cluster: it is counted, and left out of
    every index. `truth` names a column of known classes; neither column is a feature.
    `resamples=0` skips stability. `settings` are those of a fit that say how rows are compared,
    such as `features`, `exclude` and `scale`.
    """
    from aamrt_spark.learn.fitting import measure_targets

    _check_resamples(resamples)
    backend = backend_for(table)
    key = Label(column_named(backend, "labels", labels), noise=NO_LABEL)
    classes = truth_column(backend, truth)
    aside = [column.name for column in (key, classes) if column]
    given = _label_settings(settings, aside, backend.names)
    space = Space(measure_targets(backend, given), backend.names)
    partition = Partition(space, key, [key.name], classes)
    return _evaluate(backend, partition, given, resamples, None)


def _check_resamples(resamples: object) -> None:
    if not isinstance(resamples, Integral) or isinstance(resamples, bool) or resamples < 0:
        raise AamrtError(
            f"resamples={resamples!r} is not allowed: it must be a whole number from 0."
        )


def _label_settings(given: Mapping[str, Any], aside: list[str], columns: Sequence[str]) -> Settings:
    settings = Settings.from_mapping(given)
    if unused := [name for name in given if name not in LABEL_SETTINGS]:
        raise AamrtError(
            f"{listing(unused)} has no effect on given labels. Use only {listing(LABEL_SETTINGS)}."
        )
    for name in find_columns(settings.features or (), columns):
        if name in aside:
            raise AamrtError(f"Column {name!r} holds labels or the truth. Take it out of features.")
    return replace(settings, exclude=(*settings.exclude, *aside))


def _evaluate(
    backend: Backend, partition: Partition, settings: Settings, resamples: int, fit: Fit | None
) -> Evaluation:
    sample = draw_labelled_sample(backend, partition, settings)
    totals = scan_totals(backend, partition)
    codes = sample.labels.among(totals.clusters)
    if (codes < 0).any():
        raise table_changed("its labels differ")
    points = partition.space.points(sample.rows)
    paired = codes[:PAIRED_ROWS]
    from_pairs, silhouettes = _sampled_indices(points[:PAIRED_ROWS], paired, settings.seed)

    sizes = totals.centres.sizes
    n_assigned = int(sizes.sum())
    groups = [(totals.indices, n_assigned, False)]
    groups.append((from_pairs, len(paired), sample.is_redrawn or len(paired) < n_assigned))
    if crossing := totals.crossing:
        groups.append((external_indices(crossing.counts), crossing.n_compared, False))
    lines = {name: (value, *basis) for figures, *basis in groups for name, value in figures.items()}

    clusters = _cluster_table(totals)
    by_cluster = pd.Series(silhouettes).groupby(paired).mean()
    clusters["silhouette"] = by_cluster.reindex(range(len(sizes))).to_numpy()
    notes, noun = list(_notes(partition, totals, paired)), row_noun(fit) if fit else "row"
    notes += weights_notes(fit, partition.row_weights) if fit else []
    steering = fit.outcome if fit and fit.outcome and fit.outcome.weight else None
    if (
        steering
        and partition.truth
        and partition.truth.name.casefold() == steering.column.casefold()
    ):
        notes.append(
            f"The rules were steered by {steering.column!r}, so on the fitted rows some agreement "
            "with it is built in. The model's own lift is free of that."
        )
    if resamples and len(codes):
        recluster = (
            by_tree(fit, sample.rows) if fit else by_k_means(impute_means(points), settings.seed)
        )
        clusters["stability"] = stabilities(codes, len(sizes), recluster, resamples, settings.seed)
        notes.append(
            f"Stability is from {'the tree' if fit else 'k-means'} fitted to {resamples} resamples "
            f"of {rows_text(len(codes), sample.is_redrawn or len(codes) < n_assigned, noun)}."
        )
    cross_table = None
    if crossing:
        classes = pd.Index(crossing.classes, name=crossing.column)
        cross_table = pd.DataFrame(crossing.counts, clusters.index, classes)
    if crossing and crossing.n_compared:
        notes.append(
            f"The baseline is the purity of one cluster, where {crossing.commonest} is commonest."
        )
        if rarer := rarer_class(crossing.classes, crossing.counts.sum(axis=0), crossing.n_compared):
            rates, note = crossing.rates(rarer)
            clusters = clusters.join(rates.set_index(clusters.index))
            notes.append(note)
    return Evaluation.of(
        lines,
        n_rows=totals.n_rows,
        n_unassigned=totals.n_rows - n_assigned,
        clusters=clusters,
        cross_table=cross_table,
        notes=tuple(notes),
        noun=noun,
        baseline=crossing.baseline if crossing else math.nan,
    )


def _sampled_indices(
    points: np.ndarray, codes: np.ndarray, seed: int
) -> tuple[dict[str, float], np.ndarray]:
    from aamrt_spark.choose_k.named_rules import gap_statistic

    figures, silhouettes = pair_indices(distances_between(points), codes)
    gap = gap_statistic(impute_means(points), codes, seed)[0] if len(codes) else np.nan
    return {**figures, "gap": gap}, silhouettes


def _cluster_table(totals: Totals) -> pd.DataFrame:
    sizes, weights = totals.centres.sizes, totals.centres.weights
    unassigned = totals.n_rows - sizes.sum()
    columns = {
        "rows": sizes,
        "share": weights / (weights.sum() + unassigned),
        "sse": totals.centres.errors,
        "radius": totals.distance_sums[0] / weights,
    }
    return pd.DataFrame(columns, pd.Index(totals.clusters, name="cluster"))


def _notes(partition: Partition, totals: Totals, paired: np.ndarray) -> Iterator[str]:
    n_assigned = int(totals.centres.sizes.sum())
    if isinstance(partition.key, Label):
        yield f"Rows are compared on {listing(partition.space.names)}."
    if n_unassigned := totals.n_rows - n_assigned:
        yield f"Rows labelled NULL or -1 are in no cluster and no index: {n_unassigned:,} of them."
    if unseen := [totals.clusters[c] for c in np.setdiff1d(range(len(totals.clusters)), paired)]:
        yield f"The sampled indices leave out clusters too small to be drawn: {listing(unseen)}."
    if totals.crossing:
        name = totals.crossing.column
        if unknown := n_assigned - totals.crossing.n_compared:
            yield f"Rows with no {name!r} are not compared with it: {unknown:,} of them."
        if name in partition.space.names:
            yield f"The model was fitted on {name!r}, so some agreement with it is built in."
