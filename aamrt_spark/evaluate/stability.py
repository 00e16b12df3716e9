"""Cluster stability: whether each cluster reappears when resampled rows are clustered again.

This is Hennig's clusterwise bootstrap: a cluster scores its Jaccard index with the most similar new
cluster, among the rows that were drawn.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.backends.local import LocalBackend
from aamrt_spark.evaluate.external import cross_counts
from aamrt_spark.evaluate.partition import has_outcome
from aamrt_spark.model.columns import Column
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import label_rows
from aamrt_spark.model.tree import ROOT
from aamrt_spark.settings import Settings

_K_MEANS_STARTS = 5

# Given row numbers, with repeats, and how many clusters to find: a label for each.
Recluster = Callable[[np.ndarray, int], np.ndarray]


def stabilities(
    codes: np.ndarray, n_clusters: int, recluster: Recluster, resamples: int, seed: int
) -> np.ndarray:
    """Each cluster's mean Jaccard index; NaN for one that is in no resample."""
    rng = np.random.default_rng(seed)
    scores, times_drawn = np.zeros(n_clusters), np.zeros(n_clusters)
    for _ in range(resamples):
        drawn = rng.integers(len(codes), size=len(codes))
        rows, first = np.unique(drawn, return_index=True)
        found = recluster(drawn, len(np.unique(codes[rows])))[first]
        shared = cross_counts(codes[rows], found, (n_clusters, int(found.max()) + 1))
        sizes = shared.sum(axis=1)
        union = sizes[:, None] + shared.sum(axis=0) - shared
        scores += (shared / np.maximum(union, 1)).max(axis=1)
        times_drawn += sizes > 0
    return np.divide(scores, times_drawn, out=np.full(n_clusters, np.nan), where=times_drawn > 0)


def by_k_means(matrix: np.ndarray, seed: int) -> Recluster:
    """For labels whose method is not known."""
    from aamrt_spark.guides.kmeans import k_means_labels

    rng = np.random.default_rng(seed)
    return lambda drawn, size: k_means_labels(matrix[drawn], size, rng, _K_MEANS_STARTS)


def by_tree(fit: Fit, rows: pa.Table) -> Recluster:
    """Fits again as the model was fitted, but at its present size."""
    from aamrt_spark.learn.fitting import fit_table

    names = [feature.name for feature in fit.columns]
    settings = _refit_settings(fit)
    if fit.outcome and fit.outcome.weight and has_outcome(rows.schema.names, fit):
        names.append(fit.outcome.column)
        settings = replace(settings, outcome=names[-1], outcome_weight=fit.outcome.weight)
    rows = rows.select(find_columns(names, rows.schema.names)).rename_columns(names)
    for feature in (f for f in fit.features if f.kind == "ordinal"):  # whose levels are given now
        column = Column(feature, rows.column(feature.name))
        levels = pc.if_else(column.codes(feature.categories) >= 0, column.array, None)
        rows = rows.set_column(names.index(feature.name), feature.name, levels)
    spare_leaves = len(fit.tree.leaves) - fit.tree.n_clusters

    def recluster(drawn: np.ndarray, size: int) -> np.ndarray:
        if size == 1:
            return np.zeros(len(drawn), dtype=int)
        resample = rows.take(drawn)
        sizes: dict[str, Any] = {"n_leaves" if settings.predicts else "n_clusters": size}
        sized = replace(settings, max_leaves=size + spare_leaves, **sizes)
        tree = fit_table(LocalBackend(resample), sized).tree
        return label_rows(tree, resample, tree.clusters)

    return recluster


def _refit_settings(fit: Fit) -> Settings:
    """The fit's settings, for a table that has only its columns and another number of rows."""
    settings = Settings.from_mapping(fit.settings)
    used = {feature.name.casefold() for feature in fit.columns}

    def keep_used(setting: Any) -> Any:
        if not isinstance(setting, Mapping):
            return setting
        return {name: value for name, value in setting.items() if name.casefold() in used}

    smallest = settings.min_leaf_size
    return replace(
        settings,
        features=[feature.name for feature in fit.features] or None,
        exclude=(),
        describe=(),
        values=(),
        nominal=[feature.name for feature in fit.columns if feature.kind == "nominal"],
        ordinal={
            f.name: f.categories for f in fit.features if f.kind == "ordinal" and f.categories[1:]
        },
        weights=keep_used(settings.weights),
        scale=keep_used(settings.scale),
        placeholders={f.name: f.placeholders for f in fit.columns if settings.clusters} or None,
        min_clusters=None,
        min_leaf_size=smallest / fit.tree.nodes[ROOT].size
        if smallest and smallest > 1
        else smallest,
        alpha=None,
        row_weights=None,
        outcome=None,
        outcome_weight=None,
    )
