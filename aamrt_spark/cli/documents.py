"""Small text files, on this machine's disk or, given a URI, wherever Spark reaches."""

import os
from collections.abc import Mapping

from aamrt_spark.io.location import Location
from aamrt_spark.io.model_file import MODEL_NOUN, check_size, read_at_most, read_model_file
from aamrt_spark.io.remote_files import remote_size
from aamrt_spark.io.session import spark_session
from aamrt_spark.io.writing.atomic import write_files
from aamrt_spark.model.document import MAX_BYTES
from aamrt_spark.model.errors import AamrtError


def read_text(location: Location, most: int = MAX_BYTES, noun: str = MODEL_NOUN) -> str:
    """By default, that of a model."""
    _refuse_table(location)
    if location.path is None:
        session = spark_session()
        from aamrt_spark.io import spark

        check_size(location, remote_size(session, location), most, noun)
        return spark.read_text(session, location)
    files = location.files()  # a folder, if Spark wrote it
    if len(files) != 1:
        raise AamrtError(f"There is no file at {location}.")
    file = files[0]
    data = read_model_file(file) if noun == MODEL_NOUN else read_at_most(file, most, noun)
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise AamrtError(f"{location} is not UTF-8 text. Is it the right file?") from None


def check_writable(location: Location) -> None:
    """Fail before the work rather than after it."""
    _refuse_table(location)
    if location.path is None:
        return
    folder = next(parent for parent in location.path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AamrtError(f"Cannot write {location}: {folder} is not a folder open to you.")
    if location.path.is_dir():
        raise AamrtError(f"Cannot write {location}: it is a folder. Name a file.")


def write_texts(texts: Mapping[Location, str]) -> None:
    """No local file is replaced until all have been written."""
    for location in texts:
        check_writable(location)
    for location, text in texts.items():
        if location.path is None:
            session = spark_session()
            from aamrt_spark.io import spark

            spark.write_text(session, location, text)
    write_files(
        {place.path.resolve(): text for place, text in texts.items() if place.path is not None}
    )


def _refuse_table(location: Location) -> None:
    if location.is_database:
        raise AamrtError(f"{location} names a database, but a path or a URI is needed here.")
    if location.table is not None:
        raise AamrtError(f"{location} names a table, but a path or a URI is needed here.")
