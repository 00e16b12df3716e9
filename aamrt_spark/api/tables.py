"""What every call does with its table: open it if it is a path, and give its text types.

A backend is a table that has been through this already, and a database's is used as it is.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from aamrt_spark.api.events import events_for, is_log
from aamrt_spark.api.logs import check_outcomes, no_orders, settings_for, with_log
from aamrt_spark.api.opening import is_path, naming_keywords, source_of
from aamrt_spark.backends import (
    backend_for,
    columns_in_memory,
    in_process,
    is_backend,
    is_database,
    is_spark,
    labelled,
)
from aamrt_spark.backends.database.visits import one_snapshot
from aamrt_spark.backends.labelling import Labelling
from aamrt_spark.events.table import EventTable
from aamrt_spark.io.location import MISSING_WORDS, ReadOptions, warn
from aamrt_spark.model.errors import listing
from aamrt_spark.model.features import TIME_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.remembering import with_reading
from aamrt_spark.model.routing import stored_value, to_datetime
from aamrt_spark.model.tree import features_of
from aamrt_spark.report.entities import with_own_words
from aamrt_spark.settings import Settings
from aamrt_spark.sources.text.values import looks_typed
from aamrt_spark.sources.typed.frames import FrameSource, holds_text
from aamrt_spark.sources.typed.needs import needs_of_fit, needs_of_model
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.sources.typed.viewing import viewed
from aamrt_spark.sql.casts import cast_notes
from aamrt_spark.stats.backend import Backend
from aamrt_spark.stats.steps import Progress, silently


class Table:
    """A caller's table, to be read as `fit` read its own, if there is one."""

    def __init__(
        self,
        given: Any,
        fit: Fit | None = None,
        progress: Progress = silently,
        is_fresh: bool = False,
    ) -> None:
        self._table, self._fit, self._progress, self._is_fresh = given, fit, progress, is_fresh
        self._explaining = nullcontext if isinstance(given, Source) else naming_keywords

    @cached_property
    def _given(self) -> Any:
        """Not before it is needed, so that a log is first read in the call's snapshot."""
        return entities_of(self._table, self._fit, is_fresh=self._is_fresh)

    @property
    def entities(self) -> EventTable | None:
        return self._given if isinstance(self._given, EventTable) else None

    @cached_property
    def _source(self) -> Source | None:
        if self.entities or is_backend(self._given) or is_database(self._given):
            return None
        with self._explaining():
            return source_of(self._given, ReadOptions(), self._fit, progress=self._progress)

    def settings_for(self, given: Settings) -> Settings:
        return settings_for(self.entities, given, self._fit) if self.entities else given

    @contextmanager
    def for_fit(self, settings: Settings) -> Iterator[Backend]:
        if self._source is None:
            with one_snapshot(), self._as_it_is(settings.cache) as backend:
                if self.entities and not backend.count():
                    raise no_orders(self.entities)
                with _warning_of_text_in_a_database(backend, settings, self._fit):
                    yield backend
            return
        with self._explaining():
            table = self._source.for_fit(settings)
        with self._source.kept(table, settings.cache) as table:
            yield backend_for(table)

    def for_model(
        self, *more: Feature, with_others: bool = False
    ) -> AbstractContextManager[Backend]:
        return self._typed(
            lambda source, fit: source.for_model(fit, *more, with_others=with_others)
        )

    @contextmanager
    def for_outcome(self) -> Iterator[Backend]:
        """With no more typed than labelling and counting the model's outcome need."""
        with one_snapshot():
            if self.entities and self._fit and self._fit.outcome:
                check_outcomes(self.entities, [self._fit.outcome.column])
            with self._typed(Source.for_outcome) as backend:
                yield backend

    @contextmanager
    def _typed(self, read: Callable[[Source, Fit], Any]) -> Iterator[Backend]:
        assert self._fit is not None
        with one_snapshot():
            for note in self.entities._cautions if self.entities else ():
                warn(note)
            if self._source is None:
                rows = self._as_it_is(self._fit.settings.get("cache"))
            else:
                with self._explaining():
                    rows = nullcontext(backend_for(read(self._source, self._fit)))
            with rows as backend:
                yield backend

    def _as_it_is(self, cache: bool | None) -> AbstractContextManager[Backend]:
        return self.entities.kept(cache) if self.entities else nullcontext(backend_for(self._given))

    def remembered_in(self, fit: Fit, backend: Backend) -> Fit:
        """A fit that was made from this table, with how it was read."""
        before, entities = self._fit, self.entities
        events = before and before.events
        if entities:
            fit = with_own_words(with_log(fit, entities, backend))
            fit = with_reading(fit, entities._log.reading)
        elif before and events and {f.name for f in fit.features} <= set(events.features):
            # The table holds a log's features, so the model still tells how to make them.
            return with_own_words(
                replace(fit, events=events, snapshot=None, reading=before.reading)
            )
        else:
            fit = replace(fit, events=None, snapshot=None)
            if self._source is None:
                return fit
            fit = with_reading(fit, self._source.reading)
        read = (fit.events.time, *fit.events.amount) if fit.events else features_of(fit.trees)
        new = [
            feature
            for feature in read
            if not before
            or before.reading.spelled(feature.name) != fit.reading.spelled(feature.name)
        ]
        for note in cast_notes(new, fit.reading):
            warn(note)
        return fit


def entities_of(
    table: Any, fit: Fit | None, is_labelled: bool = False, is_fresh: bool = False
) -> Any:
    """An `EventTable` with the model's features if the table is one or is the model's log.

    Otherwise the table, to use from here on. Fresh rules may have other features.
    """
    if not (fit and fit.events):
        return table
    if not isinstance(table, EventTable):
        table, names = table_and_names(table, fit)
        if not is_log(names, fit):
            return table
        table = events_for(table, fit, is_labelled=is_labelled)
    return table._anew(fit) if is_fresh else table._following(fit.events)


def table_and_names(table: Any, fit: Fit) -> tuple[Any, Sequence[str]]:
    """The table to use from here on, and its columns."""
    if is_path(table):
        with naming_keywords():
            return table, source_of(table, ReadOptions(), fit).names
    if isinstance(table, Source) or is_backend(table):
        return table, table.names
    if is_spark(table) or is_database(table):
        return table, table.columns
    opened, backend = in_process.with_types(table)
    return opened if in_process.is_only_a_stream(table) else table, backend.names


def _to_label(table: Any, fit: Fit) -> Any:
    table = entities_of(table, fit, is_labelled=True)
    return table.table if isinstance(table, EventTable) else table


def truth_features(fit: Fit, truth: str | None) -> list[Feature]:
    """A column of known classes keeps its spelling, unless it is one of the model's."""
    known = {feature.name.casefold() for feature in fit.columns}
    is_new = isinstance(truth, str) and truth.casefold() not in known
    return [Feature(str(truth), "string", "nominal")] * is_new


def columns_to_score(table: Any, fit: Fit, features: Sequence[Feature]) -> pa.Table:
    table = _to_label(table, fit)
    needs_typing = is_path(table)
    if not (needs_typing or is_database(table) or is_spark(table)):
        table, needs_typing = holds_text(table, features)
    if needs_typing:
        with naming_keywords():
            table = source_of(table, ReadOptions(), fit).for_scoring(features)
    return columns_in_memory(table, features)


def with_labels(table: Any, fit: Fit, labelling: Labelling) -> Any:
    table = _to_label(table, fit)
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


@contextmanager
def _warning_of_text_in_a_database(
    backend: Backend, settings: Settings, previous: Fit | None
) -> Iterator[None]:
    """Judged by the fit's own sample, since some engines bill a whole column for a few rows."""
    try:
        yield
    finally:  # it may be why the fit failed
        if is_database(backend):
            _warn_of_text(backend, settings, previous)


def _warn_of_text(backend: Any, settings: Settings, previous: Fit | None) -> None:
    if not backend.text_seen:
        return
    needs = needs_of_fit(backend.names, settings, previous, False)
    unknown = (
        needs.required - needs.expected.keys() - needs.categories - needs.parts - needs.targets
    )
    columns = {name: values for name, values in backend.text_seen.items() if name in unknown}
    if found := [name for name, values in columns.items() if looks_typed(values, MISSING_WORDS)]:
        warn(
            f"The database holds {listing(found)} as text, which looks like numbers or dates. Text "
            "is not converted there, so it counts as categories or is left out. Cast it in a "
            "view and fit that, or name it in nominal or exclude."
        )
