"""`aamrt sql`: export a model as SQL."""

from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.api.folder import rules_sql
from aamrt_spark.cli.clusters import cluster_of
from aamrt_spark.cli.files import (
    model_location,
    output_options,
    read_clusters,
    read_model,
    write_text,
)
from aamrt_spark.cli.logs import DAY
from aamrt_spark.cli.replacing import check_out, overwrite_option
from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.sql import DIALECTS
from aamrt_spark.sql.options import FORMS, NAME_CASES, Options


def _renames(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        old, _equals, new = pair.rpartition("=")
        if not old or not new or old in renames:
            raise click.BadParameter(f"Cannot use {pair!r}. Rename each column once: age=age_years")
        renames[old] = new
    return renames


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--dialect",
    type=click.Choice(DIALECTS, case_sensitive=False),
    metavar="NAME",
    required=True,
    help=f"One of {', '.join(DIALECTS)}.",
)
@click.option(
    "--form",
    type=click.Choice(FORMS),
    help="By default `case`, or `select` for a model of a log. `where` picks one cluster's rows. "
    "`check` returns no rows if an engine labels correctly.",
)
@click.option("--table", metavar="NAME", help="The table to label.")
@click.option("--as-of", type=DAY, help="For a model of a log. By default, the current date.")
@click.option("--view", metavar="NAME", help="The name of the view or dbt model.")
@click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    callback=lambda _, __, names: names or None,
    help="A column to select beside the label, in place of all. Repeat it for others.",
)
@click.option("--cluster", metavar="ID|NAME", help="The cluster or class for --form where.")
@output_options
@click.option(
    "--rename",
    metavar="OLD=NEW",
    multiple=True,
    callback=_renames,
    help="The table calls the model's column OLD by the name NEW.",
)
@click.option("--qualifier", metavar="NAME", help="A table or alias to put before each column.")
@click.option(
    "--name-case",
    type=click.Choice(NAME_CASES),
    default=Options.name_case,
    show_default=True,
    help="The letter case of names in the engine's catalogue.",
)
@click.option(
    "--exact-text/--no-exact-text",
    default=None,
    help="Override the columns' collation. By default, on mysql, redshift and sqlserver.",
)
@click.option(
    "--casts/--no-casts",
    default=Options.casts,
    help="Cast what the fitted file spelled as text, such as $5. Not needed on a typed table.",
)
@click.option("--comments", is_flag=True, help="Add each rule's share of the fitted rows.")
@click.option("--out", metavar="FILE", help="Receives the SQL, in place of standard output.")
@overwrite_option
def command(
    model_path: str,
    dialect: str,
    cluster: str | None,
    *,
    out: str | None,
    overwrite: bool,
    as_clusters: bool,
    **options: Any,
) -> None:
    """Write a model's rules as SQL."""
    if out is not None and Location(out).overlaps(model_location(model_path)):
        raise AamrtError(f"Writing {out} would replace the model. Choose another --out.")
    if out is not None:
        check_out(out, "SQL", overwrite, read_model(model_path))
    model = read_clusters(model_path) if as_clusters else read_model(model_path)
    is_id = isinstance(model, Model) and str(cluster) in map(str, model.cluster_ids)
    chosen = cluster_of(str(cluster), model._fit.named) if is_id else cluster
    text = rules_sql(model, dialect, cluster=chosen, **options) + "\n"
    if out is None:
        # As bytes, so that neither the locale nor line-ending conversion changes a value.
        click.echo(text.encode(), nl=False)
    else:
        write_text(out, text)
