"""V-fold cost-complexity cross-validation, with all the folds sharing each scan."""

from dataclasses import dataclass, replace

import numpy as np

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.findings import Sizing
from aamrt_spark.model.pruning import size_at, weakest_link_path
from aamrt_spark.model.tree import ROOT, leaves_of
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import make_folds
from aamrt_spark.settings import Settings
from aamrt_spark.stats.steps import run, together
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData


@dataclass(frozen=True)
class Validation:
    """Held-out error at each size on `tree`'s weakest-link path, relative to the root's error."""

    tree: BinnedTree
    is_full: bool  # whether only the limit on leaves stopped the tree
    errors: dict[int, float]
    standard_errors: dict[int, float]

    def size(self, rule: str) -> int:
        best = min(self.errors, key=self.errors.__getitem__)
        limit = self.errors[best] + (self.standard_errors[best] if rule == "1se" else 0.0)
        return min(size for size, error in self.errors.items() if error <= limit)

    def sizing(self, settings: Settings) -> Sizing:
        size, errors = self.size(settings.cv_rule), self.errors
        is_falling = self.is_full and self.size("min") == max(errors) > 1
        return Sizing(size, "rule", "cv", errors, self.standard_errors, still_falling=is_falling)


def cross_validate(data: TrainingData, limits: Limits, selection: Selection) -> Validation:
    rows, settings, n_folds = data.rows, selection.settings, selection.settings.cv_folds
    if selection.roles.n_rows < 2 * n_folds:
        raise AamrtError(
            f"The rows are too few for {n_folds} folds, which need two each: the table has "
            f"{selection.roles.n_rows:.0f}. Lower cv_folds, or give "
            f"{'n_leaves' if settings.predicts else 'n_clusters'} as a number."
        )
    folds = make_folds(data, n_folds, settings.seed)
    grown, *trees = data.grow_trees([(limits, fold) for fold in (None, *folds)])
    checks = [
        measure(t.cuts, None, replace(f, held_out=True)) for t, f in zip(trees, folds, strict=True)
    ]
    held_out = run(together(checks), rows)

    whole = grown.pruned_at(0.0, rows.criterion)
    path = weakest_link_path(whole.subtrees(rows.criterion).errors)
    # Each size is best over a range of alphas, and is scored at the geometric mean of its ends, as
    # in CART.
    least = np.array(list(path.values()))
    alphas = np.concatenate([[np.inf], np.sqrt(least[1:] * least[:-1])])
    errors = np.array(
        [_held_out_errors(data, *pair, alphas) for pair in zip(trees, held_out, strict=True)]
    )
    errors /= rows.criterion.risk(whole.moments[ROOT]) or 1.0
    shares = np.array([[fold.moments[ROOT].weight / rows.weight] for fold in held_out])
    totals = errors.sum(axis=0)
    spread = np.sqrt(((errors - shares * totals) ** 2).sum(axis=0) * n_folds / (n_folds - 1))
    figures = (dict(zip(path, v.tolist(), strict=True)) for v in (totals, spread))
    return Validation(whole, len(grown.leaves) == limits.max_leaves, *figures)


def _held_out_errors(
    data: TrainingData, fitted: BinnedTree, held_out: BinnedTree, alphas: np.ndarray
) -> list[float]:
    criterion = data.rows.criterion
    subtrees = fitted.subtrees(criterion)
    path = weakest_link_path(subtrees.errors)
    by_node = {
        n: criterion.held_out_risk(fitted.moments[n], m) for n, m in held_out.moments.items()
    }
    return [sum(by_node[n] for n in leaves_of(subtrees.splits(size_at(path, a)))) for a in alphas]
