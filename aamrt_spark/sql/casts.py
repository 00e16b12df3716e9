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
# A pattern, and its groups in ISO's order.
_ISO_DATES = {
    "dmy": (_DAY_FIRST_OR_SECOND, "{3}-{2}-{1}"),
    "mdy": (_DAY_FIRST_OR_SECOND, "{3}-{1}-{2}"),
    "ymd": ("^ *([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2}),?", "{1}-{2}-{3}"),
    "": (" ([-+Z])", "{1}"),  # the space before a zone
}


def cast_sql(column: str, feature: Feature, reading: Reading, dialect: Dialect) -> str:
    spelled = reading.spelled(feature.name)
    if not (spelled.needs_cast and dialect.regex_group and _can_cast(feature, spelled)):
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
    if not (spelled.marks or spelled.unit):
        # DuckDB 2 moves a repeated TRY_CAST of a bare column into its CSV reader, which then fails.
        return f"TRY_CAST(trim({text}) AS {_type(feature, dialect)})"
    if feature.type not in NUMBER_TYPES:
        iso = _rewritten(text, *_ISO_DATES[spelled.convention], dialect)
        return f"TRY_CAST({iso} AS {_type(feature, dialect)})"
    number = _plain_number(text, spelled, dialect)
    if "." in spelled.marks:  # between thousands in text, but a number's own point otherwise
        is_text = f"lower(typeof({column})) IN ('string', 'varchar')"
        number = f"CASE WHEN {is_text} THEN {number} ELSE {text} END"
    return f"TRY_CAST({number} AS {_type(feature, dialect)})"


def cast_notes(features: Iterable[Feature], reading: Reading) -> list[str]:
    """What a user must know to run the rules on the table that was fitted."""
    odd = {f: spelled for f in features if (spelled := reading.spelled(f.name)).needs_cast}
    cast = [feature.name for feature, spelled in odd.items() if _can_cast(feature, spelled)]
    uncast = [feature.name for feature in odd if feature.name not in cast]
    grouped = [f.name for f, each in odd.items() if f.type in NUMBER_TYPES and "." in each.marks]
    notes = {
        "An engine may load {} as text. The SQL for spark, databricks and duckdb "
        "casts that, unless `aamrt sql` gets --no-casts. For any other, cast it first.": cast,
        "The SQL needs {} as dates. If an engine loads that as text, cast it first.": uncast,
        "A point stands between thousands in {}. Load that as text, or tell the engine so: it "
        "would take 1.500 for 1.5.": grouped,
        "The month comes first in {}. Load that as text, or tell the engine so: it may take "
        "01/02/2024 for 1 February.": [
            f.name for f, each in odd.items() if each.convention == "mdy"
        ],
    }
    return [note.format(listing(names, 5)) for note, names in notes.items() if names]


def _can_cast(feature: Feature, spelled: ColumnFormat) -> bool:
    """Not the names of months, nor AM and PM."""
    return feature.type == "timestamp" or "a" not in spelled.marks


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
    if unit or "(" in marks:  # later amounts may be larger, or negative
        marks |= {"(", ")", ","}
    meanings = dict.fromkeys(f"({MINUS_MARKS}", "-") | (
        {",": "."} if spelled.convention == "," else {}
    )
    kept = sorted(marks & meanings.keys())
    if marks:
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
