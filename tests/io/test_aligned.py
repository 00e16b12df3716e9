"""Columns aligned by spaces are read as columns, and one column with spaces in it stays one."""

import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from aamrt_spark import AamrtError, Segmenter
from aamrt_spark.cli import aamrt

ROWS = [[f"C{i}", str(7**i % 1000), f"{i % 2 * 900 + i:.2f}"] for i in range(40)]
NAMES = ["code", "items", "spend"]


def aligned(line="{:>5} {:>6} {:>8}\n", rows=(NAMES, *ROWS)):
    return "".join(line.format(*row) for row in rows)


def cells(source):
    return pa.concat_tables(source.stored)


@pytest.mark.parametrize("line", ["{:>5} {:>6} {:>8}\r\n", "{:<5} {:<6} {:<8}\n\n"])
def test_aligned_text_has_its_columns(open_file, line):
    source = open_file(aligned(line, [NAMES, *ROWS, ['"a  b"', "1", "1,200.50"]]), name="t.txt")
    rows = [list(row.values()) for row in cells(source).to_pylist()]
    assert (source.names, rows) == (NAMES, [*ROWS, ["a  b", "1", "1,200.50"]])


@pytest.mark.spark
def test_spark_reads_aligned_text(open_file):
    source = open_file(aligned(), "spark", name="t.txt")
    assert (source.names, list(map(list, source.stored.collect()))) == (NAMES, ROWS)


@pytest.mark.parametrize(
    "lines",
    [
        ["full name", "Ann Lee", "Bo Chan", "Cy  Young"],
        ["full name", "Ann  Lee", "Bo  Chan", "Cy  Young"],
        ["item weight", "  12 kg", " 150 kg", "   7 kg"],
        ["date of birth", "Jan  5 1990", "Feb 15 1984", "Mar 25 2001"],
        ["product", "Model  3", "Model  5", "Mark  2"],
        ["what was said", "Late.  2 days", "Fine.  Would buy 3 more", "Good.  Thanks"],
    ],
)
def test_one_column_with_spaces_stays_one(open_file, lines):
    assert cells(open_file("\n".join(lines))).to_pydict() == {lines[0]: lines[1:]}


def test_padding_beside_commas_and_single_spaces_keep_their_meaning(open_file):
    assert open_file(aligned("{:>5}, {:>6}, {:>8}\n")).names == NAMES
    table = cells(open_file("a b c\n1  3\n4 5 6\n", delimiter=" "))
    assert table["b"].to_pylist() == [None, "5"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [("{} {} {}\n", '--delimiter " "'), ("{:<9} {:>6} {:>8}\n", "commas or tabs")],
)
def test_lines_that_were_not_parted_are_not_called_ids(tmp_path, line, advice):
    rows = ROWS if "--" in advice else [[f"New {code}", *rest] for code, *rest in ROWS]
    (tmp_path / "a.txt").write_text(aligned(line, [NAMES, *rows]))
    with pytest.raises(AamrtError, match=f"read as one column.*{advice}"):
        Segmenter().fit(tmp_path / "a.txt")


def test_a_blank_cell_is_an_error_that_shows_its_row(open_file):
    with pytest.raises(AamrtError, match=r"line 42: expected 3 columns, not 2.*C40"):
        cells(open_file(aligned(rows=[NAMES, *ROWS, ["C40", "", "5.00"]])))


def test_labels_are_added_to_aligned_text_and_the_model_remembers_the_spaces(tmp_path, monkeypatch):
    def run(*words):
        result = CliRunner().invoke(aamrt, words)
        assert result.exit_code == 0, result.output

    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text(aligned())
    (tmp_path / "b.txt").write_text(aligned("{} {} {}\n"))
    run("fit", "a.txt", "--features", "spend", "--clusters", "2", "--out", "model.json")
    for name, out, separator in ("a", "a2.txt", r"\s+"), ("b", "b2.txt", " "), ("a", "a.csv", ","):
        run("label", "model.json", f"{name}.txt", "--out", out)
        labelled = pd.read_csv(out, sep=separator)
        assert list(labelled) == [*NAMES, "cluster"]
        assert labelled.groupby(labelled.spend > 500).cluster.agg(set).tolist() == [{0}, {1}]
