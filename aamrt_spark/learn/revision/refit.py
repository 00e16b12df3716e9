"""A refit that holds still. `decision` says what to change, and one scan counts it."""

from dataclasses import replace

from aamrt_spark.learn.fitting import on_rows
from aamrt_spark.learn.revision import account
from aamrt_spark.learn.revision.carrying import carried
from aamrt_spark.learn.revision.decision import MOST_ROWS, Decision
from aamrt_spark.learn.revision.inheritance import known_from
from aamrt_spark.learn.revision.recount import recount
from aamrt_spark.model.errors import AamrtError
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
        for name in selection.known.tested:
            if selection.missing_shares[name] == 1:
                raise AamrtError(
                    f"Column {name!r}, which the previous rules test, has no values here. Restore "
                    "them, or use refit='fresh'."
                )
        sample = selection.sample.take(spaced_rows(selection.sample.num_rows, MOST_ROWS))
        moved = carried(previous, *weighted_rows(sample, selection.roles.row_weights))
        known, old = known_from(moved, backend.names, is_prepared), selection.known.splits
        splits = {name: [*own, *old[name]] for name, own in known.splits.items()}
        return replace(selection, known=replace(known, splits=splits))

    def work(data: TrainingData, selection: Selection) -> Fit:
        return _refit(data, selection, how, previous, moved)

    known = known_from(previous, backend.names, is_prepared)
    return on_rows(backend, settings, work, progress, known, carry)


def _refit(data: TrainingData, selection: Selection, how: Refit, previous: Fit, moved: Fit) -> Fit:
    decision, noun = Decision(data, selection, previous, moved), cluster_noun(previous)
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
