"""`coverage --todo`: what to document next."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.catalog.protocol import Progress
from catalog_sync.catalog.tables import require_tables
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import DESCRIPTION, OWNERS, UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location
from catalog_sync.model.results.commands import Todo, TodoList
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Slot, TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.reading import load_unchecked


def todo(graph: Graph, destinations: Destinations, progress: Progress) -> TodoList:
    """Rank the tables that lack something. Lineage comes from the SQL and from their own records, read in batches."""
    found = []
    readers: defaultdict[str, set[str]] = defaultdict(set)
    entries = [entry for model in graph.inventory.models if (entry := graph.entry(model))]
    advance = progress("Reading models", len(entries))
    for entry, state in _with_states(destinations, entries):
        inputs = {one.value for one in state.values.get(Slot(UPSTREAM.key), ())}
        with suppress(NotUnderstood):
            inputs |= graph.inputs(entry.model) if entry.model.sql_path else set()
        for urn in inputs:
            readers[urn].add(entry.urn)
        found.append(_todo(graph, entry, state))
        advance()
    tables = [one for one in found if one.lacks]
    for one in tables:
        one.dependents = _count_behind(one.urn, readers)
    tables.sort(key=lambda one: (-one.dependents, -len(one.lacks), one.table))
    return TodoList(tables, not all(destination.has_catalog for destination in destinations))


def _with_states(destinations: Destinations, entries: list[ModelTable]) -> Iterator[tuple[ModelTable, TableState]]:
    for destination in destinations:
        own = {entry.urn: entry for entry in entries if entry.template == destination.template}
        states: Iterator[TableState] = map(TableState, own)
        if catalog := destination.catalog_if_configured():
            states = require_tables(catalog, own, [DESCRIPTION, OWNERS, UPSTREAM])
        yield from ((own[one.urn], TableState(one.urn) if one.is_deleted else one) for one in states)


def _todo(graph: Graph, entry: ModelTable, state: TableState) -> Todo:
    model, shown = entry.model, view(state)
    content = read_file(graph.inventory.project.root, model.path) if model.yml_path else b""
    sidecar = load_unchecked(model.path, content, model.defaults) if content else None
    table = sidecar or Table(entry.name, Location(model.path))
    texts = {key: one.description.strip() for key, one in shown.descriptions().items()}
    texts |= {key: text.value for key, text in table.descriptions().items()}
    names = [column.name for column in shown.columns]
    if not names:  # it is not in the catalog yet
        with suppress(NotUnderstood):
            names = [name for name, _ in graph.output(entry).row.walk()] if model.sql_path else []
    columns = [name for name in names or (one.name for one in table.columns) if not texts.get(column_key(name))]
    has = {"owner": table.lists.get("owners") or shown.details.get("owners"), "description": texts[""]}
    lacks = [what for what, value in (has | {"columns": not columns}).items() if not value]
    command = f"catalog-sync draft {shlex.quote(model.path)}"
    return Todo(id_parts(entry.urn)[1], entry.urn, model.path, lacks, columns, command)


def _count_behind(urn: str, readers: dict[str, set[str]]) -> int:
    seen, level = {urn}, {urn}
    while level := {reader for one in level for reader in readers.get(one, ())} - seen:
        seen |= level
    return len(seen) - 1
