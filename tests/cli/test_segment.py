"""`aamrt segment`, and its job."""

import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from aamrt_spark import Segmenter, load_model
from aamrt_spark.datasets import synthetic_customers

ROOT = Path(__file__).parents[2]


def test_it_gives_what_python_gives_and_labels_as_it_counted(aamrt):
    table = synthetic_customers(600, messy=True)
    table.to_csv("messy.csv", index=False)
    outcome = aamrt(f"segment messy.csv --config {ROOT}/conf/fit.yaml --out out")
    assert outcome.out == f"{Segmenter().fit(table)}\n"
    aamrt("label out messy.csv --out labelled.csv")
    counts = pd.read_csv("labelled.csv").cluster.value_counts().sort_index()
    assert counts.tolist() == load_model("out/model.json").cluster_sizes
    assert "-999" not in aamrt("segment messy.csv --placeholders income= --out out").out
    advice = """--placeholders '{"income": []}' --weights '{"refund": 1}'"""
    assert "nearly empty" not in aamrt(f"segment messy.csv {advice} --out out").out


def test_flags_override_its_defaults(aamrt, refusal):
    flags = "--no-prepare --scale standard --sizing natural --guide kmeans --clusters 3"
    assert aamrt(f"segment shop.csv {flags} --out out").out == aamrt("show fitted").out
    assert "Use `aamrt fit`" in refusal("segment shop.csv --target age --out other")


@pytest.mark.slow
def test_a_tree_that_predicts_needs_none_of_the_slowest_imports(tmp_path):
    synthetic_customers(300).to_csv(tmp_path / "in.csv", index=False)
    program = (
        "import sys; from aamrt_spark.cli import main; main(sys.argv[1:]); "
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    arguments = ["fit", tmp_path / "in.csv", "--target", "age", "--out", tmp_path / "out"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, cwd=ROOT)


@pytest.mark.slow
def test_the_job_fits_the_same_model_as_the_local_engine(spark, aamrt, monkeypatch):
    aamrt("segment shop.csv --out local")
    monkeypatch.setattr("sys.argv", ["segment.py", "shop.csv", "--out", "out"])
    runpy.run_path(str(ROOT / "jobs/segment.py"), run_name="__main__")
    assert Path("out/model.json").read_bytes() == Path("local/model.json").read_bytes()
