"""What the command line says on standard error: progress, warnings and plain errors."""

import logging
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from aamrt_spark.backends.database.address import without_secrets
from aamrt_spark.cli.shortages import shortage
from aamrt_spark.cli.stopping import stopping_tidily
from aamrt_spark.io.session import spark_failure
from aamrt_spark.model.errors import AamrtError, AamrtWarning

_URL = re.compile(r"(?:jdbc:)?[\w+]+:/.*", re.DOTALL)
_URLS = "aamrt.urls"
_KEYWORD = re.compile(r"`(\w+)(?:='?([^`']*)'?)?`")


class ExplainingGroup(click.Group):
    """Shows a user's mistake as one message. A fault of ours keeps its traceback."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_URLS] = [found[0] for word in args if (found := _URL.search(word))]
        with _hiding_secrets(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with stopping_tidily(), _hiding_secrets(ctx):
            return self._explained(ctx)

    def _explained(self, ctx: click.Context) -> Any:
        # PySpark 4 logs an error, with the JVM's stack, as well as raising it.
        ctx.call_on_close(partial(logging.disable, logging.root.manager.disable))
        logging.disable(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("default", AamrtWarning)
            warnings.showwarning = partial(self._show_warning, ctx)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly, as `aamrt show | head` expects
            except Exception as error:
                if isinstance(error, AamrtError):
                    error.args = (self._naming_flags(ctx, str(error)),)
                if message := shortage(error) or _explanation(error):
                    raise click.ClickException(message) from error
                raise

    def _show_warning(self, ctx: click.Context, message: Warning | str, *_: Any, **__: Any) -> None:
        click.echo(f"Warning: {self._naming_flags(ctx, str(message))}", err=True)

    def _naming_flags(self, ctx: click.Context, message: str) -> str:
        """With the command's flags for the keywords that the Python API writes in backticks."""
        command = self.commands.get(ctx.invoked_subcommand or "", self)
        flags = {p.name: p.opts[0] for p in command.params if isinstance(p, click.Option)}

        def as_flag(found: re.Match[str]) -> str:
            return f"{flags[found[1]]} {found[2] or ''}".rstrip() if found[1] in flags else found[0]

        return _KEYWORD.sub(as_flag, message)


def _explanation(error: Exception) -> str | None:
    if isinstance(error, AamrtError | OSError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f"This needs the Python module {error.name!r}. Install it and run again."
    return spark_failure(error)


@contextmanager
def _hiding_secrets(ctx: click.Context) -> Iterator[None]:
    """Click repeats an argument that it cannot place, and so do some of our messages."""
    try:
        yield
    except click.ClickException as error:
        message = shown = error.format_message()
        for url in ctx.meta.get(_URLS, ()):
            for spelling in (url, repr(url)[1:-1]):
                shown = shown.replace(spelling, without_secrets(url))
        if shown == message:
            raise
        if isinstance(error, click.UsageError):
            raise click.UsageError(shown, error.ctx) from None
        raise click.ClickException(shown) from None


def progress_printer(quiet: bool) -> Callable[[str], None]:
    start = time.monotonic()

    def report(step: str) -> None:
        if not quiet:
            click.echo(f"[{time.monotonic() - start:5.1f} s] {step}", err=True)

    return report


quiet_option = click.option("--quiet", "-q", is_flag=True, help="Do not report progress.")
# So that a script can pass it to every command that reads a table.
idle_quiet_option = click.option(
    "--quiet", "-q", is_flag=True, expose_value=False, help="No effect: there is no progress."
)
