"""`aamrt edit`: merge clusters, split them and move thresholds, in the order given."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.backends import backend_for
from aamrt_spark.cli.clusters import Named, cluster_before, clusters_of
from aamrt_spark.cli.files import Input, input_options, read_clusters
from aamrt_spark.cli.messages import progress_printer, quiet_option
from aamrt_spark.cli.outputs import Outputs, dialect_option, out_option
from aamrt_spark.cli.replacing import overwrite_option
from aamrt_spark.cli.report import examples_option

_FORMS = {
    "merge": (".+,.+", "1,4"),
    "split": (".+", "2 or 2:spend"),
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
@click.option(
    "--merge", metavar="A,B", multiple=True, help="Make these clusters one, by id or name."
)
@click.option(
    "--split", metavar="ID|NAME[:COLUMN]", multiple=True, help="Divide this cluster in two."
)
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
    """Merge or split clusters, or move a cut, and count them again.

    Edits apply from left to right. A name is the one that the cluster has in MODEL.
    """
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
        known = model._fit.named  # an edit may suggest other names, which the user has not seen
        for edit in edits:
            named = {
                cluster: known.get(cluster, name) for cluster, name in model._fit.named.items()
            }
            model = edit(model, named, table)
            progress(model.changes[-1])
        outputs.write(model, source, table, progress)


def _edit(kind: str, text: str) -> Callable[[Model, Named, Any], Model]:
    pattern, example = _FORMS[kind]
    if not (parts := re.fullmatch(pattern, text)):
        raise click.UsageError(f"Cannot use --{kind} {text!r}. Write it as in --{kind} {example}.")

    def edited(model: Model, named: Named, table: Any) -> Model:
        if kind == "merge":
            return model.merge(clusters_of(text, named), table)
        if kind == "split":
            cluster, column = cluster_before(":", text, named)
            return model.split(cluster, table, on=column)
        return model.move_cut(int(parts[1]), parts[2], table)

    return edited
