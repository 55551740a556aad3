"""`show`: a table as a reader of the catalog sees it, and where each value came from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.catalog.deciding.decision import Fact, Question
from catalog_sync.catalog.deciding.values import is_from_git
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_table
from catalog_sync.commands.lookup import Lookup, without_sidecar
from catalog_sync.model.ids import last_name
from catalog_sync.model.kinds import DESCRIPTION, KINDS, removed_wishes
from catalog_sync.model.problem import Edit, Location, NotFound
from catalog_sync.model.state import Author, TableState, joined
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.model.view import Origin, Shown, Traced, View, view
from catalog_sync.pipeline.policies import Policies
from catalog_sync.pipeline.services import Services
from catalog_sync.repo.files import read_file
from catalog_sync.repo.graph import Graph
from catalog_sync.repo.inventory import ModelTable
from catalog_sync.sql.value import NotUnderstood


def show(services: Services, wanted: str, or_sql: bool = False) -> View:
    lookup, project = Lookup(services.inventory), services.project
    bare = without_sidecar(services.graph, wanted)
    template, urn = lookup.identify(bare.urn if bare else wanted)
    template = bare.template if bare else template
    catalog = services.catalog(template)
    if not (state := read_table(catalog, urn, KINDS.values())).has_schema:
        entry = bare or services.graph.builder(urn, TableName("", "", last_name(urn)))
        if entry and or_sql:
            return replace(_from_sql(services.graph, entry), full_name=state.full_name)
        fix = f"`catalog-sync run{' --local' if services.local else ''}` ingests the tables that have a sidecar."
        fix = f"{fix} `--or-sql` shows the columns of its SQL." if entry else lookup.hint(wanted, fix)
        raise NotFound(f"The catalog has no {state.label}.", fix)
    shown = view(state, read_table(catalog, sibling, [DESCRIPTION]) if (sibling := state.primary_sibling) else None)
    paths = (entry.model.path for entry in services.inventory.describing(urn))
    table = next(filter(None, (project.sidecar(path, read_file(project.root, path))[0] for path in paths)), None)
    table = table or Table(project.platform(template).name_of(urn) or NO_NAME, Location(""))
    stored = _stored_values(state, table, catalog, Policies(project, template, catalog))
    return replace(shown, values=tuple(_shown_values(shown, state, list(stored))))


def _from_sql(graph: Graph, entry: ModelTable) -> View:
    names = []
    with suppress(NotUnderstood):
        names = [name for name, _ in graph.output(entry).row.walk()] if entry.model.sql_path else []
    table, *columns = (Shown(name, "", "", None) for name in (entry.name.table, *names))
    return View(entry.urn, False, table, tuple(columns), {}, in_catalog=False)


def _stored_values(state: TableState, table: Table, catalog: Catalog, policies: Policies) -> Iterator[Traced]:
    """A value is Git's if the sidecar has it now or had it once. For any other, ask the catalog who wrote it."""
    wishes = policies.wishes(table)
    listed = {Fact.of(wish, entry) for wish in wishes for entry in wish.entries}
    every = {wish.slot(state): wish for wish in removed_wishes([], state, table.location)}
    values = {
        Question(slot, entry.value if wish.kind.is_list else None): (wish, entry)
        for slot, wish in every.items()
        if slot and (entries := state.values[slot])
        for entry in (entries if wish.kind.is_list else [replace(entries[0], value=joined(entries) or "")])
    }
    facts = {question: Fact.of(*pair) for question, pair in values.items()}
    unlisted = set(facts.values()) - listed if table.name.table else set()
    known = policies.from_git(table, unlisted, {fact for fact in unlisted if fact.kind == DESCRIPTION.key})
    policy = replace(policies.basic(table, git_wins=False), from_git=known)

    def is_gits(question: Question) -> bool:
        wish, entry = values[question]
        was_gits = policy.owns(wish, entry) if wish.kind.is_list else is_from_git(wish, (entry,), policy)
        return facts[question] in listed or was_gits

    edits = catalog.last_edits(state, [question for question in values if not is_gits(question)])
    for question, (wish, entry) in values.items():
        edit = edits.get(question) or Edit()
        is_theirs = edit.who or entry.author is Author.SOMEBODY_ELSE or policy.has_whole_history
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
