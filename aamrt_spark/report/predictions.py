"""The words and tables for trees that predict."""

from collections.abc import Iterator

import numpy as np

from aamrt_spark.model.contributions import class_fidelity, error_of, explained, importance_of
from aamrt_spark.model.fit import Ensemble, Fit
from aamrt_spark.model.scoring import Output, Scorer
from aamrt_spark.model.sizes import Sizes
from aamrt_spark.model.tree import ROOT
from aamrt_spark.report.words import counted, plain, rounded, size_verdict, text_table, value_text

_MAX_TARGETS = 4
_MAX_FEATURES = 15
_LARGER_SIZES = 3  # shown beyond the tree's own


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
    return [summary, *size_verdict(fit), *(_out_of_bag(fit, ensemble) if ensemble else ())]


def _out_of_bag(fit: Fit, ensemble: Ensemble) -> Iterator[str]:
    root = fit.tree.nodes[ROOT]
    if ensemble.oob_error is not None and root.error > 0:
        per_row = 1.0 if fit.task == "classification" else root.error / max(root.present)
        yield f"Out of bag, that is {1 - ensemble.oob_error / per_row:.1%}."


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
        ]
        for label, size, n_rules, kept, pure in zip(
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
