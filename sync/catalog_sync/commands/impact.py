"""`impact`: what depends on a table or a column."""

from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.catalog.tables import read_table
from catalog_sync.commands.lookup import Lookup, find_without_sidecar
from catalog_sync.lineage.downstream import Walk
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import last_name
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import NotFound, nearest
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.state import TableState
from catalog_sync.model.table import TableName
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.discovery import Model
from catalog_sync.sql.value import Value, shape


def impact(graph: Graph, destinations: Destinations, wanted: str) -> Impact:
    """Find what lies downstream of `wanted`, which is a table as for `show`, perhaps with a dot and a column."""
    lookup = Lookup(graph.inventory)
    # A reading in which a sidecar describes the table comes first.
    for table, column in sorted(_readings(wanted), key=lambda reading: not lookup.matches(reading[0])):
        known = _known_table(graph, destinations, table)
        if not known:
            continue
        template, urn, rows = known
        if column and all(row.at(column) is None for row in rows):
            similar = nearest(column, _column_names(rows))
            fix = f"Did you mean `{similar}`?" if similar else f"`catalog-sync show {table}` lists its columns."
            raise NotFound(f"`{table}` has no column `{column}`.", fix)
        walk = Walk(graph, destinations[template].catalog_if_configured(), {})
        return walk.downstream(urn, [column] if column else None)
    message = f"Neither the catalog nor a model here knows `{wanted}`."
    raise NotFound(message, lookup.hint(wanted, "Name it as DATASET.TABLE, perhaps with .COLUMN."))


def _readings(wanted: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read a dotted name as a table and a column, the longest table first."""
    parts = wanted.split(".")
    for length in range(len(parts), 0, -1):
        yield ".".join(parts[:length]), ".".join(parts[length:])


def _column_names(rows: list[Value]) -> Iterator[str]:
    for row in rows:
        for name, _ in row.walk():
            yield name


def _known_table(graph: Graph, destinations: Destinations, name: str) -> tuple[str, str, list[Value]] | None:
    """Return a table's template and id, and what the catalog and its SQL say of its columns."""
    inventory = graph.inventory
    try:
        entry = find_without_sidecar(graph, name)
        template, urn = (entry.template, entry.urn) if entry else Lookup(inventory).identify(name, offline=True)
    except NotFound:
        return None
    catalog = destinations[template].catalog_if_configured()
    state = read_table(catalog, urn) if catalog else TableState(urn)
    rows = [shape(column.name for column in state.columns.values())] if state.has_schema else []
    table = TableName("", "", last_name(urn))
    if state.is_live:
        graph.use_table(urn)
    if entry := graph.builder(urn, table):
        row = graph.known_columns(entry)
        if row.is_fully_named or not rows:
            rows.append(row)
    if not rows and any(_reads(graph, model, urn) for model in graph.mentioning(table.table, inventory.models)):
        rows = [Value()]
    return (template, urn, rows) if rows else None


def _reads(graph: Graph, model: Model, urn: str) -> bool:
    with suppress(NotUnderstood):
        return urn in graph.inputs(model)
    return False
