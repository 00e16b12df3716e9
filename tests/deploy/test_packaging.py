"""Each way to get the package works away from the checkout, with no compiler, Java or pyspark.

Dependencies come from the package index at their newest versions, as they do for a user.
"""

import os
import re
import shutil
import subprocess
import sys
import venv

import pandas as pd
import pytest

from aamrt_spark import load_model

pytestmark = pytest.mark.slow

UV = (sys.executable, "-m", "uv", "--system-certs")
UV_INSTALL = (*UV, "pip", "install", "--python", "env/bin/python")
TABLE = "age,town\n" + "20,Bern\n21,Bern\n60,Lyon\n" * 10


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(checkout, tmp_path_factory):
    """What pip can install from: a git URL, an sdist, and the wheel built from that sdist."""
    folder = tmp_path_factory.mktemp("repository")
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(checkout / "aamrt_spark", folder / "aamrt_spark", ignore=unwanted)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(checkout / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *arguments)
    run(sys.executable, "-m", "build", "--no-isolation", folder)
    (wheel,), (sdist,) = folder.glob("dist/*-py3-none-any.whl"), folder.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{folder.as_uri()}"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("user")


@pytest.fixture(scope="module")
def shell(sources, folder):
    """Runs a command with nothing on the path but git and a new environment."""
    venv.create(folder / "env", with_pip=True, symlinks=True)
    (folder / "env/bin/git").symlink_to(shutil.which("git"))
    (folder / "table.csv").write_text(TABLE)
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("JAVA", "SPARK", "PYTHON"))}

    def in_environment(*command, **variables):
        return run(*command, cwd=folder, env=kept | {"PATH": str(folder / "env/bin")} | variables)

    # uv fetches the dependencies, several times faster than pip.
    in_environment(*UV_INSTALL, sources["wheel"])
    assert "pyspark" not in in_environment("pip", "list")
    return in_environment


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_pip_gives_a_working_command(shell, folder, sources, kind):
    shell("pip", "install", "--force-reinstall", "--no-deps", sources[kind])
    tree = shell("aamrt", "fit", "table.csv", "--clusters", "2", "--out", kind)
    assert re.findall(r"(\d+) +[\d.]+% +\* cluster", tree) == ["20", "10"]
    assert (folder / kind / "rules.sql").read_text().startswith("CASE")
    assert "<img" in (folder / kind / "report.html").read_text(encoding="utf-8")
    shell("aamrt", "label", kind, "table.csv", "--out", f"{kind}.csv")
    assert pd.read_csv(folder / f"{kind}.csv").cluster.tolist() == [0, 0, 1] * 10


def test_asking_for_spark_without_it_names_the_extra(shell):
    with pytest.raises(AssertionError, match="Install the `spark` extra"):
        shell("aamrt", "fit", "table.csv", "--engine", "spark", "--out", "none")


def test_the_zip_alone_loads_a_model_and_writes_sql(shell, checkout, sources, package_zip):
    model = checkout / "tests/fixtures/v1/clusters.json"
    command = ("python", "-m", "aamrt_spark", "sql", model, "--dialect", "sqlite")
    expected = load_model(model).to_sql("sqlite") + "\n"
    shell("pip", "uninstall", "--yes", "aamrt-spark", "click", "PyYAML", "duckdb", "Jinja2")
    try:
        assert shell(*command, PYTHONPATH=str(package_zip)) == expected
    finally:
        shell(*UV_INSTALL, sources["wheel"])
