"""Finds what is wrong with a sidecar by itself, whatever rules the project has turned on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.table import Table
from catalog_sync.project.sidecars.schemas import load_schema, sidecar_schema
from catalog_sync.project.sidecars.table import column_blocks, value_at
from catalog_sync.rules import structure
from catalog_sync.yamlio.reader import Document, Map
from catalog_sync.yamlio.shape import check_shape, has_key

VERSION = 1


def check_format(document: Document, defaults: Table | None) -> list[Problem]:
    """Check a sidecar against the schema. Raise if its version is newer, and correct any other in the document."""
    schema = sidecar_schema(bool(defaults and defaults.name.table))
    problems = check_shape(document, schema)
    version = value_at(document.data, "version")
    if not isinstance(document.data, dict) or version == VERSION:
        return problems
    if isinstance(version, int) and version > VERSION:
        # A newer format's keys would all be complaints, and none of them the cause.
        message = f"This release reads version {VERSION}, not {version}."
        fix = f"Upgrade catalog-sync, or write `version: {VERSION}` (dbt's `version: 2` is another format)."
        raise SyncError("version", message, fix, document.locate("version"))
    # The problems that go away with the right version are about the version.
    document.data["version"] = VERSION
    remaining = check_shape(document, schema)
    return [problem if problem in remaining else replace(problem, rule="version") for problem in problems]


def check_table(document: Document, table: Table) -> Iterator[Problem]:
    """Find the problems that the schema cannot express."""
    block = value_at(document.data, "table") or {}
    if not table.name.dataset and not has_key(block, "dataset_id", load_schema("sidecar")["properties"]["table"]):
        fix = "Add `dataset_id: analytics`, here or to the directory's `defaults` in datasets.yml."
        yield Problem("missing-key", "`table` has no `dataset_id`.", fix, document.locate("table", key=True))
    yield from cut_descriptions(document)
    yield from structure.structure_problems(table)


def cut_descriptions(document: Document) -> Iterator[Problem]:
    """Warn of each description in a sidecar that runs into a `#`."""
    yield from cut_description(document, value_at(document.data, "table"), "table")
    for index, block in enumerate(column_blocks(document)):
        if isinstance(block, Map) and block.cut:
            yield from cut_description(document, block, "columns", index)


def cut_description(document: Document, block: Any, *steps: Any) -> Iterator[Problem]:
    if isinstance(block, Map) and "description" in block.cut:
        message = "YAML ends this description at the `#`, and takes the rest for a comment."
        fix = "Put the text in quotes. If it is a comment, put two spaces before it."
        yield Problem("cut-description", message, fix, document.locate(*steps, "description"), "warning")
