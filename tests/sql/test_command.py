"""`aamrt sql`."""

import pyarrow as pa
import pytest
from click.testing import CliRunner

from aamrt_spark import AAMRT
from aamrt_spark.cli import aamrt
from aamrt_spark.sql.options import FORMS

TABLE = pa.table({"age": [20, 21, 22, 60, 61, 62] * 5})
FLAGS = {
    "select": {"table": "people", "column": "segment", "name_case": "upper"},
    "view": {"table": "people", "view": "segments", "labels": "names"},
    "alter_view": {"table": "people", "view": "segments"},
    "update": {"table": "people"},
    "where": {"cluster": "Âgés", "qualifier": "p"},
    "dbt": {"table": "people"},
    "dbt_schema": {"view": "segments"},
}


@pytest.fixture(scope="module")
def model():
    return AAMRT(n_clusters=2).fit(TABLE).with_names(["2024", "Âgés"])


@pytest.fixture
def run(model, tmp_path):
    model.save(tmp_path / "model.json")
    return lambda *flags: CliRunner().invoke(aamrt, ["sql", str(tmp_path), *map(str, flags)])


@pytest.mark.parametrize("form", FORMS)
def test_each_form_prints_what_python_gives(run, model, form):
    options = FLAGS.get(form, {})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = run("--dialect", "Postgres", "--form", form, *flags)
    assert result.exit_code == 0, result.output
    assert result.output == model.to_sql("postgres", form=form, **options) + "\n"


def test_keep_is_repeated(run):
    result = run("--dialect=duckdb", "--form=select", "--table=t", "--keep=id", "--keep=a, b")
    assert result.output.startswith('SELECT\n  id, "a, b",\n  CASE')


def test_the_written_file_labels_a_table(run, model, connect, tmp_path):
    out = tmp_path / "rules.sql"
    result = run("--dialect=sqlite", "--rename=age=age in years", "--comments", "--out", out)
    assert (result.exit_code, result.output) == (0, "")
    engine, case = connect("sqlite"), out.read_text(encoding="utf-8")
    engine.load("people", pa.table({"row_id": range(30), "age in years": TABLE["age"]}))
    assert engine.columns([case], "people") == [model.predict(TABLE).tolist()]
    assert "Âgés: 50.0% of rows" in case


def test_a_number_is_an_id_or_else_a_name(run, model):
    for cluster in ("0", "2024"):
        result = run("--dialect=duckdb", "--form=where", "--cluster", cluster)
        assert result.output == model.to_sql("duckdb", form="where", cluster=0) + "\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Missing option '--dialect'"),
        (["--dialect=duckdb", "--form=select"], "needs --table"),
        (["--dialect=duckdb", "--form=where", "--cluster=7"], "no cluster '7'"),
        (["--dialect=duckdb", "--rename=age"], "Cannot use 'age'"),
    ],
)
def test_mistakes_are_explained(run, flags, message):
    result = run(*flags)
    assert result.exit_code != 0
    assert message in result.output


def test_the_model_is_not_overwritten(run, tmp_path):
    before = (tmp_path / "model.json").read_text()
    result = run("--dialect=duckdb", "--out", tmp_path / "model.json")
    assert "would replace the model" in result.output
    assert (tmp_path / "model.json").read_text() == before
