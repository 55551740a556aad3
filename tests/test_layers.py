"""A layer imports only the layers above it, and the pure ones nothing that does I/O."""

import ast
import subprocess
import sys

import pytest

from project import CHECKOUT

PACKAGE = CHECKOUT / "sync/catalog_sync"
PURE = ["core", "sql", "plan", "rules", "render"]
LAYERS = [
    *PURE,
    "sdk",
    "project",
    "catalog",
    "warehouse",
    "local",
    "context",
    "inventory",
    "graph",
    "run",
    "stages",
    "commands",
    "ci",
    "api",
    "cli",
    "__main__",
]
NO_IO = {
    "collections",
    "dataclasses",
    "difflib",
    "enum",
    "functools",
    "json",
    "hashlib",
    "jinja2",
    "sqlglot",
    "pathlib",
    "re",
    "rich",
    "types",
    "contextlib",
    "math",
    "datetime",
    "itertools",
    "pickle",
    "zlib",
    "textwrap",
    "uuid",
    "typing",
    "unicodedata",
}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_what_it_may(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert files
    for file in files:
        for name in imports(file):
            if name[0] == "catalog_sync":
                assert LAYERS.index(name[1]) <= LAYERS.index(layer), f"{file} imports {name[1]}"
            elif layer in PURE:
                assert name[0] in NO_IO, f"{file} imports {name[0]}"


def test_every_module_is_in_a_layer():
    tops = {file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert tops - {"__init__"} == set(LAYERS)


def test_publishing_a_description_does_not_import_the_sdk(project, orders):
    project.model("shop.orders", "New")
    command = [sys.executable, "-X", "importtime", "-m", "catalog_sync", "run", "--base", "HEAD"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " requests\n" in imported and " datahub\n" not in imported and " google\n" not in imported
