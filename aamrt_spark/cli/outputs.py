"""Writing a model from a command: to a fit's folder, with its SQL and report, or to a file."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

from aamrt_spark import Model
from aamrt_spark.api import model_of
from aamrt_spark.api.folder import MODEL_FILE, AnyModel, Folder, ModelFile, rules_sql
from aamrt_spark.cli.files import AnySource, Input, model_location
from aamrt_spark.cli.replacing import refuse_losing
from aamrt_spark.evaluate.riding import Rider
from aamrt_spark.io.documents import check_writable, text_at, write_texts
from aamrt_spark.io.location import Location, warn
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.model.remembering import with_reading
from aamrt_spark.model.tree import features_of
from aamrt_spark.sources.stored.database import DatabaseSource
from aamrt_spark.sql import DIALECTS
from aamrt_spark.sql.casts import cast_notes
from aamrt_spark.stats.steps import Progress

out_option = click.option(
    "--out", metavar="DIR", required=True, help="Receives model.json, rules.sql and report.html."
)
model_out_option = click.option(
    "--out",
    metavar="FILE|DIR",
    required=True,
    help="Receives the model. A fit's folder, or a new one, gets rules.sql and report.html too.",
)
dialect_option = click.option(
    "--dialect",
    type=click.Choice(DIALECTS, case_sensitive=False),
    help="That of rules.sql. By default, INPUT's database's, or the one that it had, or spark.",
)


class Outputs:
    """The folder of a fit or an edit, which is checked before any work is done.

    The new model follows on from `earlier`, and has the columns `displayed` under other names.
    """

    def __init__(
        self,
        out: str,
        data: Input,
        *,
        dialect: str | None,
        examples: int,
        overwrite: bool,
        earlier: AnyModel | None,
        displayed: Collection[str] = (),
    ) -> None:
        self._place, self._data, self._dialect, self._examples = (
            Location(out),
            data,
            dialect,
            examples,
        )
        self._overwrite, self._displayed = overwrite, displayed
        self._carried = [earlier] if earlier else []
        for file in Folder(self._place).files:
            data.refuse_overlap(file)
        self._checked()

    def write(
        self,
        model: AnyModel,
        source: AnySource,
        table: Any,
        progress: Progress,
        rider: Rider | None = None,
    ) -> None:
        if not model._fit.events:  # which remembers how its log was read
            fit = with_reading(model._fit, source.reading)
            model = model_of(fit)
            for note in cast_notes(features_of(fit.trees), fit.reading):
                warn(note)
        progress("writing the report")
        report = (
            model._report(table, self._examples, None, rider)
            if isinstance(model, Model)
            else model.to_html()
        )
        folder = self._checked()  # again, since a fit may take hours
        is_loose = isinstance(source, DatabaseSource) and source.stored._may_have_loose_text()
        # Where a model follows on from the folder's, so does its SQL.
        is_open = not (self._dialect or self._data.table)
        own = is_open and any(map(folder.saved.holds, self._carried)) and folder.rules_for(model)
        dialect = self._dialect or self._data.dialect
        rules = own or rules_sql(model, dialect, exact_text=is_loose or None)
        folder.write(model, rules, report)
        progress(f"wrote {', '.join(map(str, folder.files))}")
        click.echo(model)  # last, so that a closed pipe cannot cost the model

    def _checked(self) -> Folder:
        folder = _writable(Folder(self._place))
        if not self._overwrite:
            work = folder.work(self._carried, self._displayed)
            is_model = folder.saved.model and any(folder.saved.work(self._carried, self._displayed))
            refuse_losing(
                work,
                f"To follow on from it, refit with --previous {self._place}." if is_model else "",
            )
        return folder


def write_revised(
    old: AnyModel,
    new: AnyModel,
    *,
    path: str,
    out: str,
    dialect: str | None,
    overwrite: bool,
    lost: Sequence[str] = (),
) -> None:
    """Write what was made, without a table, of the model at `path`. It lacks what is `lost`."""
    place = Location(out)
    folder = _folder_meant(place)
    if folder is None:
        if dialect:
            raise AamrtError(f"--dialect is for a folder's rules.sql, and {place} is one file.")
        check_writable(place)
    saved = _writable(folder).saved if folder else ModelFile(place)
    if not overwrite:
        displayed = new._fit.settings.get("display_names") or ()
        work = [*(folder or saved).work([old, new], displayed)]
        if lost and saved.place.overlaps(model_location(path)):
            work.append(f"{saved.place} would lose {' and '.join(lost)}.")
        refuse_losing(work)
    if folder is None:
        write_texts({place: new.to_json()})
    else:
        known = list(filter(None, (folder, Folder.around(model_location(path)))))
        report = next(filter(None, (each.renamed_report(new) for each in known)), None)
        folder.write(new, _rules(new, dialect, known), report or new.to_html())
        advice = "" if report else " To add a table's figures, use `aamrt report`."
        click.echo(f"Wrote {', '.join(map(str, folder.files))}.{advice}", err=True)
    if lost:
        warn(f"The new model does not have {' or '.join(lost)}.")
    click.echo(new)


def _rules(model: AnyModel, dialect: str | None, folders: Sequence[Folder]) -> str:
    """Unless a dialect is given, as the first of the folders that has its own had them."""
    for folder in () if dialect else folders:
        if rules := folder.rules_for(model):
            return rules
    return rules_sql(model, dialect or "spark")


def _folder_meant(place: Location) -> Folder | None:
    """A name with no suffix is a folder's, unless a file has it."""
    path = place.path
    if path and path.name == MODEL_FILE and not path.parent.exists():
        return Folder(Location(str(path.parent)))
    if Path(place.text).name == MODEL_FILE:
        return Folder.around(place)
    if path is not None and path.exists():
        return Folder(place) if path.is_dir() else None
    is_folder = place.text.endswith("/") or not place.suffixes
    if not is_folder and path is None and place.suffixes[-1] != "json":
        is_folder = text_at(place.join(MODEL_FILE)) is not None
    return Folder(place) if is_folder else None


def _writable(folder: Folder) -> Folder:
    for file in folder.files:
        check_writable(file)
    return folder
