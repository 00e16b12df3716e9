"""A model's entities through time: their history, and who moved."""

from typing import Any

import pandas as pd

from aamrt_spark.api.opening import in_engine
from aamrt_spark.api.tables import entities_of
from aamrt_spark.backends.database.visits import one_snapshot
from aamrt_spark.backends.derived import SqlBackend
from aamrt_spark.events.engines import as_given, in_order, in_sql
from aamrt_spark.events.history import history_of, sizes_of
from aamrt_spark.events.migration import Migration
from aamrt_spark.events.table import EventTable
from aamrt_spark.model.clusters import CLUSTER_COLUMN, check_ids
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import AS_OF, whole_day
from aamrt_spark.model.fit import Fit

NEW, GONE = "new", "gone"


@one_snapshot()
def history(table: Any, fit: Fit, every: str, since: Any, labels: str) -> Any:
    entities, rows = _history(table, fit, every, since, labels)
    return as_given(in_order(rows, n_keys=2), entities._log.given)


@one_snapshot()
def sizes_over_time(table: Any, fit: Fit, every: str, since: Any) -> pd.DataFrame:
    found = sizes_of(_history(table, fit, every, since, "ids")[1])
    sizes = pd.DataFrame(found, columns=[AS_OF, CLUSTER_COLUMN, "rows"])
    wide = sizes.pivot(index=AS_OF, columns=CLUSTER_COLUMN, values="rows")
    return wide.reindex(columns=list(fit.tree.cluster_ids)).fillna(0).astype(int)


@one_snapshot()
def migration(before: Any, after: Any, fit: Fit, on: Any, value: Any) -> pd.DataFrame:
    ids = fit.tree.cluster_ids
    lines, columns = pd.Index([*ids, NEW], name="before"), pd.Index([*ids, GONE], name="after")
    frame = pd.DataFrame(0 if value is None else 0.0, lines, columns)
    for move in _migration(before, after, fit, on, value)[0].moves():
        total = move.value_before if move.after is None else move.value_after
        cell = (
            NEW if move.before is None else move.before,
            GONE if move.after is None else move.after,
        )
        frame.loc[cell] = move.n_rows if value is None else total
    return frame


@one_snapshot()
def movers(before: Any, after: Any, fit: Fit, on: Any, left: Any, joined: Any) -> Any:
    left, joined = (None if c is None else check_ids([c], fit.named)[0] for c in (left, joined))
    matched, given = _migration(before, after, fit, on, None)
    return as_given(in_order(matched.movers(left, joined)), given)


def _history(table: Any, fit: Fit, every: str, since: Any, labels: str) -> tuple[EventTable, Any]:
    entities = entities_of(table, fit, is_labelled=True)
    if not isinstance(entities, EventTable):
        raise AamrtError("A history needs a log. Pass from_events(log, entity=..., time=...).")
    first = None if since is None else whole_day(since, "since")
    return entities, history_of(entities, fit, every, first, labels)


def _migration(before: Any, after: Any, fit: Fit, on: Any, value: Any) -> tuple[Migration, Any]:
    """With the table whose kind a result takes."""
    tables = [entities_of(table, fit, is_labelled=True) for table in (before, after)]
    known = [t._events for t in tables if isinstance(t, EventTable)] or filter(None, [fit.events])
    on = next((events.entity.name for events in known), None) if on is None else on
    if not isinstance(on, str):
        raise AamrtError(
            "Rows are matched by a key. Give its column's name, as `on='customer_id'`."
        )
    if not isinstance(value, str | None):
        raise AamrtError(f"value={value!r} is not allowed: it must be a column's name.")

    def side(table: Any) -> SqlBackend:
        if isinstance(table, EventTable):
            return in_sql(table._query, ())
        return in_engine(table, fit, [on], [value] if value else [], fit.tree.features)[0]

    first, second = tables
    given = second._log.given if isinstance(second, EventTable) else second
    return Migration(side(first), side(second), fit, on, value), given
