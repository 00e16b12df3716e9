"""`aamrt show`: print a model's tree, sizes or importances."""

import click

from aamrt_spark.cli.files import read_model


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--details", is_flag=True, help="Add the method and how the columns were prepared.")
@click.option("--sizes", is_flag=True, help="Print the error at each size of tree instead.")
@click.option("--importance", is_flag=True, help="Print each feature's importance instead.")
def command(model_path: str, details: bool, sizes: bool, importance: bool) -> None:
    """Print a model's tree."""
    model = read_model(model_path)
    if sizes:
        click.echo(model.size_table.to_string(index=False))
    if importance:
        click.echo(model.importance.to_string(float_format="{:.1%}".format))
    if details or not (sizes or importance):
        click.echo(model.details() if details else model)
