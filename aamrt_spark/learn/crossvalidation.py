"""V-fold cost-complexity cross-validation, with all the folds sharing each scan."""

from dataclasses import dataclass, replace

import numpy as np

from aamrt_spark.learn.folds import Fold
from aamrt_spark.learn.grower import Limits
from aamrt_spark.learn.grown import Grown, measure
from aamrt_spark.learn.source import Source
from aamrt_spark.learn.steps import run, together
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.pruning import size_at, weakest_link_path
from aamrt_spark.model.tree import ROOT, leaves_of


@dataclass(frozen=True)
class Validation:
    """Held-out error at each size on the weakest-link path, as a share of the root's error."""

    errors: dict[int, float]
    standard_errors: dict[int, float]

    def size(self, rule: str) -> int:
        best = min(self.errors, key=self.errors.__getitem__)
        limit = self.errors[best] + (self.standard_errors[best] if rule == "1se" else 0.0)
        return min(size for size, error in self.errors.items() if error <= limit)


def cross_validate(source: Source, limits: Limits, n_folds: int, seed: int) -> Validation:
    rows = source.rows
    if rows.weight < 2 * n_folds:
        raise AamrtError(
            f"{rows.weight:.0f} rows are too few for {n_folds} folds, which need two each. "
            "Lower cv_folds, or give n_clusters as a number."
        )
    folds = [Fold(number, n_folds, seed, held_out=False) for number in range(n_folds)]
    whole, *trees = run(together([source.grower(limits, f).grow() for f in (None, *folds)]), rows)
    checks = [
        measure(t.cuts, None, replace(f, held_out=True)) for t, f in zip(trees, folds, strict=True)
    ]
    held_out = run(together(checks), rows)

    path = weakest_link_path(whole.subtrees(rows.criterion).errors)
    # Each size is best over a range of alphas, and is judged at its geometric middle.
    least = np.array(list(path.values()))
    alphas = np.concatenate([[np.inf], np.sqrt(least[1:] * least[:-1])])
    errors = np.array(
        [_errors(source, *pair, alphas) for pair in zip(trees, held_out, strict=True)]
    )
    errors /= rows.criterion.error(whole.moments[ROOT]) or 1.0
    shares = np.array([[fold.moments[ROOT].weight / rows.weight] for fold in held_out])
    totals = errors.sum(axis=0)
    spread = np.sqrt(((errors - shares * totals) ** 2).sum(axis=0) * n_folds / (n_folds - 1))
    return Validation(*(dict(zip(path, v.tolist(), strict=True)) for v in (totals, spread)))


def _errors(source: Source, fitted: Grown, held_out: Grown, alphas: np.ndarray) -> list[float]:
    criterion = source.rows.criterion
    subtrees = fitted.subtrees(criterion)
    path = weakest_link_path(subtrees.errors)
    by_node = {
        n: criterion.held_out_error(fitted.moments[n], m) for n, m in held_out.moments.items()
    }
    return [sum(by_node[n] for n in leaves_of(subtrees.splits(size_at(path, a)))) for a in alphas]
