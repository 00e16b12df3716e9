"""A refit that holds still. `decision` says what to change, and one scan counts it."""

from dataclasses import replace

from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.revision import account
from aamrt_spark.learn.revision.carrying import carried
from aamrt_spark.learn.revision.decision import MOST_ROWS, Decision
from aamrt_spark.learn.revision.inheritance import known_from
from aamrt_spark.learn.revision.recount import recount
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.selection import Selection
from aamrt_spark.report.renaming import renamed
from aamrt_spark.report.text import cluster_noun
from aamrt_spark.sampling.draw import spaced_rows
from aamrt_spark.settings import Refit, Settings
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress
from aamrt_spark.tree.training import TrainingData


def refit(
    backend: Backend,
    settings: Settings,
    how: Refit,
    previous: Fit,
    is_prepared: bool,
    progress: Progress,
) -> Fit:
    """If it `is_prepared`, the columns are taken as `previous` has them."""
    moved = previous

    def carry(selection: Selection) -> Selection:
        """The bins need edges at the thresholds of both models."""
        nonlocal moved
        progress("checking the previous rules")
        for name in find_columns([f.name for f in previous.tree.features], backend.names):
            if selection.missing_shares[name] == 1:
                raise AamrtError(
                    f"Column {name!r}, which the previous rules test, has no values here. Restore "
                    "them, or use refit='fresh'."
                )
        sample = selection.sample.take(spaced_rows(selection.sample.num_rows, MOST_ROWS))
        moved = carried(previous, *weighted_rows(sample, selection.roles.row_weights))
        known, old = known_from(moved, backend.names, is_prepared), selection.known.splits
        splits = {name: [*own, *old[name]] for name, own in known.splits.items()}
        stale = tuple(_stale_scores(previous, moved).values())
        known = replace(known, splits=splits, scores=(*known.scores, *stale), stale=stale)
        return replace(selection, known=known)

    def work(data: TrainingData, selection: Selection) -> Fit:
        return _refit(data, selection, how, previous, moved)

    known = known_from(previous, backend.names, is_prepared)
    return on_rows(backend, settings, work, progress, known, carry)


def _stale_scores(previous: Fit, moved: Fit) -> dict[str, Feature]:
    """Those whose bands have moved, as they were. Under other names, one scan counts both."""
    changed = (score for score in previous.tree.scores if score not in moved.scores)
    return {score.name: replace(score, name=f"{score.name}, as it was") for score in changed}


def _refit(data: TrainingData, selection: Selection, how: Refit, previous: Fit, moved: Fit) -> Fit:
    before = replace(previous, tree=previous.tree.with_scores(_stale_scores(previous, moved)))
    decision, noun = Decision(data, selection, before, moved), cluster_noun(previous)
    rules, why = decision.moving_thresholds() if how == "thresholds" else decision.keeping()
    counted = recount(data, selection, previous, decision.old, rules)
    same = decision.with_same_rows(rules)
    given = {cluster: name for cluster, name in counted.given.items() if cluster in same}
    fit = renamed(
        replace(counted.fit, events=previous.events), given, previous.named, previous.names
    )
    fit = replace(fit, baseline=decision.baseline(rules, fit))
    said = [account.what_changed(decision.old, rules, counted, noun)]
    if why:
        said.append(why + " This was judged on a sample." * decision.is_sampled)
    said += account.drifts(previous, moved)
    if not selection.known.is_whole:
        said.append("The columns were prepared anew, since their settings have changed.")
    return fit.saying(*said, *account.renamings(previous, fit))
