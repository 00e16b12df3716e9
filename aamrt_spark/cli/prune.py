"""`aamrt prune`: change a saved model's size."""

from collections.abc import Iterator

import click

from aamrt_spark.cli.files import read_model
from aamrt_spark.cli.outputs import dialect_option, model_out_option, write_revised
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.model.errors import listing
from aamrt_spark.model.fit import Fit
from aamrt_spark.report.renaming import given_names


@click.command()
@click.argument("model_path", metavar="MODEL")
@model_out_option
@click.option("--clusters", "--leaves", "size", metavar="N", type=int, help="The size to keep.")
@click.option("--alpha", metavar="X", type=float, help="Or a cost per leaf, as in `aamrt fit`.")
@dialect_option
@overwrite_option
def command(
    model_path: str,
    *,
    out: str,
    size: int | None,
    alpha: float | None,
    dialect: str | None,
    overwrite: bool,
) -> None:
    """Make a smaller model, without touching the data."""
    if (size is None) == (alpha is None):
        raise click.UsageError("Give either --clusters (or --leaves) or --alpha.")
    old = read_model(model_path)
    new = old.prune(size, alpha=alpha)
    lost = list(_lost(old._fit, new._fit))
    write_revised(
        old, new, path=model_path, out=out, dialect=dialect, overwrite=overwrite, lost=lost
    )


def _lost(old: Fit, new: Fit) -> Iterator[str]:
    if names := [name for name in given_names(old).values() if name not in new.names]:
        yield f"the given name{'s' if names[1:] else ''} {listing(names)}"
    if new.edits != old.edits:
        yield "some edits"
