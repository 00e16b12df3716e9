"""The key `reading`, which holds only what departs from the defaults."""

from dataclasses import fields
from functools import partial
from typing import Any

from aamrt_spark.model.document.values import as_count, as_text, as_word, each, of_type, require
from aamrt_spark.model.reading import ColumnFormat, Convention, Reading, TextOptions

_as_flag, _as_words = partial(of_type, bool), partial(each, as_text)
_READERS: dict[str, Any] = {
    **dict.fromkeys(("delimiter", "encoding", "sheet", "unit", "marks"), as_text),
    **dict.fromkeys(("quotes", "header", "needs_cast"), _as_flag),
    "missing": _as_words,
    "not_missing": _as_words,
    "skip": as_count,
    "convention": partial(as_word, words=Convention),
}


def write_reading(reading: Reading) -> dict[str, Any]:
    columns = {name: _departures(spelled) for name, spelled in reading.columns.items()}
    return _departures(reading.options) | {"columns": columns}


def read_reading(entry: Any) -> Reading:
    given = dict(of_type(dict, entry))
    columns = of_type(dict, given.pop("columns", {}))
    options = _read(TextOptions, given)
    require(len((options.delimiter or ",").encode()) == 1, "its delimiter is not one character")
    return Reading(
        options, {as_text(name): _read(ColumnFormat, each) for name, each in columns.items()}
    )


def _departures(record: Any) -> dict[str, Any]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: value for field, value in values if value != field.default}


def _read(kind: Any, entry: Any) -> Any:
    given = (field.name for field in fields(kind) if field.name in of_type(dict, entry))
    return kind(**{name: _READERS[name](entry[name]) for name in given})
