"""Wrong files, outputs that hold something else, shortages and signals."""

import errno
import os
import signal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from aamrt_spark import Model
from aamrt_spark.io.writing.atomic import staged
from aamrt_spark.model.errors import AamrtError

ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 30)}]\n" for i in range(7)
)


@pytest.mark.parametrize(
    ("line", "size", "message"),
    [
        ("show big", 3 << 30, "over 512 MB"),
        ("show big", 20 << 20, "not an aamrt-spark model"),
        ("fit shop.csv --out o --config big", 3 << 30, "over 1 MB"),
    ],
)
def test_a_large_file_is_refused_unread(aamrt, line, size, message):
    Path("big").touch()
    os.truncate("big", size)
    assert message in aamrt(line, fails=True).err


def test_a_large_model_opens_wherever_its_format_is_named(aamrt):
    Path("wide.json").write_text(" " * (17 << 20) + Path("fitted/model.json").read_text())
    assert aamrt("show wide.json").out == aamrt("show fitted").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("features: " + "[" * 5000 + "]" * 5000, "nested more than 10 deep"),
        ("features: &a [*a]", "nested more than 10 deep"),
        (ALIASES, "aliases written out"),
    ],
    ids=["deep", "circular", "aliases"],
)
def test_settings_out_of_proportion(refusal, text, message):
    Path("c.yml").write_text(text)
    assert message in refusal("fit shop.csv --out o --config c.yml")


def test_an_alias_and_a_percentage_in_settings(aamrt):
    Path("c.yml").write_text("features: &own [age, spend]\nvalues: *own\nmin_gain: 1%")
    aamrt("fit shop.csv --out o --config c.yml --clusters 2 --min-leaf-size 5%")
    settings = Model.from_json(Path("o/model.json").read_text())._fit.settings
    assert (settings["min_leaf_size"], settings["min_gain"]) == (0.05, 0.01)
    assert "below 100%" in aamrt("fit shop.csv --out o --min-leaf-size 100%", fails=True).err


def test_deep_json_is_no_model(refusal):
    Path("deep.json").write_text('{"a":' * 200_000)
    assert "not JSON" in refusal("show deep.json")


@pytest.mark.parametrize(
    ("line", "out"),
    [
        ("prune fitted --clusters 2", "o.json"),
        ("name fitted 0=Young", "o.json"),
        ("report fitted shop.csv", "o.html"),
        ("profile fitted shop.csv", "o.csv"),
        ("profile fitted shop.csv", "o.xlsx"),
    ],
)
def test_only_a_file_of_the_same_kind_is_replaced_unasked(aamrt, refusal, line, out):
    if out.endswith("xlsx"):
        pytest.importorskip("openpyxl").Workbook().save(out)
    else:
        Path(out).write_text("name,town\nAda,Bern\n")
    assert "--overwrite" in refusal(f"{line} --out {out}")
    aamrt(f"{line} --out {out} --overwrite")
    aamrt(f"{line} --out {out}")


@pytest.mark.parametrize("line", ["drift fitted shop.csv", "select shop.csv"])
def test_quiet_is_accepted(aamrt, line):
    assert aamrt(f"{line} -q").out == aamrt(line).out


def fail_while_writing(monkeypatch, action):
    def write(self, table, out, *_):
        with staged(out.path) as draft:
            draft.write_text("half")
            action()

    monkeypatch.setattr("aamrt_spark.sources.stored.local.LocalSource.write", write)


def raising(error, within=None):
    def action():
        raise (AamrtError(f"{within}: {error}") if within else error) from (within and error)

    return action


FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
FROM_THE_JVM = type("Py4JJavaError", (Exception,), {"__module__": "py4j.protocol"})


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (raising(MemoryError()), "Out of memory"),
        (raising(pa.ArrowMemoryError("malloc"), "Cannot read the table"), "Out of memory"),
        (raising(duckdb.OutOfMemoryException("Out of Memory Error: x")), "Out of memory"),
        (raising(FROM_THE_JVM("x\n: java.lang.OutOfMemoryError: heap")), "--driver-memory"),
        (raising(FULL, "Cannot read shop.csv as csv"), "set TMPDIR"),
        (raising(FULL, "Cannot write o.csv as csv"), "choose another --out"),
    ],
)
def test_a_shortage_is_one_line_with_its_remedy(refusal, monkeypatch, action, message):
    fail_while_writing(monkeypatch, action)
    (line,) = refusal("label fitted shop.csv --out o.csv -q").splitlines()
    assert message in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_one_line_and_leaves_nothing(aamrt, monkeypatch, request, number):
    def interrupt_as_an_engine_does():
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt:
            signal.raise_signal(number)
            raise RuntimeError("Query interrupted") from None

    earlier = signal.signal(number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(number, earlier))
    fail_while_writing(monkeypatch, interrupt_as_an_engine_does)
    before = sorted(os.listdir())
    outcome = aamrt("label fitted shop.csv --out o.csv -q", fails=True)
    assert (outcome.status, len(outcome.err.splitlines())) == (128 + number, 1)
    assert sorted(os.listdir()) == before
    assert signal.getsignal(number) is signal.default_int_handler


@pytest.mark.parametrize("uri", ["s3://bucket/m.csv", "dbfs:/m.csv", Path("gs://b/m.csv")])
def test_a_uri_is_never_taken_for_a_local_folder(aamrt, shop, uri):
    model, before = Model.from_json(Path("fitted/model.json").read_text()), sorted(os.listdir())
    with pytest.raises(AamrtError, match="not on this machine's disk"):
        model.save(uri)
    with pytest.raises(AamrtError, match="not on this machine's disk"):
        model.save_profile(shop, uri)
    assert sorted(os.listdir()) == before
    model.save(Path("here.json").absolute().as_uri())
    assert Path("here.json").read_text() == model.to_json()


@pytest.mark.parametrize(
    ("n_classes", "message"), [(70, "raise max_categories to 70"), (1025, "No setting allows more")]
)
def test_too_many_classes(refusal, n_classes, message):
    classes = [f"class {i}" for i in range(n_classes)]
    pd.DataFrame({"x": 0.5, "y": classes}).to_parquet("t.parquet")
    assert message in refusal("fit t.parquet --target y --out o")


def test_a_category_too_long_for_a_model(aamrt, refusal, shop):
    shop.assign(town=["x" * 11_000_000] * 5 + [*shop.town[5:]]).to_parquet("t.parquet")
    message = refusal("fit t.parquet --out o -q")
    assert "'town' has a value of 11,000,000 characters" in message
    assert len(message) < 300
