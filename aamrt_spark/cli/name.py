"""`aamrt name`: rename a model's clusters, or the columns that describe them."""

import re
from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.cli.files import read_model
from aamrt_spark.cli.outputs import dialect_option, model_out_option, write_revised
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.cli.settings import given_settings, setting_options


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("pairs", metavar="[ID=NAME]...", nargs=-1)
@setting_options(["display_names"])
@model_out_option
@dialect_option
@overwrite_option
def command(
    model_path: str,
    pairs: tuple[str, ...],
    *,
    out: str,
    dialect: str | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Name clusters, for `--labels names`, or give columns display names."""
    shown = given_settings(flags).get("display_names")
    if not (pairs or shown):
        raise click.UsageError("Give a name, as in 0=Savers, or --display-names.")
    names: dict[int, str] = {}
    for pair in pairs:
        parts = re.fullmatch("([0-9]+)=(.+)", pair)
        if parts is None or int(parts[1]) in names:
            raise click.UsageError(f"Cannot use {pair!r}. Name each cluster once, as in 0=Savers.")
        names[int(parts[1])] = parts[2]
    old = read_model(model_path)
    model = (old if isinstance(old, Model) else old.as_clusters()).with_names(names)
    model = model.with_display_names(shown) if shown else model
    write_revised(old, model, path=model_path, out=out, dialect=dialect, overwrite=overwrite)
