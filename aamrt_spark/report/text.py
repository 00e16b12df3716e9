"""A model as plain text: a summary, then a line per node in the columns' own units."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap

import numpy as np
import pandas as pd

from aamrt_spark.model.contributions import explained
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit, Guidance
from aamrt_spark.model.tree import ROOT, depth_of, walk
from aamrt_spark.report.display import display_name, displayed
from aamrt_spark.report.entities import fitted_rows
from aamrt_spark.report.gains import Gains, gains_of, without_figures
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.predictions import (
    complexity_table,
    fidelity_table,
    importance_table,
    leaf_predictions,
    rate_columns,
    summary_of_predictions,
)
from aamrt_spark.report.scorecards import footnotes, in_a_line, scorecard
from aamrt_spark.report.sequels import sequels_of
from aamrt_spark.report.trust import stale_dates, to_decide, trust_of
from aamrt_spark.report.words import (
    counted,
    in_prose,
    node_test,
    plain,
    row_noun,
    size_verdict,
    text_table,
)

MISSING_RULE = 'Missing and unseen values take the side marked "missing", or else the larger one.'
_MORE = (
    "For the method and how the columns were prepared: model.details(), or `aamrt show --details`."
)
_WIDTH, _HEIGHT = 100, 30
_MOST_TO_DECIDE = 3
_LONGEST_ALIGNED_TEST = 64


def describe(fit: Fit, details: bool = False) -> str:
    if fit.task == "clusters":
        return "\n\n".join(_in_detail(fit) if details else _in_brief(fit))
    if fit.is_many_trees:
        tables = [importance_table(fit)]
    else:
        explains = fit.task == "classification" and fit.settings.get("explain")
        tables = [_nodes(fit, leaf_predictions(fit), details=True)]
        tables.append(fidelity_table(fit) if explains else complexity_table(fit))
    warnings = _listed("Warnings:", fit.notes if details else ())
    return "\n\n".join([_wrapped(summary_of_predictions(fit)), *tables, *warnings])


def _in_brief(fit: Fit) -> list[str]:
    """For one screen. The scores' points are given only if there is room."""
    found = [headline(fit), *[trust_of(fit).line] * (fit.tree.n_clusters > 1), *changes(fit)]
    tree = [*_paragraphs(found, summary_of_outcome(fit)), _nodes(fit, _cluster_labels(fit), False)]
    open_points = to_decide(fit)
    if len(open_points) > _MOST_TO_DECIDE + 1:
        open_points[_MOST_TO_DECIDE:] = [
            f"{len(open_points) - _MOST_TO_DECIDE} more: see the details."
        ]
    rest = [*_moves(fit), *_listed("To check:", open_points), _MORE]
    scores = _scorecards(fit.tree.scores)
    if scores and "\n\n".join([*tree, *scores, *rest]).count("\n") >= _HEIGHT:
        scores = [_wrapped(map(in_a_line, fit.tree.scores))]
    return [*tree, *scores, *rest]


def _in_detail(fit: Fit) -> list[str]:
    return [
        *_paragraphs([*summary_of_clusters(fit), *changes(fit)], summary_of_outcome(fit)),
        _nodes(fit, _cluster_labels(fit), details=True),
        *_scorecards(fit.tree.scores),
        *_moves(fit),
        *_listed("How the columns were prepared:", preparation(fit)),
        *_listed("Warnings:", fit.notes),
    ]


def _paragraphs(*each: Sequence[str]) -> list[str]:
    return [_wrapped(sentences) for sentences in each if sentences]


def _listed(title: str, items: Sequence[str]) -> list[str]:
    """A setting in an item must not be broken at a hyphen."""
    lines = (
        textwrap.fill(
            f"- {item}",
            _WIDTH,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for item in items
    )
    return ["\n".join([title, *lines])] if items else []


def _wrapped(paragraphs: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(text, _WIDTH) for text in paragraphs)


def changes(fit: Fit) -> tuple[str, ...]:
    return fit.lineage.changes if fit.lineage else ()


def shows_moves(fit: Fit) -> bool:
    """Not where a sentence already says that no row moved."""
    if not (fit.lineage and fit.lineage.moves):
        return False
    is_another = np.not_equal.outer(fit.lineage.ids, fit.tree.cluster_ids)
    return not fit.lineage.changes or bool(np.array(fit.lineage.moves)[is_another].any())


def cluster_noun(fit: Fit) -> str:
    has_none = fit.size_choice and fit.size_choice.has_structure is False
    return "segment" if has_none or fit.settings.get("sizing") == "useful" else "cluster"


def preparation(fit: Fit) -> list[str]:
    """The fit's decisions, and whether the present tree has rules that will age."""
    return [*fit.decisions, *stale_dates(fit)]


def headline(fit: Fit) -> str:
    tree, root = fit.tree, fit.tree.nodes[ROOT]
    summary = counted(tree.n_clusters, cluster_noun(fit))
    if len(tree.leaves) > tree.n_clusters:
        summary += f" in {len(tree.leaves)} rules"
    summary += f" of {fitted_rows(fit)}"
    if root.error > 0:
        summary += f", explaining {explained(fit):.1%} of the variation in "
        summary += counted(len(fit.target_positions), "column")
    return summary + "."


def summary_of_clusters(fit: Fit) -> list[str]:
    root, choice = fit.tree.nodes[ROOT], fit.size_choice
    paragraphs = [headline(fit), *size_verdict(fit)]
    if choice and fit.effort.sample_rows < root.n_rows and choice.criterion != "cv":
        paragraphs[-1] += " This was judged on a sample."
    if fit.guidance:
        paragraphs.append(_guidance(fit.guidance))
    if fit.ensemble:
        paragraphs.append(f"This is the consensus of {counted(fit.ensemble.n_trees, 'tree')}.")
    return [*paragraphs, *_constraints(fit)]


def summary_of_outcome(fit: Fit) -> list[str]:
    """And of what followed the date of an event log."""
    gains, sequels = gains_of(fit, noun=cluster_noun(fit)), sequels_of(fit)
    said = gains.summary if gains else without_figures(fit)
    return [*said, sequels.summary] if sequels else said


def _constraints(fit: Fit) -> Iterator[str]:
    if fit.first_splits:
        name = plain(fit.tree.splits[ROOT].feature.name)
        n_parts = len(fit.first_splits) + 1
        yield f"The {row_noun(fit)}s are divided first by {name}, into {n_parts} parts."
    if allowed := fit.settings.get("split_on"):
        names = in_prose([plain(display_name(fit, name)) for name in allowed])
        yield f"{'Within them, the' if fit.first_splits else 'The'} rules may test only {names}."


def _guidance(guidance: Guidance) -> str:
    text = f"The guide is {guidance.guide}, since {guidance.reason}."
    if guidance.agreement is None:
        return text
    share = math.floor(1000 * guidance.agreement + 1e-9) / 1000  # so that 100% is all
    return f"{text} The rules agree with it on {share:.1%} of its sample."


def _cluster_labels(fit: Fit) -> dict[int, str]:
    labels = {}
    for leaf, position in fit.tree.positions.items():
        labels[leaf] = (
            f"{cluster_noun(fit)} {fit.tree.clusters[leaf]}: {plain(fit.names[position])}"
        )
        if fit.ensemble:
            labels[leaf] += f" (confidence {fit.ensemble.confidence[position]:.2f})"
    return labels


def _nodes(fit: Fit, labels: Mapping[int, str], details: bool) -> str:
    tree, root = fit.tree, fit.tree.nodes[ROOT]
    nodes = list(walk(tree.splits))
    tests = ["  " * depth_of(node) + f"{node}) {node_test(fit, node)}" for node in nodes]
    width = min(max(map(len, tests)), _LONGEST_ALIGNED_TEST)
    rows = f"{row_noun(fit)}s"
    count_width = max(len(rows), len(f"{root.n_rows:,}"))
    errors = {n: f"{node.error / (root.error or 1):.1%}" for n, node in tree.nodes.items()}
    rates = {"error": errors} if details else {}
    rates |= rate_columns(fit) | {o.label: o.by_node(tree) for o in outcomes_of(displayed(fit))}
    if gains := gains_of(fit):
        rates[gains.title] = gains.by_node()
    if sequels := sequels_of(fit):
        rates |= sequels.by_node()
    rooms = {title: max(map(len, [title, *own.values()])) for title, own in rates.items()}
    titles = "".join(f"  {title:>{room}}" for title, room in rooms.items())
    lines = [f"{'':{width}}  {rows:>{count_width}}   share{titles}"]
    for number, test in zip(nodes, tests, strict=True):
        node = tree.nodes[number]
        line = f"{test:{width}}  {node.n_rows:>{count_width},}  {node.size / root.size:6.1%}"
        line += "".join(f"  {rates[title][number]:>{room}}" for title, room in rooms.items())
        lines.append(line + (f"  * {labels[number]}" if number in labels else ""))
    if details and len(tree.tested) > len(tree.scores):
        lines += ["", MISSING_RULE]
    return "\n".join(lines)


def _scorecards(scores: tuple[Feature, ...]) -> list[str]:
    def line(columns: str, points: str) -> str:
        return "\n    ".join(textwrap.wrap(f"  {columns}: {points}", _WIDTH - 4))

    cards = (
        "\n".join([f"{title}:", *starmap(line, lines)]) for title, lines in map(scorecard, scores)
    )
    return [*cards, *footnotes(scores)]


def _moves(fit: Fit) -> list[str]:
    if not (lineage := fit.lineage) or not shows_moves(fit):
        return []
    rows = [
        [f"{cluster}: {plain(name)}", *(f"{count:,}" for count in counts)]
        for cluster, name, counts in zip(lineage.ids, lineage.names, lineage.moves, strict=True)
    ]
    now = (f"now {cluster}" for cluster in fit.tree.cluster_ids)
    return [text_table([f"{row_noun(fit)}s of the previous", *now], rows)]


def gains_text(gains: Gains) -> str:
    table, names = gains.table, gains.fit.named
    targets = {row.cluster for row in gains.targets}
    rows = [[f"{c}{' *' if c in targets else ''}", *cells.values()] for c, cells in table.items()]
    header, *lines = text_table([gains.noun, *gains.titles], rows).splitlines()
    named = (
        f"{line:{len(header)}}  {plain(names[c])}" for line, c in zip(lines, table, strict=True)
    )
    key = f"{'* Worth targeting first. ' if targets else ''}{gains.key}"
    return "\n\n".join(
        [_wrapped(gains.summary), "\n".join([header, *named]), _wrapped([key])]
    ).rstrip()


def drift_text(checks: pd.DataFrame) -> str:
    lines = text_table(
        ["", "fitted", "now", ""],
        [
            [
                f"{c.check:7}  {plain(c.subject)}",
                f"{c.fitted:.1%}",
                f"{c.now:.1%}",
                "DRIFT" * c.drifted,
            ]
            for c in checks.itertuples()
        ],
    )
    notes = [f"{plain(c.subject)}: unseen in {c.note}." for c in checks.itertuples() if c.note]
    count = int(checks["drifted"].sum())
    verdict = f"Drift in {count} of {counted(len(checks), 'check')}." if count else "No drift."
    return "\n".join([lines, "", *notes, verdict])
