"""The words and tables for trees that predict."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from aamrt_spark.model.contributions import class_fidelity, error_of, explained, importance_of
from aamrt_spark.model.disclosure import are_few
from aamrt_spark.model.features import Value
from aamrt_spark.model.fit import Ensemble, Fit
from aamrt_spark.model.rarer_class import rarer_class_of
from aamrt_spark.model.scoring import Output, Scorer
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT, depth_of, walk
from aamrt_spark.report.entities import fitted_rows
from aamrt_spark.report.traits import HIDDEN, rows_behind, traits_of_fit
from aamrt_spark.report.words import (
    counted,
    in_prose,
    node_test,
    plain,
    rounded,
    row_noun,
    size_verdict,
    text_table,
    value_text,
)

_MAX_TARGETS = 4
_MAX_FEATURES = 15
_LARGER_SIZES = 3  # shown beyond the tree's own


def summary_of_predictions(fit: Fit) -> list[str]:
    names = list(map(plain, fit.target_positions))
    n_leaves = len(fit.tree.leaves)
    model = f"A tree of {n_leaves:,} {'leaves' if n_leaves > 1 else 'leaf'}"
    if ensemble := fit.ensemble:
        kind = "A forest" if ensemble.method == "forest" else "A boosted sum"
        model = f"{kind} of {counted(ensemble.n_trees, 'tree')}"
    targets = ", ".join(names) if len(names) <= _MAX_TARGETS else f"{len(names)} columns"
    if fit.task == "classification":
        quality = _accuracy(fit)
    else:
        scales = sorted({f" in {t.scale}s" for t in fit.targets if t.is_transformed})
        quality = f"It explains {explained(fit):.1%} of the variation{' and'.join(scales)}."
    summary = f"{model} for {targets}, fitted to {fitted_rows(fit)}. {quality}"
    out_of_bag = _out_of_bag(fit, ensemble) if ensemble else ()
    return [summary, *size_verdict(fit), *out_of_bag, *_never_predicted(fit)]


def _accuracy(fit: Fit) -> str:
    root, feature = fit.tree.nodes[ROOT], fit.targets[0].feature
    accuracy, baseline = 1 - error_of(fit) / (root.present[0] or 1), max(root.mean)
    rows = f"the fitted {row_noun(fit)}s" + (
        " with a class" if fit.missing_shares[feature.name] else ""
    )
    by_weight = "" if root.weight is None else ", by weight"
    return (
        f"It gets {_percent(accuracy, 1 - baseline)} of {rows} right{by_weight}. The baseline, "
        f"always predicting {value_text(feature.categories[np.argmax(root.mean)])}, gets "
        f"{_percent(baseline, 1 - baseline)}."
    )


def _out_of_bag(fit: Fit, ensemble: Ensemble) -> Iterator[str]:
    root, error = fit.tree.nodes[ROOT], ensemble.oob_error
    if error is None or not root.error:
        return
    if fit.task == "classification":
        rare = 1 - max(root.mean)
        yield (
            f"Out of bag it gets {_percent(1 - error, rare)} right, against the baseline's "
            f"{_percent(1 - rare, rare)}."
        )
    else:
        yield f"Out of bag, that is {1 - error * max(root.present) / root.error:.1%}."


def _never_predicted(fit: Fit) -> Iterator[str]:
    """Pruning counts wrong predictions, as rpart does, so it may keep no split for a rare class."""
    if fit.task != "classification" or fit.is_many_trees or not (rarer := rarer_class_of(fit)):
        return
    scorer, name = Scorer(fit), fit.targets[0].feature.name
    if set(rarer) & set(scorer.leaf_values(scorer.outputs[name]).values()):
        return
    if fit.tree.splits:
        yield f"No leaf predicts {_either(rarer)}, so compare the leaves by its rate."
    else:
        yield (
            f"It never predicts {_either(rarer)}: pruning counts only wrong predictions. To see "
            "where that class is more common, set n_leaves, such as n_leaves=6, or fit "
            f"Segmenter(outcome={name!r})."
        )


def _percent(share: float, rare: float) -> str:
    """With enough decimals to show two digits of the share `rare`."""
    decimals = math.ceil(-math.log10(rare)) - 1 if rare > 1e-9 else 1
    return f"{share:.{max(1, decimals)}%}"


def _either(spellings: Sequence[Value]) -> str:
    return in_prose(list(map(value_text, spellings)), "or")


def _rarer_rates(fit: Fit) -> tuple[str, dict[int, float]] | None:
    """The rarer class, and its rate at each node. A number that is only 0 or 1 has one too."""
    if fit.task == "clusters" or fit.is_many_trees or len(fit.targets) > 1:
        return None
    target, means = fit.targets[0], np.array([node.mean for node in fit.tree.nodes.values()])
    if rarer := rarer_class_of(fit):
        rates = means[:, [target.feature.categories.index(value) for value in rarer]].sum(axis=1)
    elif flags := [trait for trait in traits_of_fit(fit) if trait.is_flag]:
        ones = target.own_units(means[:, 0]).round(12) + 0.0
        rarer, rates = ([1], ones) if flags[0].overall <= 0.5 else ([0], 1 - ones)
    else:
        return None
    if not 0 <= rates.min() <= rates.max() <= 1 + 1e-9:
        return None
    return _either(rarer), dict(zip(fit.tree.nodes, rates.tolist(), strict=True))


def rate_columns(fit: Fit) -> dict[str, dict[int, str]]:
    """By title and node: the rarer class's rate and its lift. Empty if there is no such class."""
    if not (found := _rarer_rates(fit)):
        return {}
    (name, rates), n_rows = found, fit.tree.nodes[ROOT].n_rows
    shown, lifts = {}, {}
    for number, node in fit.tree.nodes.items():
        behind = rows_behind(node.present[0], node.size or 1, node.n_rows)
        if not behind or are_few(behind, n_rows):
            shown[number], lifts[number] = HIDDEN if behind else "unknown", ""
        else:
            shown[number] = _percent(rates[number], rates[ROOT])
            lifts[number] = f"{rates[number] / rates[ROOT]:.2f}"
    return {f"rate of {name}": shown, "lift": lifts}


def rate_table(fit: Fit) -> list[tuple[int, list[str]]]:
    """For the report: a heading and a line per node, each with its depth. Empty with no rates."""
    if not (columns := rate_columns(fit)):
        return []
    predictions, titles = leaf_predictions(fit), [title[0].upper() + title[1:] for title in columns]
    lines = [(0, ["Node", f"{row_noun(fit).capitalize()}s", *titles, "Prediction"])]
    for n in walk(fit.tree.splits):
        cells = [f"{n}) {node_test(fit, n)}", f"{fit.tree.nodes[n].n_rows:,}"]
        cells += [*(column[n] for column in columns.values()), predictions.get(n, "")]
        lines.append((depth_of(n), cells))
    return lines


def leaf_captions(fit: Fit) -> dict[int, str]:
    """For a picture, which has no columns: the predictions, with the rate of a rarer class."""
    predictions, columns = leaf_predictions(fit), rate_columns(fit)
    if not (columns and fit.targets[0].is_nominal):
        return predictions
    title, rates = next(iter(columns.items()))
    return {leaf: f"{rates[leaf]} {title}; predicts {text}" for leaf, text in predictions.items()}


def leaf_predictions(fit: Fit) -> dict[int, str]:
    scorer = Scorer(fit)
    outputs = list(scorer.outputs.items())
    has_rate = bool(rarer_class_of(fit))

    def shown(output: Output, scores: np.ndarray) -> str:
        if has_rate and len(output.classes) == 2:  # the rate says how sure it is
            return value_text(output.value(scores))
        if output.classes:
            return f"{value_text(output.value(scores))} ({scores[output.channels].max():.0%})"
        return rounded(scores[output.channels.start])

    def line(scores: np.ndarray) -> str:
        if len(outputs) == 1:
            return shown(outputs[0][1], scores)
        named = [f"{plain(name)} {shown(o, scores)}" for name, o in outputs[:_MAX_TARGETS]]
        return ", ".join(named + ["..."] * (len(outputs) > _MAX_TARGETS))

    return {leaf: line(scores) for leaf, scores in scorer.leaf_scores[0].items()}


def complexity_table(fit: Fit) -> str:
    sizes, choice, own = Sizes(fit), fit.size_choice, len(fit.tree.leaves)
    path = list(sizes.alphas)
    rows = []
    for size in path[: sum(size <= own for size in path) + _LARGER_SIZES]:
        row = ["* " * (size == own) + str(size), rounded(sizes.alphas[size], 3)]
        row.append(f"{sizes.relative_errors[size - 1]:.3f}")
        for figures in (choice.scores, choice.standard_errors) if choice else ():
            row.append(f"{figures[size]:.3f}" if size in figures else "")
        rows.append(row)
    return text_table(["leaves", "alpha", "error", *["cv error", "+/-"] * bool(choice)], rows, ">")


def fidelity_table(fit: Fit) -> str:
    figures = class_fidelity(fit)
    rows = [
        [
            value_text(label),
            rounded(size),
            str(n_rules),
            f"{kept:.1%}",
            f"{pure:.1%}" * bool(n_rules),
            f"{baseline:.1%}",
        ]
        for label, size, n_rules, kept, pure, baseline in zip(
            fit.targets[0].feature.categories, *figures.values(), strict=True
        )
    ]
    return text_table([plain(fit.targets[0].feature.name), *figures], rows)


def importance_table(fit: Fit) -> str:
    removed, potential = importance_of(fit)
    rows = [
        [plain(fit.features[i].name), f"{potential[i]:.1%}", f"{removed[i]:.1%}"]
        for i in np.argsort(-potential, kind="stable")[:_MAX_FEATURES]
    ]
    return text_table(["feature", "importance", "removed"], rows)
