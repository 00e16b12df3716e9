"""The SparkSession of the command line, and what Spark's errors mean."""

import os
import re
import signal
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from aamrt_spark.io.csv.file import OPEN_QUOTE
from aamrt_spark.model.errors import AamrtError

_started: list[Any] = []


def spark_session() -> Any:
    """The running session, untouched; otherwise a new one, as spark-submit configured it."""
    if find_spec("pyspark") is None:
        raise AamrtError("This needs Spark. Install the `spark` extra, or use spark-submit.")
    from pyspark.sql import SparkSession

    if session := SparkSession.getActiveSession():
        return session
    builder = SparkSession.builder
    if not {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"} & set(os.environ):  # nobody configured it
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.appName("aamrt").config("spark.ui.showConsoleProgress", "false")
        builder = builder.config("spark.log.level", "OFF")
    on_interrupt = signal.getsignal(signal.SIGINT)
    _started[:] = [builder.getOrCreate()]
    if signal.getsignal(signal.SIGINT) is not on_interrupt:  # PySpark puts in its own
        signal.signal(signal.SIGINT, on_interrupt)
    return _started[0]


def stop_own_session(seconds: float) -> None:
    """Its tasks would go on writing into a folder that is being removed."""

    def stop() -> None:
        with suppress(Exception):  # the JVM may have had the signal too
            _started.pop().stop()

    if _started:  # on another thread, since this one may be in the middle of a call to the JVM
        stopper = threading.Thread(target=stop, daemon=True)
        stopper.start()
        stopper.join(seconds)


def is_from_spark(error: BaseException) -> bool:
    return type(error).__module__.startswith(("pyspark.", "py4j."))


def spark_failure(error: BaseException) -> str | None:
    """The cause of an error that Spark raised, without the JVM's stack; None for other errors."""
    if not is_from_spark(error):
        return None
    text = str(error).split("\nJVM stacktrace")[0].strip()
    causes = re.findall(r"^(?:Caused by)?: (?:[\w.$]+: )?(.+)|^\w[\w.]*Error: (.+)", text, re.M)
    cause = "".join(causes[-1]) if causes else text.splitlines()[0]
    if "JAVA_GATEWAY_EXITED" in cause:
        return "Spark did not start. Install Java 17 or 21, and set JAVA_HOME."
    if "Cannot parse CSV input" in str(error):
        return f"Cannot read the input as csv: {OPEN_QUOTE}. --engine local names its line."
    if re.match(r"\[(PATH|TABLE_OR_VIEW)_ALREADY_EXISTS]", cause):
        return (
            re.sub(r"^\S+ |(?<=already exists).*", "", cause) + ". Pass --overwrite to replace it."
        )
    return re.sub(r"^\[USER_RAISED_EXCEPTION\] | SQLSTATE: .*", "", cause)
