"""Rules that set apart the rows that the previous model's table did not have."""

from dataclasses import replace

import numpy as np

from aamrt_spark.binning.cuts import Cut
from aamrt_spark.learn.revision.judge import MATTERS, Judge
from aamrt_spark.learn.revision.rules import Rules, position_of
from aamrt_spark.learn.revision.shift import Shift
from aamrt_spark.learn.revision.thresholds import movable, tightened
from aamrt_spark.learn.search.following import as_target, follow
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.routing import descend
from aamrt_spark.model.tree import ROOT, is_below, leaves_of
from aamrt_spark.report.words import in_prose, value_text
from aamrt_spark.tree.grower import grow_below
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.rows import RowsInMemory

_MOST_GROUPS = 4
_TRIED = 3  # of the likeliest masks, since rules follow some better than others
# A large group that accounts for nearly all the shift gets a cluster, however unlike its rows are.
_PLAINLY_NEW, _LARGE = 0.8, 0.1
_LEAST_GAIN = 0.25  # that any other explains: of one column's variation, or 1% of all
_RULE_SHARE = 0.04  # of the group's rows, which a further rule must place
_MOST_RULES = 8
_REWRITING = 2.5  # the rules that must be saved to make it worth rewriting the old ones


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
            rules = replace(rules.inserted(ROOT, cut, True), first=rules.first | {cut}).saying(said)
    return rules


def with_new_groups(
    rules: Rules, previous: Fit, judge: Judge, limits: Limits, seed: int, noun: str
) -> Rules:
    rows = judge.rows
    least = min(0.01, _LEAST_GAIN / len(rows.criterion.targets))
    for _ in range(_MOST_GROUPS):
        shift, worths = Shift(previous, rows, rules.labels(rows.block)), {}
        for group in shift.new_groups(seed)[:_TRIED]:
            option = _setting_apart(rules, group, rows, replace(limits, min_gain=0.0))
            # The shift places a border only roughly. The error finds the gap, if there is one.
            closer = tightened(option, movable(option, {*rules.cuts.values()}), judge)
            rough, own = (
                shift.accounted_for(o.labels(rows.block) >= rules.next_id) for o in (option, closer)
            )
            option = closer if own >= rough - _RULE_SHARE else option
            is_new = option.labels(rows.block) >= rules.next_id
            score, gain = shift.accounted_for(is_new), judge.gain(rules, option)
            is_plain = score >= _PLAINLY_NEW and is_new.mean() >= _LARGE
            if is_plain and not gain.exceeds(MATTERS):  # the next refit would undo it for its error
                option = replace(
                    option, whole=option.whole | set(range(rules.next_id, option.next_id))
                )
            if is_plain or (score and gain.exceeds(least)):
                worths[option] = score - _RULE_SHARE * len(option.ids)
        if not worths:
            break
        larger = max(worths, key=worths.__getitem__)
        new = [f"{noun} {cluster}" for cluster in larger.clusters if cluster >= rules.next_id]
        around = (
            "" if {*rules.cuts.values()} <= {*larger.cuts.values()} else ", with new rules for all"
        )
        rules = larger.saying(
            f"added {in_prose(new)} for a kind of row that was rare or absent before{around}"
        )
    return rules


def _setting_apart(rules: Rules, is_new: np.ndarray, rows: RowsInMemory, limits: Limits) -> Rules:
    """By cuts below the old rules, by one above them or, if far shorter, by rules written anew."""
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
    best = min(options, key=cost)
    if len(best.ids) > len(rules.ids) + _REWRITING and not (
        rules.pinned or rules.whole or rules.first
    ):
        tree = follow(block, wanted, replace(limits, max_leaves=len(best.ids)), price)
        ids = np.unique(wanted).tolist()
        anew = rules.replaced(ROOT, tree.cuts, {n: ids[g] for n, g in (tree.groups or {}).items()})
        if anew.clusters == ids and cost(anew) + _REWRITING * price < cost(best):
            return anew
    return best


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
