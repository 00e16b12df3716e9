"""`why`, for a row that is given or that is found in a table by its key."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from numbers import Number
from typing import Any

import pandas as pd

from aamrt_spark.api.opening import in_engine
from aamrt_spark.api.tables import entities_of, table_and_names, typed_row
from aamrt_spark.backends.database.visits import one_snapshot
from aamrt_spark.backends.keyed import first_rows, key_text, rows_with_key
from aamrt_spark.events.engines import in_sql
from aamrt_spark.events.table import EventTable
from aamrt_spark.model.clusters import check_ids
from aamrt_spark.model.errors import AamrtError, AamrtWarning, listing
from aamrt_spark.model.features import find_columns
from aamrt_spark.model.fit import Fit
from aamrt_spark.prepare.vocabulary import id_naming, names_an_index
from aamrt_spark.report.why import Why, why_of
from aamrt_spark.report.words import plain, row_noun


def why(given: Any, fit: Fit, key: Any, on: Any, to: Any) -> Why:
    to = None if to is None else check_ids([to], fit.named)[0]
    if not isinstance(on, str | None):
        raise AamrtError(f"on={on!r} is not allowed: it must be a column's name.")
    if pd.api.types.is_list_like(key):
        raise AamrtError(f"`key` is one row's, not a {type(key).__name__}. Ask for each in turn.")
    if on is not None and key is None:
        raise AamrtError(f"Give the row's value in {on!r} too, as `key`.")
    if isinstance(given, Number):
        raise AamrtError(f"A key is found in a table. Pass both: why(table, key={given}).")
    row = _as_mapping(given, fit)
    if row is None:
        row, subject = _found(given, fit, key, on)
        return why_of(fit, row, to, subject)
    if key is not None:
        raise AamrtError("`key` finds a row in a table, and this is one row. Leave it out.")
    given_names = {str(name).casefold() for name in row}
    if absent := [f.name for f in fit.tree.features if f.name.casefold() not in given_names]:
        said = f"The row has no {listing(absent)}, which counts as missing."
        warnings.warn(said, AamrtWarning, stacklevel=3)
    typed = [feature for feature in fit.tree.features if feature.type != "string"]
    return why_of(fit, typed_row(row, fit, typed), to, None)


def _as_mapping(given: Any, fit: Fit) -> Mapping[str, Any] | None:
    """None for a table."""
    if isinstance(given, Mapping | pd.Series):
        return dict(given.items())
    if not isinstance(given, tuple):
        return None
    if hasattr(type(given), "asDict"):  # Spark's Row, whose instants are in this machine's zone
        instants = {f.name.casefold() for f in fit.tree.features if f.type == "timestamp"}
        return {
            name: value.astimezone(timezone.utc)
            if name.casefold() in instants and isinstance(value, datetime)
            else value
            for name, value in given.asDict().items()  # type: ignore[attr-defined]
        }
    return given._asdict() if hasattr(given, "_asdict") else None


@one_snapshot()
def _found(table: Any, fit: Fit, key: Any, on: str | None) -> tuple[Mapping[str, Any], str | None]:
    """The row, and the words for whose it is."""
    table, features = entities_of(table, fit, is_labelled=True), fit.tree.features
    tested, when = [feature.name for feature in features], ""
    if isinstance(table, EventTable):
        rows, when = in_sql(table._query, ()), f" as of {table.as_of}"
        on = find_columns([on or table._events.entity.name], rows.names)[0]
    else:
        table, names = table_and_names(_with_index(table), fit)
        if key is not None:
            on = find_columns([on], names)[0] if on else _evident_key(names, fit)
        rows = in_engine(table, fit, [on] if on else [] if tested else names[:1], [], features)[0]
    if key is None or on is None:
        found = first_rows(rows, tested or rows.names[:1])
        if len(found) != 1:
            raise AamrtError(
                f"The table has more than one {row_noun(fit)}. Say which, by its `key`."
                if found
                else "The table has no rows."
            )
        return found[0], None
    found, text = rows_with_key(rows, tested, on, key), key_text(key)
    if not found:
        reason = "It takes an order by then." if when else "Check the `key`, and `on`."
        raise AamrtError(f"No row has {text!r} in column {on!r}{when}. {reason}")
    if found[1:]:
        raise AamrtError(
            f"More than one row has {text!r} in column {on!r}. Give `on` a column whose values do "
            "not repeat, or a table of just the row that you mean."
        )
    return found[0], f"{plain(on)} {plain(text)}{when and f',{when},'}"


def _with_index(table: Any) -> Any:
    """A pandas frame's key is often its index."""
    levels = table.index.names if isinstance(table, pd.DataFrame) else ()
    names = [name for name in levels if name is not None and name not in table.columns]
    return table.reset_index(names) if names else table


def _evident_key(names: Sequence[str], fit: Fit) -> str:
    """The entity of the model's log, or the one column that is most plainly named as an id."""
    entity = fit.events.entity.name.casefold() if fit.events else None
    fitted = {feature.name.casefold() for feature in fit.columns}
    others = [name for name in names if name.casefold() not in fitted]
    ranks = (
        [name for name in others if name.casefold() == entity],
        [name for name in others if id_naming(name) == "id" and not names_an_index(name)],
        [name for name in others if id_naming(name) in ("number", "key")],
        [name for name in others if id_naming(name)],
    )
    likely = next(filter(None, ranks), [])
    if len(likely) == 1:
        return likely[0]
    raise AamrtError(
        f"{'More than one' if likely else 'No'} column is named like an id. Say which holds the "
        f"key, as in `on={(likely or others or names)[0]!r}`. The table has "
        f"{listing(likely or [*others, *(name for name in names if name not in others)])}."
    )
