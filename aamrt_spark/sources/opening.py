"""The one way from a location to its table, for the commands and for Python."""

import codecs

from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.io.session import spark_session
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.fit import Fit
from aamrt_spark.sources.stored.file import FileSource
from aamrt_spark.stats.steps import Progress, silently

ENGINES = ("local", "spark")
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")


def open_file(
    location: Location,
    options: ReadOptions,
    fit: Fit | None,
    *outputs: Location,
    engine: str | None = None,
    progress: Progress = silently,
) -> FileSource:
    """Spark reads the input if it must read or write any of the tables."""
    remote = [place for place in (location, *outputs) if place.needs_spark]
    if engine == "spark" or (remote and engine is None):
        session = spark_session()
        from aamrt_spark.sources.stored.spark import SparkSource

        return SparkSource(session, location, options, fit, progress)
    if beyond_reach := [place for place in remote if place.path is None]:
        raise AamrtError(f"Only Spark can reach {beyond_reach[0]}. Leave out --engine local.")
    from aamrt_spark.sources.stored.local import LocalSource

    return LocalSource(location, options, fit, progress)


def checked_delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text.encode()) != 1 or text in '"\\\r\n':
        raise AamrtError(f"{text!r} cannot be a delimiter. Give one character, or `tab`.")
    return text


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise AamrtError(
            f"The encoding {name!r} is not known. Try utf-8, cp1252 or utf-16."
        ) from None
    return codecs.lookup(name).name
