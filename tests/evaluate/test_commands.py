import pytest
from click.testing import CliRunner

from aamrt_spark import AAMRT, evaluate_labels
from aamrt_spark.cli import compare, evaluate


@pytest.fixture(scope="module")
def table(mixed):
    return mixed.round(2).assign(label=[-1, None, *mixed["group"][2:]])


@pytest.fixture(scope="module")
def model(table):
    return AAMRT(n_clusters=2, exclude=["group", "label"], search="greedy").fit(table)


@pytest.fixture
def run(table, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("rows.csv", index=False, na_rep="NA")
    model.save("model.json")
    return lambda module, line: CliRunner().invoke(module.command, [*line.split(), "--quiet"])


def test_a_model_is_evaluated_as_in_python(run, table, model):
    result = run(evaluate, "model.json rows.csv --truth group --resamples 2")
    assert result.output == f"{model.evaluate(table, truth='group', resamples=2)}\n"


def test_a_label_column_is_evaluated_as_in_python(run, table, tmp_path):
    (tmp_path / "fit.yaml").write_text("n_clusters: 4\nscale: range\n")
    result = run(evaluate, "rows.csv --labels label --features x,y --config fit.yaml --resamples 0")
    expected = evaluate_labels(table, "label", features=["x", "y"], scale="range", resamples=0)
    assert result.output == f"{expected}\n"
    assert expected.n_unassigned == 2


def test_a_model_is_compared_as_in_python(run, table, model):
    assert run(compare, "model.json rows.csv").output == f"{model.compare(table)}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rows.csv", "Give either"),
        ("model.json rows.csv --labels label", "Give either"),
        ("model.json rows.csv --scale rank", "--scale goes with --labels"),
        ("rows.csv --labels label --max-depth 2", "No such option"),
    ],
)
def test_misuse_is_explained(run, line, message):
    result = run(evaluate, line)
    assert result.exit_code == 2
    assert message in result.output
