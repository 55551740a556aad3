"""Turns a sidecar's bytes into a table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.model.table import Column, Table, TableName, Text, composed
from catalog_sync.project.sidecars.governance import (
    read_lists,
    read_tests,
    read_upstream,
    read_values,
    text_at,
    with_defaults,
)
from catalog_sync.project.sidecars.schemas import sidecar_schema
from catalog_sync.yamlio.reader import Document, Map, read_yaml
from catalog_sync.yamlio.shape import check_shape, has_key
from catalog_sync.yamlio.text import decode

VERSION = 1
# Only a key tells the block's indentation. A comment or a blank line may have any.
_TABLE_BLOCK = re.compile(r"^table:\r?\n(?=( +)\w)((?:[ #].*\n|\r?\n)+)", re.MULTILINE)


def check_sidecar(path: str, content: bytes, defaults: Table | None = None) -> tuple[Table | None, list[Problem]]:
    """Return as much of the file's table as can be read, for the rules to go on with, and every problem."""
    try:
        document = read_yaml(path, content)
    except SyncError as error:
        return None, [error.problem]
    problems = check_shape(document, schema := sidecar_schema(bool(defaults and defaults.name.table)))
    version = _at(document.data, "version")
    if isinstance(document.data, dict) and version != VERSION:
        location = document.locate("version")
        if isinstance(version, int) and version > VERSION:
            # A newer format's keys would all be complaints, and none of them the cause.
            fix = f"Upgrade catalog-sync, or write `version: {VERSION}` (dbt's `version: 2` is another format)."
            return None, [Problem("version", f"This release reads version {VERSION}, not {version}.", fix, location)]
        # The problems that go away with the right version are about the version.
        document.data["version"] = VERSION
        others = check_shape(document, schema)
        problems = [one if one in others else replace(one, rule="version") for one in problems]
    table = _table(document, defaults)
    own_schema = schema["properties"]["table"]
    if table and not table.name.dataset and not has_key(_at(document.data, "table") or {}, "dataset_id", own_schema):
        fix = "Add `dataset_id: analytics`, here or to the directory's `defaults` in datasets.yml."
        problems.append(Problem("missing-key", "`table` has no `dataset_id`.", fix, document.locate("table", key=True)))
    return table, [*problems, *_cut_descriptions(document)]


def _cut_descriptions(document: Document) -> Iterator[Problem]:
    items = _at(document.data, "columns")
    blocks: list[tuple[Any, tuple[Any, ...]]] = [(_at(document.data, "table"), ("table",))]
    columns = enumerate(items if isinstance(items, list) else [])
    blocks += [(item, ("columns", index)) for index, item in columns if isinstance(item, Map) and item.cut]
    for block, steps in blocks:
        yield from cut_description(document, block, *steps)


def cut_description(document: Document, block: Any, *steps: Any) -> Iterator[Problem]:
    if isinstance(block, Map) and "description" in block.cut:
        message = "YAML ends this description at the `#`, and takes the rest for a comment."
        fix = "Put the text in quotes. If it is a comment, put two spaces before it."
        yield Problem("cut-description", message, fix, document.locate(*steps, "description"), "warning")


def peek_content(path: str, content: bytes) -> Table | None:
    """Read what a sidecar says, where its table's name does not matter and may come from `layout`."""
    return peek_sidecar(path, content, Table(TableName("", "", "any"), Location(path)), whole=True)


def glimpse_name(content: bytes) -> str:
    """Find the table's name without parsing. Return "" unless the file gives it in the usual way."""
    block = _TABLE_BLOCK.search(decode("", content, "replace") + "\n")
    # The value with its further lines, of every key that looks like the name.
    if not block:
        return ""
    values = re.findall(rf"(?am)^{block[1]}[\"']?name[\"']? *:(.*(?:\s*\n{block[1]} .*)*)", block[2])
    return values[0].strip() if len(values) == 1 and re.fullmatch(r"\s+\w+\s*", values[0], re.ASCII) else ""


def peek_sidecar(path: str, content: bytes, defaults: Table | None = None, whole: bool = False) -> Table | None:
    """Read the table of a file that is not being checked. Unless `whole`, read no further than its `table` block."""
    try:
        table = _table(read_yaml(path, content, until=None if whole else "table"), defaults)
    except SyncError:
        return None
    return table if table and table.name.table else None


def _table(document: Document, defaults: Table | None) -> Table | None:
    block, items = _at(document.data, "table"), _at(document.data, "columns")
    if block is None and defaults and defaults.name.table and _at(document.data, "version") is not None:
        block = {}  # `layout` gives the name
    if not isinstance(block, dict):
        return None
    columns, tests = [], list(read_tests(document, block, "", "table"))
    for index, item in enumerate(items if isinstance(items, list) else []):
        if name := _name(item, "name"):
            columns.append(_column(document, index, item, name))
            tests += read_tests(document, item, name, "columns", index) if "tests" in item else ()
    table = Table(
        TableName(*(composed(_name(block, key)) for key in ("project_id", "dataset_id", "name"))),
        document.locate("table", "name"),
        to_bool(block.get("external")),
        text_at(document, block, "table", "description"),
        tuple(columns),
        read_lists(document, block, "table"),
        read_values(document, block, "table"),
        upstream=read_upstream(document, block),
        tests=tuple(tests),
        test_filter=text_at(document, block, "table", "test_filter"),
        renamed_from=text_at(document, block, "table", "renamed_from"),
    )
    return with_defaults(table, defaults)


def _column(document: Document, index: int, item: Map, name: str) -> Column:
    place, text = Location(document.path, *item.marks["name"][1]), item.get("description")
    described = None
    if isinstance(text, str):
        described = Text(text.strip(), Location(document.path, *item.marks["description"][0]))
    if len(item) == 1 + bool(described):
        return Column(name, place, described)
    steps = "columns", index
    declared_type, old_name = (text_at(document, item, *steps, key) for key in ("type", "renamed_from"))
    return Column(name, place, described, declared_type, read_lists(document, item, *steps), old_name)


def _at(block: Any, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None


def _name(block: Any, key: str) -> str:
    return name.strip() if isinstance(name := _at(block, key), str) else ""
