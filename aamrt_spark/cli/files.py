"""What the commands share: reading a model, writing a file and opening INPUT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial, wraps
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from aamrt_spark import Model, Predictor
from aamrt_spark.api import model_from_json
from aamrt_spark.api.events import events_for, is_log
from aamrt_spark.api.folder import MODEL_FILE
from aamrt_spark.backends.database.address import parse_address
from aamrt_spark.backends.database.visits import one_snapshot
from aamrt_spark.cli.config import config_option
from aamrt_spark.cli.logs import LOG_KEYS, LOG_OPTIONS, flag_of
from aamrt_spark.cli.settings import split_names
from aamrt_spark.events.table import EventTable
from aamrt_spark.io.documents import read_text, write_texts
from aamrt_spark.io.location import FORMATS, MISSING_WORDS, Location, ReadOptions
from aamrt_spark.model.errors import AamrtError, listing
from aamrt_spark.model.remembering import with_reading
from aamrt_spark.sources.opening import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    ENGINES,
    checked_delimiter,
    checked_encoding,
    open_file,
)
from aamrt_spark.sources.stored.database import DatabaseSource
from aamrt_spark.sources.stored.file import FileSource
from aamrt_spark.sources.typed.needs import own_names
from aamrt_spark.sql.options import LABELS
from aamrt_spark.stats.steps import Progress, silently

AnySource = FileSource | DatabaseSource
AnyModel = TypeVar("AnyModel", bound=Model | Predictor)


def model_location(path: str) -> Location:
    """MODEL is the model's file, or the folder that `aamrt fit` wrote."""
    location = Location(path)
    inside = location.join(MODEL_FILE)
    if inside.path is None:
        return location if path.rstrip("/").endswith(".json") else inside
    return inside if inside.path.exists() else location


def read_model(path: str) -> Model | Predictor:
    text = read_text(model_location(path))
    try:
        return model_from_json(text)
    except AamrtError as error:
        raise AamrtError(f"{path}: {error}") from error


def read_clusters(path: str) -> Model:
    """A regression tree's leaves serve as clusters."""
    model = read_model(path)
    return model if isinstance(model, Model) else model.as_clusters()


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """What `label` and `sql` add to a table. Each is None when not given."""
    for option in reversed(_OUTPUT_OPTIONS):
        command = option(command)
    return command


_OUTPUT_OPTIONS = (
    click.option("--column", metavar="NAME", help="By default, cluster or prediction."),
    click.option(
        "--labels", type=click.Choice(LABELS), help="How clusters appear; by default ids."
    ),
    click.option("--target", metavar="COLUMN", help="Predict only this one of several targets."),
    click.option("--probabilities", is_flag=True, default=None, help="Add a column per class."),
    click.option(
        "--as-clusters", is_flag=True, help="Give a regression tree's leaves as clusters."
    ),
)


def write_text(path: str, text: str) -> None:
    """Write atomically to a local path, or through Spark to a URI."""
    write_texts({Location(path): text})


@dataclass(frozen=True)
class Input:
    """INPUT with its options, not yet read."""

    location: Location
    options: ReadOptions
    engine: str | None
    table: str | None = None
    """Its name in the database, if the location is one."""
    log: Mapping[str, Any] = field(default_factory=dict)
    """The keywords of `from_events` that were given."""

    @property
    def dialect(self) -> str:
        return parse_address(self.location.text).dialect if self.table else "spark"

    def overriding(self, model: AnyModel) -> AnyModel:
        """The model, with its missing words as --missing and --not-missing change them."""
        if self.table:
            return model
        reading = model._fit.reading
        options = replace(reading.options, missing=self.options.after(reading.options).missing)
        return type(model)(with_reading(model._fit, replace(reading, options=options)))

    def open(
        self,
        *outputs: Location,
        model: Model | Predictor | None = None,
        progress: Progress = silently,
    ) -> AnySource:
        fit = model._fit if model else None
        if self.log and not (fit and fit.events):
            if lacking := [flag_of(key) for key in ("entity", "time") if key not in self.log]:
                raise AamrtError(
                    f"{flag_of(next(iter(self.log)))} is for a log of events. Name the log's "
                    f"columns with {' and '.join(lacking)} too."
                )
            fit = None  # how its table was read says nothing of a log
        if self.table:
            return DatabaseSource(self.location, self.table)
        return open_file(
            self.location, self.options, fit, *outputs, engine=self.engine, progress=progress
        )

    def events(
        self, source: AnySource, model: Model | Predictor | None, is_labelled: bool = False
    ) -> EventTable | None:
        """A row per entity, if the flags or the model say that the source is a log."""
        # One --config serves a fit and its labelling, which holds no days back.
        keywords = {k: v for k, v in self.log.items() if not (is_labelled and k == "horizon_days")}
        fit = model._fit if model else None
        if keywords or is_log(source.names, fit):
            return events_for(table_of(source), fit, is_labelled=is_labelled, **keywords)
        if fit and fit.events and not own_names(fit.events.features, source.names):
            fitted = listing(feature.name for feature in fit.events.columns)
            raise AamrtError(
                f"The model was fitted on a log with {fitted}, and this table has "
                f"{listing(source.names)}. If it is a log too, name its columns with --entity, "
                "--time and the others."
            )
        return None

    def as_table(self, model: Model | Predictor | None = None) -> Any:
        """What any call of a model, or any fit, takes as its table."""
        source = self.open(model=model)
        return self.events(source, model) or table_of(source)

    def refuse_overlap(self, output: Location) -> None:
        if output.is_database:
            raise AamrtError(
                "--out cannot be a database's URL. To label a table where it is, give the URL as "
                "INPUT, and --out view:NAME or --out table:NAME."
            )
        if any(output.overlaps(place) for place in (self.location, *self._database_files())):
            raise AamrtError(
                f"Writing {output} would change the input {self.location}. Choose another --out."
            )

    def _database_files(self) -> list[Location]:
        address = parse_address(self.location.text) if self.table else None
        return [Location(str(address.database))] if address and address.is_embedded else []


def table_of(source: AnySource) -> Any:
    """As the Python API takes it."""
    return source.stored if isinstance(source, DatabaseSource) else source


def input_options(command: Callable[..., None], required: bool = True) -> Callable[..., None]:
    """Add INPUT, --config and the options of reading, passed on as `data: Input`."""

    @wraps(command)
    def with_input(input: str | None, table: str | None, engine: str | None, **others: Any) -> None:
        reading = {option.name: others.pop(option.name) for option in fields(ReadOptions)}
        others["amount"] = split_names(others["amount"])
        log = {key: value for key in LOG_KEYS if (value := others.pop(key))}
        if input is None:
            for name, flag in _given_flags().items():
                if name in (*reading, *LOG_KEYS, "table", "engine"):
                    raise click.UsageError(f"{flag} is for reading INPUT. Give one.")
            return command(data=None, **others)
        location = Location(input)
        table = _table_in_database(location, table, engine)
        with one_snapshot():  # opening, the work and its report share one login
            return command(
                data=Input(location, ReadOptions(**reading), engine, table, log), **others
            )

    for option in reversed([click.argument("input", required=required), *_INPUT_OPTIONS]):
        with_input = option(with_input)
    return with_input


optional_input_options = partial(input_options, required=False)


def _given_flags() -> dict[str | None, str]:
    """Those on the command line, by their parameters' names."""
    ctx = click.get_current_context()
    return {
        option.name: "/".join([*option.opts, *option.secondary_opts])
        for option in ctx.command.params
        if ctx.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
    }


def _table_in_database(location: Location, table: str | None, engine: str | None) -> str | None:
    """One --config may serve both files and a database, so only a flag can be out of place."""
    flags = _given_flags()
    if not location.is_database:
        if "table" in flags:
            raise AamrtError(
                "--table goes with a database's URL as INPUT, such as postgresql://host/shop or "
                "sqlite:///shop.db. For a table of Spark's, give INPUT as table:NAME."
            )
        return None
    if not table:
        raise AamrtError(f"{location} is a database. Name a table or view in it with --table.")
    if engine == "spark":
        raise AamrtError(
            f"{location} runs the queries itself. Leave out --engine spark and spark-submit."
        )
    for name in (option.name for option in fields(ReadOptions)):
        if name in flags:
            raise AamrtError(f"{flags[name]} is for reading a file, not a database. Leave it out.")
    return table


def _checked(check: Callable[[str], str]) -> Callable[..., str | None]:
    def callback(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
        try:
            return None if text is None else check(text)
        except AamrtError as error:
            raise click.BadParameter(str(error)) from None

    return callback


_INPUT_OPTIONS = (
    click.option(
        "--table", metavar="NAME", help="The table or view, if INPUT is a database's URL."
    ),
    config_option,
    click.option(
        "--engine",
        type=click.Choice(ENGINES),
        help="By default, Spark only for a URI or a table.",
    ),
    click.option("--format", type=click.Choice(FORMATS), help="By default, from INPUT's name."),
    click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_checked(checked_delimiter),
        help="By default, found from the file.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        callback=_checked(checked_encoding),
        help="The encoding of a CSV file. By default, utf-8.",
    ),
    click.option(
        "--quotes/--no-quotes", default=None, help="With --no-quotes, they are ordinary text."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
    click.option(
        "--skip",
        metavar="N",
        type=click.IntRange(0),
        help="Rows above the header. A text file's empty lines do not count.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option(
        "--missing",
        metavar="WORD",
        multiple=True,
        help=f"A word, number or date for a missing value, beside {', '.join(MISSING_WORDS)}.",
    ),
    click.option(
        "--not-missing", metavar="WORD", multiple=True, help="One of those that is a real value."
    ),
    click.option("--decimal", type=click.Choice(DECIMAL_MARKS), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2024."),
    *LOG_OPTIONS,
)
