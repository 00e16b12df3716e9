"""What the plots share: their look, and text that is safe and short enough to draw."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.palette import FAINT, INK, cluster_colour, ink_on
from aamrt_spark.report.words import plain

POINTS = 10
NAME_HEIGHT = 0.4  # inches for a cluster's name, of up to two lines
MAX_PLOTTED_LEAVES = 64


class Picture(Figure):
    """Shows itself in a notebook, which otherwise takes pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def chart(width: float, height: float, n_panels: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Picture((width, height), facecolor="white", layout="constrained")
    panels = list(figure.subplots(1, n_panels, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(color=FAINT, labelcolor=INK, labelsize=POINTS)
    return figure, panels


def fitted(text: str, width: int, n_lines: int = 2) -> str:
    """Wrapped, without its middle words if it is too long, and with no dollar read as maths.

    Only a word that is longer than a line is cut.
    """
    pieces = re.findall(rf"[^\s_]{{1,{width - 1}}}[\s_]?|.", plain(text))
    for n_kept in range(len(pieces), 0, -1):
        head, tail = pieces[: (n_kept + 1) // 2], pieces[len(pieces) - n_kept // 2 :]
        lines = [""]
        for piece in [*head, *(["… "] if n_kept < len(pieces) else []), *tail]:
            if len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
        if len(lines) <= n_lines:
            return "\n".join(map(str.rstrip, lines)).replace("$", r"\$")
    return "…" if pieces else ""


def title_of(label: str) -> str:
    """For a narrow column."""
    return fitted(re.sub(r"[_]|(?<=[a-z])\.?(?=[A-Z][a-z])", " ", label), 14, 4)


def inches(text: str) -> float:
    font = FontProperties(size=POINTS)
    with _any_script():
        lines = text.split("\n")
        return (
            max(text_to_path.get_text_width_height_descent(s, font, False)[0] for s in lines) / 72
        )


def badge(axes: Axes, x: float, y: float, cluster: int) -> None:
    box = {"boxstyle": "round,pad=0.3", "facecolor": cluster_colour(cluster), "edgecolor": "white"}
    axes.text(
        x, y, str(cluster), color=ink_on(cluster), size=POINTS, weight="bold", ha="center",
        va="center", bbox=box, zorder=5,
    )  # fmt: skip


def check_drawable(fit: Fit, count: int) -> None:
    if fit.is_many_trees:
        raise AamrtError("This plot needs a single tree, and the model is an ensemble.")
    if count > MAX_PLOTTED_LEAVES:
        raise AamrtError(
            f"This plot has room for {MAX_PLOTTED_LEAVES} leaves, not {count}. Prune first."
        )


def as_svg(figure: Figure) -> bytes:
    """Text stays text, so that the reader's own fonts draw any script."""
    image = io.BytesIO()
    with _any_script(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "aamrt"}):
        # `savefig` would draw everything twice, the first time only to lay it out.
        FigureCanvasSVG(figure).print_svg(image, metadata=dict.fromkeys(("Date", "Creator")))
    return image.getvalue()


@contextmanager
def _any_script() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield
