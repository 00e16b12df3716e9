"""What a refit does to the previous rules, and why. All is decided on the sample.

Cuts follow their columns' drift, and new groups get a segment. Nothing else changes unless the
rows have stopped looking as they did at the baseline, and the rules explain less of them.
"""

from dataclasses import replace

from aamrt_spark.learn.baseline import with_renewed
from aamrt_spark.learn.outcome.steering import as_grown
from aamrt_spark.learn.revision import account
from aamrt_spark.learn.revision.census import UNLIKE, Census
from aamrt_spark.learn.revision.judge import MATTERS, Judge
from aamrt_spark.learn.revision.newcomers import with_new_groups, with_new_parts
from aamrt_spark.learn.revision.resizing import resized
from aamrt_spark.learn.revision.rivals import rivals_of
from aamrt_spark.learn.revision.rules import Rules
from aamrt_spark.learn.revision.thresholds import tightened
from aamrt_spark.model.baseline import Baseline
from aamrt_spark.model.clusters import with_same_rows
from aamrt_spark.model.contributions import explained
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import is_below
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.sampling.draw import spaced_rows
from aamrt_spark.tree.limits import Limits
from aamrt_spark.tree.training import TrainingData

_MATTERS_TO_GROUPS = 0.1  # of the variation in a guide's labels, or about one row in twenty
_WORTH_TIGHTENING = 0.02  # less would only undo the rounding that made the tree steady
_MOST_OF_THE_GAIN = 2 / 3  # of the best change's, which a smaller one must have
MOST_ROWS = 30_000


class Decision:
    """Each way to refit returns the rules, and a sentence of reasons that may be empty."""

    def __init__(self, data: TrainingData, selection: Selection, previous: Fit, moved: Fit) -> None:
        """`moved` is `previous`, carried along by the drift."""
        self._selection, self._settings = selection, selection.settings
        self._previous, self._moved, self._noun = previous, moved, cluster_noun(previous)
        taken = spaced_rows(len(data.block), MOST_ROWS)
        self.is_sampled = not data.is_in_memory or len(taken) < len(data.block)
        self._rows = rows = data.sample.take(taken)
        assert data.block.table is not None
        table = data.block.table.take(taken)
        self._census = Census(moved, previous.baseline, table, rows.block.row_weights)
        self._judge = Judge(rows)
        self._is_blind = bool(
            previous.outcome and previous.outcome.weight and not selection.outcome
        )
        self._grown = self._judge  # by the error that the rules were grown on
        if selection.is_steered:
            steered = as_grown(data.sample, selection)
            self._grown = Judge(steered.take(spaced_rows(len(steered.block), MOST_ROWS)))
        # The error is no judge of rings and the like.
        self._has_shapes = bool(previous.guidance and previous.guidance.guide != "kmeans")
        self.old = self._drifted = Rules.of(previous, data.block.encoding)
        for node, split in moved.tree.splits.items():
            if split != previous.tree.splits[node] and node not in previous.edits.nodes:
                self._drifted = self._drifted.with_split(node, split)
        # Under these rules, each old segment has its own rows.
        self._followed = with_new_parts(self._drifted, previous, rows, self._noun)

    def moving_thresholds(self) -> tuple[Rules, str]:
        rules, size, asked = self._followed, len(self.old.clusters), self._size(self.old)
        if asked != size:
            raise AamrtError(
                f"refit='thresholds' keeps the previous model's {size} clusters, but {asked} are "
                "asked for. Leave the number out, or use refit='keep'."
            )
        if self._are_unlike(rules) and not (self._has_shapes or self._is_blind):
            tighter = self._tightened(rules, self._grown)
            if self._grown.gain(rules, tighter).exceeds(_WORTH_TIGHTENING):
                rules = tighter
        return rules, account.NO_MOVE * (rules.cuts == self.old.cuts)

    def keeping(self) -> tuple[Rules, str]:
        noun, n_old = self._noun, len(self.old.clusters)
        limits = Limits.of(self._settings, self._selection.roles.n_rows, n_old)
        self._followed = with_new_groups(self._followed, self._census, self._judge, limits, noun)
        size = self._size(self._followed)
        rules = resized(self._followed, size, self._grown.rows, self.old.next_id, noun)
        if self._asked and size != n_old:
            rules = replace(rules, added=0)  # the new number counts the edits in
        if len(rules.clusters) != size:
            return rules, account.size_missed(size, rules, noun)
        # After another change, why the rest stayed is of no interest.
        is_same = rules.cuts == self.old.cuts and not rules.changes
        if not self._are_unlike(self._followed):
            return rules, account.ALIKE * (is_same and not self._moved.baseline.drifts)
        first = self._previous.baseline.explained or explained(self._previous)
        if self._judge.explained(rules) > first - MATTERS:
            return rules, account.AS_BEFORE * is_same
        if self._is_blind:
            return rules, account.NO_OUTCOME
        return self._improved(rules)

    def with_same_rows(self, rules: Rules) -> set[int]:
        """The clusters that hold mostly the rows they did, before or after following them."""
        block, same = self._rows.block, set[int]()
        after, is_old = rules.labels(block), rules.is_old(block)
        for old in (self.old, self._followed):
            ids = {leaf: rules.absorbed.get(cluster, cluster) for leaf, cluster in old.ids.items()}
            same |= with_same_rows(block.labels(old.cuts, ids), after, block.row_weights * is_old)
        return same

    def baseline(self, rules: Rules, fit: Fit) -> Baseline:
        """The old one stays while the tree keeps its shape, so that slow changes add up.

        A column starts anew if its marks still do not fit after its drift, or if a cut on it has
        moved for another reason.
        """
        before, moved = self._previous.baseline, self._moved
        origins = {node: rules.origins.get(cut, cut) for node, cut in rules.cuts.items()}
        is_alike = origins == self.old.cuts and fit.tree.clusters == moved.tree.clusters
        if not (is_alike and before.marks and self._selection.known.is_whole):
            return fit.baseline
        names = (feature.name for feature in moved.features)
        drifted = (name for name in names if moved.baseline.drift(name) != before.drift(name))
        recut = (node for node, cut in rules.cuts.items() if cut is not self._drifted.cuts[node])
        renewed = [
            *filter(self._census.has_moved, drifted),
            *(moved.tree.splits[node].feature.name for node in recut),
        ]
        return with_renewed(moved.baseline, fit, set(map(str.casefold, renewed)))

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

    def _are_unlike(self, rules: Rules) -> bool:
        """Marks say nothing of an outcome, so segments that were grown for one may always be."""
        if self._settings.predicts or not self._previous.baseline.marks:
            return True
        return self._census.misfit(rules.is_old(self._rows.block)) > UNLIKE

    def _tightened(self, rules: Rules, judge: Judge) -> Rules:
        """The error would have the cuts above an edit make up for it, so they stay too."""
        edited = [node for node, cut in rules.cuts.items() if cut in rules.pinned]
        edited += [leaf for leaf, cluster in rules.ids.items() if cluster in rules.whole]
        free = [node for node in sorted(rules.cuts) if not any(is_below(n, node) for n in edited)]
        return tightened(rules, free, judge)

    def _improved(self, rules: Rules) -> tuple[Rules, str]:
        """The least change that wins most of what new rules could, if that matters."""
        settled = replace(rules, whole=rules.whole | rules.arrived)
        rivals, by_guide = rivals_of(settled, self._grown.rows, self._selection, self._has_shapes)
        judge, matters = (by_guide, _MATTERS_TO_GROUPS) if by_guide else (self._grown, MATTERS)
        gains = {o: judge.gain(rules, o) for o in (self._tightened(rules, judge), *rivals)}
        best = max(gains.values())
        if not best.exceeds(matters):
            return rules, account.too_little(best.size, matters, rules, bool(by_guide))
        enough = (o for o, gain in gains.items() if gain.size >= _MOST_OF_THE_GAIN * best.size)
        chosen = min(enough, key=lambda option: self._judge.moved(rules, option))
        if chosen in rivals:
            chosen = account.regrown(rules, replace(chosen, whole=rules.whole), self._noun)
        return chosen, account.enough(best.size, bool(by_guide))
