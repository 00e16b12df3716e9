"""`aamrt prune`: change a saved model's size."""

import click

from aamrt_spark.cli.files import read_model, write_text
from aamrt_spark.cli.replacing import check_out, overwrite_option


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--out", metavar="FILE", required=True, help="Receives the smaller model.")
@click.option("--clusters", "--leaves", "size", metavar="N", type=int, help="The size to keep.")
@click.option("--alpha", metavar="X", type=float, help="Or a cost per leaf, as in `aamrt fit`.")
@overwrite_option
def command(
    model_path: str, out: str, size: int | None, alpha: float | None, overwrite: bool
) -> None:
    """Make a smaller model, without touching the data."""
    if (size is None) == (alpha is None):
        raise click.UsageError("Give either --clusters (or --leaves) or --alpha.")
    check_out(out, "a model", overwrite)
    model = read_model(model_path).prune(size, alpha=alpha)
    write_text(out, model.to_json())
    click.echo(model)
