"""From changed rules to a model: one scan counts the old rules, the new ones, and who moved."""

from dataclasses import dataclass, replace

import numpy as np

from aamrt_spark.learn.baseline import with_baseline
from aamrt_spark.learn.build import build_fit
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.model.findings import SAME_ROWS
from aamrt_spark.model.fit import Edits, Fit, Guidance, Lineage
from aamrt_spark.model.tree import ROOT, Tree
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.reasons import no_difference
from aamrt_spark.report.renaming import given_names
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.trust import stability_of
from aamrt_spark.report.words import counted
from aamrt_spark.stats.expressions import Leaf
from aamrt_spark.stats.requests import MomentsRequest
from aamrt_spark.stats.steps import ask, run, together
from aamrt_spark.tree.binned_tree import BinnedTree, measure
from aamrt_spark.tree.training import TrainingData


@dataclass(frozen=True)
class Recount:
    """`before` and `after` count all rows. `fit` is `after` without any empty rule, and unnamed."""

    fit: Fit
    before: BinnedTree
    after: BinnedTree
    effect: str  # of the change, as a sentence
    given: dict[int, str]  # names, joined where clusters were merged


def empty_leaves(tree: BinnedTree) -> list[int]:
    return [leaf for leaf in tree.leaves if tree.moments[leaf].n_rows == 0]


def recount(
    data: TrainingData, selection: Selection, previous: Fit, old: Rules, new: Rules
) -> Recount:
    keys = [Leaf(r.cuts, {n: r.clusters.index(c) for n, c in r.ids.items()}) for r in (old, new)]
    steps = [measure(old.cuts, old.ids), measure(new.cuts, new.ids), ask(MomentsRequest(keys, ()))]
    before, after, crossed = run(together(steps), data.rows)
    grown = _with_shared_cuts_alike(after).without_empty_leaves()
    fit = build_fit(data, selection, grown)
    exact = {
        number: replace(fit.tree.nodes[number], split=new.exact[cut])
        for number in fit.tree.splits
        if (cut := grown.cuts[number]) in new.exact
    }
    assert grown.groups
    ids = {grown.clusters[leaf]: cluster for leaf, cluster in grown.groups.items()}
    tree = Tree({**fit.tree.nodes, **exact}).renumbered(ids)
    moves = crossed.n_rows[:, np.isin(new.clusters, tree.cluster_ids)].astype(int)
    n_moved = int(moves[np.not_equal.outer(old.clusters, tree.cluster_ids)].sum())
    lineage = Lineage(
        new.next_id,
        tuple(old.clusters),
        previous.names,
        tuple(map(tuple, moves.tolist())),
        stability=stability_of(previous) if n_moved <= (1 - SAME_ROWS) * moves.sum() else None,
    )
    edits = Edits(
        tuple(sorted(node for node in tree.splits if grown.cuts[node] in new.pinned)),
        tuple(sorted(new.whole & set(tree.cluster_ids))),
        new.added,
    )
    guidance = previous.guidance and Guidance(previous.guidance.guide, "the first fit followed it")
    fit = replace(fit, task="clusters", tree=tree, lineage=lineage, edits=edits)
    fit = with_baseline(replace(fit, notes=(*fit.notes, *no_difference(fit))), data.block)
    if guidance and guidance.guide != "kmeans":  # a refit must not judge its shapes by their error
        fit = replace(fit, guidance=guidance)

    criterion = data.rows.criterion
    total = criterion.error(after.moments[ROOT])
    was, now = (max(0.0, 1 - t.error(criterion) / total) if total else 0.0 for t in (before, after))
    effect = (
        f"That moved {counted(n_moved, 'row')} ({n_moved / moves.sum():.1%}) to another "
        f"{cluster_noun(fit)}, and the variation explained went from {was:.1%} to {now:.1%}."
    )
    names: dict[int, list[str]] = {}
    for cluster, name in given_names(previous).items():
        names.setdefault(new.absorbed.get(cluster, cluster), []).append(name)
    return Recount(fit, before, after, effect, {c: " + ".join(own) for c, own in names.items()})


def _with_shared_cuts_alike(tree: BinnedTree) -> BinnedTree:
    """A cut that stands at several nodes gets one threshold, from the rows of them all."""
    occupied = {
        node: np.any([tree.occupied[n] for n, other in tree.cuts.items() if other is cut], axis=0)
        for node, cut in tree.cuts.items()
    }
    return replace(tree, occupied=occupied)
