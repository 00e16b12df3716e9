"""Running this package's code in Python workers, which under Spark Connect may not have it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakSet
from zipfile import ZIP_DEFLATED, ZipFile

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from aamrt_spark.numeric.spark_tasks import BatchFunction

_PACKAGE = "aamrt_spark"
_supplied: WeakSet[Any] = WeakSet()  # sessions


def on_workers(table: DataFrame, task: BatchFunction, schema: StructType | str) -> DataFrame:
    session = table.sparkSession
    if ".connect." in type(session).__module__ and session not in _supplied:
        # A platform that refuses artifacts may well have the package installed. If it has not,
        # the task fails and names it.
        with suppress(Exception):
            _ship(session)
            _supplied.add(session)
    return table.mapInArrow(task, schema)


def _ship(session: Any) -> None:
    with TemporaryDirectory() as folder:
        # Not aamrt_spark.zip, which the user may have added.
        path = str(Path(folder, f"{_PACKAGE}_for_workers.zip"))
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            for name, source in _modules(files(_PACKAGE), _PACKAGE):
                archive.writestr(name, source)
        try:
            session.addArtifacts(path, pyfile=True)
        finally:
            if path in sys.path:  # the client puts it there
                sys.path.remove(path)


def _modules(folder: Any, name: str) -> Iterator[tuple[str, bytes]]:
    """`folder` may itself be in a zip."""
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _modules(entry, f"{name}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{name}/{entry.name}", entry.read_bytes()
