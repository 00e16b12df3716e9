"""Taking the outcome, and all that gives it away, out of a clustering's columns."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from aamrt_spark.model.columns import Column
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import comes_before
from aamrt_spark.model.features import Feature, column_type
from aamrt_spark.model.findings import Finding
from aamrt_spark.numeric.weights import weighted_rows
from aamrt_spark.prepare.evident import evident_outcomes
from aamrt_spark.prepare.leaks import leaking
from aamrt_spark.prepare.outcome import OutcomeColumn, as_recorded, read_outcome
from aamrt_spark.prepare.placeholders import with_placeholders
from aamrt_spark.prepare.selection import Selection


def with_outcome(selection: Selection) -> Selection:
    """With the `outcome` that was given or, where columns are prepared, an evident one."""
    settings, known = selection.settings, selection.known
    if settings.outcome:
        selection = _with_given(selection, settings.outcome)
    if not known.is_whole:  # or else an earlier model's decisions stand
        selection = _without_evident(selection) if settings.prepare else selection
        selection = _without_leaks(selection, selection.outcome) if selection.outcome else selection
    if (outcome := selection.outcome) and outcome.has_strays:
        finding = Finding(outcome.feature.name, "stray_answers", outcome.record.classes)
        selection = replace(selection, findings=(*selection.findings, finding))
    return selection


def _with_given(selection: Selection, name: str) -> Selection:
    known = selection.known.outcome
    if not (known and known.column.casefold() == name.casefold()):
        return replace(selection, outcome=_read(selection, name))
    if not known.is_evident:
        return replace(selection, outcome=as_recorded(_column(selection, name)[0], known))
    with suppress(AamrtError):
        return replace(selection, outcome=as_recorded(_column(selection, name)[0], known))
    return _with_evident(selection, name)


def _with_evident(selection: Selection, name: str) -> Selection:
    """Nobody asked for it, so it cannot stop a fit."""
    outcome, settings = None, replace(selection.settings, outcome=None, outcome_weight=None)
    with suppress(AamrtError):
        outcome = _read(selection, name)
        outcome = replace(outcome, record=replace(outcome.record, is_evident=True))
        settings = replace(settings, outcome=name, outcome_weight=0.0)
    return replace(selection, outcome=outcome, settings=settings)


def _read(selection: Selection, name: str) -> OutcomeColumn:
    settings, (column, weights) = selection.settings, _column(selection, name)
    column = with_placeholders(column, settings, weights)
    outcome = read_outcome(column, name in (*settings.nominal, *(settings.ordinal or ())), weights)
    return replace(outcome, record=replace(outcome.record, weight=settings.outcome_weight or 0.0))


def _column(selection: Selection, name: str) -> tuple[Column, np.ndarray | None]:
    table, weights = weighted_rows(selection.sample, selection.roles.row_weights)
    array = table.column(name)
    return Column(Feature(name, column_type(array.type) or "string"), array), weights


def _without_evident(selection: Selection) -> Selection:
    listed = selection.settings.features or ()
    free = [column for column in _free_columns(selection) if column.feature.name not in listed]
    names = evident_outcomes(free, has_outcome=bool(selection.outcome))
    if len(names) in (0, len(selection.compared)):
        return selection
    if not selection.outcome:
        selection = _with_evident(selection, names[0])
    reported = selection.settings.outcome
    findings = [Finding(name, "outcome" if name == reported else "other_outcome") for name in names]
    return _left_out(selection, findings)


def _without_leaks(selection: Selection, outcome: OutcomeColumn) -> Selection:
    name = outcome.feature.name
    values = outcome.values(Column(outcome.feature, selection.sample.column(name)))
    # However well a log's past tells its future, it was known in time.
    free = [c for c in _free_columns(selection) if not comes_before(c.feature.name, name)]
    leaks = leaking(free, values, outcome.record.is_amount, outcome.record.focus)
    if len(leaks) < len(selection.compared):
        return _left_out(selection, [Finding(leak, "leak", (name,)) for leak in leaks])
    kept = (Finding(leak, "kept_leak", (name,)) for leak in leaks)
    return replace(selection, findings=(*selection.findings, *kept))


def _free_columns(selection: Selection) -> list[Column]:
    """Those that no setting and no earlier rule insists on."""
    wanted = {*selection.required, *(selection.settings.weights or ())}
    features = (feature for feature in selection.compared if feature.name not in wanted)
    return [Column(feature, selection.sample.column(feature.name)) for feature in features]


def _left_out(selection: Selection, findings: list[Finding]) -> Selection:
    out = {finding.column for finding in findings}
    others = (finding for finding in selection.findings if finding.column not in out)
    return replace(
        selection,
        features=tuple(feature for feature in selection.features if feature.name not in out),
        compared=tuple(feature for feature in selection.compared if feature.name not in out),
        findings=(*others, *findings),
    )
