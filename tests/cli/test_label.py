"""`aamrt label` in process."""

import csv
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from aamrt_spark import load_model

pytestmark = pytest.mark.compat


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as lines:
        return list(csv.reader(lines))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", lambda name: pd.read_csv(name, sep="\t")),
        ("out.jsonl", lambda name: pd.read_json(name, lines=True)),
        ("out.orc", pd.read_orc),
        ("out.feather", pd.read_feather),
        ("out.csv.zip", pd.read_csv),
        ("out.xlsx", pd.read_excel),
        ("out", pd.read_parquet),
    ],
)
def test_each_format_is_written_and_read(aamrt, shop, name, read):
    shop.to_parquet("shop.parquet")
    aamrt(f"label fitted shop.parquet --out {name}")
    labels = load_model("fitted/model.json").predict(shop)
    pd.testing.assert_frame_equal(read(name), shop.assign(cluster=labels), check_dtype=False)
    given = "--format parquet" if name == "out" else ""
    aamrt(f"label fitted {name} {given} --column again --out again.csv")
    assert list(pd.read_csv("again.csv")["again"]) == list(labels)


def test_text_is_copied_as_it_was_written(aamrt):
    lines = ["id,TOWN,spend,Age", "007,Orléans,100.50,NA", '008,"A, ""B""", 1.5e3 ,045']
    Path("new.csv").write_text("\n".join(lines), encoding="utf-8")
    aamrt("label fitted new.csv --out out.csv")
    model = load_model("fitted/model.json")
    first = model.predict_one({"town": "Orléans", "spend": 100.5})
    second = model.predict_one({"town": 'A, "B"', "spend": 1500, "age": 45})
    expected = [f"{a},{b}" for a, b in zip(lines, ["cluster", first, second], strict=True)]
    assert Path("out.csv").read_text(encoding="utf-8").splitlines() == expected


def test_parquet_columns_keep_their_types(aamrt, shop):
    table = pa.Table.from_pandas(shop.head(1)).replace_schema_metadata()
    for name, value in [("price", Decimal("1.50")), ("tags", ["a"]), ("at", datetime(2024, 1, 1))]:
        table = table.append_column(name, pa.array([value]))
    pa.parquet.write_table(table, "typed.parquet")
    aamrt("label fitted typed.parquet --out out.parquet")
    written = pa.parquet.read_table("out.parquet")
    assert written.drop(["cluster"]).equals(pa.parquet.read_table("typed.parquet"))


def test_a_type_that_the_output_lacks_is_widened_or_named(aamrt, refusal, shop):
    table = shop.head(2).astype({"town": "category"}).assign(n=np.uint64(2**64 - 1))
    table.to_parquet("typed.parquet")
    aamrt("label fitted typed.parquet --out out.orc")
    assert pd.read_orc("out.orc")[["town", "n"]].to_numpy().tolist() == [["Orléans", 2**64 - 1]] * 2
    table.assign(wait=pd.Timedelta(1500, "ns")).to_parquet("typed.parquet")
    for name in "out.csv", "other.orc":
        assert "Column 'wait' is duration[ns]" in refusal(
            f"label fitted typed.parquet --out {name}"
        )


def test_clusters_by_name(aamrt, shop):
    names = ["Young", "Big spenders", "Retired"]
    aamrt("name fitted 0=Young '1=Big spenders' 2=Retired --out named.json")
    aamrt("label named.json shop.csv --labels names --column segment --out out.csv")
    expected = [names[label] for label in load_model("fitted/model.json").predict(shop)]
    assert [row[-1] for row in rows_of("out.csv")] == ["segment", *expected]


def test_an_output_is_replaced_only_on_request(aamrt, refusal):
    Path("out.csv").write_text("precious")
    assert "Pass --overwrite" in refusal("label fitted shop.csv --out out.csv")
    aamrt("label fitted shop.csv --out out.csv --overwrite")
    assert len(rows_of("out.csv")) == 121


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("./shop.csv", "would change the input"),
        (".", "would change the input"),
        ("fitted", "would replace the model"),
        ("letters", "a folder that Spark did not write"),
    ],
)
def test_overwrite_has_limits(refusal, out, message):
    Path("letters").mkdir()
    Path("letters/first.txt").write_text("precious")
    assert message in refusal(f"label fitted shop.csv --overwrite --out {out}")


def test_a_full_disk_leaves_the_earlier_output(refusal, monkeypatch):
    def write_half(writer, table):
        raise OSError("No space left on device")

    Path("out.parquet").write_text("precious")
    monkeypatch.setattr(pa.parquet.ParquetWriter, "write_table", write_half)
    assert "No space left" in refusal("label fitted shop.csv --out out.parquet --overwrite")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("years,cost,place\n1,2,x\n", "has no column"),
        ("age,spend,town\nold,much,x\n", "Column 'age' holds 'old'"),
        ("age,spend,town,Cluster\n1,2,x,0\n", "already has a column 'Cluster'"),
    ],
)
def test_a_table_that_does_not_suit_the_model(refusal, content, message):
    Path("new.csv").write_text(content)
    assert message in refusal("label fitted new.csv --out out.csv")
