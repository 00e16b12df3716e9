"""A row is found by a key of any type, on every engine."""

import pyarrow as pa
import pytest

from aamrt_spark import AAMRT, from_events
from aamrt_spark.model.features import Feature
from aamrt_spark.model.tree import ThresholdSplit
from tests.events.logs import ROLES, messy_log
from tests.sql import samples
from tests.sql.engines import stored

pytestmark = pytest.mark.slow


def test_keys_that_are_typed_as_text(engine):
    words = ["gold", "Gold", "gold ", "O'Brien", "a\\", "${x}", "007", "7", "100%", ":x"]
    days = pa.array(range(10), pa.int32()).cast(pa.date32())
    whole = [2**53 + i for i in range(10)]
    table = pa.table(
        {
            "x": range(10),
            "word": words,
            "day": days,
            "whole": whole,
            "real": [i + 0.0 for i in range(10)],
        }
    )
    tree = samples.tree_of({1: ThresholdSplit(Feature("x", "integer"), 4, True)})
    model, given = samples.model_of(tree, "ab"), stored(engine, "keyed", table)
    assert [model.why(given, key=word, on="word").row["x"] for word in words] == list(range(10))
    for on, key in {"day": "1970-01-04", "whole": str(whole[3]), "real": "3"}.items():
        assert model.why(given, key=key, on=on).row == {"x": 3}


def test_an_entity_of_a_log(engine):
    log = messy_log()
    customers = from_events(log, **ROLES)
    model, given = AAMRT(4).fit(customers), stored(engine, "orders", log)
    row = customers.table.to_pylist()[3]
    assert model.why(given, key=row[ROLES["entity"]]) == model.why(row)
    expected = model.contrast(0, 1, log).difference.to_dict()
    assert model.contrast(0, 1, given).difference.to_dict() == pytest.approx(expected)
