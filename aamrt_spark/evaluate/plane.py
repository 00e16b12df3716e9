"""A 2D histogram of sampled rows by cluster, so that a plot of them exposes no row's values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aamrt_spark.evaluate.space import Space, impute_means
from aamrt_spark.model.columns import Column
from aamrt_spark.model.contributions import importance_of
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import read_columns
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.report.display import display_name
from aamrt_spark.report.summaries import Axis, Plane

COMPONENTS = "components"
_CELLS = (44, 30)
_TAIL = 0.002  # of the rows at each end, which join the outermost cell
_SKEWED = 8  # times the median
_FURTHEST = 1e300  # leaves room for arithmetic on an axis


def plane_of(
    fit: Fit, sample: pa.Table, clusters: np.ndarray, axes: Sequence[str] | str | None = None
) -> Plane:
    """`clusters` are positions. By default the axes are the two top numeric features."""
    sample, clusters = without_tiny_clusters(sample, clusters)
    features = _features(fit, axes)
    if features:
        columns = read_columns(tuple(features), sample).values()
        coordinates = [np.where(c.missing, np.nan, c.numbers) for c in columns]
        x, y = (
            _feature_axis(fit, *each) for each in zip(columns, coordinates, _CELLS, strict=True)
        )
    else:
        coordinates = _components(fit, sample)
        x, y = (
            Axis(f"principal component {i + 1}", False, _edges(coordinates[i], (), _CELLS[i]), None)
            for i in (0, 1)
        )
    shown = ~np.isnan(coordinates).any(axis=0)
    cells = (
        np.searchsorted(a.edges[1:-1], c[shown]) for a, c in zip((x, y), coordinates, strict=True)
    )
    counts = np.zeros((fit.tree.n_clusters, *_CELLS), dtype=int)
    np.add.at(counts, (clusters[shown], *cells), 1)
    return Plane(x, y, counts)


def without_tiny_clusters(sample: pa.Table, clusters: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Less the rows of any cluster that has only a few in the sample."""
    is_shown = ~are_few(np.bincount(clusters), len(clusters))[clusters]
    return sample.filter(pa.array(is_shown)), clusters[is_shown]


def _features(fit: Fit, axes: Sequence[str] | str | None) -> list[Feature]:
    removed, potential = importance_of(fit)
    ranked = (fit.in_use[i] for i in np.lexsort([-potential, -removed]))
    numbers = {
        f.name.casefold(): f for f in ranked if f.kind == "quantitative" and f.type in NUMBER_TYPES
    }
    if axes is None or axes == COMPONENTS:
        return list(numbers.values())[:2] if axes is None and len(numbers) > 1 else []
    if isinstance(axes, str) or len({str(name).casefold() for name in axes}) != 2:
        raise AamrtError(f"axes={axes!r} is not allowed: give two features, or {COMPONENTS!r}.")
    for name in axes:
        if str(name).casefold() not in numbers:
            advice = suggestion(name, (feature.name for feature in numbers.values()))
            raise AamrtError(f"{name!r} is not a numeric feature of the model. {advice}")
    return [numbers[str(name).casefold()] for name in axes]


def _feature_axis(fit: Fit, column: Column, numbers: np.ndarray, n_cells: int) -> Axis:
    splits = (split for split in fit.tree.splits.values() if isinstance(split, ThresholdSplit))
    cuts = [s.threshold for s in splits if s.feature == column.feature and s.threshold is not None]
    thresholds, label = np.array(cuts, dtype=float), display_name(fit, column.feature.name)
    positive = numbers[np.isfinite(numbers) & (numbers > 0)].clip(max=_FURTHEST)
    if len(positive) and np.quantile(positive, 1 - _TAIL) > _SKEWED * np.median(positive):
        width = 10 ** np.floor(np.log10(np.quantile(positive, 0.25)))
        edges = _edges(np.arcsinh(numbers / width), np.arcsinh(thresholds / width), n_cells)
        return Axis(label, True, width * np.sinh(edges), width)
    return Axis(label, True, _edges(numbers, thresholds, n_cells), None)


def _edges(numbers: np.ndarray, cuts: Sequence[float] | np.ndarray, n_cells: int) -> np.ndarray:
    finite = numbers[np.isfinite(numbers)].clip(-_FURTHEST, _FURTHEST)
    ends = [*np.quantile(finite if len(finite) else [0], [_TAIL, 1 - _TAIL]), *cuts]
    low, high = np.clip([min(ends), max(ends)], -_FURTHEST, _FURTHEST)
    margin = max(0.03 * (high - low), 1e-9 * abs(high)) or 0.5
    return np.linspace(low - margin, high + margin, n_cells + 1)


def _components(fit: Fit, sample: pa.Table) -> list[np.ndarray]:
    from sklearn.utils.extmath import randomized_svd

    space = Space(fit.targets, sample.schema.names)
    points = np.pad(impute_means(space.points(sample)), ((0, 2), (0, 2)))  # never too few
    scores, lengths, _ = randomized_svd(points, 2, random_state=0)
    return list((scores * lengths)[:-2].T)
