"""Copies one table from the catalog into its sidecar: what the sidecar lacks, and what catch-up calls drift."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from catalog_sync.authoring.sidecar_edits import (
    HOLDS_SECRET,
    SidecarEdit,
    SidecarWriter,
    is_literal,
    text_replaced,
    typed_in,
)
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import existing_entities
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
    Kind,
    Unwritable,
    Wish,
    property_fault,
)
from catalog_sync.model.problem import Location, Problem, excerpt
from catalog_sync.model.record import Source
from catalog_sync.model.state import ColumnState, Entry, Slot, TableState, joined
from catalog_sync.model.table import Table, Text, column_key, trimmed
from catalog_sync.model.vocabulary import Reference
from catalog_sync.model.warehouse import Platform
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.yamlio.editor import Extend


def name_in_sidecar(catalog: Catalog, platform: Platform, table: Table, sort: str, urn: str) -> str:
    """Give the name by which this table's sidecar refers to something."""
    if not (spelling := catalog.spelling(sort, urn)):
        raise Unwritable(f"The {sort} `{short(urn)}`", "the catalog has no such thing, or has it as deleted")
    if sort != "table":
        return spelling
    # A table goes by its name where it can, so that the sidecar serves every `env`.
    name = platform.name_of(urn)
    project = platform.name(table).project
    return f"{name.dataset}.{name.table}" if name and name.project == project else urn


def warn_of_lost_texts(evidence: Evidence, table: Table, urn: str, replaced: Iterable[Wish]) -> Iterator[Problem]:
    """Quote in full each value of the sidecar that is replaced and is not committed, since it would be lost."""
    wishes = [wish for wish in replaced if wish.members[0].value and not wish.is_default]
    if not wishes:
        return
    committed = evidence.records.table_at("HEAD", table, urn)
    committed_texts = {key: text.value for key, text in committed.texts().items()} if committed else {}
    texts = table.texts()
    for wish in wishes:
        key = wish.value_key()
        if committed_texts.get(key) != texts[key].value:
            yield text_replaced(wish.members[0].value, wish.location)


class TableImport:
    def __init__(
        self,
        author: SidecarWriter,
        sidecar: SidecarEdit,
        state: TableState,
        catalog: Catalog,
        evidence: Evidence,
        platform: Platform,
    ) -> None:
        self._sidecar = sidecar
        self._table = sidecar.table
        self._texts = sidecar.table.descriptions()
        self._state = state
        self._catalog = catalog
        self._evidence = evidence
        self._author = author
        self._secrets = author.inventory.project.secrets
        self._name_in_sidecar = partial(name_in_sidecar, catalog, platform, sidecar.table)
        wishes = evidence.wishes.of(sidecar.table)
        self._wishes = {wish.slot(state): wish for wish in wishes}
        ownership = evidence.for_reading(self._table, wishes, state)
        problems = compare(self._table, wishes, state, ownership).problems
        # Only drift is imported. Any other difference is an edit in Git that has not been published yet.
        self._drifted = {problem.location for problem in problems if problem.effect is Effect.DRIFT}
        # An older checkout reports what a later commit published as drift too, and that is no edit.
        for slot, wish in self._wishes.items():
            if slot and not wish.kind.is_list and ownership.is_as_recorded(wish, state.values.get(slot, ())):
                self._drifted.discard(wish.location)
        # Several texts of dbt or Dataform can have one place, so those are told apart by their columns.
        differences = [problem.value for problem in problems if problem.effect is Effect.DRIFT and problem.value]
        self._edited_texts = {column_key(each.column or "") for each in differences if each.kind == DESCRIPTION.key}
        self._ownership = ownership
        self._problems: list[Problem] = []
        self._replaced: list[Slot] = []

    def write(self, include_ingested: bool) -> list[Problem]:
        """Edit the sidecar, and return a warning for each value that is left out or lost."""
        self._import_description(ColumnState("", "", comment=self._state.comment), include_ingested)
        for kind in KINDS.values():
            if kind.is_list:
                self._import_list(Slot(kind.key))
            elif kind is DEPRECATED:
                self._import_deprecation()
            elif kind is not DESCRIPTION and "." not in kind.key:  # a dotted key is a part of the deprecation
                self._import_single_values(kind)
        self._import_columns(include_ingested)
        replaced = [self._wishes[slot] for slot in self._replaced if slot in self._wishes]
        return [
            *dict.fromkeys(self._problems),
            *warn_of_lost_texts(self._evidence, self._table, self._state.urn, replaced),
        ]

    def _import_single_values(self, kind: Kind) -> None:
        for slot in self._state.values:
            if slot.kind != kind.key:
                continue
            with self._skip_if_unwritable():
                if kind is PROPERTIES:
                    self._import_property(slot)
                else:
                    self._import_value(slot)

    def _import_columns(self, include_ingested: bool) -> None:
        state = self._state
        list_kinds = [kind for kind in KINDS.values() if kind.is_list and kind.on_columns]
        edited = {slot.column for slot in state.values if slot.column and slot.kind != STRANDED.key}
        for column in state.columns.values():
            if len(state.matches(column.name)) == 1 and column.name == column.name.strip():
                self._import_description(column, include_ingested)
                for kind in list_kinds:
                    self._import_list(Slot(kind.key, column.id))
            elif column.id in edited:
                self._skip(f"The edits to `{column.name}`", "a sidecar cannot tell that column from another")
        stranded = (edited - state.columns.keys()) | state.stranded.keys()
        if stranded:
            self._skip(f"The edits under `{min(stranded)}`", "the schema has no such path, so readers do not see them")

    def _skip(self, what: str, why: str, location: Location | None = None) -> None:
        message = f"{what} could not be imported: {why}."
        place = location or Location(self._sidecar.path)
        self._problems.append(Problem("not-imported", message, "The catalog keeps it.", place, "warning"))

    @contextmanager
    def _skip_if_unwritable(self) -> Iterator[None]:
        try:
            yield
        except Unwritable as error:
            self._skip(*error.args)

    def _refuse_secret(self, what: str, value: object) -> None:
        """Raise `Unwritable` if writing this value into a sidecar would commit a secret."""
        if self._secrets.is_in(value):
            raise Unwritable(what, HOLDS_SECRET)

    def _may_import(self, slot: Slot) -> bool:
        """Tell whether the catalog's value goes into the sidecar."""
        wish = self._wishes.get(slot)
        if wish and not wish.is_default and self._sidecar.is_elsewhere(wish.location):
            if wish.location in self._drifted and differs(wish, self._state.values.get(slot, ())):
                self._skip(f"The edit to `{wish.key}`", typed_in(wish.location), wish.location)
            return False
        return wish is None or wish.is_default or wish.location in self._drifted

    def _import_description(self, column: ColumnState, include_ingested: bool) -> None:
        slot = Slot(DESCRIPTION.key, column.id)
        text = self._state.text(DESCRIPTION.key, column.id)
        subject = f"The description of `{column.name}`" if column.id else "The table's description"
        in_git = self._texts.get(column_key(column.name))
        if in_git and self._sidecar.is_elsewhere(in_git.location):
            if text is not None and self._is_edited(slot, column.name):
                self._import_elsewhere(subject, column.name, in_git, trimmed(text))
            return
        if self._is_another_projects(slot):
            return
        if text is None and include_ingested:
            text = trimmed(column.comment) or None
        if text is None or self._state.filled_from(column.name) or not self._may_import(slot):
            return
        if in_git and in_git.typed:
            self._skip(subject, f"it is {excerpt(text)}, and the sidecar refers to shared text", in_git.location)
        elif self._secrets.is_in(text):
            self._skip(subject, HOLDS_SECRET)
        elif not is_literal(text):
            self._skip(subject, "a sidecar would not read it as the same text")
        else:
            self._sidecar.describe(column.name, trimmed(text))
            self._replaced.append(slot)

    def _is_another_projects(self, slot: Slot) -> bool:
        """Tell whether another project published a text. With a copy here, the two would overwrite each other."""
        stored = self._state.values.get(slot, ())
        published = self._ownership.recorded_as(DESCRIPTION, self._state.record_key(slot), stored)
        return published is not None and (self._table.is_source or published.source is Source.DECLARED)

    def _is_edited(self, slot: Slot, column: str) -> bool:
        wish = self._wishes.get(slot)
        if not wish or column_key(column) not in self._edited_texts:
            return False
        return not self._ownership.is_as_recorded(wish, self._state.values.get(slot, ()))

    def _import_elsewhere(self, subject: str, column: str, in_git: Text, text: str) -> None:
        try:
            self._author.describe_elsewhere(self._sidecar, column, text)
        except Unwritable as error:
            _, why = error.args
            self._skip(subject, why if why == HOLDS_SECRET else f"it is {excerpt(text)}, and {why}", in_git.location)

    def _import_list(self, slot: Slot) -> None:
        kind = KINDS[slot.kind]
        wish = self._wishes.get(slot)
        listed = {kind.identity(entry) for entry in wish.entries} if wish else set()
        stored = {kind.identity(entry): entry for entry in self._state.values.get(slot, ())}
        additions = []
        for identity, entry in stored.items():
            # One of ours that the sidecar's own list lacks is about to be removed.
            is_leaving = wish and not wish.is_default and self._ownership.owns(kind, wish.record_key, slot, entry)
            is_foreign = self._ownership.is_another_projects(kind, self._state.record_key(slot), entry)
            if identity not in listed and not (is_leaving or is_foreign):
                with self._skip_if_unwritable():
                    value = kind.item(entry, self._name_in_sidecar)
                    self._refuse_secret(f"A {kind.noun}", value)
                    additions.append(value)
        places = [member.location for member in wish.members] if wish else []
        elsewhere = next(filter(self._sidecar.is_elsewhere, places), None)
        if additions and elsewhere:  # a sidecar's list would replace that one
            self._skip(f"A new {kind.noun}", f"the list is in {elsewhere.path}:{elsewhere.line}", elsewhere)
        elif additions:
            patch = self._sidecar.column(self._state.column_name(slot.column)) if slot.column else self._sidecar.block
            patch[kind.key] = Extend(additions)

    def _import_value(self, slot: Slot) -> None:
        if not self._may_import(slot):
            return
        entries = self._state.values[slot]
        wish = self._wishes.get(slot)
        is_new = differs(wish, entries) if wish else bool(joined(entries))
        if not is_new:
            return
        if len(entries) > 1:
            raise Unwritable(f"The {slot.kind}", "the table has several")
        self._sidecar.block[slot.kind] = KINDS[slot.kind].item(entries[0], self._name_in_sidecar)
        self._replaced.append(slot)

    def _import_deprecation(self) -> None:
        flag = Slot(DEPRECATED.key)
        parts = [Slot(key) for key in KINDS if key.startswith("deprecated.")]
        stored = self._state.text(DEPRECATED.key)
        wish = self._wishes.get(flag)
        if stored == "false" and wish and self._may_import(flag):
            self._sidecar.block["deprecated"] = False
            self._replaced += parts
        if stored != "true":
            return
        if wish and wish.entries[0].value == "false" and not self._may_import(flag):
            return
        details = {}
        for slot in parts:
            with self._skip_if_unwritable():
                value = KINDS[slot.kind].item(Entry(self._state.text(slot.kind) or ""), self._name_in_sidecar)
                self._refuse_secret(f"`{slot.kind}`", value)
                if (value or slot in self._wishes) and self._may_import(slot):
                    details[slot.kind.removeprefix("deprecated.")] = value
                    self._replaced.append(slot)
        if details or self._may_import(flag):
            self._sidecar.block["deprecated"] = details or True

    def _import_property(self, slot: Slot) -> None:
        wish = self._wishes.get(slot)
        name = wish.key.removeprefix("properties.") if wish else self._name_in_sidecar("property", slot.name)
        if not self._may_import(slot):
            return
        reference = Reference("property", slot.name)
        definition = existing_entities(self._catalog.look_up([reference])).get(reference)
        if not definition:
            return
        entries = self._state.values[slot]
        text = entries[0].value.strip() if len(entries) == 1 else ""
        if not text or property_fault(definition, text):
            why = "it has several values, or one that its definition does not allow"
            raise Unwritable(f"The property `{name}`", why)
        self._refuse_secret(f"The property `{name}`", text)
        self._replaced.append(slot)
        if name.lower() == "classification":
            self._sidecar.block["classification"] = text
        else:
            self._sidecar.block.setdefault("properties", {})[name] = text
