"""The gains curve, and each cluster's rate with its interval."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aamrt_spark.report.figures.canvas import (
    NAME_HEIGHT,
    POINTS,
    badge,
    chart,
    check_drawable,
    fitted,
)
from aamrt_spark.report.gains import Gains
from aamrt_spark.report.palette import INK, MUTED, cluster_colour
from aamrt_spark.report.words import rounded

_BADGE_ROOM = np.array([0.11, 0.085])  # as shares of the axes
_CURVE_INCHES = 4.4


def gains(found: Gains) -> Figure:
    """Without the curve where there is no ranking, or no whole to take shares of."""
    check_drawable(found.fit, len(found.rows))
    height = 1.1 + NAME_HEIGHT * len(found.rows)
    if found.has_curve:
        figure, panels = chart(11.5, max(height, _CURVE_INCHES), 2)
        figure.set_layout_engine("constrained", w_pad=0.15)  # a square panel drifts sideways
        _curve(panels[0], found)
    else:
        figure, panels = chart(8, height)
    _rates(panels[-1], found)
    return figure


def _curve(axes: Axes, found: Gains) -> None:
    steps = [(0.0, 0.0), *((found.shares[row.cluster], row.held) for row in found.rows)]
    points, taken = np.cumsum(steps, axis=0), list[np.ndarray]()
    axes.plot(
        [0, 1], [0, 1], "--", color=MUTED, linewidth=1, label=f"{found.row}s picked at random"
    )
    axes.plot(*points.T, "o-", color=INK, linewidth=1.5, markersize=3, clip_on=False)
    # The best clusters are labelled first, and in a crowd some others only have their dots.
    for row, point in zip(found.rows, points[1:], strict=True):
        if (place := _free_place(point, taken)) is not None:
            taken.append(place)
            axes.plot(*np.transpose([point, place]), color=MUTED, linewidth=0.6)
            badge(axes, place[0], place[1], row.cluster)
    axes.set(xlim=(0, 1.06), ylim=(0, 1.06), box_aspect=1, anchor="N")
    for axis, text in ((axes.xaxis, found.population), (axes.yaxis, found.whole)):
        axis.set_major_formatter(PercentFormatter(1))
        axis.set_label_text(fitted(f"share of {text}", 44), size=POINTS)
    axes.legend(loc="lower right", frameon=False, fontsize=POINTS)


def _free_place(point: np.ndarray, taken: list[np.ndarray]) -> np.ndarray | None:
    """The point itself, or a place near it that covers no other badge."""
    for distance in np.arange(0, 0.13, 0.02):
        for direction in ((1, -1), (-1, 1), (0, -1)):
            place = point + distance * np.array(direction)
            is_inside = (place < 1.01).all() and (place > [-0.01, 0.04]).all()
            if is_inside and all((abs(place - each) >= _BADGE_ROOM).any() for each in taken):
                return place
    return None


def _rates(axes: Axes, found: Gains) -> None:
    rows, names = found.rows, found.fit.named
    for line, row in enumerate(rows):
        colour = cluster_colour(row.cluster)
        axes.plot([row.low, row.high], [line, line], color=colour, linewidth=3)
        axes.plot(row.rate, line, "o", color=colour, markeredgecolor=INK, clip_on=False)
    if np.isfinite(overall := found.lift.rate):
        axes.axvline(overall, color=MUTED, linestyle="--", linewidth=1)
        title = f"Dashed: {found.text(overall)} overall. Bars: 95% intervals."
        axes.set_title(title, size=POINTS - 1, color=MUTED, loc="right")
    labels = [fitted(f"{row.cluster}: {names[row.cluster]}", 42) for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if found.lift.of is None:
        axes.xaxis.set_major_formatter(lambda amount, _: rounded(amount))
    else:
        axes.set_xlim(0, min(1.0, axes.get_xlim()[1]))
        axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    axes.set_xlabel(fitted(found.measure, 44), size=POINTS)
