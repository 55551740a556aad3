"""`show`: a table as a reader of the catalog sees it, and where each value came from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_table
from catalog_sync.commands.lookup import Lookup, without_sidecar
from catalog_sync.deciding.ownership import Question
from catalog_sync.deciding.values import reads_the_same
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import last_name
from catalog_sync.model.kinds import DESCRIPTION, KINDS, Wish, removed_wishes
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Edit, Location, NotFound
from catalog_sync.model.record import Basis
from catalog_sync.model.results.view import Origin, Shown, Traced, View, view
from catalog_sync.model.state import Author, Entry, TableState, joined
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import ModelTable


def show(graph: Graph, destinations: Destinations, wanted: str, or_sql: bool = False) -> View:
    lookup, project = Lookup(graph.inventory), graph.inventory.project
    bare = without_sidecar(graph, wanted)
    template, urn = lookup.identify(bare.urn if bare else wanted)
    template = bare.template if bare else template
    catalog = destinations[template].catalog
    if not (state := read_table(catalog, urn, KINDS.values())).has_schema:
        entry = bare or graph.builder(urn, TableName("", "", last_name(urn)))
        if entry and or_sql:
            return replace(_from_sql(graph, entry), full_name=state.full_name)
        command = "catalog-sync run --local" if destinations.connections.local else "catalog-sync run"
        fix = f"`{command}` ingests the tables that have a sidecar."
        fix = f"{fix} `--or-sql` shows the columns of its SQL." if entry else lookup.hint(wanted, fix)
        raise NotFound(f"The catalog has no {state.label}.", fix)
    shown = view(state, read_table(catalog, sibling, [DESCRIPTION]) if (sibling := state.primary_sibling) else None)
    paths = (entry.model.path for entry in graph.inventory.describing(urn))
    table = next(filter(None, (project.sidecar(path, read_file(project.root, path))[0] for path in paths)), None)
    table = table or Table(project.platform(template).name_of(urn) or NO_NAME, Location(""))
    stored = _stored_values(state, table, catalog, Evidence(destinations[template]))
    return replace(shown, values=tuple(_shown_values(shown, state, list(stored))))


def _from_sql(graph: Graph, entry: ModelTable) -> View:
    names = []
    with suppress(NotUnderstood):
        names = [name for name, _ in graph.output(entry).row.walk()] if entry.model.sql_path else []
    table, *columns = (Shown(name, "", "", None) for name in (entry.name.table, *names))
    return View(entry.urn, False, table, tuple(columns), {}, in_catalog=False)


def _stored_values(state: TableState, table: Table, catalog: Catalog, evidence: Evidence) -> Iterator[Traced]:
    """A value is Git's if the sidecar has it, or if it is as recorded. For any other, ask the catalog who wrote it."""
    wishes = evidence.wishes.of(table)
    ownership, wanted = evidence.for_reading(table, wishes, state), {wish.slot(state): wish for wish in wishes}
    values: dict[Question, tuple[Wish, Entry]] = {}
    for wish in removed_wishes([], state, table.location):
        if (slot := wish.slot(state)) and (stored := state.values[slot]):
            if wish.kind.is_list:
                values |= {Question(slot, entry.value): (wish, entry) for entry in stored}
            else:
                values[Question(slot)] = wish, replace(stored[0], value=joined(stored) or "")

    def is_gits(question: Question) -> bool:
        (wish, entry), own = values[question], wanted.get(question.slot)
        if not wish.kind.is_list:
            return ownership.is_as_recorded(wish, (entry,)) or bool(own and reads_the_same(own, (entry,)))
        is_listed = own and wish.kind.digest(entry) in map(wish.kind.digest, own.entries)
        return bool(is_listed) or ownership.owns(wish.kind, wish.record_key, question.slot, entry)

    ownership = replace(ownership, edits=catalog.last_edits(state, [one for one in values if not is_gits(one)]))
    for question, (wish, entry) in values.items():
        edit, published = ownership.edits.get(question) or Edit(), ownership.record.value(wish.record_key)
        is_theirs = (
            edit.who or entry.author is Author.SOMEBODY_ELSE or not published or published.basis is not Basis.UNKNOWN
        )
        origin: Origin = "git" if is_gits(question) else "ui" if is_theirs else "unknown"
        label = "" if entry.value == wish.kind.same_as_unset else wish.kind.label(entry)
        yield Traced(wish.key, wish.column or None, label, origin, edit.who, edit.when)


def _shown_values(shown: View, state: TableState, stored: list[Traced]) -> Iterator[Traced]:
    """Leave out the stored values that readers do not see, and add those that came with the schema."""
    texts = {one.column: one for one in stored if one.kind == DESCRIPTION.key}
    for name, one in [(None, shown.table), *((column.name, column) for column in shown.columns)]:
        if one.source == "edited":
            yield replace(texts[name], value=one.description)
        elif one.source:
            yield Traced(DESCRIPTION.key, name, one.description, "sibling" if one.source == "sibling" else "warehouse")
    yield from (one for one in stored if one.kind != DESCRIPTION.key and one.value)
    for slot, entries in state.ingested.items():
        column, kind = state.column_name(slot.column), KINDS[slot.kind]
        yield from (Traced(kind.key, column, kind.label(entry), "warehouse") for entry in entries)
