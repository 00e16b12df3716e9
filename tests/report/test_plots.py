"""Plots show the model's own figures, and no text overlaps another or leaves the figure."""

from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from aamrt_spark import AAMRT, CART, AamrtError, RandomForest, plots
from aamrt_spark.report.figures.canvas import fitted, title_of
from tests.tables import blobs, splits

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def boxes(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    texts = [text for legend in figure.legends for text in legend.get_texts()]
    for axes in figure.axes:
        texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            low, high = sorted(axis.get_view_interval())
            place = int(axis is axes.yaxis)
            texts += [t for t in axis.get_ticklabels() if low <= t.get_position()[place] <= high]
    return [
        (t.get_text(), t.get_window_extent(canvas.get_renderer())) for t in texts if t.get_text()
    ]


@pytest.mark.parametrize("size", [1, 2, 30])
@pytest.mark.parametrize("name", plots.__all__)
@pytest.mark.slow
def test_every_plot_is_legible(name, size, large, table):
    figure = getattr(plots, name)(large.prune(size), *[table] * (name in ("heatmap", "plane")))
    found, page = boxes(figure), figure.bbox.padded(1)
    assert [
        t for t, box in found if not page.contains(*box.min) or not page.contains(*box.max)
    ] == []
    assert [(a, b) for (a, x), (b, y) in combinations(found, 2) if x.padded(-1).overlaps(y)] == []


def test_bars_and_cuts_are_the_models():
    table = blobs(500, 2)
    model = AAMRT(4).fit(table)
    widths = [bar.get_width() for bar in plots.sizes(model).axes[0].patches]
    assert widths == pytest.approx([size / 500 for size in model.cluster_sizes])
    assert plots.sizes(model)._repr_png_().startswith(b"\x89PNG")
    curve = plots.size_curve(model).axes[0].lines[0].get_ydata()
    assert list(curve) == list(model.size_table.relative_error)
    cuts = set()
    for line in plots.plane(model, table, ["x1", "x0"]).axes[0].lines:
        x, y = line.get_data()
        cuts.add(("x1", x[0]) if x[0] == x[1] else ("x0", y[0]))
    assert cuts == {(split.feature.name, split.threshold) for split in splits(model).values()}
    assert not plots.plane(model, table, "components").axes[0].lines


def test_labels_are_cut_between_words():
    assert title_of("NumCatalogPurchases (median)") == "Num Catalog\nPurchases\n(median)"
    assert fitted("days_since_the_very_last_order", 20, 1) == "days_since_… order"


def test_what_cannot_be_drawn_is_explained(large, table):
    with pytest.raises(AamrtError, match="'channel' is not a numeric feature"):
        plots.plane(large, table, ["age", "channel"])
    with pytest.raises(AamrtError, match="needs a single tree"):
        plots.tree(RandomForest(CART("x0", n_leaves=2), n_trees=2).fit(blobs(50)))
