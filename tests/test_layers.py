"""Imports point one way."""

import ast
from pathlib import Path

import aamrt_spark

PACKAGE = Path(aamrt_spark.__file__).parent
LAYERS = [
    "model", "settings", "sql", "report", "binning", "stats", "numeric", "backends", "io",
    "sources", "events", "tree", "sampling", "prepare", "guides", "choose_k", "learn", "evaluate",
    "api", "__init__", "plots", "datasets", "ml", "mlflow", "cli", "__main__",
]  # fmt: skip


def imports():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from ((layer, f"{node.module}.{name.name}".split(".")) for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((layer, name.name.split(".")) for name in node.names)


def test_a_layer_imports_only_earlier_ones():
    pairs = {
        (layer, name[1] if name[1:] and name[1] in LAYERS else "__init__")
        for layer, name in imports()
        if name[0] == "aamrt_spark"
    }
    assert {(a, b) for a, b in pairs if LAYERS.index(b) > LAYERS.index(a)} == set()


def test_only_the_layers_that_hold_rows_import_pyspark():
    layers = {layer for layer, name in imports() if name[0] == "pyspark"}
    assert layers == {
        "backends",
        "io",
        "sources",
        "ml",
    }
