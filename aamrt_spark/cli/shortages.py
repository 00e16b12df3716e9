"""Running out of memory or of room on a disk, however a library or our own message words it."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from itertools import islice

from aamrt_spark.io.session import is_from_spark

_MAX_CAUSES = 20  # they can form a circle
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_FOLDER = "No usable temporary directory"
_NO_MEMORY = re.compile(
    r"OutOfMemoryError|MemoryError|[Oo]ut of [Mm]emory|OUT_OF_MEMORY|bad_alloc|alloc of size \d+ fa"
)


def shortage(error: BaseException) -> str | None:
    """One line with the cause and its remedy; None if nothing ran out."""
    causes = list(islice(_causes(error), _MAX_CAUSES))
    for cause in causes:
        if is_from_spark(cause) and _NO_MEMORY.search(str(cause)):
            return (
                "Spark ran out of memory. Give it more, with spark-submit's --driver-memory and "
                "--executor-memory, or use fewer columns."
            )
        if _lacks_memory(cause):
            return (
                "Out of memory. Give this process more, use fewer columns or, in a fit, lower "
                "--sample-size."
            )
    lack = next(filter(None, map(_lack_of_room, causes)), None)
    return lack and _full_disk(lack, [str(cause) for cause in causes])


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_from_an_engine(error: BaseException) -> bool:
    """One in this process: a database server's shortages are not ours."""
    return type(error).__module__.lstrip("_").startswith(("duckdb", "pyarrow"))


def _lacks_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    is_relayed = _is_from_an_engine(error) or type(error) is OSError
    return is_relayed and bool(_NO_MEMORY.search(str(error).partition("\n")[0]))


def _lack_of_room(error: BaseException) -> str | None:
    if not (isinstance(error, OSError) or _is_from_an_engine(error)):
        return None
    return next((s for s in (*map(os.strerror, _NO_ROOM), _NO_FOLDER) if s in str(error)), None)


def _full_disk(lack: str, messages: list[str]) -> str | None:
    """Reading writes only temporary files, even while an output is being written."""
    remedy = "Free some room, or set TMPDIR to a folder that has more."
    if lack == _NO_FOLDER:
        return f"No temporary folder can be written to. {remedy}"
    if any(message.startswith(("Cannot read", "Cannot keep")) for message in messages):
        return f"The temporary folder {tempfile.gettempdir()} is full ({lack}). {remedy}"
    if writing := re.search(r"Cannot write .*?(?=: )", messages[0]):
        return f"{writing[0]}: {lack}. Free some room there, or choose another --out."
    return None
