"""Dividing one cluster, and merging two: the least change that gives another size."""

from itertools import combinations

import numpy as np

from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.search.steady import PLATEAU
from aamrt_spark.model.tree import ROOT
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.plainness import NEAR_EQUAL
from aamrt_spark.tree.rows import RowsInMemory

_SMALLER_SIDE = 0.05  # of a cluster's rows, so that a cut does not merely peel off far values
_WHY = "to give the number asked for"


def divided(
    rules: Rules, cluster: int, rows: RowsInMemory, feature: int | None = None
) -> tuple[Rules, float] | None:
    """With the cluster's best cut, and the error that it removes. The larger side keeps the id."""
    members = np.flatnonzero(rules.labels(rows.block) == cluster)
    for least in (_SMALLER_SIDE, 0.0) if len(members) else ():
        limits = Limits(2, 1, least, plateau=PLATEAU, plainness=NEAR_EQUAL, only=feature)
        if (tree := grow_below({}, rows.take(members), limits)).cuts:
            left_stays = tree.moments[2].weight >= tree.moments[3].weight
            return rules.divided(cluster, tree.cuts[ROOT], left_stays), tree.gain(
                ROOT, rows.criterion
            )
    return None


def resized(rules: Rules, size: int, rows: RowsInMemory, first_new_id: int, noun: str) -> Rules:
    """As near to `size` as it can come. New and edited clusters are the last to be touched."""
    while len(rules.clusters) != size:
        spared = rules.edited_clusters | set(range(first_new_id, rules.next_id))
        is_small = len(rules.clusters) < size
        step = _one_more(rules, rows, noun) if is_small else _one_fewer(rules, rows, spared, noun)
        if step is None:
            break
        rules = step
    return rules


def _one_more(rules: Rules, rows: RowsInMemory, noun: str) -> Rules | None:
    options = {c: found for c in rules.clusters if (found := divided(rules, c, rows))}
    if not options:
        return None
    best = max(options, key=lambda cluster: (cluster not in rules.whole, options[cluster][1]))
    return options[best][0].saying(f"split {noun} {rules.next_id} off {noun} {best}, {_WHY}")


def _one_fewer(rules: Rules, rows: RowsInMemory, spared: set[int], noun: str) -> Rules | None:
    tree, error = run(measure(rules.cuts, rules.ids), rows), rows.criterion.error
    in_order = dict.fromkeys(rules.ids[leaf] for leaf in tree.leaves)
    moments = dict(zip(in_order, tree.cluster_moments(), strict=True))
    parts = {cluster: rules.part_of(leaf) for leaf, cluster in rules.ids.items()}

    def cost(pair: tuple[int, int]) -> tuple[int, float]:
        a, b = (moments[cluster] for cluster in pair)
        return len(spared & set(pair)), error(a + b) - error(a) - error(b)

    pairs = [(a, b) for a, b in combinations(rules.clusters, 2) if parts[a] == parts[b]]
    if not pairs:
        return None
    kept, absorbed = min(pairs, key=cost)
    return rules.merged([kept, absorbed]).saying(
        f"merged {noun} {absorbed} into {noun} {kept}, {_WHY}"
    )
