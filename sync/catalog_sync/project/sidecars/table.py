"""Turns a sidecar's YAML into a table. A value of the wrong type is left out, since the checks report it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import Location
from catalog_sync.model.table import Column, DataTest, Member, Table, TableName, Text, composed
from catalog_sync.project.sidecars.governance import read_lists, read_values, text_at
from catalog_sync.yamlio.reader import Document, Map


def read_table(document: Document, defaults: Table | None) -> Table | None:
    """Return the table with its directory's defaults, or None if there is no `table` block to read."""
    block = value_at(document.data, "table")
    if block is None and defaults and defaults.name.table and value_at(document.data, "version") is not None:
        block = {}  # `layout` gives the name
    if not isinstance(block, dict):
        return None
    columns = []
    tests = list(_read_tests(document, block, "", "table"))
    for index, column_block in enumerate(column_blocks(document)):
        if name := _name_at(column_block, "name"):
            columns.append(_read_column(document, index, column_block, name))
            if "tests" in column_block:
                tests += _read_tests(document, column_block, name, "columns", index)
    table = Table(
        TableName(*(composed(_name_at(block, key)) for key in ("project_id", "dataset_id", "name"))),
        document.locate("table", "name"),
        to_bool(block.get("external")),
        text_at(document, block, "table", "description"),
        tuple(columns),
        read_lists(document, block, "table"),
        read_values(document, block, "table"),
        upstream=_read_upstream(document, block),
        tests=tuple(tests),
        test_filter=text_at(document, block, "table", "test_filter"),
        renamed_from=text_at(document, block, "table", "renamed_from"),
        confirmed=text_at(document, block, "table", "confirmed"),
    )
    return with_defaults(table, defaults)


def with_defaults(table: Table, defaults: Table | None) -> Table:
    """Add a directory's defaults to a table. Their lists are joined, and the table's single values win."""
    if defaults is None:
        return table
    lists = {name: (*members, *table.lists.get(name, ())) for name, members in defaults.lists.items()}
    return replace(
        table,
        name=table.name.over(defaults.name),
        lists={**table.lists, **lists},
        values={**defaults.values, **table.values},
        default_columns=defaults.columns,
        inherited=frozenset({*defaults.lists, *defaults.values} - {*table.lists, *table.values}),
    )


def value_at(block: Any, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None


def column_blocks(document: Document) -> list[Any]:
    blocks = value_at(document.data, "columns")
    return blocks if isinstance(blocks, list) else []


def _name_at(block: Any, key: str) -> str:
    name = value_at(block, key)
    return name.strip() if isinstance(name, str) else ""


def _read_column(document: Document, index: int, block: Map, name: str) -> Column:
    # Most columns have only a name and a description. A file may have thousands, so those two are read directly.
    location = Location(document.path, *block.marks["name"][1])
    text = block.get("description")
    description = None
    if isinstance(text, str):
        description = Text(text.strip(), Location(document.path, *block.marks["description"][0]))
    keys_read = 2 if description else 1
    if len(block) == keys_read:
        return Column(name, location, description)
    steps = "columns", index
    declared_type = text_at(document, block, *steps, "type")
    old_name = text_at(document, block, *steps, "renamed_from")
    confirmed = text_at(document, block, *steps, "confirmed")
    return Column(name, location, description, declared_type, read_lists(document, block, *steps), old_name, confirmed)


def _read_upstream(document: Document, block: Any) -> tuple[Member, ...] | None:
    names = block.get("upstream")
    if not isinstance(names, list):
        return None
    return tuple(
        Member(name.strip(), document.locate("table", "upstream", index))
        for index, name in enumerate(names)
        if isinstance(name, str)
    )


def _read_tests(document: Document, block: Any, column: str, *steps: Any) -> Iterator[DataTest]:
    tests = block.get("tests")
    if not isinstance(tests, list):
        return
    for index, test in enumerate(tests):
        arguments_by_kind = test if isinstance(test, dict) else {str(test).strip(): {}}
        for kind, arguments in arguments_by_kind.items():
            if isinstance(arguments, dict) and not kind.startswith("x-"):
                yield DataTest(kind, column, document.locate(*steps, "tests", index), _as_texts(arguments))


def _as_texts(arguments: dict[str, Any]) -> dict[str, Any]:
    texts: dict[str, Any] = {}
    for key, argument in arguments.items():
        if key == "values" and isinstance(argument, list):
            texts[key] = [str(value) for value in argument]
        elif not key.startswith("x-"):
            texts[key] = str(argument).strip()
    return texts
