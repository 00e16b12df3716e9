"""A file as people save it reads as the clean one does, on both engines."""

import gzip
import json
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from aamrt_spark.io.session import spark_failure
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.features import Feature
from aamrt_spark.model.fit import Fit
from aamrt_spark.model.tree import Tree
from aamrt_spark.settings import Settings

CLEAN = 'town,size,price\nOrléans,1200,1.5\n"A, ""B""",7,\nBern,NA,1002.25\n'
EXPECTED = {
    "town": ["Orléans", 'A, "B"', "Bern"],
    "size": [1200, 7, None],
    "price": [1.5, None, 1002.25],
}
GERMAN = 'town;size;price\nOrléans;1.200;1,5\n"A, ""B""";7;\nBern;NA;1.002,25\n'
UNTIDY = "\ufeffPrices;;\n\nIn euros\n;;\n" + GERMAN.replace("\nBern", "\n;;\n\n \nBern") + ";;\n"


def columns(table):
    if isinstance(table, pa.Table):
        return table.to_pydict()
    rows = table.collect()
    return {name: [row[i] for row in rows] for i, name in enumerate(table.columns)}


def fit_columns(source, **settings):
    return columns(source.for_fit(Settings(**settings)))


def assert_same(found, expected):
    assert repr(found) == repr(expected)  # so that 1 is not 1.0, and order counts


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.rstrip(), {}),
        (CLEAN.replace('""B""', '\\"B\\"'), {}),
        (CLEAN.replace(",", "\t").replace('"A\t', '"A,'), {}),
        (CLEAN.replace("town,size", " town , size").replace("1200", " +1200 "), {}),
        (CLEAN.replace("1200", '"1,200"').replace("1002.25", '"1,002.25"'), {}),
        (CLEAN.replace("1200", "1 200").replace("1002.25", "1'002.25"), {}),
        (CLEAN.replace("1002.25", "1.00225E3").replace("NA", "#N/A"), {}),
        (CLEAN.replace("NA", "?"), {"missing": ("?",)}),
        (CLEAN.replace("NA", "-999"), {"missing": ("-999.0",)}),
        (CLEAN.replace("NA", "#DIV/0!"), {}),
        (
            CLEAN.replace("1200", '"$1,200"').replace("1.5", "150%").replace("1002.25", "100225%"),
            {},
        ),
        (CLEAN.replace("NA", "-999"), {"missing": ("-999",)}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("Report for May\n\n" + CLEAN, {}),
        ("a,b,c\n\n" + CLEAN, {"skip": 1}),
        (GERMAN, {}),
    ],
)
def test_other_spellings_read_as_the_clean_file(open_file, content, options):
    assert_same(fit_columns(open_file(content, **options)), EXPECTED)


def test_an_untidy_gzipped_spreadsheet_export(open_file, engine):
    content = gzip.compress(UNTIDY.replace("\n", "\r\n").encode())
    with pytest.warns(AamrtWarning, match="Skipped 3 row"):
        source = open_file(content, engine, "table [1].csv.gz")
    assert_same(fit_columns(source), EXPECTED)


def test_another_encoding(open_file, engine):
    encoding = "mac-roman"
    source = open_file(CLEAN.replace("\n", "\r\n").encode(encoding), engine, encoding=encoding)
    assert_same(fit_columns(source), EXPECTED)


@pytest.mark.compiled
def test_every_type(open_file, engine):
    source = open_file(
        "zip,account,flag,day,british,moment,mixed,empty,far,note\n"
        '00123,12345678901234567890,TRUE,2024-02-29,01/02/2024,2024-03-10 02:30:00.5,1,,-inf," a"\n'
        '90210,1,false,2024/3/1,31/12/2023,2024-01-01,0.1,NA,1e308,"two\nlines ${x}"\n',
        engine,
    )
    expected = {
        "zip": ["00123", "90210"],
        "account": ["12345678901234567890", "1"],
        "flag": [True, False],
        "day": [date(2024, 2, 29), date(2024, 3, 1)],
        "british": [date(2024, 2, 1), date(2023, 12, 31)],
        "moment": [datetime(2024, 3, 10, 2, 30, 0, 500000), datetime(2024, 1, 1)],
        "mixed": [1.0, 0.1],
        "empty": [None, None],
        "far": [float("-inf"), 1e308],
        "note": [" a", "two\nlines ${x}"],
    }
    with pytest.warns(AamrtWarning, match="'zip' holds codes such as '00123'"):
        assert_same(fit_columns(source), expected)


@pytest.mark.compat
def test_amounts_as_businesses_write_them(open_file, engine):
    written = {
        "dollars": (["$2,375.75", "($207.00)", " $ -   ", "-$5"], [2375.75, -207.0, 0.0, -5.0]),
        "shares": (["10%", "-0.7 %", "(2.5%)", "0"], [0.1, -0.007, -0.025, 0.0]),
        "ledger": (["35.77-", "1,000.5", "(207.00)", "\u22123"], [-35.77, 1000.5, -207.0, -3.0]),
        "euros": (["1.234,5 €", "-7,25\u00a0€", "3,00- €", "€ 8"], [1234.5, -7.25, -3.0, 8.0]),
        "rupees": (["₹1,23,456", "₹5", "NA", "₹12,34,56,789"], [123456, 5, None, 123456789]),
        "francs": (["CHF 1'234.50", "CHF -2", "3 CHF", "0"], [1234.5, -2.0, 3.0, 0.0]),
        "products": (["CAD100", "CAD200", "5-", "6+"], ["CAD100", "CAD200", "5-", "6+"]),
    }  # fmt: skip
    rows = zip(*([name, *texts] for name, (texts, _) in written.items()), strict=True)
    found = fit_columns(open_file("\n".join(map("\t".join, rows)), engine))
    assert found == {name: values for name, (_, values) in written.items()}


@pytest.mark.compat
def test_times_as_warehouses_export_them(open_file, engine):
    spellings = [
        "1970-01-01 00:01:00 UTC",
        "1970-01-01T00:01:00Z",
        "1970-01-01 00:01:00.000 Z",
        "1969-12-31 16:01:00.000 -0800",
        "1970-01-01 05:31:00.0000000 +05:30",
        "1970-01-01T00:01:00.000000000+0000",
        "1970-01-01 01:01+01",
        "1969-12-31 19:01:00.000 America/New_York",
    ]
    source = open_file("at,n\n" + "".join(f"{each},1\n" for each in spellings), engine)
    assert [moment.timestamp() for moment in fit_columns(source)["at"]] == [60] * len(spellings)


def test_a_boolean_of_the_model_may_be_spelled_as_a_database_does(open_file):
    fit = Fit(tuple(Feature(name, "boolean", "nominal") for name in "abc"), (), Tree({}))
    found = columns(open_file("a,b,c\nt,1,Yes\nf,0,N\n").for_model(fit))
    assert_same(found, {name: [True, False] for name in "abc"})


def test_a_wide_header_is_refused_before_the_rows_are_read(open_file):
    source = open_file(",".join(f"x{i}" for i in range(5001)) + "\n" + "1," * 5000 + '1\n"')
    with pytest.raises(AamrtError, match="5,001 columns, and the limit is 5,000"):
        fit_columns(source)


@pytest.mark.slow
def test_a_long_value_is_read_up_to_the_limit(open_file, engine):
    long = "word, " * 500_000
    assert fit_columns(open_file(f'n,note\n1,"{long}"\n2,b\n', engine))["note"] == [long, "b"]
    if engine == "local":
        with pytest.raises(AamrtError, match=r"line 3 of .* limit of 16,777,216 characters"):
            fit_columns(open_file(f'n,note\n1,a\n2,"{long * 6}"\n'))


@pytest.mark.parametrize(
    ("engine", "later"),
    [("local", "8,b"), ("local", '8,"b"'), pytest.param("spark", "8,b", marks=pytest.mark.spark)],
)
def test_a_quote_that_is_never_closed(open_file, engine, later, monkeypatch):
    lines = ["n,note", *["1,a"] * 1500, '7,"open', *["1,a"] * 400, later, "9,c"]
    with pytest.raises(AamrtError, match=r'line 1502: a quote opens .*--no-quotes.*: 7,"open'):
        fit_columns(open_file("\n".join(lines), engine))
    found = fit_columns(open_file(None, engine, quotes=False))["note"]
    assert found == [line[2:] for line in lines[1:]]
    if engine == "spark":
        monkeypatch.setattr("aamrt_spark.sources.stored.on_driver._MAX_CELLS", 10)
        monkeypatch.setattr("aamrt_spark.io.csv.file._BLOCK_CHARACTERS", 100)
        with pytest.raises(
            AamrtError, match=r"cannot read .* itself, .* a quote opens .* 10 cells"
        ):
            open_file(None, engine)


def test_a_part_without_its_header_is_refused(open_file, engine):
    open_file("town,size\nBern,big\n", name="parts/0.csv")
    open_file("Oslo,small\nRiga,big\n", name="parts/1.csv")
    with pytest.raises(AamrtError, match=r"1\.csv starts with 'Oslo', 'small'"):
        open_file(None, engine, "parts")


def test_an_impossible_hour_is_not_read_as_another(open_file):
    with pytest.raises(AamrtError, match="13:05 AM"):
        fit_columns(open_file("at,n\n2024-01-02 11:05 AM,1\n2024-01-02 13:05 AM,2\n"))


def test_month_names_and_a_twelve_hour_clock(open_file, engine):
    moments = [datetime(2024, month, month + 12, 2 * month - 2, 5) for month in range(1, 13)]
    days = ("%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%b. %d, %Y", "%d %B %Y")
    times = ("%m/%d/%Y %I:%M %p", "%Y-%m-%d %I:%M:%S%p", "%d %b %Y %H:%M")
    lines = ["\t".join("abcdefgh"), *(m.strftime("\t".join(days + times)) for m in moments)]
    lines[1], lines[2] = lines[1].upper(), lines[2].lower()
    found = list(fit_columns(open_file("\n".join(lines), engine)).values())
    assert found == [[m.date() for m in moments]] * len(days) + [moments] * len(times)


def test_json_lines(open_file, engine):
    source = open_file(
        '{"z": 1, "day": "2024-01-31", "id": "007", "x": 1}\n{"z": 2, "x": 2.5, "ok": true}\n',
        engine,
        "table.jsonl",
    )
    expected = {
        "day": [date(2024, 1, 31), None],
        "id": ["007", None],
        "ok": [None, True],
        "x": [1.0, 2.5],
        "z": [1, 2],
    }
    assert_same(fit_columns(source), expected)


def test_a_json_number_among_text_keeps_its_spelling(open_file):
    content = '{"v": 1.10}\n{"v": 1.1}\n{"v": "beta"}\n{"v": 2}\n{"v": null}\n'
    found = fit_columns(open_file(content, name="t.jsonl"), nominal=["v"])
    assert found == {"v": ["1.10", "1.1", "beta", "2", None]}


def test_a_json_array(open_file, engine):
    content = json.dumps([{"a": 1, "b": "[x]"}, {"a": 2}], indent=2)
    assert fit_columns(open_file(content, engine, "t.json")) == {"a": [1, 2], "b": ["[x]", None]}


@pytest.mark.compiled
def test_a_wide_file(open_file, engine):
    expected = {f"x{i}": [i] for i in range(60)}
    source = open_file(",".join(expected) + "\n" + ",".join(map(str, range(60))), engine)
    assert fit_columns(source) == expected


def test_blank_and_repeated_names(open_file):
    with pytest.warns(AamrtWarning, match="repeats the name 'A'"):
        source = open_file(",a,A,a_2\n0,1,2,3\n")
    assert source.names == ["column1", "a", "A_3", "a_2"]


def test_a_row_of_totals_is_noticed(open_file):
    with pytest.warns(AamrtWarning, match="'TOTAL' in 'town'"):
        fit_columns(open_file(CLEAN + "TOTAL,1207,1003.75\n"), exclude=["town"])


def test_a_file_with_no_header(open_file):
    with pytest.raises(AamrtError, match="--no-header"):
        open_file("1,2\n3,4\n")
    assert fit_columns(open_file(None, header=False)) == {"column1": [1, 3], "column2": [2, 4]}
    assert fit_columns(open_file(None, header=True)) == {"1": [3], "2": [4]}


def test_a_folder_of_parts(open_file, engine, tmp_path):
    open_file("a,b\n1,x\n", name="parts/0.csv")
    open_file("a,b\n2.5,y\n", name="parts/1.csv")
    (tmp_path / "parts/_SUCCESS").touch()
    assert sorted(fit_columns(open_file(None, engine, "parts"))["a"]) == [1, 2.5]


@pytest.mark.compat
def test_parquet_keeps_its_types_and_partition_columns(open_file, tmp_path):
    table = pa.table({"code": ["01", "NA"], "year": [2023, 2024]})
    pa.parquet.write_to_dataset(table, str(tmp_path / "sales"), partition_cols=["year"])
    assert fit_columns(open_file(None, name="sales")) == table.to_pydict()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "3", "unknown"], r"'x' holds .* also 'unknown' \(1 of 4.*--missing 'unknown'"),
        (["1", "?", "?", "?"], r"--missing '\?'"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "'x' holds .*'2024-02-30'"),
        (["01/02/2024", "03/04/2024"], "two ways. Pass --date-order"),
        (['"1,234"', "5"], "two ways. Pass --decimal"),
        (["1.5", '"2,5"'], "like '2,5' and '1.5'"),
        (["$5", "€6"], r"'\$5' and '€6', which are in different units"),
        (["5%", "6", "0"], "'6' and '5%', which are in different units"),
        (["$5", "$6", "($7"], r"but also '\(\$7'"),
        (["1", "2", "x", "3"], "If that row repeats the header, remove it"),
        (["5 Jan 24", "6 Jan 24"], "dates as 2024-01-31"),
        (["5 Jan 2024", "6 Jan 2024", "30 Feb 2024"], "but also '30 Feb 2024'"),
        (["1", "2", "Total"], "holds numbers, but also 'Total'.*remove it"),
    ],
)
def test_a_column_that_could_be_misread_is_refused_unless_unused(open_file, values, message):
    source = open_file("n,x\n" + "".join(f"1,{value}\n" for value in values))
    with pytest.raises(AamrtError, match=message):
        fit_columns(source)
    for settings in ({"exclude": ["X"]}, {"features": ["n"]}):
        assert fit_columns(source, **settings)["n"] == [1] * len(values)


def test_options_settle_what_is_ambiguous(open_file):
    source = open_file("x;day\n1.234;01/02/2024\n", decimal=",", date_order="mdy")
    assert fit_columns(source) == {"x": [1234], "day": [date(2024, 1, 2)]}
    with pytest.raises(AamrtError, match="--decimal"):
        fit_columns(open_file(None), exclude=["day"])


def test_categories_may_mix_numbers_and_words(open_file):
    source = open_file("x,y\n1,1\n2,2\n3+,2\n")
    found = fit_columns(source, nominal=["x"], ordinal={"y": ["1", "2", "3+"]})
    assert found == {"x": ["1", "2", "3+"], "y": ["1", "2", "2"]}


def test_a_model_reads_columns_as_it_was_fitted(open_file):
    features = [Feature("ZIP", "string", "nominal"), Feature("month", "integer")]
    fit = Fit(tuple(features), (), Tree({}))
    source = open_file("zip,month,other\n90210,01,?\n10001,12,1\n")
    found = columns(source.for_model(fit))
    assert (found["zip"], found["month"]) == (["90210", "10001"], [1, 12])
    with pytest.raises(AamrtError, match="'month' holds 'May'"):
        open_file("zip,month\n1,May\n").for_model(fit)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "(?i)expected 3 columns.* 4,5"),
        (("a,b\n" + "x,1\n" * 5000 + "é,2\n").encode("cp1252"), "--encoding"),
    ],
    ids=["short row", "late accent"],
)
def test_a_bad_row_stops_the_read(open_file, engine, content, message):
    with pytest.raises(Exception, match=message) as caught:
        fit_columns(open_file(content, engine))
    shown = str(caught.value) if caught.type is AamrtError else spark_failure(caught.value)
    assert "table.csv" in shown or "Column 'a'" in shown
    assert "\n" not in shown


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "no file at"),
        ("empty.csv", "", "is empty"),
        ("wide.csv", CLEAN.encode("utf-16"), "--encoding"),
        ("long.csv", "a,b,c\n4,5,6,7\n6,7,8,9\n", "line 2: expected 3 columns"),
        ("book.xlsx", "a,b", "--format csv"),
        ("book.xls", "", "Save the table as one of"),
        ("cut.zip", "PK", "not a zip file"),
        ("text.parquet", CLEAN, "as parquet"),
        ("cut.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:30], "Cannot read"),
        ("cut.jsonl", '{"a": 1}\n{"a"', "one JSON object"),
        ("array.json", "[1, 2]", "one JSON object"),
        ("columns.json", '{"a": {"0": 1, "1": 2}}', "orient='records'"),
    ],
)
@pytest.mark.compat
def test_an_unreadable_file_is_explained(open_file, name, content, message):
    with pytest.raises(AamrtError, match=message):
        fit_columns(open_file(content, name=name))
