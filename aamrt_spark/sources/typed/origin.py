"""What a pandas frame from `read_table` remembers of its file, in its `attrs`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from aamrt_spark.model.document.reading import read_reading, write_reading
from aamrt_spark.model.reading import Reading

_KEY = "aamrt_spark"


@dataclass(frozen=True)
class Origin:
    """`dates` are held as times, and `categories` were asked for by name.

    A row in which all the columns `cells` are missing was empty in the file. `spellings` has the
    `value` and the `text` of the columns that have few values.
    """

    reading: Reading = field(default_factory=Reading)
    decimal: str | None = None
    date_order: str | None = None
    dates: Sequence[str] = ()
    categories: Sequence[str] = ()
    cells: Sequence[str] = ()
    spellings: Mapping[str, pa.Table] = field(default_factory=dict)


class _Note(str):
    """pandas copies `attrs` at every step, and saves them in files, which must get no values."""

    spellings: Mapping[str, pa.Table]

    def __deepcopy__(self, _: Any) -> "_Note":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def note_origin(frame: pd.DataFrame, origin: Origin) -> None:
    entries = {name: value for name, value in vars(origin).items() if name != "spellings"}
    note = _Note(json.dumps(entries | {"reading": write_reading(origin.reading)}))
    note.spellings = origin.spellings
    frame.attrs[_KEY] = note


def origin_of(table: Any) -> Origin | None:
    if not isinstance(table, pd.DataFrame) or (note := table.attrs.get(_KEY)) is None:
        return None
    entries = json.loads(note)
    reading = read_reading(entries.pop("reading"))
    return Origin(reading, **entries, spellings=getattr(note, "spellings", {}))
