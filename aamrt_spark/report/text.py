"""A model as plain text: a summary, then a line per node in the columns' own units."""

import json
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from aamrt_spark.model.contributions import class_fidelity, error_of, importance_of
from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.model.fit import Ensemble, Fit, Guidance, Lineage
from aamrt_spark.model.scoring import Output, Scorer
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT, depth_of, walk
from aamrt_spark.report.display import display_name, displayed
from aamrt_spark.report.outcomes import outcomes_of
from aamrt_spark.report.words import counted, in_prose, node_test, plain, rounded, value_text

MISSING_RULE = 'Missing and unseen values take the side marked "missing", or else the larger one.'
_WIDTH = 100
_LONGEST_ALIGNED_TEST = 64
_MAX_TARGETS = 4
_MAX_FEATURES = 15
_LARGER_SIZES = 3  # shown beyond the tree's own


def describe(fit: Fit) -> str:
    if fit.task == "clusters":
        paragraphs = [*summary_of_clusters(fit), *changes(fit)]
        tables = [_nodes(fit, _cluster_labels(fit))]
        tables += [_moves(fit, fit.lineage)] if fit.lineage and shows_moves(fit) else []
        if lines := preparation(fit):
            tables.append("\n- ".join(["How the columns were prepared:", *lines]))
    elif fit.is_many_trees:
        paragraphs, tables = summary_of_predictions(fit), [_importance(fit)]
    else:
        paragraphs, tables = summary_of_predictions(fit), [_nodes(fit, leaf_predictions(fit))]
        explains = fit.task == "classification" and fit.settings.get("explain")
        tables.append(_fidelity(fit) if explains else _complexity(fit))
    return "\n\n".join(["\n".join(textwrap.fill(text, _WIDTH) for text in paragraphs), *tables])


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
    dated = {
        split.feature.name: None
        for split in fit.tree.splits.values()
        if split.feature.type in TIME_TYPES and getattr(split, "threshold", None)
    }
    if not (dated and fit.settings.get("prepare")):
        return list(fit.decisions)
    stale = (
        f"The rules on {listing(dated)} use fixed dates, which go stale. Give the fit an age in "
        f"days instead, or use exclude={json.dumps(list(dated), ensure_ascii=False)}."
    )
    return [*fit.decisions, stale]


def summary_of_clusters(fit: Fit) -> list[str]:
    tree, root, choice = fit.tree, fit.tree.nodes[ROOT], fit.size_choice
    summary = counted(tree.n_clusters, cluster_noun(fit))
    if len(tree.leaves) > tree.n_clusters:
        summary += f" in {len(tree.leaves)} rules"
    summary += f" of {counted(root.n_rows, 'row')}"
    if root.error > 0:
        summary += f", explaining {explained(fit):.1%} of the variation in "
        summary += counted(len(fit.target_positions), "column")
    paragraphs = [summary + ".", *_choice(fit)]
    if choice and fit.effort.sample_rows < root.n_rows and choice.criterion != "cv":
        paragraphs[-1] += " This was judged on a sample."
    if fit.guidance:
        paragraphs.append(_guidance(fit.guidance))
    if fit.ensemble:
        paragraphs.append(f"This is the consensus of {counted(fit.ensemble.n_trees, 'tree')}.")
    return [*paragraphs, *_constraints(fit)]


def _constraints(fit: Fit) -> Iterator[str]:
    if fit.first_splits:
        name = plain(fit.tree.splits[ROOT].feature.name)
        yield f"The rows are divided first by {name}, into {len(fit.first_splits) + 1} parts."
    if allowed := fit.settings.get("split_on"):
        names = in_prose([plain(display_name(fit, name)) for name in allowed])
        yield f"{'Within them, the' if fit.first_splits else 'The'} rules may test only {names}."


def _guidance(guidance: Guidance) -> str:
    text = f"The guide is {guidance.guide}, since {guidance.reason}."
    if guidance.agreement is None:
        return text
    share = math.floor(1000 * guidance.agreement + 1e-9) / 1000  # so that 100% is all
    return f"{text} The rules agree with it on {share:.1%} of its sample."


def explained(fit: Fit) -> float:
    total = fit.tree.nodes[ROOT].error
    return max(0.0, 1 - error_of(fit) / total) if total else 0.0


def _choice(fit: Fit) -> Iterator[str]:
    if choice := fit.size_choice:
        verdict = "No clusters were found. " if choice.has_structure is False else ""
        if choice.n_clusters == fit.tree.n_clusters:
            yield verdict + choice.reason
        else:  # a named rule's reason is still true, but the others describe the clusters
            reason = f" {choice.reason}" * (
                choice.has_structure is None and choice.criterion != "stability"
            )
            yield f"{verdict}The size first chosen was {choice.n_clusters}.{reason}"


def summary_of_predictions(fit: Fit) -> list[str]:
    root, names = fit.tree.nodes[ROOT], list(map(plain, fit.target_positions))
    n_leaves = len(fit.tree.leaves)
    model = f"A tree of {n_leaves:,} {'leaves' if n_leaves > 1 else 'leaf'}"
    if ensemble := fit.ensemble:
        kind = "A forest" if ensemble.method == "forest" else "A boosted sum"
        model = f"{kind} of {counted(ensemble.n_trees, 'tree')}"
    targets = ", ".join(names) if len(names) <= _MAX_TARGETS else f"{len(names)} columns"
    if fit.task == "classification":
        rows = (
            "those with a class"
            if any(fit.missing_shares[n] for n in fit.target_positions)
            else "them"
        )
        quality = f"It gets {1 - error_of(fit) / (root.present[0] or 1):.1%} of {rows} right."
    else:
        scales = sorted({f" in {t.scale}s" for t in fit.targets if t.is_transformed})
        quality = f"It explains {explained(fit):.1%} of the variation{' and'.join(scales)}."
    summary = f"{model} for {targets}, fitted to {counted(root.n_rows, 'row')}. {quality}"
    return [summary, *_choice(fit), *(_out_of_bag(fit, ensemble) if ensemble else ())]


def _out_of_bag(fit: Fit, ensemble: Ensemble) -> Iterator[str]:
    root = fit.tree.nodes[ROOT]
    if ensemble.oob_error is not None and root.error > 0:
        per_row = 1.0 if fit.task == "classification" else root.error / max(root.present)
        yield f"Out of bag, that is {1 - ensemble.oob_error / per_row:.1%}."


def _cluster_labels(fit: Fit) -> dict[int, str]:
    labels = {}
    for leaf, position in fit.tree.positions.items():
        labels[leaf] = (
            f"{cluster_noun(fit)} {fit.tree.clusters[leaf]}: {plain(fit.names[position])}"
        )
        if fit.ensemble:
            labels[leaf] += f" (confidence {fit.ensemble.confidence[position]:.2f})"
    return labels


def leaf_predictions(fit: Fit) -> dict[int, str]:
    scorer = Scorer(fit)
    outputs = list(scorer.outputs.items())

    def shown(output: Output, scores: np.ndarray) -> str:
        if output.classes:
            return f"{value_text(output.value(scores))} ({scores[output.channels].max():.0%})"
        return rounded(scores[output.channels.start])

    def line(scores: np.ndarray) -> str:
        if len(outputs) == 1:
            return shown(outputs[0][1], scores)
        named = [f"{plain(name)} {shown(o, scores)}" for name, o in outputs[:_MAX_TARGETS]]
        return ", ".join(named + ["..."] * (len(outputs) > _MAX_TARGETS))

    return {leaf: line(scores) for leaf, scores in scorer.leaf_scores[0].items()}


def _nodes(fit: Fit, labels: Mapping[int, str]) -> str:
    tree, root = fit.tree, fit.tree.nodes[ROOT]
    nodes = list(walk(tree.splits))
    tests = ["  " * depth_of(node) + f"{node}) {node_test(fit, node)}" for node in nodes]
    width = min(max(map(len, tests)), _LONGEST_ALIGNED_TEST)
    count_width = max(4, len(f"{root.n_rows:,}"))
    outcomes = {outcome: max(len(outcome.label), 7) for outcome in outcomes_of(displayed(fit))}
    titles = "".join(f"  {outcome.label:>{room}}" for outcome, room in outcomes.items())
    lines = [f"{'':{width}}  {'rows':>{count_width}}   share   error{titles}"]
    for number, test in zip(nodes, tests, strict=True):
        node = tree.nodes[number]
        line = f"{test:{width}}  {node.n_rows:>{count_width},}  {node.size / root.size:6.1%}"
        line += f"  {node.error / (root.error or 1):6.1%}"
        line += "".join(f"  {outcome.text(node):>{room}}" for outcome, room in outcomes.items())
        lines.append(line + (f"  * {labels[number]}" if number in labels else ""))
    return "\n".join(lines + ["", MISSING_RULE] * bool(tree.splits))


def _complexity(fit: Fit) -> str:
    sizes, choice, own = Sizes(fit), fit.size_choice, len(fit.tree.leaves)
    path = list(sizes.alphas)
    rows = []
    for size in path[: sum(size <= own for size in path) + _LARGER_SIZES]:
        row = ["* " * (size == own) + str(size), rounded(sizes.alphas[size], 3)]
        row.append(f"{sizes.relative_errors[size - 1]:.3f}")
        for figures in (choice.scores, choice.standard_errors) if choice else ():
            row.append(f"{figures[size]:.3f}" if size in figures else "")
        rows.append(row)
    return _table(["leaves", "alpha", "error", *["cv error", "+/-"] * bool(choice)], rows, ">")


def _fidelity(fit: Fit) -> str:
    figures = class_fidelity(fit)
    rows = [
        [
            value_text(label),
            rounded(size),
            str(n_rules),
            f"{kept:.1%}",
            f"{pure:.1%}" * bool(n_rules),
        ]
        for label, size, n_rules, kept, pure in zip(
            fit.targets[0].feature.categories, *figures.values(), strict=True
        )
    ]
    return _table([plain(fit.targets[0].feature.name), *figures], rows)


def _importance(fit: Fit) -> str:
    removed, potential = importance_of(fit)
    rows = [
        [plain(fit.features[i].name), f"{potential[i]:.1%}", f"{removed[i]:.1%}"]
        for i in np.argsort(-potential, kind="stable")[:_MAX_FEATURES]
    ]
    return _table(["feature", "importance", "removed"], rows)


def _moves(fit: Fit, lineage: Lineage) -> str:
    rows = [
        [f"{cluster}: {plain(name)}", *(f"{count:,}" for count in counts)]
        for cluster, name, counts in zip(lineage.ids, lineage.names, lineage.moves, strict=True)
    ]
    return _table(["rows of the previous", *(f"now {i}" for i in fit.tree.cluster_ids)], rows)


def drift_text(checks: pd.DataFrame) -> str:
    lines = _table(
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


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], first: str = "<") -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    sides = [first, *">" * (len(header) - 1)]
    return "\n".join(
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in [header, *rows]
    )
