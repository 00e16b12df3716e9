"""A model as HTML: the report, which is one offline file, and its view in a notebook."""

import base64
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import resources
from importlib.util import find_spec
from itertools import islice
from typing import Any

import jinja2
from markupsafe import Markup

from aamrt_spark import sql
from aamrt_spark.model.clusters import CLUSTER_COLUMN
from aamrt_spark.model.contributions import class_fidelity, explained
from aamrt_spark.model.disclosure import fewest_rows
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.events import Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.scoring import PREDICTION_COLUMN, Scorer
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report import predictions, segments, text
from aamrt_spark.report.display import display_name, displayed
from aamrt_spark.report.entities import definitions, fitted_rows, reworded
from aamrt_spark.report.gains import Gains, gains_of, without_figures
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.scorecards import footnotes, scorecard
from aamrt_spark.report.sequels import sequels_of
from aamrt_spark.report.stamp import stamped
from aamrt_spark.report.summaries import ReportData, Total
from aamrt_spark.report.timeline import change_of, movement
from aamrt_spark.report.traits import Trait, percent, traits_of_fit
from aamrt_spark.report.words import rounded, row_noun

_MAX_DRAWN_LEAVES = 32
_MAX_SQL_LEAVES = 600  # a page holds the SQL of every dialect
_PIXELS_AN_INCH = 96


@dataclass(frozen=True)
class _Image:
    title: str
    caption: str
    source: str
    width: int


def cluster_report(fit: Fit, data: ReportData | None, timeline: Timeline | None = None) -> str:
    fitted, is_recounted = fit, bool(data and data.recounted)
    fit = (data and data.recounted) or fit
    forms = {"names": {"labels": "names"}, "ids": {"comments": True}}
    render = partial(sql.render, fit.tree, cluster_names=fit.names, elements=fit.elements)
    queries, preparation = _queries(fit, render, CLUSTER_COLUMN, forms), text.preparation(fit)
    gains = gains_of(fitted, data.recounted if data else None)
    # The gains table speaks for the outcome, though it may also be described or summed.
    outcome = display_name(fit, gains.lift.column).casefold() if gains else None
    if data and gains and gains.is_held_out and fit.events:
        data = _without(data, outcome)  # nobody asked to describe it, and its averages would differ
    fit = displayed(fit)
    traits, totals = (
        (data.profile.telling, data.profile.totals) if data else (traits_of_fit(fit), [])
    )
    described: list[Trait | Total] = [*traits, *totals]
    repeated = [each for each in described if each.feature.name.casefold() == outcome]
    traits = [trait for trait in traits if trait not in repeated]
    return _render(
        "clusters.html",
        fit,
        fitted_rows=fitted_rows(fitted),
        definitions=definitions(fitted),
        sequels=sequels_of(fit),
        verdict=segments.verdict(fit, is_recounted),
        evidence=text.summary_of_clusters(displayed(fitted))[1:],
        fewest_rows=fewest_rows(fit.tree.nodes[ROOT].n_rows),
        explained=explained(fit),
        segments=segments.segments_of(fit, traits, totals, fitted),
        traits=data.profile.traits if data else traits,
        worth=data and segments.worth(fit, data.profile, without=repeated),
        gains=gains,
        gains_images=_images(fit, _gains_figure(gains)) if gains else [],
        repeated=repeated,
        no_gains=[] if gains else without_figures(fitted, is_recounted),
        outcomes=[outcome.label for outcome in outcomes_of(fit)],
        changes=text.changes(fit),
        has_moves=text.shows_moves(fit),
        preparation=preparation,
        data=data,
        timeline=timeline,
        timeline_images=_images(fit, _timeline_figures(fit, timeline)) if timeline else [],
        movement=timeline and movement(timeline, fit),
        change=timeline and change_of(timeline, fit),
        separation=data and segments.separation(fit, data.silhouette),
        images=_images(fit, _cluster_figures(fit, traits, data)),
        queries=queries,
    )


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
    is_clustering, shown = fit.task == "clusters", displayed(fit)
    summarise = text.summary_of_clusters if is_clustering else predictions.summary_of_predictions
    return _render(
        "notebook.html",
        fit,
        sequels=sequels_of(fit),
        summary=[*summarise(shown), *text.changes(fit)],
        outcome=text.summary_of_outcome(fit),
        gains=gains_of(fit),
        segments=segments.segments_of(shown, traits_of_fit(shown)) if is_clustering else [],
        preparation=text.preparation(fit),
        images=_images(fit, _model_figures(shown), most=1),
    )


def _without(data: ReportData, column: str | None) -> ReportData:
    traits = [t for t in data.profile.traits if t.feature.name.casefold() != column]
    totals = [t for t in data.profile.totals if t.feature.name.casefold() != column]
    return replace(data, profile=replace(data.profile, traits=traits, totals=totals))


def _timeline_figures(fit: Fit, timeline: Timeline) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    if fit.tree.n_clusters <= _MAX_DRAWN_LEAVES:
        how = "The rows in each segment, by the same rules and the orders up to each date."
        yield "Sizes over time", how, figures.sizes_over_time(fit, timeline)
        how = "A band is as wide as the number of its rows. The pale ones stayed."
        yield "From segment to segment", how, figures.flows(fit, timeline)


def _gains_figure(gains: Gains) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    if 1 < len(gains.rows) <= _MAX_DRAWN_LEAVES:
        how = "A segment whose bar crosses the dashed line may be no different from all rows."
        if not gains.lift.differ:
            how = "Among several segments, a bar can miss the dashed line by chance alone."
        elif gains.has_curve:
            how = (
                f"The curve takes the segments from the highest {gains.statistic} down. The "
                f"further it rises above the diagonal, the more it pays to target them. {how}"
            )
        yield "The gains chart", how, figures.gains(gains)


def _tree_figure(fit: Fit) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    how = "Follow the tests from the top. Every row ends on one shaded line."
    if len(fit.tree.leaves) <= _MAX_DRAWN_LEAVES:
        yield "The tree", how, figures.tree(fit)
    elif fit.task != "clusters":
        top = fit.with_tree(Sizes(fit).tree(_MAX_DRAWN_LEAVES // 2))
        yield "The top of the tree", how, figures.tree(top)


def _model_figures(fit: Fit) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    if not fit.is_many_trees:
        yield from _tree_figure(fit)
        how = "More splits always leave less error; a good size is where they stop paying."
        yield "Why this size", how, figures.size_curve(fit)
    how = "A long pale bar with no dark one is a column that tells much the same as a chosen one."
    yield "Which columns matter", how, figures.importance(fit)


def _cluster_figures(
    fit: Fit, traits: list[Trait], data: ReportData | None
) -> Iterator[tuple[str, str, Any]]:
    from aamrt_spark.report import figures

    if 1 < fit.tree.n_clusters <= _MAX_DRAWN_LEAVES:
        yield "How the segments differ", "The most telling columns.", figures.heatmap(fit, traits)
        yield "Their sizes", "", figures.sizes(fit)
        if data and data.plane:
            how = (
                "A mark shows the commonest segment at that spot in a sample, and is larger where "
            )
            how += "there are more rows."
            if data.plane.x.is_feature:
                how += " Lines are cuts; a dashed one depends on a third column."
            yield "Where they lie", how, figures.plane(fit, data.plane)
    # Past the tree, they show what the fit found on its own rows.
    yield from _tree_figure(fit) if data and data.recounted else _model_figures(fit)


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
    scores = displayed(fit).tree.scores
    values |= {"scorecards": list(map(scorecard, scores)), "score_footnotes": footnotes(scores)}
    # A browser would read a bare carriage return, which SQL may hold, as a line feed.
    return stamped(_templates().get_template(template).render(values).replace("\r", "&#13;"))


def _breakable(words: str) -> Markup:
    """A long column name then wraps at its underscores."""
    return Markup("_<wbr>").join(words.split("_"))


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
        amount=rounded,
        overall=segments.overall_text,
        breakable=_breakable,
        thousands="{:,.0f}".format,
    )
    return environment
