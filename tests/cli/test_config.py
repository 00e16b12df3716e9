"""Flags and the YAML file, as far as the settings that they give."""

from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from aamrt_spark import AamrtError, load_model
from aamrt_spark.cli.config import OPTION_KEYS, SETTING_KEYS
from aamrt_spark.settings import Settings

EXAMPLE = Path(__file__).parents[2] / "conf/fit.yaml"


@pytest.fixture
def settings_of(refusal, monkeypatch):
    """The settings that reach the table, after which the command goes no further."""
    seen = []

    def record(source, settings, **_):
        seen.append(settings)
        raise AamrtError("recorded")

    def run(arguments, config=""):
        Path("fit.yaml").write_text(config)
        assert "recorded" in refusal(f"fit shop.csv --out out --config fit.yaml {arguments}")
        return seen.pop()

    monkeypatch.setattr("aamrt_spark.sources.typed.source.Source.for_fit", record)
    return run


def test_the_example_lists_every_key_with_its_default(aamrt, settings_of):
    assert set(yaml.safe_load(EXAMPLE.read_text())) == {*SETTING_KEYS, *OPTION_KEYS}
    assert settings_of("", EXAMPLE.read_text()) == Settings()


def test_flags_and_yaml_say_the_same(settings_of):
    expected = Settings(
        n_clusters=4,
        exclude=["2024", "a, b"],
        ordinal={"reply": ["no", "yes"], "stars": [3, 2, 1], "zone": ["01", "2"]},
        weights={"age": 2, "spend": 0.5},
        scale={"spend": "log"},
        min_gain=0.001,
        cache=True,
    )
    flags = """--clusters 4 --exclude '2024,"a, b"' --ordinal reply=no,yes --ordinal stars=3,2,1
        --ordinal zone=01,2 --weights age=2,spend=0.5 --scale spend=log --min-gain 1e-3 --cache"""
    config = """
        n_clusters: 4
        exclude: [2024, "a, b"]
        ordinal: {reply: [no, yes], stars: [3, 2, 1], zone: [01, 2]}
        weights: {age: 2, spend: 0.5}
        scale: {spend: log}
        min_gain: 1e-3
        cache: true
    """
    assert settings_of(flags) == settings_of("", config) == expected
    overridden = replace(expected, n_clusters="cv", scale="range", cache=False)
    assert settings_of("--clusters cv --scale range --no-cache", config) == overridden


def test_the_file_also_says_how_to_read_and_to_write(aamrt, shop):
    shop.to_csv("odd.dat", index=False, na_rep="?", encoding="utf-16")
    Path("fit.yaml").write_text(
        "n_clusters: 3\nformat: csv\nencoding: utf-16\nmissing: ['?']\ndialect: sqlserver\n"
    )
    assert aamrt("fit odd.dat --config fit.yaml --out out").out == aamrt("show fitted").out
    assert Path("out/rules.sql").read_text() == load_sql("sqlserver")
    aamrt("fit shop.csv --config fit.yaml --encoding utf-8 --dialect spark --out out")
    assert Path("out/rules.sql").read_text() == load_sql("spark")
    assert "wrote" in aamrt("label fitted odd.dat --config fit.yaml --out out.csv").err


def load_sql(dialect):
    return load_model("fitted/model.json").to_sql(dialect) + "\n"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("clusters: 4", "'clusters'. Delete or correct its line. Did you mean 'n_clusters'?"),
        ("multiline: false", "fit.yaml has the unknown key 'multiline'. Delete or correct"),
        ("seed: 1\nseed: 2", "'seed' twice"),
        ("- seed", "lines of `key: value`"),
        ("exclude: [a", "not valid YAML"),
        ("max_depth: deep", "max_depth='deep' is not allowed"),
        pytest.param(f"alpha: {10**400}", "0 is not allowed", id="past any float"),
        ("delimiter: [a, b]", "give one value"),
        ("engine: hadoop", "'hadoop'"),
    ],
)
def test_a_mistake_in_the_file_gets_a_message(refusal, config, message):
    Path("fit.yaml").write_text(config)
    assert message in refusal("fit shop.csv --out out --config fit.yaml")
