"""`aamrt why`: the tests that put one row in its cluster, and what would move it."""

import click

from aamrt_spark.cli.clusters import cluster_of
from aamrt_spark.cli.files import Input, input_options, read_clusters, table_of
from aamrt_spark.cli.messages import idle_quiet_option
from aamrt_spark.sources.typed.needs import own_names


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--key", metavar="VALUE", help="The row's id, or in a log the customer's.")
@click.option("--on", metavar="COLUMN", help="Holds the key. By default, the one named as an id.")
@click.option("--to", metavar="ID|NAME", help="Give the least change that leads to this cluster.")
@input_options
@click.argument("pair", metavar="[COLUMN=VALUE]", required=False)
@idle_quiet_option
def command(
    model_path: str,
    data: Input,
    pair: str | None,
    *,
    key: str | None,
    on: str | None,
    to: str | None,
) -> None:
    """Say why a row is in its cluster, and what would move it.

    Name the row with --key, or as in customer_id=17850. A table of one row needs neither.
    """
    if pair is not None and key is not None:
        raise click.UsageError(f"Give either --key or {pair}, not both.")
    model = data.overriding(read_clusters(model_path))
    cluster = None if to is None else cluster_of(to, model._fit.named)
    source, key = data.open(model=model), key if pair is None else pair
    column, equals, value = (key or "").partition("=")
    if equals and on is None and (pair or own_names([column], source.names)):  # a key may hold =
        on, key = column, value
    table = data.events(source, model, is_labelled=True) or table_of(source)
    click.echo(model.why(table, key=key, on=on, to=cluster))
