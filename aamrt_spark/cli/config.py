"""The YAML file that `--config` names. Its keys are the settings and the options of reading."""

from dataclasses import fields
from itertools import chain
from typing import Any

import click

from aamrt_spark.cli.logs import LOG_KEYS
from aamrt_spark.io.documents import read_text
from aamrt_spark.io.location import Location, ReadOptions
from aamrt_spark.model.errors import AamrtError, suggestion
from aamrt_spark.settings import Settings

SETTING_KEYS = tuple(setting.name for setting in fields(Settings))
OPTION_KEYS = (
    *(option.name for option in fields(ReadOptions)),
    *LOG_KEYS,
    "table",
    "engine",
    "dialect",
)
_UNSET = ("", "~", "null")
_SETTINGS = "aamrt.settings"
_MAX_BYTES = 1 << 20
_MAX_DEPTH = 10


def read_config(path: str) -> dict[str, Any]:
    """Every value stays text, like a flag's, so that YAML cannot turn the level `no` into False."""
    import yaml

    text = read_text(Location(path), _MAX_BYTES, "a settings file")
    try:
        root = yaml.compose(text, yaml.BaseLoader)  # loading keeps only the last of a repeated key
        _check_extent(root, path)
        values = yaml.load(text, yaml.BaseLoader) or {}
    except RecursionError:
        raise _too_deep(path) from None
    except yaml.YAMLError as error:
        raise AamrtError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise AamrtError(f"{path} must hold lines of `key: value`, such as `n_clusters: 4`.")
    written = [key.value for key, _ in root.value] if root else []
    known = SETTING_KEYS + OPTION_KEYS
    for key in written:
        if key not in known:
            raise AamrtError(
                f"{path} has the unknown key {key!r}. Delete or correct its line. "
                f"{suggestion(key, known)}"
            )
        if written.count(key) > 1:
            raise AamrtError(f"{path} gives {key!r} twice. Keep one.")
    return {key: value for key, value in values.items() if value not in _UNSET}


def _check_extent(root: Any, path: str) -> None:
    """Aliases of aliases let a few lines stand for billions of values."""
    waiting, size = [(root, 0)] if root else [], 0
    while waiting:
        node, depth = waiting.pop()
        size += len(node.value)
        if depth > _MAX_DEPTH:
            raise _too_deep(path)
        if size > _MAX_BYTES:
            raise AamrtError(
                f"With its aliases written out, {path} is over {_MAX_BYTES >> 20} MB, the most "
                "that a settings file holds. Use fewer of them."
            )
        if node.id != "scalar":
            children = chain.from_iterable(node.value) if node.id == "mapping" else node.value
            waiting += [(child, depth + 1) for child in children]


def _too_deep(path: str) -> AamrtError:
    return AamrtError(
        f"{path} is nested more than {_MAX_DEPTH} deep. No setting needs more than a list for each "
        "column."
    )


def configured_settings() -> dict[str, Any]:
    return click.get_current_context().meta.get(_SETTINGS, {})


def _load(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    values = read_config(path) if path else {}
    ctx.meta[_SETTINGS] = {key: values[key] for key in SETTING_KEYS if key in values}
    ctx.default_map = {}
    for option in ctx.command.params:
        if option.name in OPTION_KEYS and option.name in values:
            value = values[option.name]
            items = value if option.multiple and isinstance(value, list) else [value]
            if not all(isinstance(item, str) for item in items):
                raise AamrtError(f"In {path}, {option.name} cannot be {value!r}: give one value.")
            ctx.default_map[option.name] = items if option.multiple else value


config_option = click.option(
    "--config",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="A YAML file of settings and reading options. Flags override it.",
)
