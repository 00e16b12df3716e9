"""The manual says what the code does."""

import re
import shlex
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import aamrt_spark
from aamrt_spark import AAMRT, Model, Predictor, from_events, load_model, select_variables
from aamrt_spark.cli import main
from aamrt_spark.datasets import synthetic_customers, synthetic_orders
from aamrt_spark.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
DEPLOYING = "docs/deploying.md"


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", read(page), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p != DEPLOYING])
@pytest.mark.slow
def test_examples_run_and_give_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, code = {}, "\n".join(blocks(page, "python"))
    exec(code, names)
    assert isinstance(names["model"], Model)
    if shown := blocks(page, "text") + blocks(page, "sql"):
        assert capsys.readouterr().out == "".join(shown)
    for expression, value in re.findall(r"(?m)^(.*)  # (\d.*)$", code):
        assert eval(expression, names) == eval(value)


@pytest.mark.slow
def test_spark_examples_run(spark, tmp_path):
    databricks, pipeline = blocks(DEPLOYING, "python")
    synthetic_customers(300, spark=spark).createOrReplaceTempView("documented")
    for theirs, ours in {
        "main.sales.customers": "documented",
        "main.sales.segments": "documented_segments",
        "/Volumes/main/sales": str(tmp_path),
    }.items():
        databricks = databricks.replace(theirs, ours)
    names = {"spark": spark}
    exec(databricks + pipeline, names)
    assert spark.table("documented_segments").count() == 300
    assert names["fitted"].stages[-1].summary.k == 4


def commands(page, table):
    """Those of the page, if any reads this table, less those that need another."""
    lines = re.findall("^aamrt (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    inputs = {"customers.csv", "orders.csv", "://"} - {table}  # tests/sql has the servers
    own = [line for line in lines if not any(other in line for other in inputs)]
    return own if table in "".join(own) else []


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p, "customers.csv")])
def test_commands_give_what_python_gives(page, tmp_path, monkeypatch, capsys, no_plots):
    monkeypatch.chdir(tmp_path)
    table = synthetic_customers(200).drop(columns="joined")
    table.to_csv("customers.csv", index=False)
    for line in commands(page, "customers.csv"):
        command, *words = shlex.split(line, comments=True)
        main([command, *words])
        printed = capsys.readouterr().out
        flags = {a[2:]: b for a, b in pairwise(words) if a.startswith("--")}
        if command == "select":
            assert printed.split() == select_variables(table, [flags["target"]]) != []
            continue
        path = Path(flags["out"] if command in ("fit", "segment", "edit", "name") else words[0])
        model = load_model(path / "model.json" if path.is_dir() else path)
        if command == "label":
            assert pd.read_csv(flags["out"]).cluster.tolist() == model.predict(table).tolist()
        elif command == "profile":
            assert len(pd.read_excel(flags["out"])) == model.n_clusters
        elif command == "lift":
            assert f"{model.lift().rate.iloc[0]:.1%}" in printed
        else:
            assert printed == f"{model.to_sql(**flags) if command == 'sql' else model}\n"
        if command in ("fit", "segment"):
            names = {"clusters": "n_clusters", "leaves": "n_leaves", "trees": "n_trees"}
            for flag in flags.keys() - {"out", "previous"}:
                recorded = model._fit.settings[names.get(flag, flag)]
                assert flags[flag] == ",".join(map(str, np.atleast_1d(recorded)))


@pytest.mark.slow
def test_the_commands_for_an_order_log(tmp_path, monkeypatch, no_plots):
    monkeypatch.chdir(tmp_path)
    orders = synthetic_orders(300)
    orders.to_csv("orders.csv", index=False)
    customers = from_events(
        orders, entity="customer_id", time="ordered_at", amount=["quantity", "price"]
    )
    lines = commands("docs/orders.md", "orders.csv")
    assert commands("README.md", "orders.csv") == lines[:1]
    for line in lines:
        main(shlex.split(line))
    model = load_model("segments/model.json")
    labels = pd.read_csv("labelled.csv").cluster
    assert sorted(labels) == sorted(model.predict(customers))
    assert len(pd.read_csv("left.csv")) == len(
        model.movers(customers.at("2025-12-01"), customers, left=2)
    )


def test_sql_commands_print_what_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    iris = load_iris(as_frame=True).data.rename(columns=lambda c: c[:-5].replace(" ", "_"))
    AAMRT(3).fit(iris).with_names(["Small", "Medium", "Large"]).save("iris/model.json")
    for block in blocks("docs/sql.md", "console") + blocks(DEPLOYING, "console"):
        for line in re.findall(r"^\$ aamrt (.*)", block, re.MULTILINE):
            main(shlex.split(line))
        assert capsys.readouterr().out == re.sub(r"(?m)^\$ .*\n", "", block)


def test_every_setting_and_member_is_listed():
    page = read("docs/settings.md")
    for setting in fields(Settings):
        assert f"`{setting.name}={setting.default!r}`".replace("'", '"') in page
    members = [name for name in (*dir(Model), *dir(Predictor)) if not name.startswith("_")]
    assert [name for name in members if f"`{name}" not in page] == []


def test_every_public_name_is_mentioned():
    words = set(re.findall(r"\w+", "".join(map(read, PAGES))))
    assert set(aamrt_spark.__all__) - words == set()


def test_pages_that_the_code_names_exist():
    code = [*ROOT.glob("aamrt_spark/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    named = {page for file in code for page in re.findall(r"docs/[\w-]+\.md", read(file))}
    assert named - set(PAGES) == set()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", read(page)):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", read(linked), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ]
