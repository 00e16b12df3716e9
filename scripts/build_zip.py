"""Build the archive for `spark-submit --py-files`: build_zip.py ZIP

It holds the package, with the small libraries that the jobs need and a cluster may lack.
"""

import sys
from importlib.metadata import files
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).resolve().parent.parent
BUNDLED = ("click", "Jinja2", "MarkupSafe", "PyYAML")


def build(target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(target, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(ROOT.glob("aamrt_spark/**/*")):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(ROOT))
        for library in BUNDLED:
            for file in files(library) or ():
                # Native code cannot load from a zip; these work without theirs.
                if file.suffix == ".py" or file.name.startswith(("LICENSE", "METADATA")):
                    archive.write(str(file.locate()), file)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
