"""A fit's folder: a model, its SQL and its report. They agree, and are replaced together.

A file is people's work if a fit could not make it again: a model with edits or given names, and
anything else that is not as this package wrote it.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from aamrt_spark.api import Model, Predictor, model_from_json
from aamrt_spark.io.documents import text_at, write_texts
from aamrt_spark.io.location import Location, warn
from aamrt_spark.io.writing.atomic import local_path, write_files
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.fit import Edits
from aamrt_spark.report.renaming import given_names
from aamrt_spark.report.stamp import is_report, is_unchanged_report
from aamrt_spark.report.words import in_prose
from aamrt_spark.sql import DIALECTS

MODEL_FILE, RULES_FILE, REPORT_FILE = "model.json", "rules.sql", "report.html"
AnyModel = Model | Predictor
SqlOptions = Mapping[str, Any]


class ModelFile:
    """What is at a place that a model is to be written to. It is read once."""

    def __init__(self, place: Location) -> None:
        self.place, self.text = place, text_at(place)

    @cached_property
    def model(self) -> AnyModel | None:
        with suppress(AamrtError):
            return model_from_json(self.text or "")
        return None

    def holds(self, model: AnyModel) -> bool:
        return self.model is not None and self.model.to_json() == model.to_json()

    def work(self, carried: Sequence[AnyModel], displayed: Collection[str] = ()) -> Iterator[str]:
        """A sentence, if replacing the file would lose someone's work.

        That of the models `carried` goes on in the new one, which has the columns `displayed`
        under other names.
        """
        if self.text is not None and self.model is None:
            yield f"{self.place} is not a model that this release can read."
        elif isinstance(self.model, Model) and not any(map(self.holds, carried)):
            fit = self.model._fit
            shown = set(map(str.casefold, fit.settings.get("display_names") or ()))
            kinds = {
                "edits": fit.edits != Edits(),
                "given names": given_names(fit),
                "display names": shown - set(map(str.casefold, displayed)),
            }
            if found := [kind for kind in kinds if kinds[kind]]:
                yield f"{self.place} is a model with {in_prose(found)}, which would be lost."


class Folder:
    """As it was when first asked about."""

    def __init__(self, place: Location) -> None:
        self.place = place
        self.files = [place.join(name) for name in (MODEL_FILE, RULES_FILE, REPORT_FILE)]

    @classmethod
    def around(cls, file: Location) -> "Folder | None":
        """The fit's folder of which this is one of the three files, if there is one."""
        text = file.path.as_posix() if file.path else file.text.rstrip("/")
        parent, slash, name = text.rpartition("/")
        if name not in (MODEL_FILE, RULES_FILE, REPORT_FILE):
            return None
        folder = cls(Location(parent + slash or "."))
        has_report = is_report(folder._report or "")
        return folder if (has_report and folder.saved.text) or folder._has_own_rules else None

    @cached_property
    def saved(self) -> ModelFile:
        return ModelFile(self.files[0])

    def work(self, carried: Sequence[AnyModel], displayed: Collection[str] = ()) -> list[str]:
        """A sentence for each file that is someone's work."""
        return [*self.saved.work(carried, displayed), *self.rules_work(), *self.report_work()]

    def rules_work(self) -> Iterator[str]:
        if self._rules is not None and not self._has_own_rules:
            yield f"{self.files[1]} is not the SQL that a fit writes for the model beside it."

    def report_work(self) -> Iterator[str]:
        if self._report is not None and not is_unchanged_report(self._report):
            yield f"{self.files[2]} is not a report as aamrt wrote it."

    def rules_for(self, model: AnyModel) -> str | None:
        """Another model's SQL, in the dialect and options of the folder's, if those are known."""
        if not self._has_own_rules:
            return None
        dialects: dict[str, str] = {}
        for options in self._sql_options():
            rules = _rules_of(model, options) or rules_sql(model, options["dialect"])
            dialects.setdefault(rules, options["dialect"])
        if len(dialects) > 1:
            names = list(dialects.values())
            warn(
                f"{self.files[1]} suited {in_prose(names)} alike, and the new rules are for "
                f"{names[0]}. For another engine, write them again with `aamrt sql`."
            )
        return next(iter(dialects))

    def renamed_report(self, model: AnyModel) -> str | None:
        """Its report, with the table's figures, if the model is the report's but for its names."""
        from aamrt_spark.report.page import renamed_report

        is_possible = isinstance(model, Model) and self._report
        return renamed_report(self._report or "", model._fit) if is_possible else None

    def write(self, model: AnyModel, rules: str, report: str) -> None:
        texts = list(zip(self.files, (model.to_json(), rules + "\n", report), strict=True))
        # A URI's files are written in turn. A model that is there is put at risk last.
        write_texts(dict(texts[::-1] if self.saved.text else texts))

    def _sql_options(self) -> Iterator[SqlOptions]:
        """Those by which the model gives the folder's SQL. Several dialects may write it alike."""
        if self._rules is None or (model := self.saved.model) is None:
            return
        for options in _rules_options(model):
            is_found = False
            for dialect in DIALECTS:
                if _is_same(_rules_of(model, own := {"dialect": dialect, **options}), self._rules):
                    is_found = True
                    yield own
            if is_found:
                return

    @cached_property
    def _has_own_rules(self) -> bool:
        return any(self._sql_options())

    @cached_property
    def _rules(self) -> str | None:
        return text_at(self.files[1])

    @cached_property
    def _report(self) -> str | None:
        return text_at(self.files[2])


def save_model(model: AnyModel, path: Path) -> None:
    """Saved as the model of a fit's folder, it brings the SQL and the report up to date."""
    path = local_path(path)
    if path.is_dir() and Folder.around(Location(str(path / MODEL_FILE))):
        path /= MODEL_FILE
    texts = {path: model.to_json()}
    folder = Folder.around(Location(str(path))) if path.name == MODEL_FILE else None
    if folder and not folder.saved.holds(model):
        if rules := folder.rules_for(model):
            texts[path.with_name(RULES_FILE)] = rules + "\n"
        if not any(folder.report_work()):
            texts[path.with_name(REPORT_FILE)] = folder.renamed_report(model) or model.to_html()
        for sentence in (*folder.rules_work(), *folder.report_work()):
            warn(f"{sentence} It was left as it is, and may not agree with the new model.")
    write_files(texts)


def rules_sql(model: AnyModel, dialect: str, form: str | None = None, **options: Any) -> str:
    """By default a bare expression, or the whole query where no table has its columns."""
    return model.to_sql(dialect, form=form or ("select" if model._fit.events else None), **options)


def _rules_options(model: AnyModel) -> Iterator[SqlOptions]:
    """The ways to write a folder's SQL, the usual ones first."""
    choices: dict[str, tuple[Any, ...]] = {"casts": (None, False)}
    if isinstance(model, Model):
        choices |= {"labels": (None, "names"), "comments": (None, True)}
    choices["exact_text"] = (None, True, False)
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def _rules_of(model: AnyModel, options: SqlOptions) -> str:
    """Empty where the dialect or the options cannot express the model."""
    with warnings.catch_warnings(), suppress(AamrtError):
        warnings.simplefilter("ignore", AamrtWarning)
        return rules_sql(model, **options)
    return ""


def _is_same(rules: str, stored: str) -> bool:
    """Spark and version control may change the ends of lines."""
    return bool(rules) and rules.splitlines() == stored.rstrip().splitlines()
