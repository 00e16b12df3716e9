"""The file that was fitted gets the fit's own labels, with no flags: from `label` and the SQL."""

import json
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from aamrt_spark import load_model

GROUP = np.arange(60) // 36  # 36 rows and 24


def cycled(low, high):
    return [
        (high if group else low)[i % len(high if group else low)] for i, group in enumerate(GROUP)
    ]


def days(form):
    return [[(date(2024, m, 1) + timedelta(d)).strftime(form) for d in range(3)] for m in (1, 12)]


# The values of `x` in each group, the file's delimiter, and the flags of the fit.
CASES = {
    "thousands": (["1.500", "1.600"], ["45.000", "46.000"], ",", "--decimal ,"),
    "decimal comma": (["5,25", "6,5"], ["70,5", "71"], ";", ""),
    "placeholder": (["25", "26"], ["65", "66", "65", "-999"], ",", "--missing -999"),
    "placeholder as a float": (["25.0", "26.5"], ["65.0", "66.0", "-999.0"], ",", "--missing -999"),
    "blanks": (["1.5", "2.5"], ["70.5", "71.5", " "], ",", ""),
    "NaN among integers": (["1", "2", "NaN"], ["70", "71"], ",", ""),
    "word": (["1", "2"], ["70", "71", "?"], ",", "--missing ?"),
    "not missing": (["NA"], ["EU", "APAC"], ",", "--not-missing NA --nominal x"),
    "dollars": (["($2,375.75)", "-$2,300.00"], ["$1,900.50", "$2,000"], ",", ""),
    "percent": (["10%", "0.5 %"], ["90%", "91.5%"], ",", ""),
    "ledger": (["935.77-", "940.00-"], ["3.50", "4.00", "-"], ",", "--missing -"),
    "euros": (["1.000,50 €", "- €"], ["91.234,00 €", "92.000,00 €"], ";", ""),
    "day first": (*days("%d/%m/%Y"), ",", "--date-order dmy"),
    "month first": (*days("%m.%d.%Y 15:30"), ",", "--date-order mdy"),
    "month names": (*days("%B %d, %Y"), ",", ""),
    "no end": (days("%F")[0], [*days("%F")[1], "1900-01-01"], ",", "--missing 1900-01-01"),
    "zoned": (*days("%F 10:00:00.000 -0800"), ",", ""),
}  # fmt: skip


def write(low, high, delimiter=",", name="t.csv", **others):
    table = pd.DataFrame({"x": cycled(low, high), "y": GROUP * 9 + np.arange(60) % 2, **others})
    table.to_csv(name, sep=delimiter, index=False)


def fit(aamrt, flags="", name="t.csv"):
    return aamrt(f"fit {name} --clusters 2 --split-on x --out m {flags}")


def labels(aamrt, flags="", name="t.csv"):
    aamrt(f"label m {name} --out o.parquet --overwrite {flags}")
    return list(pd.read_parquet("o.parquet")["cluster"])


def is_grouped(found):
    return list(found) in (list(GROUP), list(1 - GROUP))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.compat
def test_label_and_the_sql_agree_with_the_fit(case, aamrt):
    low, high, delimiter, flags = CASES[case]
    write(low, high, delimiter)
    fit(aamrt, flags)
    model, found = load_model("m/model.json"), labels(aamrt)
    assert is_grouped(found)
    assert list(np.bincount(found)) == model.cluster_sizes
    is_unclear = case in ("thousands", "month first")  # DuckDB's own guess is the other one
    for options in ["all_varchar = true"] * (
        case not in ("placeholder", "placeholder as a float", "no end")
    ) + ["all_varchar = false"] * (not is_unclear):
        table = f"read_csv('t.csv', delim = '{delimiter}', {options})"
        rows = duckdb.sql(f"SELECT {model.to_sql('duckdb')} FROM {table}").fetchall()
        assert [label for (label,) in rows] == found


@pytest.mark.spark
@pytest.mark.slow
def test_the_casts_on_spark(spark, aamrt):
    for case in "euros", "ledger", "percent", "month first", "zoned":
        low, high, delimiter, flags = CASES[case]
        write(low, high, delimiter)
        fit(aamrt, flags)
        text = spark.read.csv(str(Path("t.csv").resolve()), sep=delimiter, header=True)
        rows = text.selectExpr(Path("m/rules.sql").read_text()).collect()
        assert is_grouped(label for (label,) in rows), case


def test_the_casts_take_a_typed_table_and_can_be_left_out(aamrt):
    write(*CASES["euros"][:3])
    warned = fit(aamrt).err
    assert "may load 'x' as text" in warned
    model, typed = load_model("m/model.json"), pd.DataFrame({"x": cycled([1000.5], [91234.0])})
    assert "CAST" not in aamrt("sql m --dialect duckdb --no-casts").out
    rows = duckdb.from_df(typed).project(model.to_sql("duckdb")).fetchall()
    assert [label for (label,) in rows] == list(model.predict(typed)) == labels(aamrt)


def test_a_column_that_no_rule_tests_settles_the_decimal_mark(aamrt):
    write(["1.500"], ["45.000"], rate="5,25")
    fit(aamrt)
    assert is_grouped(labels(aamrt))
    write(["1.500"], ["45.000"], name="alone.csv")
    assert is_grouped(labels(aamrt, name="alone.csv"))
    assert len(set(labels(aamrt, "--decimal .", "alone.csv"))) == 1


def test_a_later_file_that_shows_another_convention_is_believed(aamrt):
    write(*days("%d/%m/%Y"), seen=cycled(["30/01/2024"], ["31/01/2024"]))
    fit(aamrt)
    write(*days("%m/%d/%Y"), seen="01/31/2024")
    assert is_grouped(labels(aamrt))


def test_missing_values_apply_to_parquet_and_can_be_taken_back(aamrt):
    table = pd.DataFrame({"x": cycled([25.0, 26.0], [65.0, 66.0, -999.0]), "y": GROUP * 9})
    table.to_parquet("t.parquet")
    fit(aamrt, "--missing -999", "t.parquet")
    assert is_grouped(labels(aamrt, name="t.parquet"))
    assert is_grouped(load_model("m/model.json").predict(table))
    taken_back = labels(aamrt, "--not-missing -999", "t.parquet")
    assert list(np.equal(taken_back, taken_back[0])) == list(table.x < 50)


def test_na_is_warned_of_and_stays_a_category_that_a_model_has(aamrt):
    write(["NA"], ["EU", "APAC"])
    assert "'NA' is read as a missing value in 'x'" in fit(aamrt).err
    pd.read_csv("t.csv", keep_default_na=False).to_parquet("t.parquet")
    fit(aamrt, name="t.parquet")
    assert "missing" not in aamrt("label m t.csv --out o.csv").err
    assert is_grouped(labels(aamrt))


def test_the_layout_is_remembered_but_a_clean_file_still_reads(aamrt):
    write(["1", "2"], ["70", "71"], ":", town="Orléans")
    clean = Path("t.csv").read_text(encoding="utf-8")
    Path("t.csv").write_text("a:b:c\n" + clean, encoding="cp1252")
    fit(aamrt, "--delimiter : --skip 1 --encoding cp1252")
    aamrt("prune m --clusters 2 --out m/model.json")
    aamrt("edit m t.csv --move 2=50 --out m --encoding cp1252")
    assert is_grouped(labels(aamrt, "--encoding cp1252"))
    Path("t.csv").write_text(clean.replace(":", ","), encoding="utf-8")
    assert is_grouped(labels(aamrt))
    assert set(pd.read_parquet("o.parquet").town) == {"Orléans"}


def test_a_change_of_unit_is_warned_of(aamrt):
    write(*CASES["percent"][:2])
    fit(aamrt)
    write(["10"], ["90"])
    assert "'x' had the unit '%' in the fit" in aamrt("label m t.csv --out o.csv").err
    fit(aamrt)
    write(["10%"], ["90%"])
    assert "'x' had no unit in the fit" in aamrt("label m t.csv --out p.csv").err


def test_true_numbers_beside_a_word_never_take_the_fits_decimal_comma(aamrt, refusal):
    write(["1,125", "2,5"], ["100,5"], ";")
    fit(aamrt)
    table = pd.DataFrame({"x": cycled([1.125, 2.375, "NA"], [100.125])})
    table.to_excel("t.xlsx", index=False)
    assert is_grouped(labels(aamrt, name="t.xlsx"))
    table.to_json("t.json", orient="records")
    assert "--decimal" in refusal("label m t.json --out o.csv")


@pytest.mark.parametrize(
    ("values", "word"),
    [
        (np.array([1, 70, np.finfo("float32").min], "float32"), "-3.4028235e38"),
        (np.array([1, 70, np.finfo("float64").min]), "-1.7976931348623157e308"),
        (np.array([1, 70, -9999.0]), "-9,999"),
        (np.array([1, 70, 2**64 - 1], "uint64"), str(2**64 - 1)),
        (pd.to_datetime(["2020", "2024", "1900"], utc=True), "1900-01-01T01:00:00+01:00"),
    ],
)
def test_a_missing_value_in_the_columns_own_type(values, word, aamrt):
    pd.DataFrame({"x": values[cycled([0], [1, 1, 2])], "y": GROUP * 9}).to_parquet("t.parquet")
    fit(aamrt, f"--missing {word}", "t.parquet")
    assert load_model("m/model.json")._fit.missing_shares["x"] == pytest.approx(8 / 60)
    assert is_grouped(labels(aamrt, name="t.parquet"))


def test_a_column_that_the_sql_casts_more_than_once(aamrt):
    write(["1", "2", "40", "41"], ["90", "91", "NA"])
    aamrt("fit t.csv --features x --clusters 3 --out m")
    rows = duckdb.sql(f"SELECT {load_model('m/model.json').to_sql('duckdb')} FROM 't.csv'")
    assert [label for (label,) in rows.fetchall()] == labels(aamrt)


def test_a_plain_file_leaves_nothing_to_remember(aamrt):
    assert "reading" not in json.loads(Path("fitted/model.json").read_text())


@pytest.mark.slow
def test_a_workbook_in_and_out(aamrt, engine, request):
    table = pd.DataFrame({"x": cycled([1.5], [70.25]), "day": date(2024, 1, 31), "zip": "02134"})
    with pd.ExcelWriter("t.xlsx") as workbook:
        pd.DataFrame({"note": ["read me"]}).to_excel(workbook, sheet_name="About", index=False)
        table.to_excel(workbook, sheet_name="Rows", index=False)
    table.to_csv("t.csv", index=False)
    fit(aamrt, "--sheet rows", "t.xlsx")
    if engine == "spark":
        request.getfixturevalue("spark")
    for name in "t.xlsx", "t.csv":
        aamrt(f"label m {name} --out o.xlsx --overwrite --engine {engine}")
        written = pd.read_excel("o.xlsx", dtype=object)
        assert is_grouped(written.pop("cluster"))
        assert written.assign(day=[moment.date() for moment in written.day]).equals(
            table.astype(object)
        )
