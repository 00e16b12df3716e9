"""What dbt needs around the SELECT: a reference to its input, and a schema file with tests."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from aamrt_spark.model.errors import AamrtError
from aamrt_spark.sql.names import Names, path_parts


def relation(table: str) -> str:
    """`name` is a model or seed, and `source_name.name` is a source."""
    parts = [part for part, _ in path_parts(table)]
    if len(parts) > 2:
        raise AamrtError(
            f"For dbt, `table` is a model's name or source_name.table_name, not {table!r}."
        )
    function = "ref" if len(parts) == 1 else "source"
    return "{{ " + f"{function}({', '.join(map(repr, parts))})" + " }}"


def as_text(sql: str) -> str:
    """A template that Jinja renders to exactly `sql`."""
    return re.sub(r"\{(?=[{%#])|\r", lambda found: "{{ " + repr(found[0]) + " }}", sql)


def schema(model: str, columns: Mapping[str, Sequence[str]], names: Names) -> str:
    """The YAML that tests a model's new columns, each with the SQL literals that it may hold."""
    import yaml  # here, because executors import this package and may lack it

    if names.dialect.table_hides_column and model.casefold() in map(str.casefold, columns):
        raise AamrtError(
            f"On {names.dialect.name}, dbt cannot test a column that has its model's name, "
            f"{model!r}. Set `column` or `view` to another."
        )
    # dbt renders these names as templates and pastes them into SQL without escaping.
    for option, name in [("view", model), *(("column", column) for column in columns)]:
        if not re.fullmatch(r"\w[\w -]*", name):
            raise AamrtError(
                f"dbt cannot test a model whose `{option}` is {name!r}. Use only letters, digits, "
                "underscores, hyphens and spaces."
            )
    described = [_column(column, literals, names) for column, literals in columns.items()]
    document = {"version": 2, "models": [{"name": model, "columns": described}]}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000).rstrip("\n")


def _column(column: str, literals: Sequence[str], names: Names) -> dict[str, Any]:
    written = names.identifier(column)
    is_bare = written.casefold() == column.casefold()
    values = [int(text) if text.isdigit() else text for text in literals]
    # With `quote: true`, dbt would wrap each value in apostrophes and escape nothing.
    accepted = {"accepted_values": {"arguments": {"values": values, "quote": False}}}
    return {
        **({"name": written} if is_bare else {"name": names.stored(column), "quote": True}),
        "description": "What the rules assign to the row.",
        "data_tests": ["not_null", accepted] if values else ["not_null"],
    }
