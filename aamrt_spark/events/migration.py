"""Who moved between two tables, matched by a key where the rows live."""

from typing import Any

import pyarrow as pa

from aamrt_spark.backends.derived import SqlBackend, collected, column_sql, derived, totals
from aamrt_spark.events.engines import cluster_sql, stacked
from aamrt_spark.io.location import warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.events import Move
from aamrt_spark.model.features import NUMBER_TYPES, Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.events import key_sql
from aamrt_spark.sql.steps import Step

_SIDES = ("before", "after")


class Migration:
    def __init__(
        self, before: SqlBackend, after: SqlBackend, fit: Fit, on: str, value: str | None = None
    ) -> None:
        self._on = on
        self._key_type, cast = _common_type(before, after, on)
        sides = (self._side(rows, i, fit, cast, value) for i, rows in enumerate((before, after)))
        self._rows = rows = stacked(*sides)
        side, cluster, amount = (column_sql(rows, name) for name in rows.names[1:])
        sums = {}
        for i, name in enumerate(_SIDES):
            sums[f"cluster_{name}"] = f"MAX(CASE WHEN m_side = {i} THEN m_cluster END)"
            sums[f"value_{name}"] = f"SUM(CASE WHEN m_side = {i} THEN m_value END)"
            sums[f"rows_{name}"] = f"COUNT(CASE WHEN m_side = {i} THEN 1 END)"
        own = {"m_key": column_sql(rows, "k_key"), "m_side": side, "m_cluster": cluster}
        self._matched = [
            Step("sides", own | {"m_value": amount}),
            Step("keys", sums, groups=["m_key"]),
        ]

    def moves(self) -> list[Move]:
        """Refuses a key that repeats, and warns of rows that have none."""
        repeats = "rows_before > 1 OR rows_after > 1"
        fault = f"CASE WHEN m_key IS NULL THEN 1 WHEN {repeats} THEN 2 ELSE 0 END"
        outputs = {name: name for name in self._matched[-1].outputs} | {"m_fault": fault}
        groups = dict.fromkeys(("m_fault", "cluster_before", "cluster_after"), pa.int64())
        summed = [f"{name}_{side}" for name in ("value", "rows") for side in _SIDES]
        found = totals(self._rows, [*self._matched, Step("checked", outputs)], groups, summed)
        if any(line[0] == 2 for line in found):
            step = Step("result", {"k_key": "m_key"}, f"m_key IS NOT NULL AND ({repeats})")
            keys = derived(self._rows, [*self._matched, step], {"k_key": self._key_type})
            raise AamrtError(
                f"Column {self._on!r} has {collected(keys, limit=1)[0][0].as_py()!r} more than "
                "once in one table, so its rows cannot be matched. Give a key that does not repeat."
            )
        if n_keyless := int(sum(sum(line[-2:]) for line in found if line[0])):
            warn(f"Left out {n_keyless:,} row(s) of the two tables with no {self._on!r}.")
        return [Move(*line[1:-2]) for line in found if not line[0]]

    def movers(self, left: int | None, joined: int | None) -> Any:
        """The key, and its cluster on each side."""
        self.moves()
        tests = ["m_key IS NOT NULL", "COALESCE(cluster_before, -1) <> COALESCE(cluster_after, -1)"]
        chosen = zip(_SIDES, (left, joined), strict=True)
        tests += [f"cluster_{side} = {cluster}" for side, cluster in chosen if cluster is not None]
        outputs = {self._on: "m_key", **{side: f"cluster_{side}" for side in _SIDES}}
        types = {self._on: self._key_type, **dict.fromkeys(_SIDES, pa.int64())}
        return self._rows.derived(
            [*self._matched, Step("result", outputs, " AND ".join(tests))], types
        )

    def _side(self, rows: SqlBackend, side: int, fit: Fit, cast: str, value: str | None) -> Any:
        conditions = rows._conditions
        functions, key = conditions.functions, conditions.column_named(self._on)
        assert key.kind
        writer = ConditionWriter(conditions.dialect, {key.name: key.sql}, rows.has_loose_text)
        amount = "0"
        if value:
            column = conditions.column_named(value)
            if column.kind not in NUMBER_TYPES:
                raise AamrtError(
                    f"Column {value!r} is {column.shown}. Give `value` one of numbers."
                )
            is_missing = conditions.is_missing(Feature(column.name, column.kind))
            amount = f"CASE WHEN {is_missing} THEN 0 ELSE {column.sql} END"
        outputs = {
            "k_key": cast.format(key_sql(Feature(key.name, key.kind), writer)),
            "k_side": functions.integer.format(side),
            "k_cluster": functions.integer.format(cluster_sql(rows, fit)),
            "k_value": functions.double.format(amount),
        }
        types = self._key_type, pa.int64(), pa.int64(), pa.float64()
        return rows.derived([Step("result", outputs)], dict(zip(outputs, types, strict=True)))


def _common_type(before: SqlBackend, after: SqlBackend, on: str) -> tuple[pa.DataType, str]:
    """The key's, and the cast to it. One missing id makes a file's whole numbers floats."""
    first, second = (rows._conditions.column_named(on) for rows in (before, after))
    kinds, functions = {first.kind, second.kind}, before._conditions.functions
    if kinds == {"integer"} and pa.uint64() not in (first.type, second.type):
        return pa.int64(), functions.integer
    if first.kind and first.type == second.type:
        return first.type, "{}"
    if kinds <= {"string", "integer"}:
        return pa.string(), functions.text
    if kinds <= set(NUMBER_TYPES):
        return pa.float64(), functions.double
    raise AamrtError(
        f"Column {on!r} is {first.shown} in one table and {second.shown} in the other, which "
        "cannot be matched. Give it one type, of numbers or text, in both."
    )
