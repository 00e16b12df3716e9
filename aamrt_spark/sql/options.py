"""The options of `to_sql`, with their defaults and checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from numbers import Integral
from typing import Any

from aamrt_spark.model.errors import AamrtError, listing, suggestion
from aamrt_spark.model.events import Events, whole_day

FORMS = ("case", "select", "view", "alter_view", "update", "where", "check", "dbt", "dbt_schema")
LABELS = ("ids", "names")
NAME_CASES = ("auto", "exact", "lower", "upper")

QUERIES = ("select", "view", "alter_view", "dbt")
_STATEMENTS = ("select", "view", "alter_view", "update", "dbt", "dbt_schema")
# Options that mean something only in some forms. In any other they are a mistake worth reporting.
_FORMS_TAKING = {
    "table": (*_STATEMENTS, "check"),
    "view": ("view", "alter_view", "dbt", "dbt_schema"),
    "keep": QUERIES,
    "as_of": QUERIES,
    "column": _STATEMENTS,
    "cluster": ("where",),
    "qualifier": ("case", "where"),
}
_REQUIRED = {
    **dict.fromkeys(("select", "update", "dbt"), ("table",)),
    **dict.fromkeys(("view", "alter_view"), ("table", "view")),
    "dbt_schema": ("view",),
    "where": ("cluster",),
}
_MEANINGS = {
    "table": "the name of the table to label",
    "view": "the name of the view or dbt model",
    "cluster": "the id or name of a cluster",
}


@dataclass(frozen=True)
class Options:
    """docs/sql.md describes each."""

    form: str = "case"
    table: str | None = None
    view: str | None = None
    column: str | None = None
    cluster: int | str | None = None
    labels: str = "ids"
    rename: Mapping[str, str] = field(default_factory=dict)
    qualifier: str | None = None
    name_case: str = "auto"
    exact_text: bool | None = None
    comments: bool = False
    target: str | None = None
    probabilities: bool = False
    keep: Sequence[str] | None = None
    casts: bool = True
    as_of: date | None = None


def read_options(
    given: Mapping[str, Any], unused: Sequence[str], events: Events | None = None
) -> Options:
    """An option given as None has its default. The `unused` ones are for another kind of model."""
    known = [option.name for option in fields(Options)]
    for name in given:
        if name not in known:
            raise AamrtError(f"There is no SQL option {name!r}. {suggestion(name, known)}")
    given = {name: value for name, value in given.items() if value is not None}
    for name in filter("as_of".__ne__, given):
        _check_value(name, given[name])
    if "as_of" in given:
        given["as_of"] = whole_day(given["as_of"], "as_of")
    if events and given.get("form") in QUERIES:
        given.setdefault("table", events.table)
    if events and given.get("form") == "update":
        raise AamrtError(
            "A log has many lines for each row that this model labels, so there is nothing to "
            "update. Use the form 'view' or 'select'."
        )
    options = Options(**given)
    for name in unused if events else (*unused, "as_of"):
        if getattr(options, name) != getattr(Options, name):
            raise AamrtError(f"This kind of model has no use for `{name}`. Leave it out.")
    for name, forms in _FORMS_TAKING.items():
        if options.form not in forms and getattr(options, name) != getattr(Options, name):
            raise AamrtError(
                f"The form {options.form!r} has no use for `{name}`. Leave it out, or set `form` "
                f"to {'one of ' if forms[1:] else ''}{listing(forms)}."
            )
    for name in _REQUIRED.get(options.form, ()):
        if name not in given:
            raise AamrtError(f"The form {options.form!r} needs `{name}`: {_MEANINGS[name]}.")
    return options


def _check_value(name: str, value: Any) -> None:
    choices = {"form": FORMS, "labels": LABELS, "name_case": NAME_CASES}.get(name)
    if choices:
        if value not in choices:
            raise AamrtError(f"`{name}` cannot be {value!r}. {suggestion(value, choices)}")
        return
    if name in ("casts", "comments", "exact_text", "probabilities"):
        is_valid, wanted = isinstance(value, bool), "True or False"
    elif name == "cluster":
        is_valid = isinstance(value, Integral | str) and not isinstance(value, bool)
        wanted = _MEANINGS[name]
    elif name == "keep":
        is_valid = isinstance(value, list | tuple) and bool(value) and all(map(_is_name, value))
        is_valid = is_valid and len(set(value)) == len(value)
        wanted = "a list that names some of the table's columns, each once"
    elif name == "rename":
        is_valid = isinstance(value, Mapping) and all(map(_is_name, [*value, *value.values()]))
        wanted = "a mapping from the model's column names to the table's"
    else:
        is_valid, wanted = _is_name(value), "a name"
    if not is_valid:
        raise AamrtError(f"`{name}` must be {wanted}, not {value!r}.")


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value != ""
