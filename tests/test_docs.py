"""The manual says what the code does."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from aamrt_spark import Model
from aamrt_spark.settings import Settings

ROOT = Path(__file__).parents[1]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", read(page), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/settings.md"])
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert isinstance(names["model"], Model)
    assert capsys.readouterr().out == "".join(blocks(page, "text") + blocks(page, "sql"))


def test_every_setting_and_member_is_listed():
    page = read("docs/settings.md")
    for setting in fields(Settings):
        assert f"| `{setting.name}` | `{setting.default!r}` |".replace("'", '"') in page
    assert [name for name in vars(Model) if not name.startswith("_") and name not in page] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", read(page)):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", read(page.parent / target), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ]
