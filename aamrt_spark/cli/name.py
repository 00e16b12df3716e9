"""`aamrt name`: rename a model's clusters, or the columns that describe them."""

import re
from typing import Any

import click

from aamrt_spark.cli.files import read_clusters, write_text
from aamrt_spark.cli.replacing import check_out, overwrite_option
from aamrt_spark.cli.settings import given_settings, setting_options


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("pairs", metavar="[ID=NAME]...", nargs=-1)
@setting_options(["display_names"])
@click.option("--out", metavar="FILE", required=True, help="Receives the named model.")
@overwrite_option
def command(
    model_path: str, pairs: tuple[str, ...], out: str, overwrite: bool, **flags: Any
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
    check_out(out, "a model", overwrite)
    model = read_clusters(model_path).with_names(names)
    model = model.with_display_names(shown) if shown else model
    write_text(out, model.to_json())
    click.echo(model)
