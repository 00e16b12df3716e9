"""The tree as an outline, a line per node, which stays legible however deep it is.

Positions are in inches from the top left.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aamrt_spark.model.fit import Fit
from aamrt_spark.model.rarer_class import rarer_class_of
from aamrt_spark.model.tree import ROOT, depth_of, walk
from aamrt_spark.report.figures.canvas import (
    POINTS,
    Picture,
    badge,
    check_drawable,
    fitted,
    inches,
    title_of,
)
from aamrt_spark.report.gains import gains_of
from aamrt_spark.report.palette import ABOVE, BELOW, FAINT, INK, MUTED
from aamrt_spark.report.predictions import leaf_captions
from aamrt_spark.report.traits import Trait, percent, strongest, traits_of_fit
from aamrt_spark.report.words import node_test, row_noun

_LINE, _INDENT, _MARGIN = 0.42, 0.22, 0.15
_TRAIT_WIDTH, _MAX_TRAITS = 1.0, 4
_FULL_BAR = 2.0  # standard deviations


def tree(fit: Fit) -> Figure:
    check_drawable(fit, len(fit.tree.leaves))
    nodes, is_clustering = list(walk(fit.tree.splits)), fit.task == "clusters"
    tests = {node: fitted(node_test(fit, node), 40) for node in nodes}
    results = (
        {leaf: fit.names[p] for leaf, p in fit.tree.positions.items()}
        if is_clustering
        else leaf_captions(fit)
    )
    results = {leaf: fitted(text, 40) for leaf, text in results.items()}
    rarer = [] if is_clustering else rarer_class_of(fit)
    traits = [trait for trait in traits_of_fit(fit) if not rarer or trait.category in rarer]
    traits = strongest(traits, fit, _MAX_TRAITS) if fit.tree.splits else []
    starts = {node: _MARGIN + _INDENT * depth_of(node) for node in nodes}
    share_x = max(starts[node] + inches(tests[node]) for node in nodes) + 0.75
    gains = gains_of(fit)
    rates = gains.by_node() if gains else {}
    title = fitted(gains.title, 20) if gains else ""
    rate_x = share_x + (max(map(inches, [title, *rates.values()])) + 0.25 if gains else 0)
    result_x = rate_x + (0.7 if is_clustering else 0.3)
    traits_x = result_x + max(map(inches, results.values())) + 0.2
    width = max(traits_x + _TRAIT_WIDTH * len(traits) + _MARGIN, 5.6)
    lines = {node: 0.8 + _LINE * line for line, node in enumerate(nodes)}
    height = max(lines.values()) + 0.65

    figure = Picture((width, height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for node, y in lines.items():
        if node != ROOT:
            x = starts[node // 2] + 0.07
            corner = [x, x, starts[node] - 0.04], [lines[node // 2] + 0.17, y, y]
            axes.plot(*corner, color=MUTED, linewidth=0.8)
        colour = INK if node in results else MUTED
        axes.text(starts[node], y, tests[node], color=colour, size=POINTS, va="center")
        share = percent(fit.tree.nodes[node].size / fit.tree.nodes[ROOT].size)
        axes.text(share_x, y, share, color=colour, size=POINTS, ha="right", va="center")
        if gains:
            axes.text(rate_x, y, rates[node], color=colour, size=POINTS, ha="right", va="center")
        if node in results:
            axes.barh(y, width, 0.92 * _LINE, color="#F3F5F7", zorder=0)
            axes.text(result_x, y, results[node], color=INK, size=POINTS, va="center")
            if is_clustering:
                badge(axes, rate_x + 0.4, y, fit.tree.clusters[node])
    for x, text in ((share_x, "share"), (rate_x, title)):
        axes.text(x, 0.55, text, color=MUTED, size=POINTS - 1, ha="right", va="bottom")
    _profiles(axes, fit, traits, traits_x, lines)
    if traits:
        key = f"Bars: below (left) or above (right) the average of all {row_noun(fit)}s."
        axes.text(width - _MARGIN, height - 0.15, key, color=MUTED, size=POINTS - 1, ha="right")
    return figure


def _profiles(
    axes: Axes, fit: Fit, traits: Sequence[Trait], left: float, lines: dict[int, float]
) -> None:
    leaves = [lines[leaf] for leaf in fit.tree.positions]
    for column, trait in enumerate(traits):
        x = left + _TRAIT_WIDTH * (column + 0.5)
        title = title_of(trait.label)
        axes.text(x, 0.85, title, color=INK, size=POINTS - 1.5, ha="center", va="bottom")
        axes.plot([x, x], [0.92, max(leaves) + _LINE / 2], color=FAINT, linewidth=1)
        contrasts = trait.contrasts[list(fit.tree.positions.values())]
        lengths = 0.45 * _TRAIT_WIDTH * np.clip(contrasts / _FULL_BAR, -1, 1)
        axes.barh(leaves, lengths, 0.2, x, color=np.where(lengths > 0, ABOVE, BELOW), zorder=3)
