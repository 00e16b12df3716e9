"""Rules that set apart the rows that the previous model's table did not have."""

from dataclasses import replace

import numpy as np

from aamrt_spark.binning.cuts import Cut
from aamrt_spark.learn.revision.census import SMALLEST_GROUP, UNLIKE, Census
from aamrt_spark.learn.revision.judge import MATTERS, Judge
from aamrt_spark.learn.revision.rules import Rules, position_of
from aamrt_spark.learn.revision.thresholds import tightened, towards
from aamrt_spark.learn.search.following import as_target, follow
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import descend
from aamrt_spark.model.tree import ROOT, is_below, leaves_of
from aamrt_spark.report.words import in_prose, value_text
from aamrt_spark.stats.steps import run
from aamrt_spark.tree.binned_tree import measure
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_TRIED = 6
_APART = 3  # deviations between a new group and the nearest of the old clusters
_LEAST_GAIN = 0.25  # that it explains: of one column's variation, or 1% of all
_LARGE = 0.1  # of the rows: such a group gets a cluster, however little that explains
_RULE_SHARE = 0.04  # of the group's rows, which a further rule must place
_MOST_RULES = 8


def with_new_parts(rules: Rules, previous: Fit, rows: RowsInMemory, noun: str) -> Rules:
    """A new value of `first_split` would go where missing ones do, and so straddle a part."""
    name = (previous.settings.get("first_split") or "").casefold()
    old = next((f for f in previous.features if f.name.casefold() == name), None)
    if old is None or old.kind != "nominal":
        return rules
    position, n_bins = position_of(old.name, rules.encoding), rules.encoding.n_bins
    values = rules.encoding.bins[position].feature.categories
    counts = np.bincount(rows.block.bins[position], minlength=n_bins)
    frame = {node: cut for node, cut in rules.cuts.items() if cut in rules.first}
    routed = descend(frame, lambda node, codes: frame[node].left[codes], np.arange(len(values)))
    for codes in [codes for node, codes in routed if node not in frame]:
        known = sorted(
            (c for c in codes if values[c] in old.categories and counts[c]), key=counts.__getitem__
        )
        for code in [*known[:-1], *(c for c in codes if values[c] not in old.categories)]:
            cut = Cut(position, np.arange(n_bins) == code)
            said = f"added {noun} {rules.next_id} for the new part {value_text(values[code])}"
            marked = replace(
                rules, first=rules.first | {cut}, arrived=rules.arrived | {rules.next_id}
            )
            rules = marked.inserted(ROOT, cut, True).saying(said)
    return rules


def with_new_groups(rules: Rules, census: Census, judge: Judge, limits: Limits, noun: str) -> Rules:
    """A group is new if taking it away leaves the old rows looking as they did.

    One that an old segment lacks is that segment's, moved, and a threshold goes after it.
    """
    rows, limits = judge.rows, replace(limits, min_gain=0.0)
    least = min(0.01, _LEAST_GAIN / len(rows.criterion.targets))

    def is_worthwhile(option: Rules) -> bool:
        is_new = option.labels(rows.block) >= rules.next_id
        share = np.average(is_new, weights=rows.block.weights)
        if not SMALLEST_GROUP <= share < 1 or _distance(option, is_new, rows) < _APART:
            return False
        return bool(share >= _LARGE) or judge.gain(rules, option).exceeds(least)

    def setting_apart(group: np.ndarray) -> Rules:
        """The marks place a border only roughly. The error finds the gap, if there is one."""
        rough = _setting_apart(rules, group, rows, limits)
        rough = replace(rough, arrived=rules.arrived | {*range(rules.next_id, rough.next_id)})
        added = [node for node, cut in rough.cuts.items() if cut not in {*rules.cuts.values()}]
        closer = tightened(rough, added, judge)
        before, after = (census.misfit(each.is_old(rows.block)) for each in (rough, closer))
        return rough if after > before + UNLIKE else closer

    is_open = rules.is_old(rows.block)
    for _ in range(_TRIED):
        if not (strangers := census.strangers(is_open)):
            break
        _, group = strangers[0]
        if (home := census.home_of(group, rules.is_old(rows.block))) is not None:
            rules = towards(rules, np.where(group, home, rules.labels(rows.block)), rows.block)
        elif is_worthwhile(larger := setting_apart(group)):
            new = sorted(larger.arrived - rules.arrived)
            if not judge.gain(rules, larger).exceeds(MATTERS):  # a later refit would undo it
                larger = replace(larger, whole=larger.whole | set(new))
            named = in_prose([f"{noun} {cluster}" for cluster in new])
            rules = larger.saying(f"added {named} for a kind of row that was rare or absent before")
        is_open &= ~group & rules.is_old(rows.block)
    return rules


def _distance(rules: Rules, is_new: np.ndarray, rows: RowsInMemory) -> float:
    """From the new rows' centre to the nearest other, in deviations within the other clusters."""
    criterion = rows.criterion
    tree = run(measure(rules.cuts, rules.ids), rows.take(np.flatnonzero(~is_new)))
    old = [moments for moments in tree.cluster_moments() if moments.n_rows]
    variances = sum(map(criterion.channel_errors, old)) / criterion.present(
        tree.moments[ROOT].sums
    ).clip(1e-300)
    centre = criterion.means((is_new * rows.block.row_weights) @ rows.block.values)
    large = [m.sums for m in old if m.weight >= SMALLEST_GROUP * tree.moments[ROOT].weight]
    offsets = criterion.means(np.array(large or [m.sums for m in old])) - centre
    return float(np.sqrt((offsets**2 / variances.clip(1e-12)) @ (criterion.factors > 0)).min())


def _setting_apart(rules: Rules, is_new: np.ndarray, rows: RowsInMemory, limits: Limits) -> Rules:
    """By cuts below the old rules, or by one above some of them."""
    block, price = rows.block, _RULE_SHARE * is_new.sum()
    wanted, at_node = np.where(is_new, rules.next_id, rules.labels(block)), block.route(rules.cuts)

    def cost(option: Rules) -> float:
        is_wrong = option.labels(block).clip(max=rules.next_id) != wanted
        return float(is_wrong.sum() + price * len(option.ids))

    options = [_below(rules, is_new, rows, limits, price)]
    for node, cut in sorted(rules.cuts.items(), reverse=True):
        members = at_node[node]
        if cut in rules.first or not is_new.sum() / 2 < is_new[members].sum() < len(members):
            continue
        labelled = as_target(block.take(members), is_new[members])
        if (tree := grow_below({}, labelled, Limits(2, 1, plainness=limits.plainness))).cuts:
            left, right = (tree.moments[n].sums[2] / tree.moments[n].weight for n in (2, 3))
            options.append(rules.inserted(node, tree.cuts[ROOT], bool(left > right)))
    return min(options, key=cost)


def _below(
    rules: Rules, is_new: np.ndarray, rows: RowsInMemory, limits: Limits, price: float
) -> Rules:
    growing = replace(limits, frame=rules.cuts, max_leaves=len(rules.ids) + _MOST_RULES)
    tree = follow(rows.block, is_new, growing, price)
    assert tree.groups
    ids, by_part = {}, dict[int, int]()
    for leaf in leaves_of(tree.cuts):
        top = next(old for old in rules.ids if is_below(leaf, old))
        ids[leaf] = rules.ids[top]
        if tree.groups[leaf]:
            ids[leaf] = by_part.setdefault(rules.part_of(top), rules.next_id + len(by_part))
    return rules.replaced(ROOT, tree.cuts, ids)
