"""The start of a statement that goes from a user's log to a row per entity."""

from dataclasses import replace

from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.events import Events
from aamrt_spark.model.features import Feature, find_columns
from aamrt_spark.model.reading import Reading, values_of_words
from aamrt_spark.sql.casts import cast_sql
from aamrt_spark.sql.conditions import ConditionWriter
from aamrt_spark.sql.events import EventSteps
from aamrt_spark.sql.literals import literal
from aamrt_spark.sql.names import Names, path_parts, unused_name
from aamrt_spark.sql.options import Options
from aamrt_spark.sql.steps import with_clause


def from_log(
    events: Events, reading: Reading, options: Options, like: ConditionWriter, source: str
) -> tuple[list[str], str, list[str]]:
    """A WITH clause that reads `source`, the name of its last part, and the columns to show."""
    dialect, own = like.dialect, [feature.name for feature in events.columns]
    if unknown := [name for name in options.rename if name not in own]:
        raise AamrtError(
            f"`rename` has {unknown[0]!r}, but this SQL reads the log. Choose from {listing(own)}."
        )
    names, missing = Names(dialect, options.name_case), reading.options.missing

    def column(feature: Feature) -> str:
        sql = names.column(options.rename.get(feature.name, feature.name))
        if feature in (events.entity, events.order) or feature.type == "string":
            return sql
        sql = cast_sql(sql, feature, reading, dialect) if options.casts else sql
        for value in values_of_words(
            missing, feature.type, reading.spelled(feature.name).convention
        ):
            sql = f"NULLIF({sql}, {literal(value, feature.type, dialect)})"
        return sql

    writer = ConditionWriter(dialect, {f.name: column(f) for f in events.columns}, like.exact_text)
    entity = options.rename.get(events.entity.name, events.entity.name)
    *steps, last = EventSteps(replace(events, horizon_days=None), writer).features(options.as_of)
    columns = [entity, *events.features]
    steps.append(replace(last, outputs=dict(zip(columns, last.outputs.values(), strict=True))))
    tables = [part for name in (options.table, options.view) for part, _ in path_parts(name or "")]
    mark = "_" * any(step.name in map(str.casefold, tables) for step in steps)
    if dialect.table_hides_column:
        source += f" AS {unused_name('source_row', [*own, *options.rename.values()])}"
    lines = with_clause(steps, source, mark, dialect, names.identifier)
    return lines, last.name + mark, find_columns(options.keep or columns, columns)
