"""`coverage --todo`: what to document next."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from catalog_sync.catalog.tables import require_tables
from catalog_sync.commands.lookup import sql_column_names
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.inheritance import ColumnId, Inheritance
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import DESCRIPTION, OWNERS, UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import ColumnTodo, ColumnTodoList, Todo, TodoList
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Slot, TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.inventory import ModelTable

_Node = TypeVar("_Node")


def todo(graph: Graph, destinations: Destinations, progress: Progress) -> TodoList:
    """Rank the tables that lack something. Lineage comes from the SQL and from their own records, read in batches."""
    tables = []
    readers: defaultdict[str, set[str]] = defaultdict(set)
    entries = [entry for entry in map(graph.entry, graph.inventory.models) if entry]
    heirs = [entry for entry in entries if entry.model.is_described and entry.model.directory.fills]
    inheritances = _inheritances(graph, destinations, heirs, lambda entry: entry.model.directory.inherits)
    advance = progress("Reading models", len(entries))
    for entry, state in _with_states(destinations, entries):
        for urn in _inputs(graph, entry, state):
            readers[urn].add(entry.urn)
        table = _todo_for(graph, entry, state, inheritances.get(entry.template))
        if table.lacks:
            tables.append(table)
        advance()
    for table in tables:
        table.dependents = _count_dependents(table.urn, readers)
    tables.sort(key=lambda table: (-table.dependents, -len(table.lacks), table.table))
    return TodoList(tables, not all(destination.has_catalog for destination in destinations))


def todo_columns(graph: Graph, destinations: Destinations, progress: Progress) -> ColumnTodoList:
    """Rank the undescribed columns by the number of others that would inherit their text."""
    entries = [entry for entry in map(graph.entry, graph.inventory.models) if entry]
    inheritances = _inheritances(graph, destinations, entries, lambda entry: True)
    advance = progress("Reading models", len(entries))
    undescribed: dict[ColumnId, tuple[ModelTable, str]] = {}
    for entry, state in _with_states(destinations, entries):
        for name in _todo_for(graph, entry, state, inheritances[entry.template]).columns:
            undescribed[entry.urn, column_key(name)] = entry, name
        advance()
    copies: defaultdict[ColumnId, set[ColumnId]] = defaultdict(set)
    all_inherit = True
    for column, (entry, _) in undescribed.items():
        for source in inheritances[entry.template].sources_of(column):
            if source in undescribed:
                copies[source].add(column)
                all_inherit &= entry.model.is_described and entry.model.directory.inherits
    columns = [
        ColumnTodo(id_parts(entry.urn)[1], name, entry.model.path, _count_dependents(column, copies))
        for column, (entry, name) in undescribed.items()
    ]
    columns.sort(key=lambda column: (-column.heirs, column.table))
    return ColumnTodoList(columns, not all(destination.has_catalog for destination in destinations), all_inherit)


def _inheritances(
    graph: Graph, destinations: Destinations, entries: list[ModelTable], follows: Callable[[ModelTable], bool]
) -> dict[str, Inheritance]:
    """Work out these tables' inherited texts, by their recipe's template."""
    return {
        destination.template: Inheritance(graph, destination.catalog_if_configured(), group, follows=follows)
        for destination, group in destinations.group(entries).items()
    }


def _with_states(destinations: Destinations, entries: list[ModelTable]) -> Iterator[tuple[ModelTable, TableState]]:
    """Pair each table with what the catalog has for it, which is nothing if it is deleted or there is no catalog."""
    groups = destinations.group(entries)
    for destination in destinations:
        by_urn = {entry.urn: entry for entry in groups.get(destination, [])}
        states: Iterator[TableState]
        if catalog := destination.catalog_if_configured():
            states = require_tables(catalog, by_urn, [DESCRIPTION, OWNERS, UPSTREAM])
        else:
            states = map(TableState, by_urn)
        for state in states:
            yield by_urn[state.urn], (TableState(state.urn) if state.is_deleted else state)


def _inputs(graph: Graph, entry: ModelTable, state: TableState) -> set[str]:
    urns = {upstream.value for upstream in state.values.get(Slot(UPSTREAM.key), ())}
    if entry.model.sql_path:
        with suppress(NotUnderstood):
            urns |= graph.inputs(entry.model)
    return urns


def _todo_for(graph: Graph, entry: ModelTable, state: TableState, inheritance: Inheritance | None) -> Todo:
    model = entry.model
    sidecar = graph.inventory.project.unchecked_sidecar(model.path) if model.is_described else None
    table = sidecar or Table(entry.name, Location(model.path))
    shown = view(state)
    texts = {key: holder.description.strip() for key, holder in shown.descriptions().items()}
    texts |= {key: text.value for key, text in table.descriptions().items()}

    names = [column.name for column in shown.columns]
    if not names:  # it is not in the catalog yet
        names = sql_column_names(graph, entry) or [column.name for column in table.columns]
    inherited = inheritance.described_keys(entry.urn) if inheritance else set()
    columns = [name for name in names if not (texts.get(column_key(name)) or column_key(name) in inherited)]

    lacks = []
    if not (table.lists.get("owners") or shown.details.get("owners")):
        lacks.append("owner")
    if not texts[""]:
        lacks.append("description")
    if columns:
        lacks.append("columns")
    command = f"catalog-sync draft {shlex.quote(model.path)}"
    return Todo(id_parts(entry.urn)[1], entry.urn, model.path, lacks, columns, command)


def _count_dependents(start: _Node, readers: dict[_Node, set[_Node]]) -> int:
    """Count what reads this table or column, directly or through others."""
    seen = {start}
    to_visit = [start]
    while to_visit:
        for reader in readers.get(to_visit.pop(), ()):
            if reader not in seen:
                seen.add(reader)
                to_visit.append(reader)
    return len(seen) - 1
