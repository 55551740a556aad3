"""Turns what dbt or Dataform says of a table into what a sidecar would say, and puts a real sidecar over it."""

import json
from dataclasses import replace

from catalog_sync.frameworks.seam import PLACEHOLDER, Description, Node
from catalog_sync.model.problem import Location, Problem
from catalog_sync.model.table import Column, Table, Text, column_key, composed, is_blank
from catalog_sync.project.sidecars.reading import load_sidecar
from catalog_sync.project.sidecars.table import with_defaults

_NAMING_KEYS = ("name", "dataset_id", "project_id", "external")
_OWN_VALUES = ("description", "renamed_from", "confirmed")


def described_by(node: Node, defaults: Table | None, sidecar: Table | None = None) -> tuple[Table, list[Problem]]:
    """Give a node's table with its directory's defaults. The values of its sidecar, if it has one, win."""
    table, problems = _table_of(node)
    if sidecar:
        problems += _texts_in_two_places(sidecar, table)
        table = _over(sidecar.without_defaults(), table)
    return with_defaults(table, defaults), problems


def _table_of(node: Node) -> tuple[Table, list[Problem]]:
    table = Table(node.table, Location(node.file), external=node.is_source, is_source=node.is_source)
    columns: dict[str, Column] = {}
    problems: list[Problem] = []
    for description in node.descriptions:
        name = composed(description.column)
        text = _text(description, node, problems)
        keyed = _from_keys(description, problems) if description.keys else None
        if name and (text or keyed):
            column = next(iter(keyed.columns)) if keyed else Column(name, description.location)
            columns[column_key(name)] = replace(column, description=column.description or text)
        elif not name:
            table = _over(replace(keyed, name=node.table, location=table.location), table) if keyed else table
            table = replace(table, description=table.description or text)
        if name and keyed:
            table = replace(table, tests=(*table.tests, *keyed.tests))
    places = {place.path for description in node.descriptions for place in _places(description)}
    table = replace(table, columns=tuple(columns.values()), framework_files=frozenset({node.file, *places}))
    return table, problems


def _places(description: Description) -> tuple[Location, Location]:
    return description.location, description.text_location


def _text(description: Description, node: Node, problems: list[Problem]) -> Text | None:
    """Return None for an empty text, which keeps the catalog's."""
    if PLACEHOLDER in description.text.lower():
        message = "This description holds a secret, or a variable that is not set, so it is not published."
        problems.append(Problem("text-skipped", message, "Take that out of it.", description.text_location, "warning"))
        return None
    if is_blank(description.text):
        return None
    text = description.text.replace("\r\n", "\n").strip()
    place, is_source = description.text_location, node.is_source
    return Text(text, place, fills=is_source, is_declared=is_source, is_borrowed=description.is_borrowed)


def _from_keys(description: Description, problems: list[Problem]) -> Table | None:
    """Read a sidecar's other keys, by making a sidecar of them that stands on the line of their entry."""
    keys, place = description.keys, description.location
    if not isinstance(keys, dict) or keys.keys() & _NAMING_KEYS or PLACEHOLDER in str(keys).lower():
        message = "`catalog_sync` must hold a sidecar's keys, with no table's name and no secret."
        problems.append(Problem("invalid-value", message, "Write it like `catalog_sync: {tags: [pii]}`.", place))
        return None
    identity = {"dataset_id": "any", "name": "any"}
    sidecar = {"version": 1, "table": identity, "columns": [{"name": description.column, **keys}]}
    if not description.column:
        sidecar = {"version": 1, "table": identity | keys}
    content = "\n" * (place.line - 1) + json.dumps(sidecar, ensure_ascii=False, default=str)
    table, found = load_sidecar(place.path, content.encode(errors="replace"))
    problems += [replace(problem, location=place) for problem in found]
    return table


def _over(upper: Table, lower: Table) -> Table:
    columns = {column_key(column.name): column for column in lower.columns}
    for column in upper.columns:
        if other := columns.get(column_key(column.name)):
            values = {key: getattr(column, key) or getattr(other, key) for key in (*_OWN_VALUES, "type")}
            column = replace(column, lists={**other.lists, **column.lists}, **values)
        columns[column_key(column.name)] = column
    tests = {test.key: test for test in (*lower.tests, *upper.tests)}
    return replace(
        upper,
        external=upper.external or (lower.external and upper.location == lower.location),
        is_source=lower.is_source and upper.location == lower.location,
        columns=tuple(columns.values()),
        lists={**lower.lists, **upper.lists},
        values={**lower.values, **upper.values},
        upstream=lower.upstream if upper.upstream is None else upper.upstream,
        tests=tuple(tests.values()),
        framework_files=lower.framework_files,
        **{key: getattr(upper, key) or getattr(lower, key) for key in (*_OWN_VALUES, "test_filter")},
    )


def _texts_in_two_places(sidecar: Table, table: Table) -> list[Problem]:
    problems = []
    theirs = table.descriptions()
    for key, text in sidecar.descriptions().items():
        if text.value and key in theirs and theirs[key].value != text.value:
            other = theirs[key].location
            subject = f"`{key}`" if key else "The table"
            message = f"{subject} has another description in {other.path}:{other.line}. This one is published."
            problems.append(Problem("text-in-two-places", message, "Keep one of the two.", text.location, "warning"))
    return problems
