"""Reading a saved model from the local disk, at little cost if the file is something else."""

from functools import partial
from pathlib import Path

from aamrt_spark.model.document.envelope import FORMAT, MAX_BYTES
from aamrt_spark.model.errors import AamrtError

MODEL_NOUN = "a model file"
_CHUNK_BYTES = 1 << 20
_CHEAP_BYTES = 16 << 20  # up to here the parser's own complaint is worth having


def read_model_file(path: Path) -> bytes:
    if _CHEAP_BYTES < path.stat().st_size <= MAX_BYTES and not is_model_file(path):
        raise AamrtError(f"{path} is not an aamrt-spark model. Pass the model.json of a fit.")
    return read_at_most(path, MAX_BYTES, MODEL_NOUN)


def is_model_file(path: Path) -> bool:
    """Whether it names the format, which a tool that sorts keys may have moved anywhere."""
    mark, tail = f'"{FORMAT}"'.encode(), b""
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            if mark in tail + chunk:
                return True
            if file.tell() > MAX_BYTES:
                break
            tail = chunk[-len(mark) :]
    return False


def read_at_most(path: Path, most: int, noun: str) -> bytes:
    check_size(path, path.stat().st_size, most, noun)
    chunks: list[bytes] = []
    with path.open("rb") as file:  # a pipe shows no size
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            check_size(path, len(chunks) * _CHUNK_BYTES + len(chunk), most, noun)
            chunks.append(chunk)
    return b"".join(chunks)


def check_size(place: object, size: int, most: int, noun: str) -> None:
    if size > most:
        raise AamrtError(
            f"{place} is over {most >> 20} MB, the most that {noun} holds. Is it the right file?"
        )
