"""The commands on Spark. Paths are absolute, as the JVM has its own working directory."""

from pathlib import Path

import pandas as pd
import pytest
from chispa import assert_df_equality

from aamrt_spark import load_model
from aamrt_spark.cli import run_job
from aamrt_spark.io.documents.remote import read_remote, write_remote
from aamrt_spark.io.location import Location

pytestmark = pytest.mark.usefixtures("spark")


@pytest.mark.slow
def test_the_job_fits_the_same_model_as_the_local_engine(aamrt, monkeypatch):
    aamrt("fit shop.csv --clusters 3 --cache --out fitted")  # the job caches a CSV file
    monkeypatch.setattr("sys.argv", ["fit.py", "shop.csv", "--clusters", "3", "--out", "out"])
    monkeypatch.delattr("aamrt_spark.sources.stored.local.LocalSource")
    run_job("fit")
    for name in ("model.json", "rules.sql"):
        assert Path("out", name).read_bytes() == Path("fitted", name).read_bytes()


def test_csv_is_labelled_as_by_the_local_engine(aamrt, refusal, tmp_path):
    with open("shop.csv", "a") as file:
        file.write("031,NA, spaced \n")
    aamrt("label fitted shop.csv --out local.csv")
    line = f"label fitted shop.csv --engine spark --out {tmp_path}/out.csv"
    aamrt(line)
    (part,) = Path("out.csv").glob("part-*")
    as_text = {"dtype": str, "keep_default_na": False}
    pd.testing.assert_frame_equal(pd.read_csv(part, **as_text), pd.read_csv("local.csv", **as_text))
    assert "Pass --overwrite" in refusal(line)


def test_a_failed_job_leaves_the_earlier_output(spark, aamrt, refusal, tmp_path):
    if ".connect." in type(spark).__module__:
        pytest.skip("Under Spark Connect, replacing is Spark's own overwrite.")
    aamrt("label fitted shop.csv --out out.parquet")
    view = "SELECT 1 AS age, 2 AS spend, 'x' AS town, CAST(raise_error('worn out') AS INT) AS n"
    spark.sql(view).createOrReplaceTempView("failing")
    message = refusal(f"label fitted table:failing --out {tmp_path}/out.parquet --overwrite")
    assert message.splitlines()[-1] == "Error: worn out"


@pytest.mark.compat
def test_tables(spark, aamrt, refusal, shop):
    rows = [(row.age, row.spend, row.town, [1]) for row in shop.iloc[::10].itertuples()]
    table = spark.createDataFrame(rows, "age int, spend double, town string, `a.b` array<int>")
    table.coalesce(1).write.saveAsTable("cli_shop")
    aamrt("label fitted table:cli_shop --out table:cli_labelled")
    expected = load_model("fitted/model.json").transform(table)
    labelled = spark.table("cli_labelled")
    assert_df_equality(labelled, expected, ignore_nullable=True)

    assert "Pass --overwrite" in refusal("label fitted table:cli_shop --out table:cli_labelled")
    aamrt("label fitted table:cli_shop --out table:cli_labelled --overwrite --column segment")
    assert spark.table("cli_labelled").columns[-1] == "segment"

    folder = spark.table("cli_shop").inputFiles()[0].rpartition("/")[0]
    for source, out in [
        ("table:cli_shop", "table:default.cli_shop"),
        ("table:cli_shop", folder),
        (folder, "table:cli_shop"),
    ]:
        assert "holds the files of" in refusal(f"label fitted {source} --out {out} --overwrite")
    assert spark.table("cli_shop").count() == 12


@pytest.mark.compat
def test_an_absent_table_gets_one_line(refusal):
    message = refusal("fit table:cli_absent --out out --quiet")
    assert "`cli_absent` cannot be found" in message
    assert message.count("\n") == 1


@pytest.mark.compat
def test_a_model_travels_through_spark_to_storage_that_only_it_reaches(spark, aamrt, tmp_path):
    text = Path("fitted/model.json").read_text(encoding="utf-8")
    location = Location(f"file:{tmp_path}/far/model.json")
    write_remote(spark, location, text)
    assert read_remote(spark, location).rstrip() == text.rstrip()
    assert aamrt("show far").out == aamrt("show fitted").out  # also once it is downloaded


@pytest.mark.compat
def test_only_a_model_is_replaced_unasked_where_spark_writes(aamrt, tmp_path, monkeypatch):
    monkeypatch.setattr(
        Location, "path", property(lambda at: None if at.needs_spark else Path(at.text))
    )
    line = f"prune fitted --clusters 2 --out file:{tmp_path}"
    aamrt(f"{line}/far.json")
    aamrt(f"{line}/far.json")
    assert aamrt(f"show file:{tmp_path}/far.json").out.startswith("2 clusters")
    assert "--overwrite" in aamrt(f"{line}/shop.csv", fails=True).err


@pytest.mark.slow
def test_a_folder_that_only_spark_reaches_is_one_thing(aamrt, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(
        Location, "path", property(lambda at: None if at.needs_spark else Path(at.text))
    )
    far = f"file:{tmp_path}/far"
    aamrt(f"name fitted 0=Savers --out {far} --dialect mysql")
    assert "given names" in refusal(f"fit shop.csv --out {far}")
    aamrt(f"prune {far} --clusters 2 --out {far}/model.json --overwrite")
    (rules,) = Path("far/rules.sql").glob("part-*")
    before = aamrt(f"sql {far} --dialect mysql").out
    assert rules.read_text("utf-8") == before

    def failing(spark, place, text):
        if place.text.endswith("model.json"):
            raise OSError("The store is down")
        write_remote(spark, place, text)

    monkeypatch.setattr("aamrt_spark.io.documents.write_remote", failing)
    assert "is down" in aamrt(f"prune {far} --clusters 1 --out {far} --overwrite", fails=True).err
    (rules,) = Path("far/rules.sql").glob("part-*")
    assert rules.read_text("utf-8") == before
