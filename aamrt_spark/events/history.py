"""Each entity's cluster on many days, by one query."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from aamrt_spark.backends.derived import column_sql, totals
from aamrt_spark.events.days import period_ends
from aamrt_spark.events.engines import cluster_sql, in_sql
from aamrt_spark.events.table import EventTable
from aamrt_spark.model.clusters import CLUSTER_COLUMN
from aamrt_spark.model.events import AS_OF, Move, Timeline
from aamrt_spark.model.fit import Fit
from aamrt_spark.sql.events import DAYS_BACK, PERIOD_VALUE
from aamrt_spark.sql.steps import Step

_STEPS = (91, 30, 7)  # days: the longest of which the log has _FEWEST_STEPS
_FEWEST_STEPS, _MOST_DATES = 4, 8


def history_of(
    entities: EventTable, fit: Fit, every: str, since: date | None, labels: str = "ids"
) -> Any:
    first, entity = entities._log.span[0], entities._events.entity
    ends = period_ends(every, max(first, since or first), entities.as_of)
    back = {(entities.as_of - end).days: end for end in ends}
    rows = in_sql(entities._earlier(list(back)), ())
    dialect = rows._conditions.dialect
    whens = " ".join(f"WHEN {n} THEN {dialect.date.format(end)}" for n, end in back.items())
    outputs = {
        entity.name: column_sql(rows, entity.name),
        AS_OF: f"CASE {column_sql(rows, DAYS_BACK)} {whens} END",
        CLUSTER_COLUMN: cluster_sql(rows, fit, labels),
    }
    types = (
        entities._log.type_of(entity),
        pa.date32(),
        pa.int64() if labels == "ids" else pa.string(),
    )
    return rows.derived([Step("result", outputs)], dict(zip(outputs, types, strict=True)))


def sizes_of(history: Any) -> list[Sequence[Any]]:
    """The date, the cluster and its entities."""
    rows = in_sql(history, ())
    keys = {"k_day": column_sql(rows, AS_OF), "k_cluster": column_sql(rows, CLUSTER_COLUMN)}
    return totals(rows, [Step("keys", keys)], {"k_day": pa.date32(), "k_cluster": pa.int64()})


def timeline_of(entities: EventTable, fit: Fit) -> Timeline | None:
    """None for a log too short to have one. Equal steps let two periods' spend be compared."""
    n_days = (entities.as_of - entities._log.span[0]).days
    step = next((step for step in _STEPS if n_days >= _FEWEST_STEPS * step), None)
    if step is None:
        return None
    back = [step * i for i in reversed(range(min(_MOST_DATES, n_days // step)))]
    rows = in_sql(entities._earlier(back, step), ())
    age, cluster = column_sql(rows, DAYS_BACK), cluster_sql(rows, fit)
    # Only on the last two days must an entity's rows meet. The others are just counted.
    keys = {
        "k_entity": f"CASE WHEN {age} <= {step} THEN {column_sql(rows, rows.names[0])} END",
        "k_back": f"CASE WHEN {age} > {step} THEN {age} END",
        "k_earlier": f"CASE WHEN {age} > {step} THEN {cluster} END",
    }
    own = {"k_age": age, "k_cluster": cluster, "k_value": column_sql(rows, PERIOD_VALUE)}
    sides = {
        f"{name}_{side}": f"MAX(CASE WHEN k_age = {days} THEN k_{name} END)"
        for name in ("cluster", "value")
        for side, days in (("before", step), ("after", 0))
    }
    steps = [
        Step("keys", keys | own),
        Step("sides", {**sides, "k_rows": "COUNT(*)"}, groups=[*keys]),
    ]
    groups = dict.fromkeys(("k_back", "k_earlier", "cluster_before", "cluster_after"), pa.int64())
    sizes: dict[int, Counter[int]] = {days: Counter() for days in back}
    moves = []
    found = totals(rows, steps, groups, ["value_before", "value_after", "k_rows"])
    for days, earlier, before, after, n_rows, value_before, value_after, n_earlier in found:
        if days is not None:
            sizes[days][earlier] = int(n_earlier)
            continue
        moves.append(Move(before, after, n_rows, value_before, value_after))
        for side, known in ((step, before), (0, after)):
            sizes[side].update({} if known is None else {known: n_rows})
    dates = tuple(entities.as_of - timedelta(days) for days in back)
    return Timeline(
        dates, step, tuple(dict(sorted(s.items())) for s in sizes.values()), tuple(moves)
    )
