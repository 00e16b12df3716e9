"""However a table is written as CSV, `label` returns each of its cells, on both engines."""

import csv
import gzip
import io
import zipfile
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest

from aamrt_spark import AAMRT
from aamrt_spark.cli import main
from aamrt_spark.io.csv import file as csv_file

TEXTS = [
    "plain", "Orléans €", " padded ", 'say "hi"', '"', "a,b;c|d\te", "C:\\temp\\", "\\N", "NA",
    "007", "1,50", "#first", "=1+1", "O'Fallon", "${x}", "", "null",
    "two\nlines", "three\r\n\nlines",
]  # fmt: skip
PARTITIONS = ["02134", "1.10", "2024-01-01", "a b/c", "1", "01"]
N_ROWS = 40


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    AAMRT(2).fit(pd.DataFrame({"x": [1, 2, 3, 101, 102, 103]})).save(path)
    return str(path)


def random_rows(random):
    texts = TEXTS[: random.choice([-2, len(TEXTS)])]
    return [
        {"id": str(i), "x": str(i % 2 * 100 + 2)}
        | {name: texts[random.integers(len(texts))] for name in ("note", "Größe, cm")}
        for i in range(N_ROWS)
    ]


def as_text(rows, names, way):
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=way["delimiter"], lineterminator="\r\n", quoting=way["quoting"]
    )
    lines = []
    for row in [names, *([row[name] for name in names] for row in rows)]:
        writer.writerow(row)
        lines.append(text.getvalue()[:-2])
        text.seek(0), text.truncate()
    return lines


def random_way(random):
    def one_of(*choices):
        return choices[random.integers(len(choices))]

    encoding = one_of("utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16")
    return {
        "delimiter": one_of(",", ";", "\t", "|"),
        "quoting": one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        "end": one_of("\n", "\r\n"),
        "last_end": one_of(True, False),
        "title": one_of([], [], ["Sales in May", ""]),
        "suffix": one_of(".csv", ".csv", ".csv.gz", ".csv.zip"),
        "encoding": encoding,
        "flags": [] if encoding.startswith("utf-8") else ["--encoding", encoding],
    }


def save(stem, lines, way):
    text = way["end"].join([*way["title"], *lines, *[""] * way["last_end"]])
    path, data = stem.with_name(stem.name + way["suffix"]), text.encode(way["encoding"])
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.csv", data)
    else:
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def labelled(model, source, engine, way, request):
    if engine == "spark":
        request.getfixturevalue("spark")
    out = source.with_name("out.parquet")
    main(["label", model, str(source), "--out", str(out), "--engine", engine, *way["flags"], "-q"])
    found = pyarrow.dataset.dataset(out).to_table().to_pylist()
    found = [{name.lower(): value for name, value in row.items()} for row in found]
    return sorted(found, key=lambda row: int(row["id"]))


def expected(rows):
    return [
        {name.lower(): value or None for name, value in row.items()} | {"cluster": i % 2}
        for i, row in enumerate(rows)
    ]


def seeds(local, spark):
    on_spark = (
        pytest.param("spark", seed, marks=[pytest.mark.spark, pytest.mark.slow]) for seed in spark
    )
    return pytest.mark.parametrize(
        ("on", "seed"), [*(("local", s) for s in range(local)), *on_spark]
    )


@seeds(local=8, spark=(2, 16))
def test_a_file(on, seed, model, tmp_path, request):
    random = np.random.default_rng(seed)
    rows, way = random_rows(random), random_way(random)
    names = list(random.permutation(list(rows[0])))
    source = save(tmp_path / "in", as_text(rows, names, way), way)
    assert labelled(model, source, on, way, request) == expected(rows)


@seeds(local=4, spark=(8,))
@pytest.mark.compat
def test_a_folder_whose_parts_differ(on, seed, model, tmp_path, request):
    random = np.random.default_rng(seed)
    rows, first = random_rows(random), random_way(random)
    for number, places in enumerate(np.array_split(range(N_ROWS), 3)):
        way = random_way(random) | {name: first[name] for name in ("encoding", "flags", "suffix")}
        part, value = [rows[i] for i in places], str(random.choice(PARTITIONS))
        names = list(random.permutation([n for n in part[0] if n != "note" or number != seed % 3]))
        lines = as_text(part, names, way)
        lines[0] = lines[0].replace("x", "X") if number else lines[0]
        save(tmp_path / "in" / f"zip={quote(value, safe='')}" / str(number), lines, way)
        for row in part:
            row.update({"zip": value} | ({} if "note" in names else {"note": ""}))
    assert labelled(model, tmp_path / "in", on, first, request) == expected(rows)


@pytest.mark.parametrize("seed", range(8))
def test_a_csv_is_written_as_it_came(seed, model, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_CHARACTERS", 50 + seed)
    random = np.random.default_rng(seed)
    rows, way = random_rows(random), random_way(random)
    lines = as_text(rows, list(rows[0]), way)
    source, out = save(tmp_path / "in", lines, way), tmp_path / "out.csv"
    main(["label", model, str(source), "--out", str(out), *way["flags"], "-q"])
    labels = ["cluster", *(i % 2 for i in range(N_ROWS))]
    added = (
        f"{line}{way['delimiter']}{n}{way['end']}" for line, n in zip(lines, labels, strict=True)
    )
    assert out.read_bytes() == "".join(added).encode(way["encoding"])


@pytest.mark.parametrize(
    ("quoted", "added"), [('"a ""b"""', '"x, ""y"" \\"'), ('"a \\"b\\""', '"x, \\"y\\" \\\\"')]
)
def test_the_added_column_is_quoted_as_the_file_is(quoted, added, model, tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(f"x,note\n2,{quoted}\n,\n")
    main(["label", model, str(source), "--out", str(out), "--column", 'x, "y" \\', "-q"])
    header, first, empty = out.read_text().splitlines()
    assert (header, first, empty[:-1]) == (f"x,note,{added}", f"2,{quoted},0", ",,")


def test_backslashes_that_escape_quotes_and_those_that_do_not(engine, model, tmp_path, request):
    source = tmp_path / "in.csv"
    source.write_text('id,x,note\n0,2,"a \\"b\\", \\\\"\n1,102,C:\\temp\n2,2,\\N\n')
    found = labelled(model, source, engine, {"flags": []}, request)
    assert [row["note"] for row in found] == ['a "b", \\', "C:\\temp", "\\N"]
