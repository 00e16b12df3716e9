"""Whether a table still looks like the one that a model was fitted to. One scan of all rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aamrt_spark.backends.base import Backend
from aamrt_spark.evaluate.profiles import BATCH_ROWS, ColumnTally, gather_tallies
from aamrt_spark.evaluate.space import FittedCentres
from aamrt_spark.evaluate.subject import Labelling
from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT

DEFAULT_TOLERANCE = 0.2
_LEAST_SHIFT = 0.05  # times the tolerance: one point of a share, by default
_BEYOND_CHANCE = 3  # standard errors
_EXAMPLES = 3


class _Check(NamedTuple):
    check: str
    subject: str
    fitted: float
    now: float
    drifted: bool
    note: str = ""


@dataclass(frozen=True)
class _Examples:
    """The first few values in sorted order, so that the order of merging does not matter."""

    values: tuple[Any, ...]

    def __add__(self, other: "_Examples") -> "_Examples":
        return _Examples(tuple(sorted({*self.values, *other.values})[:_EXAMPLES]))


def drift_of(backend: Backend, fit: Fit, tolerance: float = DEFAULT_TOLERANCE) -> pd.DataFrame:
    if not isinstance(tolerance, Real) or not 0 <= tolerance < math.inf:
        raise AamrtError(f"tolerance={tolerance!r} is not allowed: it must be a number from 0.")
    features = list(
        dict.fromkeys([*(target.feature for target in fit.targets), *fit.tree.features])
    )
    names = find_columns([feature.name for feature in features], backend.names)
    tallies = [ColumnTally(replace(f, name=name)) for f, name in zip(features, names, strict=True)]
    labelling, centres = Labelling.of(backend, fit), FittedCentres(fit, backend.names)
    gather = partial(_gather, labelling, tallies, centres)
    totals = backend.scan(list(dict.fromkeys([*names, *labelling.names])), gather, BATCH_ROWS)
    if not totals or not totals["rows"].any():
        raise AamrtError("The table has no rows. Check its path and filters.")
    root = fit.tree.nodes[ROOT]
    shifted = partial(_has_shifted, tolerance, root.n_rows, int(totals["rows"].sum()))
    checks = []
    shares = totals["weights"] / totals["weights"].sum()
    nodes = cluster_nodes(fit.tree, fit.targets)
    for (cluster, name), node, now in zip(fit.named.items(), nodes, shares, strict=True):
        pair = node.size / root.size, now
        checks.append(_Check("share", f"{cluster}: {name}", *pair, shifted(*pair)))
    checks.append(_error(centres, totals, tolerance))
    for line in _column_shares(fit, features, totals):
        is_worse = line.check == "missing" or line.now > line.fitted
        checks.append(line._replace(drifted=is_worse and shifted(line.fitted, line.now)))
    return pd.DataFrame(checks)


def _gather(
    labelling: Labelling, tallies: Sequence[ColumnTally], centres: FittedCentres, batch: pa.Table
) -> Iterator[tuple[Any, Any]]:
    yield from gather_tallies(labelling, tallies, batch)
    batch, clusters, weights = labelling.read(batch)
    errors = centres.row_errors(batch, clusters) / (centres.total_per_row or 1)
    yield "weights", np.bincount(clusters, weights, labelling.tree.n_clusters)
    yield "errors", np.array([weights @ errors, weights @ errors.clip(0, 1e100) ** 2])
    for position, tally in enumerate(tallies):
        if tally.feature.kind != "quantitative":
            column = Column(tally.feature, batch.column(tally.feature.name))
            unseen = (column.codes(tally.feature.categories) < 0) & ~column.missing
            values = column.array.filter(pa.array(unseen)).unique().sort()[:_EXAMPLES]
            yield ("unseen", position), _Examples(tuple(values.to_pylist()))


def _has_shifted(tolerance: float, n_fitted: int, n_now: int, fitted: float, now: float) -> bool:
    allowed = tolerance * max(min(fitted, 1 - fitted), _LEAST_SHIFT)
    pooled = (n_fitted * fitted + n_now * now) / (n_fitted + n_now)
    by_chance = math.sqrt(max(0.0, pooled * (1 - pooled)) * (1 / n_fitted + 1 / n_now))
    return bool(abs(now - fitted) > max(allowed, _BEYOND_CHANCE * by_chance))


def _error(centres: FittedCentres, totals: dict[Any, Any], tolerance: float) -> _Check:
    fitted = centres.error_per_row / (centres.total_per_row or 1)
    now, square = totals["errors"] / totals["weights"].sum()
    # One wild row raises the spread with the mean, so chance may excuse only a doubling.
    by_chance = math.sqrt(max(0.0, square - now**2) / totals["rows"].sum())
    allowed = max(tolerance * fitted, min(_BEYOND_CHANCE * by_chance, fitted), 1e-9)
    return _Check("error", "all rows", fitted, now, bool(now - fitted > allowed))


def _column_shares(
    fit: Fit, features: Sequence[Feature], totals: dict[Any, Any]
) -> Iterator[_Check]:
    """Only where a column has missing values or unseen categories, then or now."""
    weight, missing, pooled = totals["weights"].sum(), fit.missing_shares, _pooled_shares(fit)
    for position, feature in enumerate(features):
        name, now = feature.name, totals[position].sum(axis=0)
        if missing[name] or now[-1]:
            yield _Check("missing", name, missing[name], now[-1] / weight, False)
        if feature.kind != "quantitative" and now[-2] and name in pooled:
            note = f"{now[-2]:,.0f} rows, such as {listing(totals['unseen', position].values)}"
            yield _Check("unseen", name, pooled[name], now[-2] / weight, False, note)


def _pooled_shares(fit: Fit) -> dict[str, float]:
    """Of fitted rows in unlisted categories. Unknown for a feature that is no target, and full."""
    root, most = fit.tree.nodes[ROOT], fit.settings.get("max_categories")
    shares = {f.name: 0.0 for f in fit.features if len(f.categories) != most}
    ends = accumulate(target.n_channels for target in fit.targets)
    for target, present, end in zip(fit.targets, root.present, ends, strict=True):
        shares[target.feature.name] = root.mean[end - 1] * present / root.size * target.pooled
    return shares
