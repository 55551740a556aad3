"""Finds, for a plan, what lies downstream of each model whose SQL changed."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_sync.catalog.tables import read_tables
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.downstream import Answers, Walk
from catalog_sync.model.problem import Location, Problem, SyncError, listing
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.inventory import ModelTable

_MOST_TREES, _MOST_WALKS = 20, 200  # dropped columns are followed for every model


def impact_of_change(
    comparison: Comparison, destinations: Destinations, answers: Answers
) -> Iterator[Impact | Problem]:
    """This only informs, so a failure here is a warning."""
    try:
        yield from _impacts(comparison, destinations, answers)
    except SyncError as error:
        yield replace(error.problem, level="warning", message=f"What lies downstream is not known. {error}")


def _impacts(comparison: Comparison, destinations: Destinations, answers: Answers) -> Iterator[Impact | Problem]:
    graph = comparison.now
    trees = 0
    for destination, group in destinations.group(filter(None, map(graph.entry, comparison.rebuilt))).items():
        catalog = destination.real_catalog  # the plan's own has the new schemas
        entries = {entry.urn: entry for entry in group}
        walk, walks = Walk(graph, catalog, answers), 0
        for state, _ in read_tables(catalog, entries):
            entry, stored = entries[state.urn], [column.name for column in state.columns.values()]
            row = graph.known_columns(entry)
            gone = {name for name in stored if row.at(name) is None}
            dropped = [name for name in stored if name in gone and name.rpartition(".")[0] not in gone]
            if dropped:
                yield from _still_read(entry, walk.downstream(state.urn, dropped))
            # Without a base every model counts as changed, so only a difference from the catalog tells.
            added = stored and row.named.keys() - set(map(column_key, stored))
            if (comparison.selection.base or dropped or added) and trees < _MOST_TREES and walks < _MOST_WALKS:
                walks += 1
                tree = replace(walk.downstream(state.urn, None), columns=dropped)
                if tree.dependents or tree.unread:
                    trees += 1
                    yield tree


def _still_read(entry: ModelTable, impact: Impact) -> Iterator[Problem]:
    """Report the first reader of a dropped column on each path. Those further down break because it does."""
    broken: set[str] = set()
    for reader in impact.dependents:
        if reader.reads and reader.parent not in broken:
            through = "" if reader.parent == impact.table else f", through {reader.parent}"
            message = f"{reader.name} still reads {listing(reader.reads)}, "
            message += f"which {impact.table} no longer produces{through}."
            place = Location(reader.path or entry.model.sql_path or "")
            yield Problem("column-still-read", message, "Keep the column, or change its reader too.", place, "warning")
        if reader.reads or reader.parent in broken:
            broken.add(reader.name)
