"""`impact`, and the same in a plan for each model whose SQL changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_table, read_tables
from catalog_sync.commands.lookup import Lookup, without_sidecar
from catalog_sync.lineage.downstream import Walk
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import last_name
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Effect, Location, NotFound, Problem, SyncError, listing, nearest
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.state import TableState
from catalog_sync.model.table import TableName, column_key
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.services import Services
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value, shape

_MOST_TREES, _MOST_WALKS = 20, 200  # in a plan. Dropped columns are followed for every model


def impact(services: Services, wanted: str) -> Impact:
    """Find what lies downstream of `wanted`, which is a table as for `show`, perhaps with a dot and a column."""
    lookup = Lookup(services.inventory)

    def catalog(template: str) -> Catalog | None:
        if not services.has_catalog(template):
            return None
        services.project.named_platform(template)  # raises if the ids depend on a variable that is not set
        return services.catalog(template)

    splits = [(wanted, ""), *((wanted[:i], wanted[i + 1 :]) for i in reversed(range(len(wanted))) if wanted[i] == ".")]
    for table, column in sorted(splits, key=lambda split: not lookup.matches(split[0])):
        if not (found := _known_table(services.graph, catalog, table)):
            continue
        template, urn, rows = found
        if column and all(row.at(column) is None for row in rows):
            similar = nearest(column, (name for row in rows for name, _ in row.walk()))
            fix = f"Did you mean `{similar}`?" if similar else f"`catalog-sync show {table}` lists its columns."
            raise NotFound(f"`{table}` has no column `{column}`.", fix)
        return Walk(services.graph, catalog(template)).downstream(urn, [column] if column else None)
    message = f"Neither the catalog nor a model here knows `{wanted}`."
    raise NotFound(message, lookup.hint(wanted, "Name it as DATASET.TABLE, perhaps with .COLUMN."))


def _known_table(
    graph: Graph, catalog: Callable[[str], Catalog | None], name: str
) -> tuple[str, str, list[Value]] | None:
    """Return a table's template and id, and what the catalog and its SQL say of its columns."""
    inventory, lookup = graph.inventory, Lookup(graph.inventory)
    try:
        entry = without_sidecar(graph, name)
        template, urn = (entry.template, entry.urn) if entry else lookup.identify(name, offline=True)
    except NotFound:
        return None
    state = read_table(opened, urn) if (opened := catalog(template)) else TableState(urn)
    rows = [shape(column.name for column in state.columns.values())] if state.has_schema else []
    table = TableName("", "", last_name(urn))
    if entry := graph.builder(urn, table):
        rows += [row] if (row := _row(graph, entry)).is_fully_named or not rows else []
    if not rows and any(_reads(graph, model, urn) for model in graph.mentioning(table.table, inventory.models)):
        rows = [Value()]
    return (template, urn, rows) if rows else None


def _row(graph: Graph, entry: ModelTable) -> Value:
    with suppress(NotUnderstood):
        return graph.output(entry).row if entry.model.sql_path else Value()
    return Value()


def _reads(graph: Graph, model: Model, urn: str) -> bool:
    with suppress(NotUnderstood):
        return urn in graph.inputs(model)
    return False


def add_impact(run: Run) -> None:
    """Add to a plan what lies downstream. That only informs, so a failure here is a warning."""
    by_template: defaultdict[str, dict[str, ModelTable]] = defaultdict(dict)
    for entry in filter(None, map(run.services.graph.entry, run.rebuilt)):
        by_template[entry.template][entry.urn] = entry
    try:
        for template, entries in by_template.items():
            _add(run, template, entries)
    except SyncError as error:
        run.log.add(replace(error.problem, level="warning", message=f"What lies downstream is not known. {error}"))


def _add(run: Run, template: str, entries: dict[str, ModelTable]) -> None:
    catalog = run.services.catalog(template)  # the real one, since the plan's own has the new schemas
    walk, report, walks = Walk(run.services.graph, catalog), run.report, count()
    for state, _ in read_tables(catalog, entries):
        entry, stored = entries[state.urn], [column.name for column in state.columns.values()]
        row = _row(run.services.graph, entry)
        gone = {name for name in stored if row.at(name) is None}
        dropped = [name for name in stored if name in gone and name.rpartition(".")[0] not in gone]
        if dropped:
            run.log.add(*_still_read(entry, walk.downstream(state.urn, dropped)))
        # Without a base every model counts as changed, so only a difference from the catalog tells.
        added = stored and row.named.keys() - set(map(column_key, stored))
        if (report.base or dropped or added) and len(report.impact) < _MOST_TREES and next(walks) < _MOST_WALKS:
            tree = replace(walk.downstream(state.urn, None), columns=dropped)
            report.impact += [tree] if tree.dependents or tree.unread else []


def _still_read(entry: ModelTable, impact: Impact) -> Iterator[Problem]:
    """Report the first reader of a dropped column on each path. Those further down break because it does."""
    broken: set[str] = set()
    for one in impact.dependents:
        if one.reads and one.parent not in broken:
            through = "" if one.parent == impact.table else f", through {one.parent}"
            message = f"{one.name} still reads {listing(one.reads)}, which {impact.table} no longer produces{through}."
            place = Location(one.path or entry.model.sql_path or "")
            fix = "Keep the column, or change its reader too."
            yield Problem("column-still-read", message, fix, place, "warning", effect=Effect.STILL_READ)
        broken |= {one.name} if one.reads or one.parent in broken else set()
