"""`aamrt name`: rename a model's clusters."""

import re

import click

from aamrt_spark.cli.files import read_clusters, write_text


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("pairs", metavar="ID=NAME...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", required=True, help="Receives the named model.")
def command(model_path: str, pairs: tuple[str, ...], out: str) -> None:
    """Name clusters, for `--labels names`."""
    names: dict[int, str] = {}
    for pair in pairs:
        parts = re.fullmatch("([0-9]+)=(.+)", pair)
        if parts is None or int(parts[1]) in names:
            raise click.UsageError(f"Cannot use {pair!r}. Name each cluster once, as in 0=Savers.")
        names[int(parts[1])] = parts[2]
    model = read_clusters(model_path).with_names(names)
    write_text(out, model.to_json())
    click.echo(model)
