"""A caller's path or frame as a source."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from aamrt_spark.backends import backend_for, in_process, is_backend, is_database
from aamrt_spark.backends.derived import SqlBackend
from aamrt_spark.events.engines import in_sql, with_flat_memory
from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.sources.opening import open_file
from aamrt_spark.sources.typed.frames import FrameSource
from aamrt_spark.sources.typed.source import Source
from aamrt_spark.stats.steps import Progress, silently

_READING_FLAG = re.compile(r"--(?:no-)?([a-z][-a-z]+)")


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


def in_engine(
    table: Any,
    fit: Fit | None,
    keys: Sequence[str],
    values: Sequence[str],
    features: Sequence[Feature] = (),
) -> tuple[SqlBackend, Source | None]:
    """A table on which SQL can read these columns, and the source that typed its text, if any."""
    if is_backend(table) or is_database(table):
        source, typed = None, table
    else:
        with nullcontext() if isinstance(table, Source) else naming_keywords():
            source = source_of(table, ReadOptions(), fit)
            typed = source.for_columns(keys, values, features)
    names = [*keys, *values, *(feature.name for feature in features)]
    backend = in_sql(typed, find_columns(names, (source or backend_for(typed)).names))
    if source and not in_process.is_relation(table):  # whose connection is its caller's to set
        with_flat_memory(backend)
    return backend, source
