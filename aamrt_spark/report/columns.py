"""Findings about columns in words: the lines of a model's preparation, and its warnings."""

import json
import shlex
from collections.abc import Iterable, Sequence

from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import Value
from aamrt_spark.model.findings import Finding
from aamrt_spark.report.words import value_text

_MAX_LISTED = 40
_QUOTED_TEXT = 40
_FLAWS = {
    "nested": "the values are not all numbers, text, booleans, dates or timestamps",
    "empty": "it has no values",
    "constant": "it has a single value",
    "few_rows": "so few rows have a value that the model would give them away",
    "text_dates": "it is text that needs converting to dates",
    "text_times": "it holds times of day, which need converting to hours, such as 8.5 for 08:30",
    "free_text": "it looks like an id or free text",
    "id_name": "it is named like an id",
    "loading": "it is named like a record of how the table was loaded",
    "row_number": "it looks like a row number",
    "upkeep": "it is named like the time when a row was stored",
    "code_name": "it is named like an id or a code, and is read as a quantity",
    "all_differ": "its sampled values are whole numbers that all differ, as those of an id do",
}
_WEIGHT, _SCALE = "weights={%s: 1}", 'scale={%s: "standard"}'
# In the order of the lines: the words, and the setting that undoes it for a column.
_TREATMENTS = {
    "other_outcome": ("Left out {columns}, as evidently an outcome", _WEIGHT),
    "leak": ("Left out {columns}, for giving away the outcome {values}", _WEIGHT),
    "placeholders": ("Read {values} as missing in {columns}", "placeholders={%s: []}"),
    "ordered": ("Read {columns} as ordered answers", "nominal=[%s]"),
    "clock": ("Read {columns} as wrapping around, as a clock does", _SCALE),
    "date_digits": ("Read {columns} as dates, written as yyyymmdd", _SCALE),
    "tick_box": ("Read {columns} as ticked or not, so that a blank means no", _SCALE),
    "dummies": ("Counted {columns} as one category", _WEIGHT),
    "block": ("Counted the lack of {columns}, which are missing together", _SCALE),
    "nearly_empty": ("Left out {columns}, as nearly empty", _WEIGHT),
    "dates": ("Left out {columns}, as text that needs converting to dates", _WEIGHT),
    "serial": ("Left out {columns}, as serial numbers", _WEIGHT),
    "scattered_code": ("Left out {columns}, as codes with too many values", _SCALE),
    "code": ("Read {columns} as codes, not quantities", _SCALE),
    "copy": ("Left out {columns}, for nearly repeating {values}", _WEIGHT),
    "skewed": ("Eased the skew of {columns}", _SCALE),
    "far_values": ("Limited the pull of far values in {columns}", _SCALE),
    "infinite": (
        "Took the infinite values in {columns} as far ones, and limited their pull",
        "",
    ),
    "rare": ("Gave less weight to {columns}, where most rows have one value", _WEIGHT),
    "calendar": ("Gave less weight to {columns}, as part of the calendar", _WEIGHT),
    "unrelated": ("Gave less weight to {columns}, as hardly related to any other column", _WEIGHT),
}
_CAUTIONS = {
    "numbers_as_text": "Column {column!r} is treated as categories{clause}.",
    "lookalikes": "Column {column!r} has both {values[0]!a} and {values[1]!a}, which count as "
    "different categories. If they mean the same, spell them alike.",
    "target_as_classes": "The target {column!r} is treated as classes{clause}.",
    "target_as_number": "The target {column!r} has only a few whole values, and is predicted as a "
    "number. If they are classes, set criterion='gini'.",
    "whole_weights": "The weights in {column!r} are whole numbers, so each counts as that many "
    "separate rows, which makes noise look real. If they are survey or exposure weights, divide "
    "them by their mean.",
    "rare_values": "Most values of {column!r} are in so few rows that the model does not keep "
    "them, and they count as one category. Group them, or exclude the column.",
    "rare_classes": "Some classes of {column!r} are in so few rows that the model does not keep "
    "them, and their rows count as having no class. To keep them, list every class in ordinal.",
    "kept_leak": "Column {column!r} gives away the outcome {values[0]!r}, so it will say little of "
    "rows whose outcome is still to come. It was kept, as there is no other. Add some.",
    "stray_answers": "The outcome {column!r} has values besides {values[0]!r} and {values[1]!r}, "
    "which count as missing. If they mean one of those, spell them so.",
    "rare_parts": "Some values of {column!r} are in so few rows that the model does not keep "
    "them. They share the part of missing values.",
}


def flaw_text(finding: Finding) -> str:
    return _FLAWS[finding.kind] + numbers_clause(finding.values)


def omissions(findings: Iterable[Finding]) -> list[str]:
    flawed = (f for f in findings if f.kind in _FLAWS and not f.is_kept)
    return [
        f"Left out {listing(columns)}: {reason}."
        + (" To use such a column, list it in features." if " like " in reason else "")
        for reason, columns in _grouped((flaw_text(f), f.column) for f in flawed).items()
    ]


def treatments(findings: Sequence[Finding]) -> list[str]:
    """A line for each, with any setting that undoes it."""
    lines = [_only_reported(finding.column) for finding in findings if finding.kind == "outcome"]
    for kind, (words, setting) in _TREATMENTS.items():
        alike = _grouped((_values_text(f), f.column) for f in findings if f.kind == kind)
        for values, columns in alike.items():
            done = words.format(columns=listing(columns, most=_MAX_LISTED), values=values)
            undo = setting.replace("%s", json.dumps(columns[0], ensure_ascii=False))
            how = f" Undo {'with' if len(columns) == 1 else 'one with'} {undo}." if setting else ""
            lines.append(f"{done}.{how}")
    return lines


def _only_reported(column: str) -> str:
    name = json.dumps(column, ensure_ascii=False)
    return (
        f"Took {column!r} for an outcome, which is reported and not split on. Steer by it with "
        f"outcome={name}, or use it as a feature with weights={{{name}: 1}}."
    )


def cautions(findings: Sequence[Finding]) -> list[str]:
    lines = [
        _CAUTIONS[f.kind].format(column=f.column, values=f.values, clause=numbers_clause(f.values))
        for f in findings
        if f.kind in _CAUTIONS
    ]
    lines += [_log_advice(finding) for finding in findings if finding.kind == "repeated_id"]
    doubts = _grouped((flaw_text(f), f.column) for f in findings if f.is_kept)
    return lines + [
        f"Kept {listing(columns)}, though {reason}. If such a column says nothing about the rows, "
        "list it in exclude; if it does, list it in features, or in nominal if it holds codes."
        for reason, columns in doubts.items()
    ]


def _log_advice(finding: Finding) -> str:
    time, *amount = (str(name or "") for name in finding.values or ())
    given = {"entity": [finding.column], "time": [time], "amount": amount}
    keywords, flags = [], []
    for role, names in given.items():
        if names:
            value = json.dumps(names if names[1:] else names[0], ensure_ascii=False)
            keywords.append(f"{role}={value if names[0] else '...'}")
            flags.append(f"--{role} {shlex.quote(','.join(names) or 'COLUMN')}")
    return (
        f"The ids in {finding.column!r} repeat. Each row is put in a segment by itself, so one id "
        f"may be in several. For one segment per id, {'' if time else 'give each row a date and '}"
        f"fit from_events(table, {', '.join(keywords)}), or pass {' '.join(flags)}. If you do mean "
        f"to segment the rows, list {finding.column!r} in exclude."
    )


def numbers_clause(strays: Sequence[Value | None] | None) -> str:
    """For text that is mostly numbers, which is usually a parsing slip."""
    if strays is None:
        return ""
    words = sorted(shortened(str(word)) for word in strays if word is not None)
    others = listing(words, most=3)
    if None in strays:
        others = f"{others} and some rarer text" if words else "some rare text"
    apart = f" apart from {others}" if others else " stored as text"
    return f", though it holds numbers{apart}; convert it to numbers, or list it in nominal"


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTED_TEXT else f"{text[:_QUOTED_TEXT]}..."


def _values_text(finding: Finding) -> str:
    values = [value for value in finding.values or () if value is not None]
    return (
        listing(values)
        if finding.kind in ("copy", "leak")
        else " and ".join(map(value_text, values))
    )


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for text, column in pairs:
        columns.setdefault(text, []).append(column)
    return columns
