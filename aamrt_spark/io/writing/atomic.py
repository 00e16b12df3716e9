"""Atomic writes to the local disk: an output appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from aamrt_spark.io.location import Location
from aamrt_spark.model.errors import AamrtError


def local_path(path: str | os.PathLike[str]) -> Path:
    """`Path` would take a URI for a folder named `s3:`."""
    text = os.fspath(path)
    if (local := Location(text).path) is None:
        raise AamrtError(
            f"A path that begins with {text.partition(':')[0]}: is not on this machine's disk. Use "
            "a local or mounted path, such as /Volumes/... on Databricks, and copy the file with "
            "that store's own tools."
        )
    return local


def check_replaceable(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise _taken(path)
    if path.is_dir() and any(path.iterdir()) and not (path / "_SUCCESS").exists():
        raise AamrtError(
            f"{path} is a folder that Spark did not write, so it is not replaced. "
            "Give --out a new name, or remove the folder."
        )


def write_files(texts: Mapping[Path, str | bytes]) -> None:
    """All the files are replaced, or none, and a folder never is. Nor is a link followed: it is
    replaced itself.
    """
    with ExitStack() as undoing, ExitStack() as drafts:
        for name, text in texts.items():
            if (path := local_path(name)).is_dir():
                raise IsADirectoryError(f"Cannot write {path}: it is a folder. Name a file.")
            try:
                if len(texts) > 1:
                    undoing.enter_context(_restored_on_failure(path))
                draft = drafts.enter_context(staged(path, follow_link=False))
                if isinstance(text, bytes):
                    draft.write_bytes(text)
                else:
                    draft.write_text(text, encoding="utf-8", newline="\n")
            except OSError as error:  # which names the draft, or nothing
                message = f"Cannot write {path}: {error.strerror or error}"
                raise OSError(error.errno, message) from error


@contextmanager
def _restored_on_failure(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".aamrt-", dir=path.parent) as folder:
        copy = Path(folder, path.name)
        if existed := os.path.lexists(path):
            shutil.copy2(path, copy, follow_symlinks=False)
        try:
            yield
        except BaseException:
            with suppress(OSError):
                if existed:
                    copy.replace(path)
                else:
                    path.unlink()
            raise


@contextmanager
def staged(path: Path, follow_link: bool = True, *, overwrite: bool = True) -> Iterator[Path]:
    """A temporary path for a file or folder, which is renamed to `path` if the block succeeds.

    Without `overwrite`, only the first of several writers to finish gets the name.
    """
    path = path.resolve() if follow_link else path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".aamrt-", dir=path.parent) as folder:
        new, old = Path(folder, path.name), Path(folder, f"{path.name}.old")
        yield new
        if not overwrite:
            _claim(new, path)
            return
        try:
            # Only a file can replace a file in one step.
            if path.exists() and (path.is_dir() or new.is_dir()):
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def _claim(new: Path, path: Path) -> None:
    try:
        if new.is_dir():
            new.rename(path)  # which fails on anything but an empty folder
        else:
            _claim_for_file(new, path)
    except OSError:
        if path.exists():
            raise _taken(path) from None
        raise


def _claim_for_file(new: Path, path: Path) -> None:
    try:
        os.link(new, path)
    except OSError:  # the name is taken, or the disk has no hard links
        path.touch(exist_ok=False)
        new.replace(path)


def _taken(path: Path) -> AamrtError:
    return AamrtError(f"{path} already exists. Pass --overwrite to replace it.")
