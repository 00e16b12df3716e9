"""`first_split`: a frame of cuts that gives each value a part, and segments within each part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aamrt_spark.binning.cuts import Cut, Cuts, moved_below
from aamrt_spark.learn.plan import TreePlan
from aamrt_spark.learn.search.best_tree import with_margin
from aamrt_spark.learn.search.steady import grow_as_sized
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.findings import Basis, Sizing
from aamrt_spark.model.tree import ROOT, depth_of, leaves_of
from aamrt_spark.settings import Settings
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory
from aamrt_spark.tree.training import TrainingData

_MISSING_PART = 0.01  # of the rows: fewer missing values join the largest part
_PRICE_IN_A_PART = 0.07  # the share of a part's variation that its third or later segment explains
_MOST_IN_A_PART = 8


def plan_within_parts(
    data: TrainingData, settings: Settings, limits: Limits, has_rare: bool
) -> TreePlan:
    """If the column `has_rare` values, they share a part with its missing ones."""
    rows, most = data.sample, limits.max_leaves
    limits = replace(limits, frame=_frame(rows, settings, limits, has_rare))
    growing = limits if data.holds_all_rows else with_margin(limits, len(rows.block))
    basis: Basis | None = None
    if not isinstance(settings.n_clusters, int):
        cuts = _paying_cuts(rows, growing, settings)
        size = min(max(len(cuts) + 1, settings.min_clusters or 1), most)
        basis = "parts" if size == len(cuts) + 1 else "limit"
        growing = replace(
            growing, max_leaves=size, frame=cuts if basis == "parts" else limits.frame
        )
    draft = grow_as_sized(rows, growing, settings)
    size = draft.n_clusters if basis else most
    if 1 < most == len(limits.frame) + 1:
        basis = "only_parts"
    is_classic = settings.search == "greedy" and not settings.max_leaves
    sizing = Sizing(size, basis, "parts") if basis else None
    return TreePlan(size, limits, sizing, None if is_classic else draft)


def _frame(rows: RowsInMemory, settings: Settings, limits: Limits, has_rare: bool) -> Cuts:
    block, name = rows.block, settings.first_split
    feature = [bins.feature.name for bins in block.encoding.bins].index(name or "")
    bins = block.encoding.bins[feature]
    if bins.feature.kind == "quantitative":
        one_cut = replace(limits, max_leaves=min(2, limits.max_leaves), only=feature)
        return grow_as_sized(rows, one_cut, replace(settings, search="greedy")).cuts
    weights = np.bincount(block.bins[feature], block.weights, block.encoding.n_bins)
    parts, missing = [[value] for value in range(bins.n_bins)], len(weights) - 1
    if len(parts) > limits.max_leaves:
        limit = "max_clusters" if limits.max_leaves == settings.max_clusters else "max_leaves"
        limit = "n_clusters" if isinstance(settings.n_clusters, int) else limit
        raise AamrtError(
            f"first_split={name!r} has {len(parts)} values, each of which needs a cluster, and "
            f"only {limits.max_leaves} are allowed. Raise {limit}, or group the values."
        )
    has_room = len(parts) < limits.max_leaves
    if not parts or (has_room and (has_rare or weights[missing] >= _MISSING_PART * rows.weight)):
        parts.append([missing])
    else:
        parts[int(weights[: len(parts)].argmax())].append(missing)
    frame = _halved(parts, feature, len(weights), ROOT)
    if (depth := max(map(depth_of, leaves_of(frame)))) > limits.max_depth:
        raise AamrtError(
            f"Dividing by first_split={name!r} takes {depth} tests, above "
            f"max_depth={limits.max_depth}. Raise max_depth."
        )
    return frame


def _halved(parts: Sequence[list[int]], feature: int, n_bins: int, node: int) -> dict[int, Cut]:
    """A balanced tree with a leaf for each part, which is a list of bins."""
    if len(parts) == 1:
        return {}
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    goes_left = np.isin(np.arange(n_bins), np.concatenate(halves[0]))
    below = (_halved(half, feature, n_bins, 2 * node + i) for i, half in enumerate(halves))
    return {node: Cut(feature, goes_left), **next(below), **next(below)}


def _paying_cuts(rows: RowsInMemory, limits: Limits, settings: Settings) -> Cuts:
    cuts, at_node = dict(limits.frame), rows.block.route(limits.frame)
    for top in leaves_of(limits.frame):
        if not len(at_node[top]):
            continue
        part = rows.take(at_node[top])
        within = limits.below(top, part.weight / rows.weight)
        paying = replace(
            within, max_leaves=_MOST_IN_A_PART, min_gain=max(_PRICE_IN_A_PART, within.min_gain)
        )
        own = grow_as_sized(part, paying, settings).cuts
        cuts |= moved_below(
            top, own or grow_as_sized(part, replace(within, max_leaves=2), settings).cuts
        )
    return cuts
