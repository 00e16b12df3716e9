"""What every call does with its table: open it if it is a path, and give its text types.

A backend is a table that has been through this already, and a database's is used as it is.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import pyarrow as pa

from aamrt_spark.backends import (
    backend_for,
    columns_in_memory,
    is_backend,
    is_database,
    is_spark,
    labelled,
)
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.io.location import MISSING_WORDS, Location, ReadOptions, warn
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.remembering import with_reading
from aamrt_spark.model.routing import stored_value, to_datetime
from aamrt_spark.model.tree import features_of
from aamrt_spark.settings import Settings
from aamrt_spark.sources.opening import open_file
from aamrt_spark.sources.text.values import looks_typed
from aamrt_spark.sources.typed.frames import FrameSource, holds_text
from aamrt_spark.sources.typed.needs import needs_of_fit, needs_of_model
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.sources.typed.viewing import viewed
from aamrt_spark.sql.casts import cast_notes
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress, silently

_READING_FLAG = re.compile(r"--(?:no-)?([a-z][-a-z]+)")


class Table:
    """A caller's table, to be read as `fit` read its own, if there is one."""

    def __init__(self, given: Any, fit: Fit | None = None, progress: Progress = silently) -> None:
        self._given, self._fit, self._source = given, fit, None
        self._explaining = nullcontext if isinstance(given, Source) else naming_keywords
        if not (is_backend(given) or is_database(given)):
            with self._explaining():
                self._source = source_of(given, ReadOptions(), fit, progress=progress)

    @contextmanager
    def for_fit(self, settings: Settings) -> Iterator[Backend]:
        if self._source is None:
            backend = backend_for(self._given)
            _warn_of_text_in_a_database(backend, settings, self._fit)
            yield backend
            return
        with self._explaining():
            table = self._source.for_fit(settings)
        with self._source.kept(table, settings.cache) as table:
            yield backend_for(table)

    def for_model(self, *more: Feature, with_others: bool = False) -> Backend:
        assert self._fit is not None
        if self._source is None:
            return backend_for(self._given)
        with self._explaining():
            return backend_for(self._source.for_model(self._fit, *more, with_others=with_others))

    def for_outcome(self) -> Backend:
        """With no more typed than labelling and counting the model's outcome need."""
        assert self._fit is not None
        if self._source is None:
            return backend_for(self._given)
        with self._explaining():
            return backend_for(self._source.for_outcome(self._fit))

    def remembered_in(self, fit: Fit) -> Fit:
        """A fit that was made from this table, with how it was read."""
        if self._source is None:
            return fit
        fit, before = with_reading(fit, self._source.reading), self._fit
        new = [
            feature
            for feature in features_of(fit.trees)
            if not before
            or before.reading.spelled(feature.name) != fit.reading.spelled(feature.name)
        ]
        for note in cast_notes(new, fit.reading):
            warn(note)
        return fit


def is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


def source_of(
    table: Any,
    options: ReadOptions,
    fit: Fit | None,
    engine: str | None = None,
    progress: Progress = silently,
) -> Source:
    if isinstance(table, Source):  # which a command has opened, with its flags
        return table
    if not is_path(table):
        return FrameSource(table, options, fit, progress)
    if (location := Location(os.fsdecode(table))).is_database:
        raise AamrtError(f"{location} is a database. Pass read_table(url, table='NAME').")
    return open_file(location, options, fit, engine=engine, progress=progress)


@contextmanager
def naming_keywords() -> Iterator[None]:
    """A message about reading names the commands' flags."""
    try:
        yield
    except AamrtError as error:
        flags = (flag.replace("-", "_") for flag in _READING_FLAG.findall(str(error)))
        if names := [f"{name}=" for name in dict.fromkeys(flags) if hasattr(ReadOptions, name)]:
            error.args = (f"{error}\nIn Python, use read_table(..., {', '.join(names)}).",)
        raise


def truth_features(fit: Fit, truth: str | None) -> list[Feature]:
    """A column of known classes keeps its spelling, unless it is one of the model's."""
    known = {feature.name.casefold() for feature in fit.columns}
    is_new = isinstance(truth, str) and truth.casefold() not in known
    return [Feature(str(truth), "string", "nominal")] * is_new


def columns_to_score(table: Any, fit: Fit, features: Sequence[Feature]) -> pa.Table:
    needs_typing = is_path(table)
    if not (needs_typing or is_database(table) or is_spark(table)):
        table, needs_typing = holds_text(table, features)
    if needs_typing:
        with naming_keywords():
            table = source_of(table, ReadOptions(), fit).for_scoring(features)
    return columns_in_memory(table, features)


def with_labels(table: Any, fit: Fit, labelling: Labelling) -> Any:
    if is_database(table):
        return labelled(table, labelling)
    with naming_keywords():
        if is_path(table):
            source = source_of(table, ReadOptions(), fit)
            needs = needs_of_model(source.names, fit.columns, labelling.features)
            table = viewed(source, replace(needs, optional=set(source.names)))
        table, needs_typing = holds_text(table, labelling.features)
        if needs_typing:
            return FrameSource(table, ReadOptions(), fit).with_labels(labelling)
    return labelled(table, labelling)


def typed_row(row: Mapping[str, Any], fit: Fit, typed: Sequence[Feature]) -> Mapping[str, Any]:
    """With numbers and dates in place of any text in the columns `typed`."""
    texts = {f: value for f in typed if isinstance(value := stored_value(row, f.name), str)}
    if not texts:
        return row
    values = {f.name: _plain_value(text, f, fit) for f, text in texts.items()}
    if None in values.values():
        cells = pa.table({str(key): [text] for key, text in row.items() if isinstance(text, str)})
        (values,) = columns_to_score(cells, fit, list(texts)).to_pylist()
    return {**row, **values}


def _plain_value(text: str, feature: Feature, fit: Fit) -> Any:
    """Text that can be read in only one way needs no query, which takes a tenth of a second."""
    if feature.type in TIME_TYPES:
        return to_datetime(text)
    if feature.type == "boolean":
        return {"true": True, "false": False}.get(text.lower())
    is_plain = re.fullmatch("-?[0-9]{1,15}(?:[.](?![0-9]{3}$)[0-9]+)?", text)
    if not is_plain or fit.reading.spelled(feature.name).unit == "%":
        return None
    return float(text) if "." in text else int(text)


def _warn_of_text_in_a_database(backend: Backend, settings: Settings, previous: Fit | None) -> None:
    if not is_database(backend):
        return
    from aamrt_spark.sources.rows.database import first_values

    needs = needs_of_fit(backend.names, settings, previous, False)
    unknown = (
        needs.required - needs.expected.keys() - needs.categories - needs.parts - needs.targets
    )
    names = [
        name for name in backend.names if name in unknown and backend.type_of(name) == "string"
    ]
    columns = first_values(backend, names) if names else {}
    if found := [name for name, values in columns.items() if looks_typed(values, MISSING_WORDS)]:
        warn(
            f"The database holds {listing(found)} as text, which looks like numbers or dates. Text "
            "is not converted there, so it counts as categories or is left out. Cast it in a "
            "view and fit that, or name it in nominal or exclude."
        )
