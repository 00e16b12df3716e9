"""The plots that are plain charts: sizes, the size curve, importance and the profile."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aamrt_spark.model.clusters import cluster_nodes
from aamrt_spark.model.contributions import importance_of
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.report.entities import reworded
from aamrt_spark.report.figures.canvas import (
    NAME_HEIGHT,
    POINTS,
    chart,
    check_drawable,
    fitted,
    title_of,
)
from aamrt_spark.report.palette import ABOVE, BELOW, FAINT, INK, MUTED, cluster_colour
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.traits import Trait, percent, strongest
from aamrt_spark.report.words import row_noun

_MAX_FEATURES = 20
_MAX_TRAITS = 8
_DIVERGING = LinearSegmentedColormap.from_list("", ["#4A9BD4", "#FFFFFF", "#EE8A3C"])
_CRITERIA = {
    "stability": "share of rows that a refit keeps in their segment",
    "jump": "times more links cut with one group more",
    "cv": "cross-validated error",
    "calinski_harabasz": "Calinski-Harabasz index",
}


def sizes(fit: Fit) -> Figure:
    check_drawable(fit, fit.tree.n_clusters)
    nodes = cluster_nodes(fit.tree, fit.targets)
    shares = np.array([node.size for node in nodes]) / sum(node.size for node in nodes)
    figure, (axes,) = chart(8, 0.8 + NAME_HEIGHT * len(nodes))
    bars = axes.barh(range(len(nodes)), shares, color=list(map(cluster_colour, fit.named)))
    labels = [f"{percent(s)} ({node.n_rows:,})" for s, node in zip(shares, nodes, strict=True)]
    whole = "the weight" if fit.settings.get("row_weights") else f"all {row_noun(fit)}s"
    axes.bar_label(bars, labels, padding=4, size=POINTS, color=INK)
    axes.set_yticks(range(len(nodes)), _cluster_labels(fit))
    axes.set(xlim=(0, 1.4 * shares.max()), ylim=(len(nodes) - 0.4, -0.6), xticks=[])
    axes.set_xlabel(f"share of {whole} (number of {row_noun(fit)}s)", size=POINTS)
    return figure


def size_curve(fit: Fit) -> Figure:
    check_drawable(fit, 1)
    errors, choice, own = Sizes(fit).relative_errors, fit.size_choice, fit.tree.n_clusters
    curves = [("error, as a share of that with no split", dict(enumerate(errors.tolist(), 1)))]
    if choice and len(choice.scores) > 1:
        title = reworded(_CRITERIA.get(choice.criterion, choice.criterion), fit)
        curves.append((title, dict(choice.scores)))
    figure, panels = chart(4 + 2.5 * len(curves), 3.4, len(curves))
    for axes, (title, points) in zip(panels, curves, strict=True):
        axes.plot(*zip(*sorted(points.items()), strict=True), "o-", color=BELOW, markersize=3)
        if min(points.values()) > 0:
            axes.set_ylim(0, 1.1 * max(points.values()))
        axes.axvline(own, color=ABOVE, linestyle="--", label=f"this model: {own}")
        axes.set_title(fitted(title, 45), size=POINTS, color=INK, loc="left")
        axes.set_xlabel(f"{cluster_noun(fit)}s" if fit.task == "clusters" else "leaves")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[0].set_ylim(0, 1.05)
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend(frameon=False, fontsize=POINTS)
    return figure


def importance(fit: Fit) -> Figure:
    removed, potential = importance_of(fit)
    order = np.argsort(-potential, kind="stable")[:_MAX_FEATURES]
    figure, (axes,) = chart(8, 1.2 + 0.33 * len(order))
    places = np.arange(len(order))
    axes.barh(places, removed[order], 0.7, color=BELOW, label="by its own splits", zorder=2)
    axes.barh(places, potential[order], 0.7, color=FAINT, label="in place of other splits too")
    axes.set_yticks(places, [fitted(fit.in_use[i].name, 40, 1) for i in order])
    axes.set(ylim=(len(order) - 0.4, -0.6), xlim=(0, 1.05 * potential.max() or 1))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set_xlabel("share of the error that the column removes", size=POINTS)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize=POINTS)
    return figure


def heatmap(fit: Fit, traits: Sequence[Trait]) -> Figure:
    check_drawable(fit, fit.tree.n_clusters)
    traits, n_lines = strongest(traits, fit, _MAX_TRAITS), 1 + fit.tree.n_clusters
    figure, (axes,) = chart(max(7, 3.2 + 1.02 * len(traits)), 1.3 + NAME_HEIGHT * n_lines)
    shades = np.zeros((n_lines, max(1, len(traits))))
    for column, trait in enumerate(traits):
        shades[1:, column] = list(map(trait.shade, range(n_lines - 1)))
        cells = [trait.text(trait.overall), *map(trait.text_at, range(n_lines - 1))]
        for line, cell in enumerate(cells):
            axes.text(
                column + 0.5, line + 0.5, fitted(cell, 11, 2), size=POINTS - 1,
                color="black", ha="center", va="center",
            )  # fmt: skip
    axes.pcolormesh(shades, cmap=_DIVERGING, vmin=-2, vmax=2, edgecolors="white", linewidth=2)
    axes.axhline(1, color=MUTED, linewidth=0.8)
    titles = [title_of(trait.label) for trait in traits]
    axes.set_xticks(np.arange(len(traits)) + 0.5, titles, size=POINTS - 1.5)
    axes.set_yticks(np.arange(n_lines) + 0.5, [f"all {row_noun(fit)}s", *_cluster_labels(fit)])
    axes.set_ylim(n_lines, 0)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    key = f"Averages and shares. Orange is above all {row_noun(fit)}s, and blue below."
    if any(trait.statistic == "sampled median" for trait in traits):
        key += "\nMedians are from a sample."
    axes.set_xlabel(key, size=POINTS - 1, color=MUTED, loc="right")
    return figure


def _cluster_labels(fit: Fit) -> list[str]:
    return [fitted(f"{cluster}: {name}", 34) for cluster, name in fit.named.items()]
