"""The check query returns no rows, unless the rules or the engine are wrong."""

import re

import pyarrow as pa
import pytest

from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from tests.sql import samples as s


@pytest.fixture(scope="module")
def model():
    age, income = s.ordered("age", pa.int64(), [40]), s.ordered("income", pa.float64(), [2.5])
    plan = s.nominal("tier", pa.string(), ["O'Brien", "gold", "other"])
    splits = {
        1: ThresholdSplit(age.feature, 40, False),
        2: CategorySplit(plan.feature, ("O'Brien", "gold"), False),
        3: ThresholdSplit(income.feature, 2.5, True),
    }
    return s.model_of(s.tree_of(splits), ["a", "A", "it's", "d"])


def with_rules_changed(query, old, new):
    """`query` with its boundary rows untouched, and the first `old` in its rules replaced."""
    rows, rules = query.split("labelled AS")
    changed = re.sub(old, new, rules, count=1)
    assert changed != rules
    return f"{rows}labelled AS{changed}"


def test_no_rows_for_any_type(engine):
    tree = s.chain(s.samples_for(engine), most_cuts=3)
    assert engine.run(s.model_of(tree).to_sql(engine.dialect, form="check")) == []


def test_no_rows_at_any_threshold_or_category(database):
    for sample in s.samples_for(database):
        query = s.model_of(s.ladder(sample, True)).to_sql(database.dialect, form="check")
        assert database.run(query) == [], sample.feature.name


def test_no_rows_for_awkward_names_or_no_split(engine):
    names = ["expected", "Actual", "cell0", "${x}", "a.b", "order", "two\nlines"]
    features = [s.renamed(s.SAMPLES["whole"], name).feature for name in names]
    splits = {2**i: ThresholdSplit(feature, 41, False) for i, feature in enumerate(features)}
    for model in (
        s.model_of(s.tree_of(splits), s.AWKWARD_TEXT[:8]),
        s.model_of(s.tree_of({}), "x"),
    ):
        assert engine.run(model.to_sql(engine.dialect, form="check", labels="names")) == []


def test_every_engine_shows_the_rows_of_a_broken_rule(engine, model):
    query = with_rules_changed(model.to_sql(engine.dialect, form="check"), "age <= 40", "age < 40")
    rows = engine.run(query)
    assert {(row[0], *row[-2:]) for row in rows} == {(40, 0, 1)}  # age, expected, actual


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("age <= 40", "age <= 41"),
        ("age <= 40", "coalesce(age, 0) <= 40"),
        ("income > 2.5", "income >= 2.5"),
        ("income > 2.5", "income > 2.5000000000000004e0"),
        (r" AND NOT isnan\(income\)", ""),
        ("O''Brien", "OBrien"),
        (", 'gold'", ""),
        ("tier IN", "rtrim(tier) IN"),
        ("tier IN", "tier COLLATE NOCASE IN"),
        ("THEN 1", "THEN 0"),
        (r"ELSE \d", ""),
    ],
)
def test_each_kind_of_fault_is_caught(connect, model, old, new):
    engine, query = connect("duckdb"), model.to_sql("duckdb", form="check")
    assert engine.run(query) == []
    assert engine.run(with_rules_changed(query, old, new)) != []
