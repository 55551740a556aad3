"""`show`: a table or a dataset as a reader of the catalog sees it, and where each value came from."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_table
from catalog_sync.commands.lookup import Lookup, find_without_sidecar, sql_column_names
from catalog_sync.deciding.ownership import Question
from catalog_sync.deciding.values import reads_the_same
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.inheritance import Inheritance
from catalog_sync.model.ids import last_name
from catalog_sync.model.kinds import DESCRIPTION, KINDS, Wish, removed_wishes
from catalog_sync.model.problem import Edit, Location, NotFound
from catalog_sync.model.record import Basis, Source
from catalog_sync.model.results.view import Origin, Shown, Traced, View, view
from catalog_sync.model.state import Author, Entry, TableState, joined
from catalog_sync.model.table import NO_NAME, Table, TableName, Text, column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.merging.authors import author_of
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.project.inventory import Inventory, ModelTable


def show(graph: Graph, destinations: Destinations, wanted: str, or_sql: bool = False) -> View:
    lookup = Lookup(graph.inventory)
    undescribed = find_without_sidecar(graph, wanted)
    dataset = None if undescribed else lookup.dataset(wanted)
    template, urn = dataset[:2] if dataset else lookup.identify(undescribed.urn if undescribed else wanted)
    destination = destinations[undescribed.template if undescribed else template]
    catalog = destination.catalog
    state = read_table(catalog, urn, KINDS.values())
    if not state.has_schema:
        entry = undescribed or graph.builder(urn, TableName("", "", last_name(urn)))
        if entry and or_sql:
            return replace(_from_sql(graph, entry), full_name=state.full_name)
        command = "catalog-sync run --local" if destinations.connections.local else "catalog-sync run"
        fix = f"`{command}` ingests the tables that have a sidecar."
        fix = f"{fix} `--or-sql` shows the columns of its SQL." if entry else lookup.hint(wanted, fix)
        raise NotFound(f"The catalog has no {state.label}.", fix)
    sibling = read_table(catalog, state.primary_sibling, [DESCRIPTION]) if state.primary_sibling else None
    shown = view(state, sibling)
    table = dataset.table if dataset else _sidecar_of(graph.inventory, urn)
    table = table or Table(destination.platform.name_of(urn) or NO_NAME, Location(""))
    stored = list(_stored_values(state, table, catalog, Evidence(destination)))
    stored = list(_with_sources(graph, catalog, state, stored))
    return replace(shown, values=tuple(_shown_values(shown, state, stored)))


def _with_sources(graph: Graph, catalog: Catalog, state: TableState, values: list[Traced]) -> Iterator[Traced]:
    """Say which texts are inherited or defaults, and which column each inherited one is from."""
    texts: dict[str, Text] = {}
    if state.record and state.record.has_filled_texts:
        texts = Inheritance(graph, catalog, graph.inventory.describing(state.urn)).of(state.urn)
    for value in values:
        source = state.filled_from(value.column) if value.column and value.kind == DESCRIPTION.key else None
        if source is Source.INHERITED:
            text = texts.get(column_key(value.column or ""))
            value = replace(value, origin="inherited", source=text.inherited_from if text else "")
        yield replace(value, origin="default") if source is Source.DEFAULT else value


def _sidecar_of(inventory: Inventory, urn: str) -> Table | None:
    """Load the first usable sidecar that describes a table."""
    project = inventory.project
    for entry in inventory.describing(urn):
        table, _ = project.sidecar(entry.model.path)
        if table:
            return table
    return None


def _from_sql(graph: Graph, entry: ModelTable) -> View:
    table = Shown(entry.name.table, "", "", None)
    columns = tuple(Shown(name, "", "", None) for name in sql_column_names(graph, entry))
    return View(entry.urn, False, table, columns, {}, in_catalog=False)


def _stored_values(state: TableState, table: Table, catalog: Catalog, evidence: Evidence) -> Iterator[Traced]:
    """Yield each stored value with its origin."""
    wishes = evidence.wishes.of(table)
    ownership = evidence.for_reading(table, wishes, state)
    wanted = {wish.slot(state): wish for wish in wishes}
    values = _values_by_question(state, table.location)

    def is_from_git(question: Question) -> bool:
        """Tell whether the sidecar has the value, or the value is as recorded."""
        wish, entry = values[question]
        in_sidecar = wanted.get(question.slot)
        if not wish.kind.is_list:
            return ownership.is_as_recorded(wish, (entry,)) or bool(in_sidecar and reads_the_same(in_sidecar, (entry,)))
        if in_sidecar and wish.kind.digest(entry) in map(wish.kind.digest, in_sidecar.entries):
            return True
        return ownership.owns(wish.kind, wish.record_key, question.slot, entry)

    # For any other value, ask the catalog who wrote it.
    questions = [question for question in values if not is_from_git(question)]
    ownership = replace(ownership, edits=catalog.last_edits(state, questions))
    for question, (wish, entry) in values.items():
        edit = ownership.edits.get(question) or Edit()
        published = ownership.record.value(wish.record_key)
        origin: Origin
        if is_from_git(question):
            origin = "git"
        elif edit.who or entry.author is Author.SOMEBODY_ELSE:
            origin = "ui"
        elif published and published.basis is Basis.UNKNOWN:
            origin = "unknown"
        else:
            origin = "ui"
        if origin == "ui" and not edit.who:
            edit = author_of(catalog, state, question)
        label = "" if entry.value == wish.kind.same_as_unset else wish.kind.label(entry)
        yield Traced(wish.key, wish.column or None, label, origin, edit.who, edit.when)


def _values_by_question(state: TableState, location: Location) -> dict[Question, tuple[Wish, Entry]]:
    """List the stored values, a list's entries one by one, each with a wish that gives its kind and its column."""
    values = {}
    for wish in removed_wishes([], state, location):
        slot = wish.slot(state)
        if not slot or not state.values[slot]:
            continue
        stored = state.values[slot]
        if wish.kind.is_list:
            for entry in stored:
                values[Question(slot, entry.value)] = wish, entry
        else:
            values[Question(slot)] = wish, replace(stored[0], value=joined(stored) or "")
    return values


def _shown_values(shown: View, state: TableState, stored: list[Traced]) -> Iterator[Traced]:
    """Leave out the stored values that readers do not see, and add those that came with the schema."""
    texts = {value.column: value for value in stored if value.kind == DESCRIPTION.key}
    holders: list[tuple[str | None, Shown]] = [(None, shown.table)]
    holders += [(column.name, column) for column in shown.columns]
    for name, holder in holders:
        if holder.source == "edited":
            yield replace(texts[name], value=holder.description)
        elif holder.source:
            origin: Origin = "sibling" if holder.source == "sibling" else "warehouse"
            yield Traced(DESCRIPTION.key, name, holder.description, origin)
    yield from (value for value in stored if value.kind != DESCRIPTION.key and value.value)
    for slot, entries in state.ingested.items():
        column = state.column_name(slot.column)
        kind = KINDS[slot.kind]
        yield from (Traced(kind.key, column, kind.label(entry), "warehouse") for entry in entries)
