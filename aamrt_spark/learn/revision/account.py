"""A refit's account of itself: what it changed, and why."""

from collections.abc import Iterator

from aamrt_spark.learn.revision.recount import Recount, empty_leaves
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.model.baseline import NO_DRIFT
from aamrt_spark.model.columns import MICROSECONDS_A_DAY
from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT, ThresholdSplit, is_below
from aamrt_spark.report.renaming import given_names
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.report.words import counted, in_prose, plain, rounded, value_text

NO_OUTCOME = "The rules explain less than they did, but without the outcome no others were sought."
ALIKE = "Within each segment, the rows are like those for which its rules were set."
AS_BEFORE = "The rules explain about as much as when they were set."
NO_MOVE = "No threshold needed to move."


def what_changed(old: Rules, new: Rules, recount: Recount, noun: str) -> str:
    changes = [*new.changes, *_moved_cuts(old, new), *_dropped(old, new, recount, noun)]
    if not changes:
        return "This refit kept the previous rules, and brought their figures up to date."
    return f"This refit {'; '.join(changes)}. {recount.effect}"


def regrown(old: Rules, new: Rules, noun: str) -> Rules:
    """`new`, saying whose rules it replaces."""
    nodes = [n for n in {*old.cuts, *new.cuts} if old.cuts.get(n) is not new.cuts.get(n)]
    if ROOT in nodes:
        return new.saying("grew new rules")
    redrawn = sorted({c for leaf, c in old.ids.items() if any(is_below(leaf, n) for n in nodes)})
    return new.saying(f"grew new rules for the rows of the {noun}s {in_prose(redrawn)}")


def drifts(previous: Fit, moved: Fit) -> Iterator[str]:
    """For a tested column, how far it has drifted, or that an edit holds a cut on it."""
    pinned = {previous.tree.splits[node].feature.name for node in previous.edits.nodes}
    for feature in previous.tree.features:
        name, shown = feature.name, plain(feature.name)
        before, now = (fit.baseline.drift(name) for fit in (previous, moved))
        marks = previous.baseline.at(ROOT, name)
        if name in pinned and now != NO_DRIFT:
            yield f"The values of {shown} have drifted, but a cut that an edit set on it stays."
        elif now != before:
            middle = marks.points[len(marks.points) // 2] if marks else 1.0
            is_ratio = (before.stretch, now.stretch) != (1, 1) and before(middle) * now(middle) > 0
            how = _drift(before(middle), now(middle), is_ratio, feature)
            which = "The latest" if feature.type in TIME_TYPES else "Typical"
            yield f"{which} values of {shown} have {how} since the cuts on it were set."
    tested = {feature.name for feature in previous.tree.features}
    others = [feature.name for feature in previous.features if feature.name not in tested]
    if drifted := [n for n in others if moved.baseline.drift(n) != previous.baseline.drift(n)]:
        yield f"Values have drifted in {listing(drifted)}, which no rule tests."


def renamings(previous: Fit, fit: Fit) -> Iterator[str]:
    noun, given, kept = cluster_noun(fit), given_names(previous), given_names(fit)
    renewed = [
        f"{noun} {c}"
        for c, name in fit.named.items()
        if previous.named.get(c, name) != name and c not in given.keys() | kept.keys()
    ]
    if renewed:
        yield f"It renamed {in_prose(renewed)}, to stay true of the rows."


def lost_names(previous: Fit, fit: Fit) -> list[str]:
    """A sentence for each given name. A merged cluster's is still used, as part of a longer one."""
    used = [f" + {name} + " for name in fit.names]
    return [
        f"The name {name!r} is no longer used, since no {cluster_noun(fit)} has mostly its rows."
        for name in given_names(previous).values()
        if not any(f" + {name} + " in longer for longer in used)
    ]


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


def _drift(was: float, now: float, is_ratio: bool, feature: Feature) -> str:
    if feature.type in TIME_TYPES:
        days = abs(now - was) / (1 if feature.type == "date" else MICROSECONDS_A_DAY)
        span = f"about {counted(round(days), 'day')}" if days >= 1 else "less than a day"
        return f"moved {'on' if now > was else 'back'} by {span}"
    size = f"{rounded(100 * abs(now / was - 1), 2)}%" if is_ratio else rounded(abs(now - was), 2)
    return f"{'risen' if now > was else 'fallen'} by about {size}"


def _moved_cuts(old: Rules, new: Rules) -> Iterator[str]:
    pairs = ((first.feature, cut.feature) for cut, first in new.origins.items())
    for position in sorted({now for was, now in pairs if was != now}):
        yield f"moved the bands of {plain(new.encoding.bins[position].feature.name)}"
    for cut in dict.fromkeys(new.cuts[node] for node in sorted(new.cuts)):
        if (first := new.origins.get(cut)) and first in old.exact:
            was, now = old.exact[first], new.exact[cut]
            assert isinstance(was, ThresholdSplit) and isinstance(now, ThresholdSplit)
            if was.threshold is not None and now.threshold not in (None, was.threshold):
                values = f"from {value_text(was.threshold)} to {value_text(now.threshold)}"
                yield f"moved the cut on {plain(now.feature.name)} {values}"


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
