"""The printed model fits a screen, and says first how far to trust it."""

import re

import numpy as np
import pandas as pd
import pytest

from aamrt_spark import AAMRT, Model, Segmenter
from aamrt_spark.cli import main
from aamrt_spark.datasets import synthetic_customers


@pytest.fixture(scope="module")
def table():
    return synthetic_customers(1000, messy=True)


@pytest.fixture(scope="module")
def model(table):
    return Segmenter().fit(table)


def trust(model):
    return re.search("(?m)^Trust: .*", str(model))[0]


def test_the_method_and_the_preparation_are_one_step_away(model, tmp_path, capsys):
    lines, details = str(model).splitlines(), " ".join(model.details().split())
    assert len(lines) <= 24 and lines[1].startswith("Trust: high")
    assert "guide" not in str(model) and "The guide is" in details
    assert model.preparation and all(line in details for line in model.preparation)
    assert not any(line[:40] in str(model) for line in model.preparation)
    model.save(tmp_path / "m.json")
    main(["show", str(tmp_path / "m.json"), "--details"])
    assert capsys.readouterr().out == f"{model.details()}\n"


def test_a_division_of_noise_is_not_trusted():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 8))).add_prefix("x")
    assert re.fullmatch(
        r"Trust: low\. Only \d+% .* Not natural groups\.", trust(Segmenter().fit(noise))
    )
    assert "To check:\n- No clusters were found." in str(AAMRT().fit(noise))


def test_trust_outlasts_saving_and_a_refit_but_not_a_change_of_the_segments(model, table):
    share = re.search(r"\d+%", trust(model))[0]
    assert trust(Model.from_json(model.to_json())) == trust(model)
    refit = Model.from_json(Segmenter().fit(table, previous=model).to_json())
    assert trust(refit).startswith(f"Trust: high. When fitted, {share}")
    for changed in model.prune(2), model.merge(model.cluster_ids[:3], table):
        assert trust(changed).startswith("Trust: not tested")
