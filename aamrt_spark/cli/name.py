"""`aamrt name`: rename a model's clusters, or the columns that describe them."""

from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.cli.clusters import cluster_before
from aamrt_spark.cli.files import read_model
from aamrt_spark.cli.outputs import dialect_option, write_revised
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.cli.settings import given_settings, setting_options


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("pairs", metavar="[CLUSTER=NAME]...", nargs=-1)
@setting_options(["display_names"])
@click.option("--out", metavar="FILE|DIR", help="Receives the model. By default, MODEL is changed.")
@dialect_option
@overwrite_option
def command(
    model_path: str,
    pairs: tuple[str, ...],
    *,
    out: str | None,
    dialect: str | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Rename clusters, or give columns display names.

    CLUSTER is an id or a present name, as in 0=Savers "Big spenders=Gold".
    """
    shown = given_settings(flags).get("display_names")
    if not (pairs or shown):
        raise click.UsageError("Give a name, as in 0=Savers, or --display-names.")
    old = read_model(model_path)
    if out is None and not isinstance(old, Model):
        raise click.UsageError(
            f"{model_path} predicts. Give --out for its clusters, so that it stays."
        )
    model, names = old if isinstance(old, Model) else old.as_clusters(), dict[int, str]()
    for pair in pairs:
        cluster, name = cluster_before("=", pair, model._fit.named) if "=" in pair else (0, None)
        if not (name and name.strip()) or cluster in names:
            raise click.UsageError(f"Cannot use {pair!r}. Name each cluster once, as in 0=Savers.")
        names[cluster] = name
    model = model.with_names(names)
    model = model.with_display_names(shown) if shown else model
    out = model_path if out is None else out
    write_revised(old, model, path=model_path, out=out, dialect=dialect, overwrite=overwrite)
