"""A model as HTML: the report, which is one offline file, and its view in a notebook."""

import base64
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import resources
from importlib.util import find_spec
from itertools import islice
from typing import Any

import jinja2
from markupsafe import Markup, escape

from aamrt_spark import sql
from aamrt_spark.model.clusters import CLUSTER_COLUMN
from aamrt_spark.model.contributions import class_fidelity, explained
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.events import Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scoring import PREDICTION_COLUMN, Scorer
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT, depth_of, walk
from aamrt_spark.report import predictions, segments, text, worth
from aamrt_spark.report.differences import compared
from aamrt_spark.report.display import display_name, displayed
from aamrt_spark.report.entities import definitions, fitted_rows, reworded
from aamrt_spark.report.gains import gains_of, without_figures
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.palette import MUTED, cluster_colour, ink_on
from aamrt_spark.report.scorecards import footnotes, scorecard
from aamrt_spark.report.sequels import sequels_of
from aamrt_spark.report.stamp import is_unchanged_report, model_tag, stamped
from aamrt_spark.report.summaries import ReportData
from aamrt_spark.report.timeline import change_of, flows_of, largest_move, movement
from aamrt_spark.report.traits import NOTABLE, percent, traits_of_fit
from aamrt_spark.report.trust import to_decide, trust_of
from aamrt_spark.report.words import node_test, plain, row_noun

_MAX_DRAWN_LEAVES = 32
_MAX_SQL_LEAVES = 600  # a page holds the SQL of every dialect
_PIXELS_AN_INCH = 96
_LINES_IN_THE_PICTURE = 12
# Users' text is escaped, so it can hold neither of these.
_NAME = re.compile(r'<bdi data-segment="(\d+)">[^<]*</bdi>')
_SQL = re.compile(r'<details id="sql">.*?</details>', re.DOTALL)


@dataclass(frozen=True)
class _Image:
    title: str
    caption: str
    source: str
    width: int


def cluster_report(fit: Fit, data: ReportData | None, timeline: Timeline | None = None) -> str:
    fitted, recounted = fit, data.recounted if data else None
    gains, fit = gains_of(fitted, recounted), displayed(recounted or fitted)
    traits = data.profile.traits if data else traits_of_fit(fit)
    totals = data.profile.totals if data else []
    # The gains speak for the outcome. Figures of all rows would differ from their held-out ones.
    outcome = display_name(fitted, gains.lift.column).casefold() if gains else None
    others = [trait for trait in traits if trait.feature.name.casefold() != outcome]
    if gains and gains.is_held_out:
        traits = others
        totals = [total for total in totals if total.feature.name.casefold() != outcome]
    guessed = worth.money_total(traits) if data and not totals else []
    totals, root = totals or guessed, fit.tree.nodes[ROOT]
    is_drawn = len(fit.tree.leaves) <= _MAX_DRAWN_LEAVES
    return _render(
        "clusters.html",
        fit,
        **_lead(fit, fitted),
        model_tag=Markup(model_tag(fitted)),
        told_apart_by=segments.told_apart_by(fit),
        data=data,
        recounted=recounted,
        segments=segments.segments_of(fit, others, totals, fitted),
        wholes=[worth.overall_holding(total, root.size) for total in totals],
        standouts=list(worth.standouts(fit, totals, data.profile.shares)) if data else [],
        is_worth_guessed=bool(guessed),
        gains=gains,
        no_gains=[] if gains else without_figures(fitted, bool(recounted)),
        timeline=timeline,
        movement=timeline and movement(timeline, fit),
        largest_move=timeline and largest_move(timeline),
        flows=timeline and is_drawn and flows_of(timeline, fit),
        change=timeline and change_of(timeline, fit),
        differences=compared(fit, others, _LINES_IN_THE_PICTURE, fitted),
        score_meanings={plain(s.name): segments.score_meaning(s) for s in fit.tree.scores},
        changes=text.changes(fit),
        has_moves=text.shows_moves(fit),
        definitions=definitions(fitted),
        preparation=text.preparation(recounted or fitted),
        traits=traits,
        fewest_rows=fewest_rows(root.n_rows),
        outline=[(n, depth_of(n), node_test(fit, n)) for n in walk(fit.tree.splits) if is_drawn],
        # These show what the fit found on its own rows.
        images=[] if recounted else _images(fit, _fit_figures(fit)),
        evidence=text.summary_of_clusters(displayed(fitted))[1:],
        explained=explained(fit),
        outcomes=[each.label for each in outcomes_of(fit)],
        separation=data and segments.separation(fit, data.silhouette),
        queries=_cluster_queries(fitted),
    )


def renamed_report(page: str, fit: Fit) -> str | None:
    """A report with the fit's names. None unless it is as written, for a fit that is else alike."""
    if not (is_unchanged_report(page) and model_tag(fit) in page):
        return None
    page = _NAME.sub(lambda found: _name(fit, int(found[1])), page.replace("\r\n", "\n"))
    section = _render("sql.html", fit, queries=_cluster_queries(fit))
    return stamped(_SQL.sub(lambda _: section, page))


def prediction_report(fit: Fit) -> str:
    is_classifier = fit.task == "classification" and not fit.is_many_trees
    render = partial(sql.render_predictions, Scorer(fit))
    return _render(
        "predictions.html",
        fit,
        definitions=definitions(fit),
        summary=predictions.summary_of_predictions(fit),
        rates=predictions.rate_table(fit),
        fidelity=is_classifier and class_fidelity(fit),
        images=_images(fit, _model_figures(displayed(fit))),
        queries=_queries(fit, render, PREDICTION_COLUMN, {"predictions": {}}),
    )


def notebook_view(fit: Fit) -> str:
    shown = displayed(fit)
    images = _images(fit, _model_figures(shown), most=1)
    if fit.task != "clusters":
        summary = predictions.summary_of_predictions(shown)
        return _render("notebook.html", fit, segments=[], summary=summary, images=images)
    gains = gains_of(fit)
    return _render(
        "notebook.html",
        fit,
        **_lead(shown, fit),
        gains=gains,
        no_gains=[] if gains else without_figures(fit),
        segments=segments.segments_of(shown, traits_of_fit(shown)),
        changes=text.changes(fit),
        summary=text.summary_of_clusters(shown),
        preparation=text.preparation(fit),
        images=images,
    )


def _lead(shown: Fit, fitted: Fit) -> dict[str, Any]:
    return {
        "headline": segments.headline(shown),
        "fitted_rows": fitted_rows(fitted),
        "trust": trust_of(fitted),
        "to_decide": to_decide(fitted),
        "sequels": sequels_of(shown),
    }


def _tree_figure(fit: Fit) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    how = "Follow the tests from the top. Every row ends on one shaded line."
    if len(fit.tree.leaves) <= _MAX_DRAWN_LEAVES:
        yield "The tree", how, figures.tree(fit)
    elif fit.task != "clusters":
        top = fit.with_tree(Sizes(fit).tree(_MAX_DRAWN_LEAVES // 2))
        yield "The top of the tree", how, figures.tree(top)


def _model_figures(fit: Fit) -> Iterator[tuple[str, str, Any]]:
    if not fit.is_many_trees:
        yield from _tree_figure(fit)
    yield from _fit_figures(fit)


def _fit_figures(fit: Fit) -> Iterator[tuple[str, str, Any]]:
    """They name no segment, so they outlast a renaming."""
    from aamrt_spark.report import figures

    if not fit.is_many_trees:
        how = "More splits always leave less error; a good size is where they stop paying."
        yield "Why this size", how, figures.size_curve(fit)
    how = "A long pale bar with no dark one is a column that tells much the same as a chosen one."
    yield "Which columns matter", how, figures.importance(fit)


def _images(
    fit: Fit, figures: Iterator[tuple[str, str, Any]], most: int | None = None
) -> list[_Image]:
    if find_spec("matplotlib") is None:  # a cluster's driver may lack it
        warnings.warn("There are no plots: install matplotlib.", AamrtWarning, stacklevel=4)
        return []
    from aamrt_spark.report.figures.canvas import as_svg

    return [
        _Image(
            title,
            reworded(caption, fit),
            "data:image/svg+xml;base64," + base64.b64encode(as_svg(figure)).decode(),
            round(_PIXELS_AN_INCH * figure.get_figwidth()),
        )
        for title, caption, figure in islice(figures, most)
    ]


def _cluster_queries(fit: Fit) -> dict[str, dict[str, str]]:
    forms = {"names": {"labels": "names"}, "ids": {"comments": True}}
    render = partial(sql.render, fit.tree, cluster_names=fit.names, elements=fit.elements)
    return _queries(fit, render, CLUSTER_COLUMN, forms)


def _queries(
    fit: Fit, render: Callable[..., str], column: str, forms: dict[str, Any]
) -> dict[str, dict[str, str]]:
    """By form and dialect. One that cannot be written has the reason, as a comment."""
    n_outputs = 1 if fit.task == "clusters" else len(fit.targets)
    if n_outputs * sum(len(tree.leaves) for tree in fit.trees) > _MAX_SQL_LEAVES:
        return {}
    while any(feature.name.casefold().startswith(column) for feature in fit.readable):
        column += "_"
    render = partial(render, reading=fit.reading, events=fit.events)
    table = fit.events.table if fit.events else "your_table"

    def query(dialect: str, options: dict[str, Any]) -> str:
        try:
            return render(dialect, form="select", table=table, column=column, **options)
        except AamrtError as error:
            return "-- " + " ".join(str(error).split())

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AamrtWarning)  # about dialects that nobody asked for
        return {form: {d: query(d, how) for d in sql.DIALECTS} for form, how in forms.items()}


def _render(template: str, fit: Fit, **values: Any) -> str:
    values |= {"fit": fit, "noun": row_noun(fit), "nouns": f"{row_noun(fit)}s"}
    values |= {"name_of": partial(_name, fit), "root": fit.tree.nodes[ROOT]}
    scores = displayed(fit).tree.scores
    values |= {"scorecards": list(map(scorecard, scores)), "score_footnotes": footnotes(scores)}
    # A browser would read a bare carriage return, which SQL may hold, as a line feed.
    return stamped(_templates().get_template(template).render(values).replace("\r", "&#13;"))


def _name(fit: Fit, cluster: int) -> Markup:
    """Every name in a report is marked so, for `renamed_report` to find."""
    return Markup('<bdi data-segment="{}">{}</bdi>').format(cluster, plain(fit.named[cluster]))


def _breakable(words: str) -> Markup:
    """A long column name then wraps between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=_)|(?<=[a-z][a-z.])(?=[A-Z][a-z])", words))


def _with_code(sentence: str) -> Markup:
    return Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(sentence))))


@cache
def _templates() -> jinja2.Environment:
    folder = resources.files("aamrt_spark.report") / "templates"  # which may be in a zip
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        with_code=_with_code,
        colour=lambda cluster: MUTED if cluster is None else cluster_colour(cluster),
        ink=ink_on,
        breakable=_breakable,
        thousands="{:,.0f}".format,
    )
    environment.globals["NOTABLE"] = NOTABLE
    return environment
