"""`aamrt edit`: merge clusters, split them and move thresholds, in the order given."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.backends import backend_for
from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.outputs import Outputs, dialect_option, out_option
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.cli.report import examples_option

_FORMS = {
    "merge": (r"\s*[0-9]+\s*(,\s*[0-9]+\s*)*", "1,4"),
    "split": (r"([0-9]+)(?::(.+))?", "2 or 2:spend"),
    "move": (r"([0-9]+)=(.+)", "5=500"),
}
_ORDER = "aamrt.edits"


class _InOrder(click.Command):
    """Click gathers each option's values, and forgets how different options were interleaved."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = self.make_parser(ctx).parse_args(list(args))[2]
        ctx.meta[_ORDER] = [option.name for option in options if option.name in _FORMS]
        return super().parse_args(ctx, args)


@click.command(cls=_InOrder)
@click.argument("model_path", metavar="MODEL")
@click.option("--merge", metavar="ID,ID", multiple=True, help="Make these clusters one.")
@click.option("--split", metavar="ID[:COLUMN]", multiple=True, help="Divide this cluster in two.")
@click.option(
    "--move", metavar="NODE=VALUE", multiple=True, help="Set the threshold on this printed line."
)
@out_option
@overwrite_option
@dialect_option
@examples_option
@input_options
@quiet_option
def command(
    model_path: str,
    data: Input,
    *,
    out: str,
    overwrite: bool,
    dialect: str | None,
    examples: int,
    quiet: bool,
    **given: tuple[str, ...],
) -> None:
    """Change a model's clusters, and count them again on INPUT. Edits apply from left to right."""
    texts = {kind: iter(values) for kind, values in given.items()}
    edits = [_edit(kind, next(texts[kind])) for kind in click.get_current_context().meta[_ORDER]]
    if not edits:
        raise click.UsageError("Give at least one of --merge, --split and --move.")
    model, progress = read_clusters(model_path), progress_printer(quiet)
    outputs = Outputs(
        out, data, dialect=dialect, examples=examples, overwrite=overwrite, earlier=model
    )
    model = data.overriding(model)
    progress(f"reading {data.location}")
    source = data.open(model=model, progress=progress)
    customers = data.events(source, model)
    with customers.kept(model._fit.settings.get("cache")) if customers else nullcontext():
        table = customers or backend_for(source.for_model(model._fit, with_others=True))
        for edit in edits:
            model = edit(model, table)
            progress(model.changes[-1])
        outputs.write(model, source, table, progress)


def _edit(kind: str, text: str) -> Callable[[Model, Any], Model]:
    pattern, example = _FORMS[kind]
    if not (parts := re.fullmatch(pattern, text)):
        raise click.UsageError(f"Cannot use --{kind} {text!r}. Write it as in --{kind} {example}.")
    if kind == "merge":
        return lambda model, table: model.merge(list(map(int, text.split(","))), table)
    if kind == "split":
        return lambda model, table: model.split(int(parts[1]), table, on=parts[2])
    return lambda model, table: model.move_cut(int(parts[1]), parts[2], table)
