"""A refit's account of itself: what it changed, and why."""

from collections.abc import Iterator

from aamrt_spark.learn.revision.recount import Recount, empty_leaves
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.model.tree import ROOT, is_below
from aamrt_spark.report.words import counted, in_prose, plain, value_text

NO_SHIFT = "The table does not differ from the last beyond chance."
AS_BEFORE = "The rules explain about as much as before."
NO_MOVE = "No threshold needed to move."


def what_changed(old: Rules, new: Rules, recount: Recount, noun: str) -> str:
    changes = [*new.changes, *_dropped(old, new, recount, noun)]
    if not changes:
        return "This refit kept the previous rules, and brought their figures up to date."
    return f"This refit {'; '.join(changes)}. {recount.effect}"


def told(old: Rules, new: Rules, noun: str) -> Rules:
    """`new`, saying how its cuts differ from those of `old`."""
    nodes = [n for n in sorted({*old.cuts, *new.cuts}) if old.cuts.get(n) is not new.cuts.get(n)]
    if all(n in old.cuts and n in new.cuts and new.threshold(n) is not None for n in nodes):
        for node in nodes:
            was, now = old.threshold(node), new.threshold(node)
            if was is not None and now is not None and was != now:
                name = plain(new.exact[new.cuts[node]].feature.name)
                new = new.saying(
                    f"moved the cut on {name} from {value_text(was)} to {value_text(now)}"
                )
        return new
    if ROOT in nodes:
        return new.saying("grew new rules")
    redrawn = sorted({c for leaf, c in old.ids.items() if any(is_below(leaf, n) for n in nodes)})
    return new.saying(f"grew new rules for the rows of the {noun}s {in_prose(redrawn)}")


def too_little(gain: float, matters: float, rules: Rules, by_guide: bool) -> str:
    held = " around the fixed ones" if rules.pinned or rules.whole else ""
    if gain < 0.0005:
        return f"No new rules{held} were found that explain more."
    why = (
        "which chance could give" if gain >= matters else f"and a change needs {100 * matters:.0f}"
    )
    return f"The best new rules{held} explain {_more(gain, by_guide)}, {why}."


def enough(gain: float, by_guide: bool) -> str:
    return (
        f"New rules could explain {_more(gain, by_guide)}, which is beyond chance. This is the "
        "least of the changes tried that win most of that."
    )


def size_missed(size: int, rules: Rules, noun: str) -> str:
    why = "each part needs its own" if len(rules.clusters) > size else "no cut divides any further"
    return f"It could not keep to {counted(size, noun)}, since {why}."


def _more(gain: float, by_guide: bool) -> str:
    where = " in the guide's groups" if by_guide else ""
    return f"{100 * gain:.1f} percentage points more of the variation{where}"


def _dropped(old: Rules, new: Rules, recount: Recount, noun: str) -> Iterator[str]:
    had_empty_rule = {old.ids[leaf] for leaf in empty_leaves(recount.before)}
    for cluster in dict.fromkeys(new.ids[leaf] for leaf in empty_leaves(recount.after)):
        if cluster not in recount.fit.tree.cluster_ids:
            yield f"dropped {noun} {cluster}, which has no rows now"
        elif cluster in had_empty_rule:
            yield f"dropped a rule of {noun} {cluster} that no row meets now"
