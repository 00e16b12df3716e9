"""Ending on Ctrl-C or SIGTERM as on an error, so that drafts and temporary files are removed."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from aamrt_spark.io.session import stop_own_session

_CAUSES: dict[int, str] = {signal.SIGINT: "Aborted.", signal.SIGTERM: "Terminated."}
_SECONDS_TO_TIDY = 5


@contextmanager
def stopping_tidily() -> Iterator[None]:
    """Engines turn an interruption into errors of their own, so the signal itself is noted."""
    received: list[tuple[int, float]] = []

    def stop(number: int, _: object) -> None:
        # Supervisors signal a process and then its group, which must not cut the tidying short.
        if received and time.monotonic() < received[-1][1] + _SECONDS_TO_TIDY:
            return
        received.append((number, time.monotonic()))
        stop_own_session(_SECONDS_TO_TIDY)
        raise KeyboardInterrupt

    with ExitStack() as handlers:
        for number in _CAUSES if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                handlers.callback(signal.signal, number, signal.signal(number, stop))
        try:
            yield
        except BaseException as error:
            if not (received or isinstance(error, KeyboardInterrupt)):
                raise
            number = received[0][0] if received else signal.SIGINT
            click.echo(_CAUSES[number], err=True)
            raise SystemExit(128 + number) from None
