"""The folder that a fit or an edit writes: the model, its SQL and its report."""

from typing import Any

import click

from aamrt_spark import DatabaseTable, Model, Predictor
from aamrt_spark.api import model_of
from aamrt_spark.cli.documents import check_writable, write_texts
from aamrt_spark.cli.files import MODEL_FILE, AnySource, Input
from aamrt_spark.io.location import Location, warn
from aamrt_spark.model.remembering import with_reading
from aamrt_spark.model.tree import features_of
from aamrt_spark.sql import DIALECTS
from aamrt_spark.sql.casts import cast_notes
from aamrt_spark.stats.steps import Progress

out_option = click.option(
    "--out", metavar="DIR", required=True, help="Receives model.json, rules.sql and report.html."
)
dialect_option = click.option(
    "--dialect",
    type=click.Choice(DIALECTS, case_sensitive=False),
    help="The dialect of rules.sql. By default, that of INPUT's database, or spark.",
)


class Outputs:
    """Checked before any work is done."""

    def __init__(self, folder: str, data: Input, dialect: str | None, examples: int) -> None:
        self._files = [Location(folder).join(n) for n in (MODEL_FILE, "rules.sql", "report.html")]
        self._dialect, self._examples = dialect or data.dialect, examples
        for file in self._files:
            data.refuse_overlap(file)
            check_writable(file)

    def write(
        self, model: Model | Predictor, source: AnySource, table: Any, progress: Progress
    ) -> None:
        fit = with_reading(model._fit, source.reading)
        model = model_of(fit)
        for note in cast_notes(features_of(fit.trees), fit.reading):
            warn(note)
        progress("writing the report")
        report = (
            model.to_html(table, examples=self._examples)
            if isinstance(model, Model)
            else model.to_html()
        )
        is_loose = isinstance(table, DatabaseTable) and table._may_have_loose_text()
        rules = model.to_sql(self._dialect, exact_text=is_loose or None)
        texts = model.to_json(), rules + "\n", report
        write_texts(dict(zip(self._files, texts, strict=True)))
        progress(f"wrote {', '.join(map(str, self._files))}")
        click.echo(model)  # last, so that a closed pipe cannot cost the model
