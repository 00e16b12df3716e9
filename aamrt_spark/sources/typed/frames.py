"""A table that a caller holds, whose text is typed by the rules that a file's is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aamrt_spark.backends import in_process, is_spark, labelled
from aamrt_spark.backends.labelling import Labelling, refuse_existing
from aamrt_spark.backends.local import IN_MEMORY, LocalBackend
from aamrt_spark.io.location import ReadOptions, warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import FEW_VALUES, Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.reading import Reading, TextOptions
from aamrt_spark.sources.rows import Parsers, Rows
from aamrt_spark.sources.rows.chunks import parsed
from aamrt_spark.sources.rows.frames import BackendRows, RelationRows
from aamrt_spark.sources.text.values import keeps_spelling
from aamrt_spark.sources.typed.needs import Needs, own_names
from aamrt_spark.sources.typed.origin import Origin, origin_of
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.stats.steps import Progress, silently


class FrameSource(Source):
    def __init__(
        self, table: Any, options: ReadOptions, fit: Fit | None, progress: Progress = silently
    ) -> None:
        self._table, self._origin = table, origin_of(table)
        origin = self._origin or Origin()
        options = replace(
            options.after(origin.reading.options),
            decimal=options.decimal or origin.decimal,
            date_order=options.date_order or origin.date_order,
        )
        super().__init__(options, fit, progress)
        self.rows = _rows_of(table)

    @property
    def reading(self) -> Reading:
        """A cast takes a true type too, so those of the fit's own file can stay."""
        own, before = super().reading, self._origin.reading if self._origin else self._fitted
        return replace(own, columns={**before.columns, **own.columns})

    @property
    def missing_words(self) -> tuple[str, ...]:
        return self.options.missing_words if self._origin else self.options.missing

    def with_labels(self, labelling: Labelling) -> Any:
        """The same kind of table, with its own columns as they were."""
        refuse_existing(self.names, labelling.names)
        own = find_columns([feature.name for feature in labelling.features], self.names)
        every = self._parsers(self._to_score(labelling.features))
        parsers = {name: every[name] for name in own}
        rows, table, arrays = self.rows, self._table, labelling.arrays
        if isinstance(table, (*IN_MEMORY, LocalBackend)) or type(rows) is not BackendRows:
            return rows.labelled(parsers, lambda typed: labelled(typed, labelling))
        # polars, datasets and streams add columns in their own way, perhaps only when read.
        as_stored = [
            replace(feature, type="string") if rows.type_of(name) == "string" else feature
            for feature, name in zip(labelling.features, own, strict=True)
        ]

        def from_text(batch: pa.Table) -> list[pa.Array]:
            return arrays(parsed(batch, {name: parsers.get(name) for name in batch.column_names}))

        table = rows.backend if in_process.is_only_a_stream(table) else table
        return labelled(table, replace(labelling, features=as_stored, arrays=from_text))

    def _remembered(self) -> TextOptions:
        before = self._origin.reading if self._origin else self._fitted
        options = self.options
        return replace(before.options, missing=options.missing, not_missing=options.not_missing)

    def _parsers(self, needs: Needs, is_for_fit: bool = False) -> Parsers:
        if self._origin:
            needs = replace(needs, categories=needs.categories | set(self._origin.categories))
            assert isinstance(self.rows, BackendRows)
            self.rows.backend = _as_in_file(self._in_memory, self._origin, needs)
        return super()._parsers(needs, is_for_fit)

    def _filled_rows(self) -> Rows:
        cells = self._origin.cells if self._origin else ()
        if not (cells and set(cells) <= set(self.names)):
            return self.rows
        backend = self._in_memory
        columns = backend.select(cells).columns
        is_filled = reduce(pc.or_, (column.is_valid() for column in columns)).to_numpy()
        if is_filled.all():
            return self.rows
        warn(f"Passed over {(~is_filled).sum():,} row(s) in which every cell of the file is empty.")
        return BackendRows(backend.filtered(is_filled))

    def _holds_codes_of_the_model(self, name: str) -> bool:
        """A caller's own numbers may have lost their leading zeros."""
        return self._origin is not None and super()._holds_codes_of_the_model(name)

    @property
    def _in_memory(self) -> LocalBackend:
        assert isinstance(self.rows, BackendRows)
        assert isinstance(self.rows.backend, LocalBackend)
        return self.rows.backend


def holds_text(table: Any, features: Sequence[Feature]) -> tuple[Any, bool]:
    """The table to use from here on, and whether any of these columns must be read from text."""
    if origin_of(table):
        return table, True
    table, columns = (table, _rows_of(table)) if is_spark(table) else in_process.with_types(table)
    typed = own_names((f.name for f in features if f.type != "string"), columns.names)
    return table, any(columns.type_of(name) == "string" for name in typed.values())


def _rows_of(table: Any) -> Rows:
    if is_spark(table):
        from aamrt_spark.sources.rows.spark import SparkRows

        return SparkRows(table)
    backend = in_process.backend_for(table)
    return RelationRows(table, backend) if in_process.is_relation(table) else BackendRows(backend)


def _as_in_file(backend: LocalBackend, origin: Origin, needs: Needs) -> LocalBackend:
    """With its dates as dates and its categories as written, unless they have been changed."""
    arrays = {}
    for name in own_names([*origin.dates, *origin.spellings], backend.names).values():
        if name not in needs.wanted or backend.type_of(name) is None:
            continue
        column, written = backend.select([name])[name], origin.spellings.get(name)
        if name in origin.dates and backend.type_of(name) == "timestamp_ntz":
            days = column.cast(pa.date32(), safe=False)
            if days.cast(column.type).equals(column):
                arrays[name] = column = days
        if written is not None and _is_category(name, written["text"].to_pylist(), needs):
            if len(written["value"].unique()) < len(written):
                raise AamrtError(
                    f"Column {name!r} has become numbers or dates, and its file wrote some of them "
                    f"in two ways. To keep those apart, use read_table(..., nominal=[{name!r}])."
                )
            with suppress(pa.ArrowException):
                places = pc.index_in(column.cast(written["value"].type), written["value"])
                if places.null_count == column.null_count:
                    arrays[name] = written["text"].take(places)
    return backend.with_arrays(arrays)


def _is_category(name: str, texts: Sequence[str], needs: Needs) -> bool:
    if name in needs.expected:
        return needs.expected[name] == "string"
    is_one = name in needs.categories or (name in needs.parts and len(texts) <= FEW_VALUES)
    return is_one and not keeps_spelling(texts)
