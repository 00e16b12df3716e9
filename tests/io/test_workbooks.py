"""Excel workbooks, read and written."""

import random
import re
import sys
import tempfile
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.utils.escape import unescape

from aamrt_spark import AamrtError, AamrtWarning
from aamrt_spark.backends import spool
from aamrt_spark.io.header import Hints
from aamrt_spark.io.location import ReadOptions
from aamrt_spark.io.workbooks import file as workbook_file
from aamrt_spark.io.workbooks import reading as workbook_reading
from aamrt_spark.io.workbooks.reading import read_workbook
from aamrt_spark.io.workbooks.values import HOLDS_VALUES
from aamrt_spark.io.workbooks.writing import write_workbook

pytestmark = pytest.mark.compat
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.xlsx"


def save(path, rows, hidden=(), **more_sheets):
    """A cell is a value, or a value and its format."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, lines in ({"Data": rows} | more_sheets).items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row, line in enumerate(lines, 1):
            for column, given in enumerate(line, 1):
                if isinstance(given, tuple):
                    sheet.cell(row, column, given[0]).number_format = given[1]
                elif given is not None:
                    sheet.cell(row, column, given)
    workbook.save(path)
    return path


def rewrite(path, part, pattern, replacement):
    """For what other programs write and openpyxl does not."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[part], n_changes = re.subn(pattern, replacement, parts.get(part, ""), count=1)
    assert n_changes
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


def read(path, sheet=None, skip=None, header=None):
    return read_workbook(path, Hints(ReadOptions(sheet=sheet, skip=skip, header=header)))[0]


def write(path, columns):
    write_workbook(iter([pa.table(columns)]), path, None)
    return openpyxl.load_workbook(path).active


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([1, None, -3], pa.int64(), None),
        ([1, 2.5], pa.float64(), None),
        ([True, False], pa.bool_(), None),
        ([date(2024, 1, 31), date(1900, 1, 1), date(9999, 12, 31)], pa.date32(), None),
        ([datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 5, 1, 7000)], pa.timestamp("us"), None),
        ([time(0), time(23, 59, 59)], pa.time64("us"), None),
        ([timedelta(hours=36), timedelta(minutes=1)], pa.duration("us"), None),
        (["12", " a\nb"], pa.string(), None),
        ([1e-7, "NA", 2e20, "#N/A"], pa.string(), ["0.0000001", "NA", "2" + "0" * 20, "#N/A"]),
        ([date(2024, 1, 31), 5, True], pa.string(), ["2024-01-31", "5", "TRUE"]),
        ([datetime(2024, 1, 31, 9), "?"], pa.string(), ["2024-01-31 09:00:00", "?"]),
        ([(2134, "00000"), (94110, "00000")], pa.string(), ["02134", "94110"]),
        ([(21340001, r"00000\-0000")], pa.string(), ["02134-0001"]),
        ([(5, '0 "days"'), (6, "[Red]0_m"), (7, r"0\h"), (8, "0.0E+00")], pa.int64(), [5, 6, 7, 8]),
        ([(45322, "[$-409]mmmm\\ d;@")], pa.date32(), [date(2024, 1, 31)]),
        ([(20240131, "yyyy-mm-dd")], pa.int64(), [20240131]),
    ],
)
def test_a_column_has_the_type_of_its_cells(path, cells, kind, values):
    column = read(save(path, [["x", "n"], *([cell, 1] for cell in cells)]))["x"]
    assert (column.type, column.to_pylist()) == (kind, values or cells)


def test_dates_may_count_from_1904(path):
    save(path, [["day"], [(0, "yyyy-mm-dd")], [(43860, "mm-dd-yy")]])
    rewrite(path, "xl/workbook.xml", "<workbookPr", '<workbookPr date1904="1"')
    assert read(path)["day"].to_pylist() == [date(1904, 1, 1), date(2024, 1, 31)]


def test_shared_text_is_joined_and_unescaped(path):
    save(path, [["note"], [0]])
    rewrite(path, SHEET, 't="n"', 't="s"')
    rewrite(path, SHEET, '<c r="A1".*?</c>', '<c r="A1" t="str"><v>note</v></c>')
    runs = "<r><t>a_x000D_</t></r><r><t>_x005F_x000D_</t></r><rPh><t>reading</t></rPh>"
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    rewrite(path, "xl/sharedStrings.xml", "(?s).*", f'<sst xmlns="{main}"><si>{runs}</si></sst>')
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/sharedStrings"
    link = f'<Relationship Id="text" Type="{kind}" Target="sharedStrings.xml"/></Relationships>'
    rewrite(path, "xl/_rels/workbook.xml.rels", "</Relationships>", link)
    assert read(path).to_pydict() == {"note": ["a\r_x000D_"]}


def test_formulas_give_their_saved_values(path):
    save(path, [["a", "b"], [1, "=A2*2"], [2, '=""']])
    with pytest.raises(AamrtError, match=r"Cell B2 in sheet 'Data' .* formula with no saved value"):
        read(path)
    rewrite(path, SHEET, r"A2\*2</f>.*?</c>", "A2*2</f><v>2</v></c>")
    rewrite(path, SHEET, '<c r="B3".*?</c>', '<c r="B3" t="str"><f>""</f><v></v></c>')
    assert read(path)["b"].to_pylist() == [2, None]
    rewrite(path, SHEET, "</f><v>2</v>", "</f><v>0</v>")
    with pytest.raises(AamrtError, match=r"Cell B2 .* not yet calculated"):
        read(path)
    rewrite(path, "xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    assert read(path)["b"].to_pylist() == [0, None]


def test_the_table_is_found_among_titles_and_gaps_whatever_size_is_stored(path):
    rows = [["Sales report"], [], [None, "a", "b", "c"], [None, 1, 2, 3, (None, "0%")], []]
    save(path, [*rows, [None, 4, None, 6]])
    rewrite(path, SHEET, '<dimension ref="[^"]*"', '<dimension ref="A1:B2"')
    expected = {"a": [1, None, 4], "b": [2, None, None], "c": [3, None, 6]}
    with pytest.warns(AamrtWarning, match="Skipped 2 row"):
        assert read(path).to_pydict() == expected
    assert read(path, skip=2).to_pydict() == expected
    assert read(path, skip=3, header=False)["column3"].to_pylist() == [3, None, 6]
    with pytest.raises(AamrtError, match="no rows after the first 6"):
        read(path, skip=6)


def test_a_note_beside_the_table_costs_no_rows(path):
    table = read(save(path, [["a", "b"], [1, 2], [3, 4, None, None, None, "check"], [5, 6]]))
    assert table["a"].to_pylist() == [1, 3, 5]


def test_names_are_mended_as_in_csv(path):
    save(path, [["Net\nsales ", None, "a", "A", 2024, "empty"], [1, 2, 3, 4, 5]])
    with pytest.warns(AamrtWarning, match="Column [24]"):
        assert read(path).column_names == ["Net\nsales", "column2", "a", "A_2", "2024", "empty"]
    save(path, [[2023, 2024], [1, 2]])
    with pytest.raises(AamrtError, match="looks like data: 2023, 2024"):
        read(path)
    assert read(path, header=True).to_pydict() == {"2023": [1], "2024": [2]}


def test_the_sheet_is_the_only_visible_one_with_data_or_the_one_named(path):
    sheets = {"Blank": [[(None, "0%")]], "Lookup": [["b"], [2]]}
    save(path, [["a"], [1]], hidden=["Lookup"], **sheets)
    assert read(path).to_pydict() == {"a": [1]}
    assert read(path, sheet="LOOKUP").to_pydict() == {"b": [2]}
    with pytest.raises(AamrtError, match="Did you mean 'Lookup'"):
        read(path, sheet="lokup")
    with pytest.raises(AamrtError, match=r"sheets: 'Data', 'Lookup'\. Pass --sheet NAME"):
        read(save(path, [["a"], [1]], **sheets))
    with pytest.raises(AamrtError, match="only in hidden sheets: 'Lookup'"):
        read(save(path, [], hidden=["Lookup"], **sheets))
    with pytest.raises(AamrtError, match="is empty"):
        read(save(path, []))


def test_a_workbook_with_macros_is_read(tmp_path):
    path = save(tmp_path / "table.xlsm", [["a"], [1]])
    plain = "openxmlformats-officedocument.spreadsheetml.sheet.main"
    rewrite(path, "[Content_Types].xml", plain, "ms-excel.sheet.macroEnabled.main")
    assert read(path).to_pydict() == {"a": [1]}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "pass --format csv"),
        (b"PAR1\0", "Pass --format parquet"),
        (b"<html><table>", "is HTML or XML"),
        (b"\xd0\xcf\x11\xe0\0", r"97-2003.*save it as an Excel Workbook"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "no password"),
        (b"PK\x03\x04\0", "cut short"),
        ("xl/workbook.bin", r"\.xlsb.*save it as"),
        ("content.xml", "OpenDocument.*save it as"),
        ("table.csv", "unpack it"),
        ("xl/workbook.xml", "may be damaged"),
    ],
)
def test_another_kind_of_file_gets_its_own_remedy(path, content, advice):
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(content, "")
    with pytest.raises(AamrtError, match=advice):
        read(path)


def test_a_sheet_that_breaks_off_is_not_read_in_part(path):
    rewrite(save(path, [["a"], [1], [2]]), SHEET, '<row r="3".*', "")
    with pytest.raises(AamrtError, match="may be damaged"):
        read(path)


def test_input_past_a_limit_is_refused(path, monkeypatch):
    with pytest.raises(AamrtError, match=r"Cell GJI1 .* column 5,001"):
        read(save(path, [["a", *[None] * 4999, "z"]]))
    save(path, [["a", "b"], *[[1, 2]] * 10])
    monkeypatch.setattr(workbook_reading, "MAX_CELLS", 10)
    with pytest.raises(AamrtError, match="more than 10 cells by row 8"):
        read(path)
    monkeypatch.setattr(workbook_file, "MAX_UNPACKED_BYTES", 1 << 20)
    rewrite(path, SHEET, "<sheetData>", "<sheetData>" + " " * (2 << 20))
    with pytest.raises(AamrtError, match="unpacks to 2 MB, and the limit is 1 MB"):
        read(path)


def test_without_xlsxwriter_the_error_says_to_install_it(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(AamrtError, match="pip install XlsxWriter"):
        write(path, {"a": [1]})


@pytest.mark.parametrize("text", ["_x000D\r", "_x0041_x0042_"])
def test_text_that_would_be_misread_as_escapes_is_refused(path, text):
    with pytest.raises(AamrtError, match=r"Row 1 of column 'a' holds '_x0"):
        write(path, {"a": [text]})


@pytest.mark.parametrize(
    ("texts", "formats"),
    [
        (["1.1", "1.10", "1.2", "1.20"], ["@"] * 4),
        (["1.9", "1.10"], ["@"] * 2),
        (["1", "1.0"], ["@"] * 2),
        (["5.50", "7.25", "12"], ["0.00", "General", "General"]),
        (["3.0", "2.25"], ["0.0", "General"]),
    ],
)
def test_text_becomes_numbers_only_where_that_keeps_its_spelling(path, texts, formats):
    schema = pa.schema([pa.field("x", pa.string(), metadata={HOLDS_VALUES: "true"})])
    cells = write(path, pa.table([texts], schema=schema))["A"][1:]
    assert [cell.number_format for cell in cells] == formats
    assert [cell.value for cell in cells] == (texts if "@" in formats else [*map(float, texts)])


@pytest.mark.parametrize(
    "text",
    [
        "=1+1",
        "{=A1}",
        "<r><t>a</t></r>",
        "#N/A",
        "02134",
        "TRUE",
        "_x000D_",
        "_x005F_",
        "a\r\n\0\x1b\uffff",
    ],
)
def test_text_stays_text_in_names_too(path, text):
    sheet = write(path, {text: [text], "b": [" b "], "c": [1]})
    assert [(cell.data_type, unescape(cell.value)) for cell in sheet["A"]] == [("s", text)] * 2
    assert read(path).to_pydict() == {text.strip(): [text], "b": [" b "], "c": [1]}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10**15 - 1, 10**15 + 1], [10**15 - 1, "1000000000000001"]),
        ([Decimal("1.50"), Decimal("0.1234567890123456")], [1.5, "0.1234567890123456"]),
        ([0.1 + 0.2, float("nan"), float("-inf")], [0.1 + 0.2, "NaN", "-inf"]),
        (pa.array([0.1], pa.float32()), [0.1]),
        ([date(1899, 12, 31), date(1900, 3, 1)], ["1899-12-31", datetime(1900, 3, 1)]),
        (pa.array([0], pa.timestamp("s", "UTC")), ["1970-01-01 00:00:00Z"]),
        (
            pa.array([1, 10**9], pa.timestamp("ns")),
            ["1970-01-01 00:00:00.000000001", datetime(1970, 1, 1, 0, 0, 1)],
        ),
        ([datetime.max], ["9999-12-31 23:59:59.999999"]),
        ([time(9, 30), time(9, 30, 0, 1)], [time(9, 30), "09:30:00.000001"]),
        ([timedelta(hours=-36)], ["-36:00:00"]),
        ([{"a": [1, None], "b": "é"}], ['{"a": [1, null], "b": "é"}']),
        ([b"\0\xff"], ["0x00ff"]),
        (pa.array(["a", "b"]).dictionary_encode(), ["a", "b"]),
    ],
)
def test_what_a_cell_would_change_is_written_as_text(path, values, expected):
    assert [cell.value for cell in write(path, {"x": values})["A"][1:]] == expected


def test_what_does_not_fit_is_refused_and_leaves_nothing(path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    with pytest.raises(AamrtError, match=r"Row 2 of column 'note' takes 32,768 .*\.csv"):
        write(path, {"note": ["x" * 32_767, "x" * 32_768]})
    with pytest.raises(AamrtError, match=r"1,048,575 rows .* at least 1,048,576"):
        write_workbook(iter([pa.table({"a": pa.nulls(1 << 19)})] * 2), path, None)
    with pytest.raises(AamrtError, match="no room for 'c16384'"):
        write(path, dict.fromkeys((f"c{i}" for i in range(16_385)), pa.nulls(1)))
    assert not list(path.parent.iterdir())


def test_the_header_is_bold_and_frozen_and_columns_fit_their_values(path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    table = pa.table({"a": ["x" * 30], "b": [datetime(2024, 1, 31, 9)], "c": [10**14]})
    write_workbook(iter([table]), path, "Q1/Q2")
    sheet = openpyxl.load_workbook(path)["Q1_Q2"]
    assert (sheet.freeze_panes, sheet["A1"].font.b, bool(sheet["A2"].font.b)) == ("A2", True, False)
    for letter, needed in {"A": 30, "B": 19, "C": 15}.items():
        assert needed < sheet.column_dimensions[letter].width < needed + 10
    assert list(write(path, table.slice(0, 0)).values) == [("a", "b", "c")]


def test_a_copy_keeps_formats_and_the_values_among_words(path, tmp_path):
    rows = [
        ["price", "rate", "day", "code"],
        [(5.25, '"$"#,##0.00'), (0.1, "0%"), (date(2024, 1, 31), "d-mmm-yy"), "12"],
        [(7, '"$"#,##0.00'), "n/a", "never", "x"],
    ]
    copy = write(tmp_path / "copy.xlsx", read(save(path, rows)))
    assert list(copy.values) == list(openpyxl.load_workbook(path).active.values)
    assert [cell.number_format for cell in copy[2]] == ['"$"#,##0.00', "0%", "d-mmm-yy", "@"]


@pytest.mark.parametrize("seed", range(8))
def test_random_tables_come_back_here_and_in_pandas(path, seed):
    draw = random.Random(seed)
    pieces = [*"=+-@'\"<&# \t\n\r\x01é😀0.", "_x", "000D", "_", "#N/A"]
    makers = {
        "integer": lambda: draw.randint(1 - 10**15, 10**15 - 1) // 10 ** draw.randrange(15),
        "float": lambda: draw.uniform(-1, 1) * 10 ** draw.randint(-20, 12),
        "truth": lambda: draw.random() < 0.5,
        "day": lambda: date(1900, 1, 1) + timedelta(draw.randrange(10 ** draw.randint(1, 5))),
        "moment": lambda: datetime(1950, 1, 1) + timedelta(milliseconds=draw.randrange(9 * 10**12)),
        "text": lambda: "".join(draw.choices(pieces, k=draw.randint(1, 6))),
    }
    columns = {"row": list(range(60))} | {
        name: [makers[name]() if draw.random() < 0.8 else None for _ in range(60)]
        for name in draw.sample(list(makers), len(makers))
    }
    table, cut = pa.table(columns), draw.randrange(60)
    write_workbook(iter([table.slice(0, cut), table.slice(cut)]), path, "Rows")
    assert read(path).equals(table)

    frame = pd.read_excel(path, "Rows", dtype=object, keep_default_na=False, na_values=[""])
    assert list(frame) == list(columns)
    as_ours = {
        "text": unescape,
        "day": lambda value: value.date(),
        "moment": lambda value: pd.Timestamp(value).round("ms"),
    }
    for name, values in columns.items():
        convert = as_ours.get(name, lambda value: value)
        assert [None if pd.isna(value) else convert(value) for value in frame[name]] == values
