"""`read_table`: a table as the commands read it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from aamrt_spark.api import model_given
from aamrt_spark.api.opening import is_path, naming_keywords, source_of
from aamrt_spark.io.location import FORMATS, Location, ReadOptions
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.features import find_columns
from aamrt_spark.sources import opening
from aamrt_spark.sources.typed.needs import Needs, needs_of_model
from aamrt_spark.sources.typed.viewing import viewed

_CHOICES = {
    "engine": opening.ENGINES,
    "format": FORMATS,
    "decimal": opening.DECIMAL_MARKS,
    "date_order": opening.DATE_ORDERS,
    "header": (True, False),
    "quotes": (True, False),
}
_OF_FILES = ("engine", "format", "delimiter", "encoding", "quotes", "sheet", "skip", "header")


def read_table(
    path: Any,
    *,
    table: str | None = None,
    engine: str | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    quotes: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    missing: Any = (),
    not_missing: str | Sequence[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    nominal: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    model: Any = None,
) -> Any:
    """A table as the commands read it. The keywords are their flags; see docs/tables.md.

    A local file gives a pandas DataFrame. A URI, `table:NAME` or engine="spark" gives a Spark
    DataFrame, and a database's URL with `table` gives a `DatabaseTable`. `path` may also be a
    DataFrame, whose text is then typed.

    `nominal` columns keep their spelling, and those in `exclude` are left out. With a `model`,
    or its path, the table is read as that model's own was.
    """
    given = {name: value for name, value in locals().items() if name != "path"}
    for name, choices in _CHOICES.items():
        if given[name] is not None and given[name] not in choices:
            raise AamrtError(f"{name}={given[name]!r} is not known. Choose {listing(choices)}.")
    if skip is not None and (not isinstance(skip, Integral) or skip < 0):
        raise AamrtError(f"skip={skip!r} is not allowed: it must be a whole number from 0.")
    options = ReadOptions(
        format=format,
        delimiter=None if delimiter is None else opening.checked_delimiter(str(delimiter)),
        encoding=None if encoding is None else opening.checked_encoding(str(encoding)),
        quotes=quotes,
        sheet=None if sheet is None else str(sheet),
        skip=None if skip is None else int(skip),
        header=header,
        missing=_words(missing),
        not_missing=_words(not_missing),
        decimal=decimal,
        date_order=date_order,
    )
    used = [name for name, value in given.items() if _words(value)]
    if table is not None:
        return _in_database(path, table, used)
    if not is_path(path) and (layout := [name for name in used if name in _OF_FILES]):
        raise AamrtError(f"{layout[0]} is for reading a file, not a DataFrame. Leave it out.")
    model = model_given(model, "model")

    with naming_keywords():
        source = source_of(path, options, model._fit if model else None, engine)
        names = source.names
        wanted = set(find_columns(names, names)) - set(find_columns(_words(exclude), names))
        needs = needs_of_model(names, (), model._fit.columns) if model else Needs(wanted)
        categories = needs.categories | set(find_columns(_words(nominal), names))
        required = needs.required & wanted
        return viewed(
            source, replace(needs, required=required, optional=wanted, categories=categories)
        )


def _in_database(url: Any, name: str, used: Sequence[str]) -> Any:
    if not (isinstance(url, str) and Location(url).is_database):
        raise AamrtError(
            "table goes with a database's URL, such as postgresql://host/shop or "
            "sqlite:///shop.db. For a table of Spark's, use read_table('table:NAME')."
        )
    if others := [each for each in used if each != "table"]:
        raise AamrtError(f"{others[0]} is for reading a file, not a database. Leave it out.")
    from aamrt_spark.backends.database import database_table

    return database_table(url, name)


def _words(given: Any) -> tuple[str, ...]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if is_several else [] if given is None else [given]))
