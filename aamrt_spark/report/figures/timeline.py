"""Segments through time: their sizes on each date, and the flows between the last two."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from aamrt_spark.model.events import Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.figures.canvas import (
    NAME_HEIGHT,
    POINTS,
    chart,
    check_drawable,
    fitted,
    inches,
)
from aamrt_spark.report.palette import FAINT, INK, MUTED, cluster_colour
from aamrt_spark.report.timeline import GONE, NEW

_LINE, _TALLEST_BAR = 0.55, 0.62  # inches for a cluster, and the share of them for its bars
_FLOW_WIDTH, _FLOW_HEIGHT, _GAP = 5.5, 3.6, 0.08  # inches; the height is that of all rows
_END = 0.02  # of the width
_PALE, _STRONG = 0.15, 0.6


def sizes_over_time(fit: Fit, timeline: Timeline) -> Figure:
    """A line of bars for each cluster, all on one scale."""
    check_drawable(fit, fit.tree.n_clusters)
    counts = np.array([[sizes.get(c, 0) for sizes in timeline.sizes] for c in fit.named])
    places, n_lines = range(len(timeline.dates)), len(counts)
    labels = [_label(fit, cluster, 2) for cluster in fit.named]
    figure, (axes,) = chart(
        max(map(inches, labels)) + 0.4 + 0.95 * len(places), 0.5 + _LINE * n_lines
    )
    for line, (cluster, own) in enumerate(zip(fit.named, counts, strict=True)):
        heights = _TALLEST_BAR * own / (counts.max() or 1)
        axes.bar(places, heights, 0.8, -line, color=cluster_colour(cluster))
        axes.axhline(-line, color=FAINT, linewidth=0.8)
        for x, height, count in zip(places, heights, own, strict=True):
            axes.text(
                x, height - line + 0.06, f"{count:,}", size=POINTS - 1, color=INK, ha="center"
            )
    axes.set_yticks(0.3 - np.arange(n_lines), labels)
    axes.set_xticks(places, list(map(str, timeline.dates)), size=POINTS - 1)
    axes.set(xlim=(-0.5, len(places) - 0.5), ylim=(0.95 - n_lines, 1))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def flows(fit: Fit, timeline: Timeline) -> Figure:
    """A Sankey diagram. Heights are in inches from the top."""
    check_drawable(fit, fit.tree.n_clusters)
    order = [*fit.named, None]
    moves = sorted(timeline.moves, key=lambda m: (order.index(m.before), order.index(m.after)))
    scale = _FLOW_HEIGHT / (sum(move.n_rows for move in moves) or 1)
    sides = Counter[int | None](), Counter[int | None]()
    for move in moves:
        sides[0][move.before] += move.n_rows
        sides[1][move.after] += move.n_rows
    # A cluster has one slot on both sides, with room for its name, so those who stay run level.
    slots = {
        cluster: max(NAME_HEIGHT, scale * max(side[cluster] for side in sides)) + _GAP
        for cluster in order
        if cluster is not None or any(None in side for side in sides)
    }
    middles = {
        c: end - slots[c] / 2 for c, end in zip(slots, np.cumsum([*slots.values()]), strict=True)
    }
    labels = {cluster: _label(fit, cluster, 1) for cluster in fit.named}
    width = _FLOW_WIDTH + 2 * max(map(inches, [NEW, *labels.values()]))
    figure, (axes,) = chart(width, sum(slots.values()) + 0.4)
    tops = [{c: y - scale * side[c] / 2 for c, y in middles.items()} for side in sides]
    for x, side, top, outsiders in zip((0, 1), sides, tops, (NEW, GONE), strict=True):
        outwards, align = (1, "left") if x else (-1, "right")
        for cluster in (c for c in slots if c is not None or c in side):
            name = outsiders if cluster is None else labels[cluster]
            height, colour = scale * side[cluster], _colour(cluster)
            axes.bar(x, height, outwards * _END, top[cluster], align="edge", color=colour)
            axes.text(
                x + 2 * outwards * _END, middles[cluster], f"{name}\n{side[cluster]:,}",
                size=POINTS, color=INK, ha=align, va="center",
            )  # fmt: skip
        axes.text(x, -0.08, str(timeline.dates[x - 2]), size=POINTS, weight="bold", ha=align)
    along = np.linspace(0, 1, 25)
    eased = along**2 * (3 - 2 * along)
    for move in moves:
        start, end, height = tops[0][move.before], tops[1][move.after], scale * move.n_rows
        tops[0][move.before], tops[1][move.after] = start + height, end + height
        edge, alpha = start + (end - start) * eased, _PALE if move.before == move.after else _STRONG
        axes.fill_between(
            along, edge, edge + height, color=_colour(move.before), alpha=alpha, linewidth=0
        )
    axes.set(xlim=(-_END, 1 + _END), ylim=(sum(slots.values()), -0.05))
    axes.set_axis_off()
    return figure


def _label(fit: Fit, cluster: int, n_lines: int) -> str:
    return fitted(f"{cluster}: {fit.named[cluster]}", 36, n_lines)


def _colour(cluster: int | None) -> str:
    return MUTED if cluster is None else cluster_colour(cluster)
