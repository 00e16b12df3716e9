"""Atomic writes to the local disk: an output appears whole or not at all."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aamrt_spark.model.errors import AamrtError


def check_replaceable(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise AamrtError(f"{path} already exists. Pass --overwrite to replace it.")
    if path.is_dir() and any(path.iterdir()) and not (path / "_SUCCESS").exists():
        raise AamrtError(
            f"{path} is a folder that Spark did not write, so it is not replaced. "
            "Give --out a new name, or remove the folder."
        )


def write_files(texts: Mapping[Path, str | bytes]) -> None:
    """No file is replaced until all have been written, and a folder never is. Nor is a link
    followed: it is replaced itself.
    """
    with ExitStack() as drafts:
        for path, text in texts.items():
            if path.is_dir():
                raise IsADirectoryError(f"Cannot write {path}: it is a folder. Name a file.")
            draft = drafts.enter_context(staged(path, follow_link=False))
            if isinstance(text, bytes):
                draft.write_bytes(text)
            else:
                draft.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def staged(path: Path, follow_link: bool = True) -> Iterator[Path]:
    """A temporary path for a file or folder, which is renamed to `path` if the block succeeds."""
    path = path.resolve() if follow_link else path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".aamrt-", dir=path.parent) as folder:
        new, old = Path(folder, path.name), Path(folder, f"{path.name}.old")
        yield new
        try:
            # Only a file can replace a file in one step.
            if path.exists() and (path.is_dir() or new.is_dir()):
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
