"""How the rules read, and what a mistaken option says."""

import pyarrow as pa
import pytest

from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.model.tree import CategorySplit, ThresholdSplit
from aamrt_spark.sql import render
from tests.sql import samples as s

AGE = s.ordered("age", pa.int64(), [0]).feature
TIER = s.nominal("tier", pa.string(), ["gold", "silver", "none"]).feature
TREE = s.tree_of(
    {
        1: ThresholdSplit(AGE, 60, False),
        2: ThresholdSplit(AGE, 30, True),
        3: CategorySplit(TIER, ("gold", "silver"), False),
    },
    sizes={1: 2000, 4: 1000, 5: 699, 6: 300, 7: 1},
)
NAMES = ["Young", "Working", "Loyal", "Other"]


def test_bounds_are_merged_and_earlier_rules_are_not_repeated():
    assert render(TREE, "duckdb", cluster_names=NAMES, comments=True).split("\n") == [
        "CASE",
        "  WHEN age <= 30 THEN 0  -- Young: 50.0% of rows",
        "  WHEN age <= 60 THEN 1  -- Working: 34.9% of rows",
        "  WHEN tier IN ('gold', 'silver') THEN 2  -- Loyal: 15.0% of rows",
        "  ELSE 3  -- Other: under 0.1% of rows",
        "END",
    ]


def test_neighbouring_leaves_of_one_cluster_share_a_rule():
    tree = TREE.regrouped({4: 0, 5: 1, 6: 2, 7: 2})
    assert render(tree, "duckdb").count("WHEN") == 2


def test_where_spells_out_the_missing_values():
    assert render(TREE, "duckdb", form="where", cluster=1) == "age > 30 AND age <= 60"
    assert render(TREE, "duckdb", form="where", cluster=3) == (
        "(age > 60 OR age IS NULL) AND (tier NOT IN ('gold', 'silver') OR tier IS NULL)"
    )


def test_a_tree_with_no_split_is_a_constant():
    assert render(s.tree_of({}), "spark") == "0"
    assert render(s.tree_of({}), "spark", form="where", cluster=0) == "1 = 1"


def test_a_table_name_is_quoted_part_by_part():
    sql = render(TREE, "spark", form="select", table='my-lake."a.b".order')
    assert sql.endswith("\nFROM `my-lake`.`a.b`.`order`")


def test_an_unused_rename_warns():
    with pytest.warns(AamrtWarning, match="'aeg', which no rule tests. Did you mean 'age'"):
        render(TREE, "duckdb", rename={"aeg": "years"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "postgresql"}, "Did you mean 'postgres'"),
        ({"tabel": "t"}, "no SQL option 'tabel'. Did you mean 'table'"),
        ({"form": "selct"}, "Did you mean 'select'"),
        ({"form": "select"}, "needs `table`"),
        ({"table": "t"}, "'case' has no use for `table`"),
        ({"form": "select", "table": "a..b"}, "'a..b' is not a name such as schema.table"),
        ({"form": "view", "table": "t", "view": "T"}, "cannot have its table's name"),
        ({"form": "update", "table": "t", "column": "AGE"}, "read a column named 'AGE'"),
        ({"form": "where", "cluster": 4}, "no cluster 4. Choose from the ids 0, 1, 2, 3"),
        ({"form": "where", "cluster": "loyl", "cluster_names": NAMES}, "Did you mean 'Loyal'"),
        ({"form": "where", "cluster": True}, "`cluster` must be the id or name"),
        ({"form": "select", "table": "t", "keep": "age"}, "`keep` must be a list"),
        ({"form": "select", "table": "t", "keep": ["Cluster"]}, "`keep` lists it"),
        ({"labels": "names"}, "no names"),
        ({"comments": "yes"}, "True or False, not 'yes'"),
        ({"rename": ["age"]}, "`rename` must be a mapping"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(AamrtError, match=message):
        render(TREE, **{"dialect": "duckdb", **options})
