"""`sql --out` and `load_model` on paths that hold something else."""

import os
from pathlib import Path

import pytest

from aamrt_spark import AamrtError, load_model


@pytest.mark.parametrize(
    "form",
    [
        "case", "where --cluster 0", "where --cluster 2", "check", "dbt --table t",
        "view --table t --view v", "update --table t", "dbt_schema --view v",
    ],
)  # fmt: skip
@pytest.mark.parametrize("dialect", ["duckdb", "sqlserver"])
def test_sql_replaces_only_sql_unasked(aamrt, refusal, form, dialect):
    line = f"sql fitted --dialect {dialect} --form {form} --out shop.csv"
    assert "--overwrite" in refusal(line)
    aamrt(f"{line} --overwrite")
    aamrt(line)


def test_load_model_refuses_a_uri_and_a_large_file(tmp_path):
    with pytest.raises(AamrtError, match="not on this machine's disk"):
        load_model("s3://bucket/m.json")
    Path(big := tmp_path / "big").touch()
    os.truncate(big, 3 << 30)
    with pytest.raises(AamrtError, match="over 512 MB"):
        load_model(big)
