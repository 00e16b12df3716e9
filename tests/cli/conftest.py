"""Commands run in process, in an empty folder that holds shop.csv."""

import shlex
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from aamrt_spark.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def shop():
    """Three plain groups, of 60, 40 and 20 customers, in that order."""
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [60, 40, 20])
    table = pd.DataFrame(
        {
            "age": np.array([25, 45, 70])[group] + random.integers(-3, 4, 120),
            "spend": (np.array([100, 1500, 700])[group] + random.normal(0, 20, 120)).round(2),
            "town": np.array(["Orléans", 'A, "B"', "O'Fallon"])[group],
        }
    )
    table.loc[5, "spend"] = None
    return table


@pytest.fixture(scope="session")
def fitted_folder(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop.to_csv(folder / "shop.csv", index=False)
    main(["fit", str(folder / "shop.csv"), "--clusters", "3", "--out", str(folder / "fitted")])
    return folder


@pytest.fixture
def aamrt(fitted_folder, tmp_path, monkeypatch, capsys, no_plots):
    """Runs a command line, which must succeed, beside shop.csv and its model in fitted/."""
    shutil.copytree(fitted_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        capsys.readouterr()
        status = 0
        try:
            main(shlex.split(line))
        except SystemExit as end:
            status = end.code
        outcome = Outcome(status, *capsys.readouterr())
        assert bool(status) == fails, outcome.err
        return outcome

    return run


@pytest.fixture
def refusal(aamrt, tmp_path):
    """The message of a command line that must fail, print no result and change no file."""

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(line):
        before = files()
        outcome = aamrt(line, fails=True)
        assert outcome.out == ""
        assert files() == before
        return outcome.err

    return run
