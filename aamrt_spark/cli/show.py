import click

from aamrt_spark.cli.files import read_model


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--sizes", is_flag=True, help="Print the error at each size of tree instead.")
def command(model_path: str, sizes: bool) -> None:
    """Print a model's tree."""
    model = read_model(model_path)
    click.echo(model.size_table.to_string(index=False) if sizes else model)
