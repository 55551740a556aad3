"""Copies one table from the catalog into its sidecar: what the sidecar lacks, and what catch-up calls drift."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from catalog_sync.authoring.sidecar_edits import HOLDS_SECRET, SidecarEdit, is_literal
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import found
from catalog_sync.deciding.compare import compare
from catalog_sync.deciding.values import differs
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import short
from catalog_sync.model.kinds import (
    DEPRECATED,
    DESCRIPTION,
    KINDS,
    PROPERTIES,
    STRANDED,
    Unwritable,
    Wish,
    property_fault,
)
from catalog_sync.model.problem import Location, Problem, excerpt
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.state import ColumnState, Entry, Slot, TableState, joined
from catalog_sync.model.table import Table, trimmed
from catalog_sync.model.vocabulary import Reference
from catalog_sync.model.warehouse import Platform
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.yamlio.editor import Extend


def spell(catalog: Catalog, platform: Platform, table: Table, sort: str, urn: str) -> str:
    """Give the name by which this table's sidecar refers to something."""
    if not (spelling := catalog.spelling(sort, urn)):
        raise Unwritable(f"The {sort} `{short(urn)}`", "the catalog has no such thing, or has it as deleted")
    if sort != "table":
        return spelling
    # A table goes by its name where it can, so that the sidecar serves every `env`.
    name, own = platform.name_of(urn), platform.name(table)
    return f"{name.dataset}.{name.table}" if name and name.project == own.project else urn


def lost_texts(evidence: Evidence, table: Table, urn: str, replaced: Iterable[Wish]) -> Iterator[Problem]:
    """Print in full each value of the sidecar that is replaced and is not committed, since it would be lost."""
    own = [wish for wish in replaced if wish.members[0].value and not wish.is_default]
    committed = evidence.records.table_at("HEAD", table, urn) if own else None
    texts = {key: text.value for key, text in committed.texts().items()} if committed else {}
    now = table.texts()
    for wish in (wish for wish in own if texts.get(wish.value_key()) != now[wish.value_key()].value):
        message = f"The catalog's value replaces one that no commit holds: {wish.members[0].value}"
        yield Problem("text-replaced", message, "Put it back if it is right.", wish.location, "warning")


class Transcript:
    def __init__(
        self,
        sidecar: SidecarEdit,
        state: TableState,
        catalog: Catalog,
        evidence: Evidence,
        platform: Platform,
        secrets: Secrets,
    ) -> None:
        self._sidecar, self._state, self._catalog, self._secrets = sidecar, state, catalog, secrets
        self._evidence, self._spell = evidence, partial(spell, catalog, platform, sidecar.table)
        self._table, wishes = sidecar.table, evidence.wishes.of(sidecar.table)
        self._wishes = {wish.slot(state): wish for wish in wishes}
        # Any other difference is an edit in Git that has not been published yet.
        ownership = evidence.for_reading(self._table, wishes, state)
        problems = compare(self._table, wishes, state, ownership).problems
        self._drifted = {problem.location for problem in problems if problem.effect is Effect.DRIFT}
        # An older checkout reports what a later commit published as drift too, and that is no edit.
        for slot, wish in self._wishes.items():
            if slot and not wish.kind.is_list and ownership.is_as_recorded(wish, state.values.get(slot, ())):
                self._drifted.discard(wish.location)
        self._ownership = ownership
        self._problems: list[Problem] = []
        self._replaced: list[Slot] = []

    def write(self, include_ingested: bool) -> list[Problem]:
        state = self._state
        self._description(ColumnState("", "", comment=state.comment), include_ingested)
        for kind in KINDS.values():
            if kind.is_list:
                self._list(Slot(kind.key))
            elif kind is DEPRECATED:
                self._deprecation()
            elif kind is not DESCRIPTION and "." not in kind.key:
                for slot in (slot for slot in state.values if slot.kind == kind.key):
                    with self._skipping():
                        self._property(slot) if kind is PROPERTIES else self._value(slot)
        edited = {slot.column for slot in state.values if slot.column and slot.kind != STRANDED.key}
        for column in state.columns.values():
            if len(state.matches(column.name)) == 1 and column.name == column.name.strip():
                self._description(column, include_ingested)
                for kind in (kind for kind in KINDS.values() if kind.is_list and kind.on_columns):
                    self._list(Slot(kind.key, column.id))
            elif column.id in edited:
                self._skip(f"The edits to `{column.name}`", "a sidecar cannot tell that column from another")
        if stranded := (edited - state.columns.keys()) | state.stranded.keys():
            self._skip(f"The edits under `{min(stranded)}`", "the schema has no such path, so readers do not see them")
        replaced = filter(None, map(self._wishes.get, self._replaced))
        return [*self._problems, *lost_texts(self._evidence, self._table, state.urn, replaced)]

    def _skip(self, what: str, why: str, location: Location | None = None) -> None:
        message, place = f"{what} could not be imported: {why}.", location or Location(self._sidecar.path)
        self._problems.append(Problem("not-imported", message, "The catalog keeps it.", place, "warning"))

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except Unwritable as error:
            self._skip(*error.args)

    def _checked(self, what: str, item: Any) -> Any:
        """Return what a sidecar is to hold, or raise `Unwritable` if that would commit a secret."""
        if self._secrets.is_in(item):
            raise Unwritable(what, HOLDS_SECRET)
        return item

    def _takes(self, slot: Slot) -> bool:
        """Tell whether the catalog's value goes into the sidecar."""
        wish = self._wishes.get(slot)
        return wish is None or wish.is_default or wish.location in self._drifted

    def _description(self, column: ColumnState, include_ingested: bool) -> None:
        slot, text = Slot(DESCRIPTION.key, column.id), self._state.text(DESCRIPTION.key, column.id)
        text = trimmed(column.comment) or None if text is None and include_ingested else text
        if text is None or not self._takes(slot):
            return
        subject = f"The description of `{column.name}`" if column.id else "The table's description"
        holder = self._sidecar.listed(column.name) if column.id else self._table
        if holder and (own := holder.description) and own.typed:
            self._skip(subject, f"it is {excerpt(text)}, and the sidecar refers to shared text", own.location)
        elif self._secrets.is_in(text):
            self._skip(subject, HOLDS_SECRET)
        elif not is_literal(text):
            self._skip(subject, "a sidecar would not read it as the same text")
        else:
            self._sidecar.describe(column.name, trimmed(text))
            self._replaced.append(slot)

    def _list(self, slot: Slot) -> None:
        kind, wish, items = KINDS[slot.kind], self._wishes.get(slot), []
        listed = set(map(kind.identity, wish.entries if wish else ()))
        for identity, entry in {kind.identity(one): one for one in self._state.values.get(slot, ())}.items():
            # One of ours that the sidecar's own list lacks is about to be removed.
            is_leaving = wish and not wish.is_default and self._ownership.owns(kind, wish.record_key, slot, entry)
            if identity not in listed and not is_leaving:
                with self._skipping():
                    items.append(self._checked(f"A {kind.noun}", kind.item(entry, self._spell)))
        if items:
            patch = self._sidecar.column(self._state.column_name(slot.column)) if slot.column else self._sidecar.block
            patch[kind.key] = Extend(items)

    def _value(self, slot: Slot) -> None:
        entries, wish = self._state.values[slot], self._wishes.get(slot)
        if self._takes(slot) and (differs(wish, entries) if wish else joined(entries)):
            if entries[1:]:
                raise Unwritable(f"The {slot.kind}", "the table has several")
            self._sidecar.block[slot.kind] = KINDS[slot.kind].item(entries[0], self._spell)
            self._replaced.append(slot)

    def _deprecation(self) -> None:
        flag, parts = Slot(DEPRECATED.key), [Slot(key) for key in KINDS if key.startswith("deprecated.")]
        stored, wish = self._state.text(DEPRECATED.key), self._wishes.get(flag)
        if stored == "false" and wish and self._takes(flag):
            self._sidecar.block["deprecated"] = False
            self._replaced += parts
        if stored != "true" or (wish and wish.entries[0].value == "false" and not self._takes(flag)):
            return
        details = {}
        for slot in parts:
            try:
                item = KINDS[slot.kind].item(Entry(self._state.text(slot.kind) or ""), self._spell)
                text = self._checked(f"`{slot.kind}`", item)
            except Unwritable as error:
                self._skip(*error.args)
                continue
            if (text or slot in self._wishes) and self._takes(slot):
                details[slot.kind.partition(".")[2]] = text
                self._replaced.append(slot)
        if details or self._takes(flag):
            self._sidecar.block["deprecated"] = details or True

    def _property(self, slot: Slot) -> None:
        wish, entries = self._wishes.get(slot), self._state.values[slot]
        name = wish.key.removeprefix("properties.") if wish else self._spell("property", slot.name)
        reference = Reference("property", slot.name)
        if not (self._takes(slot) and (definition := found(self._catalog.look_up([reference])).get(reference))):
            return
        if len(entries) != 1 or not (text := entries[0].value.strip()) or property_fault(definition, text):
            why = "it has several values, or one that its definition does not allow"
            raise Unwritable(f"The property `{name}`", why)
        self._checked(f"The property `{name}`", text)
        self._replaced.append(slot)
        if name.lower() == "classification":
            self._sidecar.block["classification"] = text
        else:
            self._sidecar.block.setdefault("properties", {})[name] = text
