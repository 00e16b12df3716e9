"""A refit that holds still. What to change is decided on the sample, and one scan counts it."""

from dataclasses import replace
from functools import partial

import numpy as np

from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.revision.inheritance import known_from
from aamrt_spark.learn.revision.judge import MATTERS, Judge
from aamrt_spark.learn.revision.newcomers import with_new_groups, with_new_parts
from aamrt_spark.learn.revision.recount import empty_leaves, recount
from aamrt_spark.learn.revision.resizing import resized
from aamrt_spark.learn.revision.rivals import free_tops, grown_anew, regrown
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.revision.shift import Shift, outgrown_columns
from aamrt_spark.learn.revision.thresholds import with_moved_thresholds
from aamrt_spark.learn.search.steady import short_rules
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT, is_below
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.renaming import given_names, renamed
from aamrt_spark.report.text import cluster_noun, explained
from aamrt_spark.report.words import in_prose, plain, value_text
from aamrt_spark.settings import Refit, Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

_MATTERS_TO_SHAPES = 0.1  # of the variation in a guide's labels, or about one row in twenty
_NEARLY_AS_GOOD = 1 / 3  # a smaller change may give up this share of the best one's gain
_REWRITTEN = 1.5  # a row that new rules move counts for more than one that a threshold moves
_MOST_ROWS = 30_000


def refit(
    backend: Backend,
    settings: Settings,
    how: Refit,
    previous: Fit,
    is_prepared: bool,
    progress: Progress,
) -> Fit:
    """If it `is_prepared`, the columns are taken as `previous` has them."""

    def attempt(why_anew: str | None) -> Fit:
        work = partial(_refit, how=how, previous=previous, progress=progress, why_anew=why_anew)
        known = known_from(previous, backend.names, is_whole=not why_anew)
        return on_rows(backend, settings, work, progress, known)

    try:
        return attempt(None if is_prepared else "their settings have changed")
    except _Outgrown as outgrown:
        return attempt(f"most values of {outgrown} lie far from where they did")


class _Outgrown(Exception):
    """The sample shows that the previous scale does not suit these columns."""


def _refit(
    data: TrainingData,
    selection: Selection,
    how: Refit,
    previous: Fit,
    progress: Progress,
    why_anew: str | None,
) -> Fit:
    progress("checking the previous rules")
    for name in selection.known.tested:
        if selection.missing_shares[name] == 1:
            raise AamrtError(
                f"Column {name!r}, which the previous rules test, has no values here. Restore "
                "them, or use refit='fresh'."
            )
    if names := outgrown_columns(data.sample, selection.known.deviations):
        raise _Outgrown(listing(names))
    refitter = _Refitter(data, selection, previous)
    old = refitter.old
    new, why = refitter.moving_thresholds() if how == "thresholds" else refitter.keeping()
    counted = recount(data, selection, previous, old, new)
    changes, noun = list(new.changes), cluster_noun(previous)
    for cluster in dict.fromkeys(new.ids[leaf] for leaf in empty_leaves(counted.after)):
        if cluster not in counted.fit.tree.cluster_ids:
            changes.append(f"dropped {noun} {cluster}, which has no rows now")
        elif any(old.ids[leaf] == cluster for leaf in empty_leaves(counted.before)):
            changes.append(f"dropped a rule of {noun} {cluster} that no row meets now")
    if changes:
        said = [f"This refit {'; '.join(changes)}. {counted.effect}"]
    else:
        said = ["This refit kept the previous rules, and brought their figures up to date."]
    if why:
        said.append(why + " This was judged on a sample." * refitter.is_sampled)
    if why_anew:
        said.append(f"The columns were prepared anew, since {why_anew}.")
    fit = renamed(counted.fit, given_names(previous), previous.named, previous.names)
    if renewed := [c for c, name in fit.named.items() if previous.named.get(c, name) != name]:
        said.append(
            f"It renamed {in_prose([f'{noun} {c}' for c in renewed])}, to stay true of the rows."
        )
    return replace(counted, fit=fit).saying(*said)


class _Refitter:
    def __init__(self, data: TrainingData, selection: Selection, previous: Fit) -> None:
        self._selection, self._settings, self._previous = selection, selection.settings, previous
        self.old, self._noun = Rules.of(previous, data.block.encoding), cluster_noun(previous)
        rows = data.sample
        self.is_sampled = not data.is_in_memory or len(rows.block) > _MOST_ROWS
        if len(rows.block) > _MOST_ROWS:
            drawn = np.random.default_rng(self._settings.seed).permutation(len(rows.block))
            rows = rows.take(np.sort(drawn[:_MOST_ROWS]))
        self._rows, self._judge = rows, Judge(rows)
        self._limits = Limits.of(self._settings, selection.roles.n_rows, len(self.old.clusters))

    def moving_thresholds(self) -> tuple[Rules, str]:
        size, asked = len(self.old.clusters), self._size(self.old)
        if asked != size:
            raise AamrtError(
                f"refit='thresholds' keeps the previous model's {size} clusters, but {asked} are "
                "asked for. Leave the number out, or use refit='keep'."
            )
        rules = self._with_new_parts()
        judge = self._judge
        if self._has_shapes:
            if not (
                shapes := self._has_shifted and grown_anew(rules, self._rows, self._selection)[1]
            ):
                return rules, "Nothing shows that the groups which they follow have moved."
            judge = shapes
        moved = self._told(rules, self._moved(rules, judge))
        return moved, "No threshold needed to move." * (moved.changes == rules.changes)

    def keeping(self) -> tuple[Rules, str]:
        settings, rules = self._settings, self._with_new_parts()
        n_new_parts = len(rules.clusters) - len(self.old.clusters)
        if self._selection.known.targets and not self._has_drifted(rules):
            rules = with_new_groups(
                rules, self._previous, self._judge, self._limits, settings.seed, self._noun
            )
        size = max(self._size(rules), 1 + n_new_parts)
        return self._improved(resized(rules, size, self._rows, self.old.next_id, self._noun))

    @property
    def _has_shapes(self) -> bool:
        guidance = self._previous.guidance
        return bool(guidance and guidance.guide != "kmeans")

    @property
    def _has_shifted(self) -> bool:
        """A guide's groups may differ between samples of one table, so they are no proof."""
        rows, is_comparable = self._rows, bool(self._selection.known.targets)
        return (
            not is_comparable
            or Shift(self._previous, rows, self.old.labels(rows.block)).is_beyond_chance
        )

    def _has_drifted(self, rules: Rules) -> bool:
        """Whether other thresholds give the old clusters back, so that no row is of a new kind."""
        moved = self._moved(rules, self._judge)
        labels = moved.labels(self._rows.block)
        return moved is not rules and Shift(self._previous, self._rows, labels).is_drift

    def _with_new_parts(self) -> Rules:
        return with_new_parts(self.old, self._previous, self._rows, self._noun)

    def _size(self, rules: Rules) -> int:
        """A number that was right before the owner's edits is right after them too."""
        settings, before, added = self._settings, len(self.old.clusters), self.old.added
        if isinstance(asked := settings.n_clusters, int):
            return before if asked in (before, before - added) else asked
        fewest = min(settings.min_clusters or 1, (settings.min_clusters or 1) + added)
        return min(max(len(rules.clusters), fewest), max(settings.most_clusters, before))

    def _moved(self, rules: Rules, judge: Judge) -> Rules:
        return with_moved_thresholds(rules, self._previous, self.old, judge)

    def _improved(self, rules: Rules) -> tuple[Rules, str]:
        settings, judge, matters = self._settings, self._judge, MATTERS
        if self._has_shapes and not self._has_shifted:
            return rules, "The table does not differ from the last beyond chance." * (
                not rules.changes
            )
        new = {cluster for cluster in rules.clusters if cluster >= self.old.next_id}
        tops, rivals, shapes = free_tops(replace(rules, whole=rules.whole | new)), [], None
        if ROOT in tops and settings.clusters:
            rival, guided = grown_anew(rules, self._rows, self._selection)
            rivals, shapes = [rival], guided if self._has_shapes else None
        if shapes:
            judge, matters = shapes, _MATTERS_TO_SHAPES
        elif self._has_shapes and judge.explained(rules) > explained(self._previous) - MATTERS:
            return rules, "They explain about as much as before." * (not rules.changes)
        else:
            limits = (
                short_rules(self._limits, settings) if settings.sizing == "useful" else self._limits
            )
            rivals += regrown(
                rules, tops, self._rows, replace(limits, max_depth=self._limits.max_depth), settings
            )
        moved = self._moved(rules, judge)
        singles = (
            replace(moved, cuts={**rules.cuts, n: c})
            for n, c in moved.cuts.items()
            if c is not rules.cuts[n]
        )
        gains = {rival: judge.gain(rules, rival) for rival in (*singles, moved, *rivals)}
        best = max(gains.values())
        subject = "the variation in the guide's groups" if shapes else "the variation"
        if not best.exceeds(matters):
            return rules, "" if rules.changes else self._why_kept(best.size, matters, subject)
        enough = (r for r, gain in gains.items() if gain.size >= (1 - _NEARLY_AS_GOOD) * best.size)
        chosen = min(
            enough, key=lambda r: self._judge.moved(rules, r) * (_REWRITTEN if r in rivals else 1)
        )
        return self._told(rules, chosen), (
            f"The old rules explained {_points(best.size)} less of {subject} than new ones could, "
            "which is beyond chance. Of the changes tried that win most of it back, this is the least."
        )

    def _why_kept(self, gain: float, matters: float, subject: str) -> str:
        held = " around the fixed ones" if self.old.pinned or self.old.whole else ""
        if gain < 0.0005:
            return f"No new rules{held} were found that explain more."
        verdict = (
            "which chance could give"
            if gain >= matters
            else f"and a change needs {100 * matters:.0f}"
        )
        return f"The best new rules{held} explain {_points(gain)} more of {subject}, {verdict}."

    def _told(self, old: Rules, new: Rules) -> Rules:
        differing = [
            n for n in sorted({*old.cuts, *new.cuts}) if old.cuts.get(n) is not new.cuts.get(n)
        ]
        if all(n in old.cuts and n in new.cuts and new.threshold(n) is not None for n in differing):
            for node in (n for n in differing if old.threshold(n) is not None):
                name = plain(new.exact[new.cuts[node]].feature.name)
                was, now = (value_text(rules.threshold(node) or 0) for rules in (old, new))
                new = (
                    new.saying(f"moved the cut on {name} from {was} to {now}")
                    if was != now
                    else new
                )
            return new
        if ROOT in differing:
            return new.saying("grew new rules")
        redrawn = sorted(
            {c for leaf, c in old.ids.items() if any(is_below(leaf, n) for n in differing)}
        )
        return new.saying(f"grew new rules for the rows of the {self._noun}s {in_prose(redrawn)}")


def _points(share: float) -> str:
    return f"{100 * share:.1f} percentage points"
