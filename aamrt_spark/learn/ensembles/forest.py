"""A random forest: each tree has a bootstrap sample, and each split a random feature subset."""

import math
from dataclasses import dataclass, replace

from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.ensembles.members import ensemble_of, member_of
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Ensemble, Fit
from aamrt_spark.model.tree import ROOT, Tree
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.sampling.resamples import make_bootstraps
from aamrt_spark.stats.expressions import ForestLoss
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.resamples import Bootstrap, Member
from aamrt_spark.stats.steps import Progress, Steps, ask, run, together
from aamrt_spark.tree.binned_tree import measure
from aamrt_spark.tree.limits import FeatureDraw, Limits
from aamrt_spark.tree.training import TrainingData


def fit_forest(data: TrainingData, selection: Selection, progress: Progress) -> Fit:
    settings = selection.settings
    limits = Limits.of(settings, selection.roles.n_rows, settings.leaves_to_grow)
    forest = grow_forest(data, selection, limits, progress)
    root, ensemble = run(together([measure({}), forest.evaluate(data, selection)]), data.rows)
    return replace(build_fit(data, selection, root), ensemble=ensemble)


@dataclass(frozen=True)
class Forest:
    trees: list[Tree]
    members: list[Member]
    bootstraps: list[Bootstrap]

    def evaluate(self, data: TrainingData, selection: Selection) -> Steps[Ensemble]:
        factors, n_trees = data.rows.criterion.factors, len(self.trees)
        loss = ForestLoss(
            self.members, self.bootstraps, factors, selection.task == "classification"
        )
        moments = yield from ask(MomentsRequest(quantities=[loss]))
        _, error, oob_error, oob_weight = moments.sums.tolist()
        return ensemble_of(
            self.trees,
            selection,
            [1 / n_trees] * n_trees,
            error=error,
            oob_error=oob_error / oob_weight if oob_weight else None,
        )


def grow_forest(
    data: TrainingData, selection: Selection, limits: Limits, progress: Progress
) -> Forest:
    settings, count = selection.settings, _features_per_split(selection)
    progress(f"growing {settings.trees_to_grow} trees")
    bootstraps = make_bootstraps(data, settings.trees_to_grow, settings.seed)
    grown = data.grow_trees(
        [(replace(limits, draw=FeatureDraw(count, b.seed, b.number)), b) for b in bootstraps]
    )
    criterion, grown = data.rows.criterion, [tree.with_fixed_thresholds() for tree in grown]
    kept = [i for i, tree in enumerate(grown) if criterion.present(tree.moments[ROOT].sums).any()]
    if not kept:
        raise AamrtError("No tree drew any row of so small a table. Raise n_trees.")
    trees = {i: grown[i].tree(criterion) for i in kept}
    members = [member_of(grown[i], tree, criterion) for i, tree in trees.items()]
    return Forest(list(trees.values()), members, [bootstraps[i] for i in kept])


def _features_per_split(selection: Selection) -> int:
    share, n_features = selection.settings.max_features, len(selection.features)
    if isinstance(share, int):
        return min(share, n_features)
    if share is None:
        share = n_features**-0.5 if selection.task == "classification" else 1 / 3
    return max(1, math.floor(share * n_features + 1e-9))
