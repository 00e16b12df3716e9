"""Reading a number or date that the fitted table spelled in its own way.

An engine may load such a column as text or with its true type, so each cast takes both.
"""

import re
from collections.abc import Iterable

from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.reading import MINUS_MARKS, ColumnFormat, Reading, values_of_words
from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.literals import string_literal

_DAY_FIRST_OR_SECOND = "^ *([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}),?"
_MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
# A pattern, and its groups in ISO's order.
_ISO_DATES = {
    "dmy": (_DAY_FIRST_OR_SECOND, "{3}-{2}-{1}"),
    "mdy": (_DAY_FIRST_OR_SECOND, "{3}-{1}-{2}"),
    "ymd": ("^ *([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2}),?", "{1}-{2}-{3}"),
    "": (" ([-+Z])", "{1}"),  # the space before a zone
}


def cast_sql(column: str, feature: Feature, reading: Reading, dialect: Dialect) -> str:
    spelled = reading.spelled(feature.name)
    if not (spelled.needs_cast and dialect.regex_group):
        return column
    text = f"CAST({column} AS STRING)"
    for word in reading.options.missing:
        # A plain number is a placeholder already. Other words might come out as amounts.
        if (
            feature.type in NUMBER_TYPES
            and re.search("(?i)[-0-9]|inf", word)
            and not values_of_words([word], "float64", spelled.convention)
        ):
            text = f"nullif(trim({text}), {string_literal(word.strip(), dialect)})"
    kind = _type(feature, dialect)
    if feature.type in NUMBER_TYPES:
        number = _plain_number(text, spelled, dialect)
        if spelled.convention == ",":  # a point is between thousands only in text
            is_text = f"lower(typeof({column})) IN ('string', 'varchar')"
            number = f"CASE WHEN {is_text} THEN {number} ELSE {text} END"
        return f"TRY_CAST({number} AS {kind})"
    if not spelled.marks:
        # DuckDB 2 moves a repeated TRY_CAST of a bare column into its CSV reader, which then fails.
        return f"TRY_CAST(trim({text}) AS {kind})"
    if feature.type == "timestamp_ntz" and "a" in spelled.marks:
        clock = _rewritten(text, "[^0-9]?[AaPp][Mm] *$", "", dialect)
        moment = _moment(clock, spelled, kind, dialect)
        return f"({moment} + INTERVAL '12' HOUR * {_half_days(text, dialect)})"
    return _moment(text, spelled, kind, dialect)


def cast_notes(features: Iterable[Feature], reading: Reading) -> list[str]:
    """What a user must know to run the rules on the table that was fitted."""
    odd = {f: spelled for f in features if (spelled := reading.spelled(f.name)).needs_cast}
    grouped = [f.name for f, each in odd.items() if f.type in NUMBER_TYPES and "." in each.marks]
    notes = {
        "An engine may load {} as text. The SQL for spark, databricks and duckdb "
        "casts that, unless `aamrt sql` gets --no-casts. For any other, cast it first.": [
            f.name for f in odd
        ],
        "A point stands between thousands in {}. Load that as text, or tell the engine so: it "
        "would take 1.500 for 1.5.": grouped,
        "The month comes first in {}. Load that as text, or tell the engine so: it may take "
        "01/02/2024 for 1 February.": [
            f.name for f, each in odd.items() if each.convention == "mdy"
        ],
    }
    return [note.format(listing(names, 5)) for note, names in notes.items() if names]


def _moment(text: str, spelled: ColumnFormat, kind: str, dialect: Dialect) -> str:
    if not spelled.convention:  # Spark takes a zone only after seconds
        text = _rewritten(text, "([ T][0-9]{2}:[0-9]{2})([-+ A-Z])", "{1}:00{2}", dialect)
    if spelled.convention in _ISO_DATES:
        return f"TRY_CAST({_rewritten(text, *_ISO_DATES[spelled.convention], dialect)} AS {kind})"
    year, name, day, clock = (
        f"regexp_extract({text}, {string_literal(pattern, dialect)}, 0)"
        for pattern in ("[0-9]{4}", "[A-Za-z]{3}", "[0-9]+", "[ T][0-9]+:.*")
    )
    month = f"CAST((instr('{_MONTHS}', lower(nullif({name}, ''))) + 2) / 3 AS INT)"
    iso = f"concat({year}, '-', {month}, '-', {day}, {clock})"
    return f"coalesce(TRY_CAST({iso} AS {kind}), TRY_CAST(trim({text}) AS {kind}))"


def _half_days(text: str, dialect: Dialect) -> str:
    """What to add to a time on a clock of twelve hours."""
    noon, afternoon, midnight = (
        f"regexp_extract({text}, {string_literal(f'(?i){pattern}m *$', dialect)}, 0) <> ''"
        for pattern in ("[ t]12:[^a-z]*p", "p", "[ t]12:[^a-z]*a")
    )
    return f"CASE WHEN {noon} THEN 0 WHEN {afternoon} THEN 1 WHEN {midnight} THEN -1 ELSE 0 END"


def _type(feature: Feature, dialect: Dialect) -> str:
    """Whole numbers as decimals, which keep every digit and have no NaN."""
    if feature.type in NUMBER_TYPES:
        return "DECIMAL(38, 9)" if feature.type == "integer" else "DOUBLE"
    literals = {"timestamp": dialect.timestamp, "timestamp_ntz": dialect.timestamp_ntz}
    return literals.get(feature.type, feature.type.upper()).split()[0]


def _plain_number(text: str, spelled: ColumnFormat, dialect: Dialect) -> str:
    def quoted(value: str) -> str:
        return string_literal(value, dialect)

    marks, unit = set(spelled.marks) - {"-"}, spelled.unit
    # Later amounts may be larger, or negative.
    marks |= {",", "."} if spelled.convention == "," else {","}
    if unit or "(" in marks:
        marks |= {"(", ")"}
    meanings = dict.fromkeys(f"({MINUS_MARKS}", "-") | (
        {",": "."} if spelled.convention == "," else {}
    )
    kept = sorted(marks & meanings.keys())
    every, meant = [*kept, *sorted(marks - meanings.keys())], map(meanings.__getitem__, kept)
    text = f"translate({text}, {quoted(''.join(every))}, {quoted(''.join(meant))})"
    if unit and unit != "%":
        text = f"replace({text}, {quoted(unit)}, '')"
    if "-" in spelled.marks:
        text = _rewritten(text, "^ *([0-9.%]*)- *$", "-0{1}", dialect)
    return f"replace({text}, '%', 'e-2')" if unit == "%" else text


def _rewritten(text: str, pattern: str, template: str, dialect: Dialect) -> str:
    groups = template.format(*(f"{dialect.regex_group}{number}" for number in range(4)))
    arguments = (string_literal(each, dialect) for each in (pattern, groups))
    return f"regexp_replace({text}, {', '.join(arguments)})"
