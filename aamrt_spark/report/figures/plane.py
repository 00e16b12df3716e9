"""The clusters on two axes, with the tree's cuts where the axes are features."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rules import Between, standalone_rule
from aamrt_spark.model.tree import ThresholdSplit
from aamrt_spark.report.figures.canvas import (
    NAME_HEIGHT,
    POINTS,
    badge,
    chart,
    check_drawable,
    fitted,
)
from aamrt_spark.report.palette import INK, cluster_colour, cluster_marker
from aamrt_spark.report.summaries import Axis, Plane
from aamrt_spark.report.traits import are_years
from aamrt_spark.report.words import rounded

_BADGE_ROOM = (3, 2)  # cells
_SHORT_LABEL = 30


def plane(fit: Fit, grid: Plane) -> Figure:
    check_drawable(fit, fit.tree.n_clusters)
    figure, (axes,) = chart(10, max(5.2, 0.6 + NAME_HEIGHT * fit.tree.n_clusters))
    x, y = ((axis.edges[1:] + axis.edges[:-1]) / 2 for axis in (grid.x, grid.y))
    totals, winners = grid.counts.sum(axis=0), grid.counts.argmax(axis=0)
    crowded = np.quantile(totals[totals > 0], 0.97) if totals.any() else 1
    areas = 6 + 80 * np.minimum(totals / crowded, 1.5)
    is_free = np.ones(totals.shape, dtype=bool)
    for position, (cluster, name) in enumerate(fit.named.items()):
        i, j = np.nonzero((winners == position) & (totals > 0))
        look = {
            "color": cluster_colour(cluster),
            "marker": cluster_marker(cluster),
            "linewidths": 0,
        }
        axes.scatter(x[i], y[j], areas[i, j], alpha=0.8, **look)  # type: ignore[arg-type]
        axes.scatter([], [], 60, label=fitted(f"{cluster}: {name}", 36), **look)  # type: ignore[arg-type]
        if grid.counts[position].any() and is_free.any():
            across, up = _free_cell(grid.counts[position], is_free)
            badge(axes, x[across], y[up], cluster)
    for name, axis in (("x", grid.x), ("y", grid.y)):
        _set_up(axes, name, axis)
    if grid.x.is_feature:
        _draw_cuts(axes, fit, (grid.x, grid.y))
    figure.legend(loc="outside right upper", frameon=False, fontsize=POINTS - 1)
    return figure


def _free_cell(counts: np.ndarray, is_free: np.ndarray) -> tuple[int, int]:
    """The free cell nearest the cluster's middle. Marks it and its neighbours as taken."""
    cells = np.indices(counts.shape)
    middle = (cells * counts).sum(axis=(1, 2)) / counts.sum()
    own = cells[:, counts > 0].T  # a ring's centroid lies outside it
    middle = own[((own - middle) ** 2).sum(axis=1).argmin()]
    distances = np.where(is_free, ((cells.T - middle) ** 2).T.sum(axis=0), np.inf)
    i, j = np.unravel_index(distances.argmin(), counts.shape)
    is_free &= (abs(cells[0] - i) >= _BADGE_ROOM[0]) | (abs(cells[1] - j) >= _BADGE_ROOM[1])
    return int(i), int(j)


def _set_up(axes: Axes, name: str, axis: Axis) -> None:
    label, ticks = fitted(axis.label, 50), getattr(axes, f"{name}axis")
    if axis.linear_width:
        getattr(axes, f"set_{name}scale")("asinh", linear_width=axis.linear_width)
        steps = (1, 3) if abs(axis.edges).max() < 3000 * axis.linear_width else (1,)
        powers = np.outer(axis.linear_width * 10.0 ** np.arange(16), steps).ravel()
        ticks.set_ticks([t for t in (*-powers, 0, *powers) if axis.edges[0] <= t <= axis.edges[-1]])
        ticks.set_minor_locator(NullLocator())
        label += ("\n" if len(label) > _SHORT_LABEL else " ") + "(compressed scale)"
    as_text = "{:g}".format if are_years(axis.edges) else rounded
    ticks.set_major_formatter(FuncFormatter(lambda number, _: as_text(number)))
    axes.set(**{f"{name}lim": axis.edges[[0, -1]], f"{name}label": label})


def _draw_cuts(axes: Axes, fit: Fit, pair: tuple[Axis, Axis]) -> None:
    """Dashed where a cut holds only for some of the rows, chosen by another column."""
    names = [axis.label for axis in pair]
    for node, split in fit.tree.splits.items():
        if not isinstance(split, ThresholdSplit) or split.feature.name not in names:
            continue
        if split.threshold is None:
            continue
        along = 1 - names.index(split.feature.name)
        above = {c.feature.name: c for c in standalone_rule(fit.tree, node).conditions}
        ends, bounds = pair[along].edges[[0, -1]], above.get(names[along])
        if isinstance(bounds, Between):
            given = zip((bounds.above, bounds.at_most), ends, strict=True)
            ends = np.array([end if bound is None else bound for bound, end in given], dtype=float)
        line = [np.full(2, split.threshold, dtype=float), ends]
        style = "-" if above.keys() <= set(names) else "--"
        axes.plot(*(line if along else line[::-1]), style, color=INK, linewidth=1.1)
