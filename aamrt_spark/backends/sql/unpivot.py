"""Like sums of many columns as one short query, in which each row becomes a row per column.

Spark writes code for each query, and the JVM takes longer to compile that of a hundred sums than
to run it on a million rows.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aamrt_spark.backends.sql.stored import StoredColumn
from aamrt_spark.model.features import TIME_TYPES
from aamrt_spark.sql.functions import Functions

# A string or a double, as Spark's are written.
_CONSTANT = re.compile(r"('(?:[^'\\]|\\.)*'|\(-[\d.]+e[-+]?\d+\)|\b[\d.]+e[-+]?\d+)")
_FEWEST = 8
_MOST = 80  # beside the columns that the keys test


class Summand(NamedTuple):
    """An expression of one `column`, and the aggregates that use its `name`."""

    name: str
    sql: str
    column: StoredColumn
    aggregates: Sequence[str]


class Band(NamedTuple):
    """Summands that differ only in their column and their constants."""

    summands: Sequence[Summand]

    def layers(
        self, kept: Mapping[str, str], position: str, functions: Functions
    ) -> list[list[str]]:
        """The last has the `kept` names, the column's `position`, and the first summand's name."""
        assert functions.unpivot and functions.element
        first, value = self.summands[0], f"{position}_value"
        constants = zip(*(_CONSTANT.findall(each.sql) for each in self.summands), strict=True)
        chosen = (
            functions.element.format(", ".join(own), position) if len(set(own)) > 1 else own[0]
            for own in constants
        )
        sql = re.sub("#", lambda _: next(chosen), _form(first).replace("?", value))
        columns = [each.column.sql for each in self.summands]
        rows = functions.unpivot.format(", ".join(columns), position, value)
        return [
            [*(f"{own} AS {name}" for name, own in kept.items()), *dict.fromkeys(columns)],
            [*kept, rows],
            [*kept, position, f"{sql} AS {first.name}"],
        ]


def bands_of(summands: Sequence[Summand]) -> Iterator[Band]:
    alike: dict[tuple[str, ...], list[Summand]] = {}
    for each in summands:
        if each.column.kind in TIME_TYPES:  # whose literals must stay literals
            continue
        uses = (_renamed(aggregate, each.name, "?") for aggregate in each.aggregates)
        alike.setdefault((each.column.shown, _form(each), *uses), []).append(each)
    for group in alike.values():
        n_bands = math.ceil(len(group) / _MOST) if len(group) >= _FEWEST else 0
        size = math.ceil(len(group) / max(n_bands, 1))
        yield from (Band(group[i * size : (i + 1) * size]) for i in range(n_bands))


def _form(summand: Summand) -> str:
    """With # for each constant and ? for the column."""
    return _renamed(_CONSTANT.sub("#", summand.sql), summand.column.sql, "?")


def _renamed(sql: str, old: str, new: str) -> str:
    return re.sub(rf"\b{old}\b", new, sql)
