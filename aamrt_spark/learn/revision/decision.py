"""What a refit does to the previous rules, and why. All is decided on the sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aamrt_spark.learn.policy import with_useful_leaves
from aamrt_spark.learn.revision import account
from aamrt_spark.learn.revision.judge import MATTERS, Judge
from aamrt_spark.learn.revision.newcomers import with_new_groups, with_new_parts
from aamrt_spark.learn.revision.resizing import resized
from aamrt_spark.learn.revision.rivals import free_tops, grown_anew, regrown
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.revision.shift import Shift
from aamrt_spark.learn.revision.thresholds import with_moved_thresholds
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import ROOT
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.text import cluster_noun, explained
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

_MATTERS_TO_GROUPS = 0.1  # of the variation in a guide's labels, or about one row in twenty
_MOST_OF_THE_GAIN = 2 / 3  # of the best change's, which a smaller one must have
_REWRITTEN = 1.5  # a row that new rules move counts for more than one that a threshold moves
_MOST_ROWS = 30_000


class Decision:
    """Each way to refit returns the rules, and a sentence of reasons that may be empty."""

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
        # The error is no judge of rings and the like. Old means need the old scale to compare.
        self._has_shapes = bool(previous.guidance and previous.guidance.guide != "kmeans")
        self._is_comparable = bool(selection.known.targets)
        self._start = with_new_parts(self.old, previous, rows, self._noun)

    def moving_thresholds(self) -> tuple[Rules, str]:
        rules, size, asked = self._start, len(self.old.clusters), self._size(self.old)
        if asked != size:
            raise AamrtError(
                f"refit='thresholds' keeps the previous model's {size} clusters, but {asked} are "
                "asked for. Leave the number out, or use refit='keep'."
            )
        if self._shapes_are_unchanged:
            return rules, account.NO_SHIFT
        by_guide = grown_anew(rules, self._rows, self._selection)[1] if self._has_shapes else None
        if self._has_shapes and not by_guide and self._fits_as_before(rules):
            return rules, account.AS_BEFORE
        moved = account.told(rules, self._moved(rules, by_guide or self._judge), self._noun)
        return moved, account.NO_MOVE if moved.changes == rules.changes else ""

    def keeping(self) -> tuple[Rules, str]:
        rules, rows, noun = self._start, self._rows, self._noun
        if self._is_comparable and not self._has_only_drifted(rules):
            seed = self._settings.seed
            rules = with_new_groups(rules, self._previous, self._judge, self._limits, seed, noun)
        size = self._size(rules)
        rules = resized(rules, size, rows, self.old.next_id, noun)
        if self._asked and size != len(self.old.clusters):
            rules = replace(rules, added=0)  # the new number counts the edits in
        rules, why = self._improved(rules)
        return rules, why if len(rules.clusters) == size else account.size_missed(size, rules, noun)

    @property
    def _asked(self) -> int | None:
        settings = self._settings
        asked = settings.n_clusters if settings.clusters else settings.n_leaves
        return asked if isinstance(asked, int) else None

    def _size(self, rules: Rules) -> int:
        """A number that was right before the owner's edits is right after them too."""
        settings, before, added = self._settings, len(self.old.clusters), self.old.added
        if asked := self._asked:
            return before if asked in (before, before - added) else asked
        fewest = (settings.min_clusters or 1) + min(0, added)
        return min(max(len(rules.clusters), fewest), max(settings.most_clusters, before))

    def _shift(self, rules: Rules) -> Shift:
        return Shift(self._previous, self._rows, rules.labels(self._rows.block))

    @property
    def _shapes_are_unchanged(self) -> bool:
        """A guide's groups may differ between samples of one table, so they are no proof."""
        is_checked = self._has_shapes and self._is_comparable
        return is_checked and not self._shift(self.old).is_beyond_chance

    def _has_only_drifted(self, rules: Rules) -> bool:
        """Whether other thresholds give the old clusters back, so that no row is of a new kind."""
        moved = self._moved(rules, self._judge)
        return moved is not rules and self._shift(moved).is_drift

    def _fits_as_before(self, rules: Rules) -> bool:
        return self._judge.explained(rules) > explained(self._previous) - MATTERS

    def _moved(self, rules: Rules, judge: Judge) -> Rules:
        return with_moved_thresholds(rules, self._previous, self.old, judge)

    def _improved(self, rules: Rules) -> tuple[Rules, str]:
        """The least change that wins most of what new rules could, if that matters."""
        if self._shapes_are_unchanged:
            return _kept(rules, account.NO_SHIFT)
        new = {cluster for cluster in rules.clusters if cluster >= self.old.next_id}
        tops, rivals, by_guide = free_tops(replace(rules, whole=rules.whole | new)), [], None
        if ROOT in tops and self._settings.clusters:
            rival, guided = grown_anew(rules, self._rows, self._selection)
            rivals, by_guide = [rival], guided if self._has_shapes else None
        if not by_guide:
            if self._has_shapes and self._fits_as_before(rules):
                return _kept(rules, account.AS_BEFORE)
            limits = with_useful_leaves(self._limits, self._settings)
            rivals += regrown(rules, tops, self._rows, limits, self._settings)
        judge, matters = (by_guide, _MATTERS_TO_GROUPS) if by_guide else (self._judge, MATTERS)
        options = (*_by_column(rules, self._moved(rules, judge)), *rivals)
        gains = {option: judge.gain(rules, option) for option in options}
        best = max(gains.values())
        if not best.exceeds(matters):
            return _kept(rules, account.too_little(best.size, matters, rules, bool(by_guide)))

        def upheaval(option: Rules) -> float:
            return self._judge.moved(rules, option) * (_REWRITTEN if option in rivals else 1)

        enough = (o for o, gain in gains.items() if gain.size >= _MOST_OF_THE_GAIN * best.size)
        chosen = account.told(rules, min(enough, key=upheaval), self._noun)
        return chosen, account.enough(best.size, bool(by_guide))


def _kept(rules: Rules, why: str) -> tuple[Rules, str]:
    """After another change, why the rest stayed is of no interest."""
    return rules, "" if rules.changes else why


def _by_column(rules: Rules, moved: Rules) -> Iterator[Rules]:
    """With the moves on one column alone, which must go together, and then with them all."""
    moves = {node: cut for node, cut in moved.cuts.items() if cut is not rules.cuts[node]}
    for feature in sorted({cut.feature for cut in moves.values()}):
        own = {node: cut for node, cut in moves.items() if cut.feature == feature}
        yield replace(moved, cuts={**rules.cuts, **own})
    yield moved
