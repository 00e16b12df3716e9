"""Small text files, on this machine's disk or, given a URI, wherever Spark reaches."""

import os
from collections.abc import Mapping

from aamrt_spark.io.documents.local import MODEL_NOUN, check_size, read_at_most, read_model_file
from aamrt_spark.io.documents.remote import read_remote, remote_size, write_remote
from aamrt_spark.io.location import Location, warn
from aamrt_spark.io.session import spark_session
from aamrt_spark.io.writing.atomic import write_files
from aamrt_spark.model.document import MAX_BYTES
from aamrt_spark.model.errors import AamrtError


def read_text(location: Location, most: int = MAX_BYTES, noun: str = MODEL_NOUN) -> str:
    """By default, that of a model."""
    _refuse_table(location)
    if location.path is None:
        session = spark_session()
        check_size(location, remote_size(session, location), most, noun)
        return read_remote(session, location)
    files = location.files()  # a folder, if Spark wrote it
    if len(files) != 1:
        raise AamrtError(f"There is no file at {location}.")
    file = files[0]
    data = read_model_file(file) if noun == MODEL_NOUN else read_at_most(file, most, noun)
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise AamrtError(f"{location} is not UTF-8 text. Is it the right file?") from None


def text_at(location: Location) -> str | None:
    """None if nothing is there, and empty for something that is no small text file."""
    if (path := location.path) is None:
        if not remote_size(spark_session(), location):
            return None
    elif not (path.is_dir() or (path.is_file() and path.stat().st_size)):
        return None
    try:
        return read_text(location, noun="a document")
    except AamrtError:
        return ""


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
    """All or none, as far as a store allows: those at URIs are written in turn."""
    for location in texts:
        check_writable(location)
    if remote := {place: text for place, text in texts.items() if place.path is None}:
        _write_in_turn(remote)
    write_files(
        {place.path.resolve(): text for place, text in texts.items() if place.path is not None}
    )


def _write_in_turn(texts: Mapping[Location, str]) -> None:
    session = spark_session()
    before: dict[Location, str | None] = {}
    try:
        for place, text in texts.items():
            before[place] = text_at(place)
            write_remote(session, place, text)
    except BaseException:
        for place, earlier in reversed(before.items()):
            try:
                if earlier:
                    write_remote(session, place, earlier)
            except Exception:
                warn(f"{place} could not be put back as it was. Run this again with --overwrite.")
        raise


def _refuse_table(location: Location) -> None:
    if location.is_database:
        raise AamrtError(f"{location} names a database, but a path or a URI is needed here.")
    if location.table is not None:
        raise AamrtError(f"{location} names a table, but a path or a URI is needed here.")
