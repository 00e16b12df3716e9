import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def package_zip(checkout, tmp_path_factory):
    path = tmp_path_factory.mktemp("zip") / "aamrt_spark.zip"
    subprocess.run([sys.executable, checkout / "scripts/build_zip.py", path], check=True)
    return path
