"""A flag for each field of `Settings`, and the conversion of their text."""

import csv
import json
import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import Field, fields
from typing import Any

import click

from aamrt_spark.cli.config import SETTING_KEYS, configured_settings
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.settings import Settings
from aamrt_spark.settings.checks import NAME_LISTS, NAMES

Command = Callable[..., None]
_REPEATABLE = {
    **dict.fromkeys(NAME_LISTS, "A,B"),
    "ordinal": "A=LOW,MID,HIGH",
    "placeholders": "A=-999,9999",
    "weights": "A=2,B=0.5",
    "display_names": "A=TEXT,B=TEXT",
    "scores": "auto|false|NAME=A,B,C",
    "scale": "HOW|A=HOW,B=HOW",
}


def setting_options(
    names: Container[str] = SETTING_KEYS, defaults: Settings | None = None
) -> Callable[[Command], Command]:
    """Each flag arrives under its field's name, and is None or empty when not given."""

    def with_flags(command: Command) -> Command:
        for setting in reversed(fields(Settings)):
            if setting.name in names:
                command = _option(setting, getattr(defaults or Settings, setting.name))(command)
        return command

    return with_flags


def given_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set, in the YAML file or, with precedence, by flag. Only of these `flags`."""
    configured = {name: value for name, value in configured_settings().items() if name in flags}
    given = configured | {
        name: _structure(name, value) for name, value in flags.items() if value not in (None, ())
    }
    return {name: _parse(name, value) for name, value in given.items()}


def _option(setting: Field[Any], value: Any) -> Callable[..., Any]:
    flag = setting.name.removeprefix("n_").replace("_", "-")
    about = setting.metadata
    if "flag" in about:
        default = "" if value is None else f"  [default: {'on' if value else 'off'}]"
        return click.option(f"--{flag}/--no-{flag}", default=None, help=about["help"] + default)
    kinds = ["N"] * ("whole" in about) + ["X"] * ("real" in about) + list(about.get("words", ()))
    default = "" if value in (None, ()) else f"  [default: {'false' if value is False else value}]"
    return click.option(
        f"--{flag}",
        setting.name,
        metavar=_REPEATABLE.get(setting.name, "|".join(kinds) or "COLUMN"),
        multiple=setting.name in _REPEATABLE,
        help=about["help"] + default,
    )


def _structure(name: str, value: Any) -> Any:
    """A flag's text in the shape that YAML gives: text, a list or a mapping."""
    if name not in _REPEATABLE:
        return value
    if name not in NAME_LISTS and len(value) == 1:
        with suppress(ValueError):  # as a printed model spells its advice
            if isinstance(mapping := json.loads(value[0]), dict):
                return mapping
    if name == "scores" and len(value) == 1 and "=" not in value[0]:
        return value[0]
    if name in ("ordinal", "placeholders", "scores"):
        return {column: split_names([levels]) for column, levels in _pairs(name, value).items()}
    items = split_names(value)
    if name in NAME_LISTS:
        return items
    if name == "scale" and len(items) == 1 and "=" not in items[0]:
        return items[0]
    return _pairs(name, items)


def split_names(texts: Sequence[str]) -> list[str]:
    """As a CSV row, so that a name with a comma can be quoted."""
    return [item for row in csv.reader(texts, skipinitialspace=True) for item in row if item]


def _pairs(name: str, items: Sequence[str]) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise AamrtError(f"--{name} cannot be {item!r}. Write --{name} {_REPEATABLE[name]}.")
    return dict(item.split("=", 1) for item in items)


def _parse(name: str, value: Any) -> Any:
    """Text that is wrong stays text, for `Settings` to refuse."""
    if name in (*NAMES, "display_names"):
        return value
    if name in NAME_LISTS:
        return split_names([value]) if isinstance(value, str) else value
    if name == "scores" and isinstance(value, dict):
        return {score: _parse("features", columns) for score, columns in value.items()}
    if isinstance(value, dict):
        return {column: _parse(name, item) for column, item in value.items()}
    if isinstance(value, list):  # an ordinal's levels: if one is a word or a code, all are text
        levels = [_parse(name, level) for level in value]
        is_text = any(isinstance(level, str) for level in levels)
        # A number would lose the zeros of 007, and take the level 1.10 for 1.1.
        is_code = any(re.match("0[0-9]", str(text)) for text in value)
        is_respelled = str(levels).lower() != f"[{', '.join(map(str, value))}]".lower()
        return value if is_text or is_code or (is_respelled and name == "ordinal") else levels
    if isinstance(value, str):
        for convert in (int, float):
            with suppress(ValueError):
                return convert(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
