"""Which files of a local folder hold its rows."""

from pathlib import Path

from aamrt_spark.model.errors import AamrtError


def data_files(match: Path) -> list[Path]:
    if (match / "_delta_log").exists():
        raise AamrtError(
            f"{match} is a Delta table, whose files include deleted rows. "
            f"Give it as table:delta.`{match.resolve()}`."
        )
    inside = (f for f in sorted(match.rglob("*")) if _is_data(f.relative_to(match)))
    return [f for f in inside if f.is_file()] if match.is_dir() else [match]


def _is_data(relative: Path) -> bool:
    return not any(part.startswith((".", "_")) for part in relative.parts)
