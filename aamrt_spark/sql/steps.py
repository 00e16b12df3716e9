"""A table made from another, as steps. Spark and DuckDB apply them, and a database reads text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aamrt_spark.sql.dialect import Dialect
from aamrt_spark.sql.expressions import indented


@dataclass(frozen=True)
class Step:
    """Each row is repeated for every number of `copies`, then filtered, then selected or grouped.

    The result has the `groups`, which are columns of the step before, and the `outputs` by name.
    Only the last step's names may be any text, and it has no groups. In ClickHouse an output hides
    the column of its name, so one that is computed takes a new name.
    """

    name: str
    outputs: Mapping[str, str]
    where: str | None = None
    groups: Sequence[str] = ()
    copies: tuple[str, Sequence[int]] | None = None

    def items(self, named: Callable[[str], str] = str) -> list[str]:
        pairs = ((named(name), sql) for name, sql in self.outputs.items())
        return [sql if sql == name else f"{sql} AS {name}" for name, sql in pairs]

    def lines(self, source: str, dialect: Dialect, named: Callable[[str], str] = str) -> list[str]:
        *first, last = [*self.groups, *self.items(named)]
        lines = ["SELECT", *indented([*(f"{item}," for item in first), last]), f"FROM {source}"]
        if self.copies:
            name, numbers = self.copies
            rows = (f"SELECT {number} AS {name}{dialect.no_table}" for number in numbers)
            lines.append(f"CROSS JOIN ({' UNION ALL '.join(rows)}) copies")
        if self.where:
            lines.append(f"WHERE {self.where}")
        return [*lines, f"GROUP BY {', '.join(self.groups)}"] if self.groups else lines


def passed(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def with_clause(
    steps: Sequence[Step], source: str, mark: str, dialect: Dialect, named: Callable[[str], str]
) -> list[str]:
    """Each step under its name, followed by `mark`."""
    lines: list[str] = []
    for step in steps:
        is_last = step is steps[-1]
        select = step.lines(source, dialect, named if is_last else str)
        source = step.name + mark
        lines += [
            f"{'WITH ' * (not lines)}{source} AS (",
            *indented(select),
            ")" + "," * (not is_last),
        ]
    return lines


def nested(
    steps: Sequence[Step], source: str, alias: str, dialect: Dialect, named: Callable[[str], str]
) -> str:
    """As subqueries, since not every engine takes a WITH inside another query."""
    for step in steps[:-1]:
        source = f"({' '.join(step.lines(f'{source} {alias}', dialect))})"
    return " ".join(steps[-1].lines(f"{source} {alias}", dialect, named))
