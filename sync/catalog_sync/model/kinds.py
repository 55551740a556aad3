"""The kinds of metadata. Reading a sidecar, planning, `show`, `import` and `undo` all work from these declarations."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from catalog_sync.model.ids import entity_type, make_id, noun_of, short
from catalog_sync.model.problem import Location, listing, nearest
from catalog_sync.model.record import Source, digest, record_key
from catalog_sync.model.state import Entries, Entry, Slot, TableState, joined
from catalog_sync.model.table import Column, Member, Table, column_key, trimmed
from catalog_sync.model.vocabulary import Entity, Names, Reference

OWNER_TYPES = ("technical_owner", "business_owner", "data_steward", "none")
LEGACY_OWNER_TYPES = ("dataowner", "developer", "delegate", "producer", "consumer", "stakeholder")
BUILT_IN_OWNER_TYPE = make_id("ownershipType", "__system__")

# Gives the name by which a sidecar refers to something, from its sort and its id, or raises `Unwritable`.
Spell = Callable[[str, str], str]


class Unwritable(Exception):
    """A sidecar cannot hold this value. The arguments are the value, and the reason."""


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of metadata. Unless it is a list, text sets it, "" clears it, and no key keeps it."""

    key: str  # in a sidecar, with a dot for a key inside another
    noun: str = ""  # for one item of a list
    is_list: bool = False  # then it adds its items and removes ours, and everybody else's stay
    on_columns: bool = False
    refers_to: str = ""  # the sort of `Reference` that a value is
    item_keys: tuple[str, str] = ("", "")  # of an item that is a mapping: its value, and its detail
    empty: str = '""'  # what a sidecar writes to take it away
    same_as_unset: str | None = ""

    def references(self, key: str, member: Member) -> list[Reference]:
        return [Reference(self.refers_to, member.value)] if self.refers_to and member.value else []

    def entry(self, key: str, member: Member, names: Names) -> Entry:
        """Turn a value as it was typed into the value as it is stored."""
        ids = [_id(reference, names) for reference in self.references(key, member)]
        return Entry(ids[0] if ids else member.value, member.detail)

    def identity(self, entry: Entry) -> Hashable:
        """Tell apart the items of a list."""
        return entry.value

    def text(self, entries: Entries) -> str:
        """Give a single value as it is compared and recorded."""
        text = joined(entries) or ""
        return trimmed(text) if self is DESCRIPTION else text.strip()

    def digest(self, *entries: Entry) -> str:
        """Give the record's digest of a single value, or of one entry of a list."""
        if self.is_list:
            return digest(f"{entries[0].value.strip()}\n{entries[0].detail}")
        return digest(self.text(entries))

    def label(self, entry: Entry) -> str:
        return short(entry.value) if self.refers_to not in ("", "table") else entry.value

    def reference_to(self, entry: Entry) -> Reference | None:
        return Reference(self.refers_to, entry.value) if self.refers_to and entry.value else None

    def item(self, entry: Entry, spell: Spell) -> Any:
        """Turn a stored value into what a sidecar writes for it."""
        return spell(self.refers_to, entry.value) if self.refers_to and entry.value else entry.value.strip()


class _Owners(Kind):
    def references(self, key: str, member: Member) -> list[Reference]:
        references = [Reference.to_owner(member.value)]
        if _owner_type(member) not in (*OWNER_TYPES, *LEGACY_OWNER_TYPES):
            references.append(Reference("ownership type", member.detail))
        return references

    def entry(self, key: str, member: Member, names: Names) -> Entry:
        owner, *custom_type = (_id(reference, names) for reference in self.references(key, member))
        return Entry(owner, custom_type[0] if custom_type else _owner_type(member))

    def identity(self, entry: Entry) -> Hashable:
        return entry.value, entry.detail

    def label(self, entry: Entry) -> str:
        return f"{Reference.to_owner(entry.value).kind}:{short(entry.value)} ({short(entry.detail)})"

    def reference_to(self, entry: Entry) -> Reference:
        return Reference.to_owner(entry.value)

    def item(self, entry: Entry, spell: Spell) -> Any:
        sort = self.reference_to(entry).kind
        name = spell(sort, entry.value)
        owner = name if name == entry.value else f"{sort}:{name}"
        role = spell("ownership type", entry.detail) if entity_type(entry.detail) else entry.detail
        return owner if role == OWNER_TYPES[0] else {"id": owner, "type": role}


class _Links(Kind):
    def label(self, entry: Entry) -> str:
        return f"{entry.detail} ({entry.value})"

    def item(self, entry: Entry, spell: Spell) -> Any:
        if not (re.fullmatch(r"https?://\S+", entry.value) and entry.detail.strip()):
            raise Unwritable(f"The link {entry.value}", "it is not http(s), or has no label")
        return {"url": entry.value, "label": entry.detail.strip()}


class _Properties(Kind):
    """Each key refers to a property's definition, which says what type its value has."""

    def references(self, key: str, member: Member) -> list[Reference]:
        return [Reference("property", key.removeprefix("properties."))]

    def entry(self, key: str, member: Member, names: Names) -> Entry:
        definition = names.get(self.references(key, member)[0])
        value_type = definition.value_type if definition else ""
        return Entry(canonical(value_type, member.value) or member.value, value_type)


DESCRIPTION = Kind("description", on_columns=True, same_as_unset=None)
OWNERS = _Owners("owners", "owner", is_list=True, item_keys=("id", "type"))
TAGS = Kind("tags", "tag", is_list=True, on_columns=True, refers_to="tag")
TERMS = Kind("terms", "term", is_list=True, on_columns=True, refers_to="term")
LINKS = _Links("links", "link", is_list=True, item_keys=("url", "label"))
DOMAIN = Kind("domain", refers_to="domain")
DEPRECATED = Kind("deprecated", empty="false", same_as_unset="false")
DEPRECATION_NOTE = Kind("deprecated.note")
REPLACEMENT = Kind("deprecated.replacement", refers_to="table")
PROPERTIES = _Properties("properties")

# In the order in which they are planned and imported.
KINDS = {
    kind.key: kind
    for kind in (DESCRIPTION, OWNERS, TAGS, TERMS, LINKS, DOMAIN, DEPRECATED, DEPRECATION_NOTE, REPLACEMENT, PROPERTIES)
}

# These come from a model's SQL or its tests, or from the catalog itself, so each is decided in its own way.
UPSTREAM = Kind("upstream", "upstream", is_list=True)
COLUMN_LINEAGE = Kind("column-lineage", "column-lineage", is_list=True)
TEST = Kind("test", same_as_unset=None)
STRANDED = Kind("entry", "entry", is_list=True)  # a column's edits under an id that the schema no longer has
RENAME = Kind("rename", "rename", is_list=True)  # the record that a `renamed_from` has been carried out
SUGGESTION = Kind("suggestion", "suggestion", is_list=True, refers_to="tag")  # a tag or term that is not confirmed
ALL_KINDS = KINDS | {kind.key: kind for kind in (UPSTREAM, COLUMN_LINEAGE, TEST, STRANDED, RENAME, SUGGESTION)}


def kind_of(key: str) -> Kind:
    """Find the kind of a key of `Table.values` or `Table.lists`."""
    return PROPERTIES if key == "classification" or key.startswith("properties.") else ALL_KINDS[key]


@dataclass(frozen=True, slots=True)
class Wish:
    """What Git wants for one value or list."""

    kind: Kind
    key: str  # as the sidecar has it, such as `properties.sla`
    column: str  # as it was typed
    name: str  # of its slot
    entries: Entries
    members: tuple[Member, ...]  # what each entry was made from
    location: Location
    is_default: bool  # the sidecar has no such key, and only the directory's defaults or another column give it
    is_removed: bool = False  # Git has no key for it, so what came from Git is taken back
    holder: str = "table"  # or "dataset", for messages
    is_shared: bool = False  # it is a description that refers to shared text
    inherited_from: str = ""  # the column whose description it is
    is_declared: bool = False  # it is said of a source, which this project only reads

    @property
    def fills(self) -> bool:
        """Tell whether it is a text that only fills an empty place."""
        return self.kind is DESCRIPTION and self.is_default

    def value_key(self) -> str:
        """Name the value as `Table.texts` does."""
        column = column_key(self.column)
        return column if self.kind is DESCRIPTION else f"{column}/{self.key}"

    @property
    def record_key(self) -> str:
        return record_key(self.kind.key, self.column, self.name)

    def source(self, member: Member | None = None) -> Source:
        """Say where the value, or this entry of the list, is typed."""
        if self.is_declared:
            return Source.DECLARED
        if self.inherited_from:
            return Source.INHERITED
        if self.is_default or (member and member.location.path != self.location.path):
            return Source.DEFAULT
        return Source.SHARED_TEXT if self.is_shared else Source.SIDECAR

    def slot(self, state: TableState) -> Slot | None:
        """Find where the value is stored. Return None while the table lacks the column."""
        if not self.column:
            return Slot(self.kind.key, "", self.name)
        column = state.column(self.column)
        return Slot(self.kind.key, column.id, self.name) if column else None


def wishes_of(table: Table, names: Names, kinds: Iterable[Kind] = KINDS.values()) -> list[Wish]:
    wishes = []
    texts = {"": table.description} | {column.name: column.description for column in table.columns}
    own_lists = table.all_lists() if table.default_columns else None
    for kind, key, column, members, location in _typed_values(table, kinds):
        name = _id(kind.references(key, members[0])[0], names) if kind is PROPERTIES else ""
        entries = tuple(kind.entry(key, member, names) for member in members)
        is_default = not column and key in table.inherited
        if column and kind.is_list and own_lists is not None:
            is_default = f"{column_key(column)}/{key}" not in own_lists
        wish = Wish(kind, key, column, name, entries, members, location, is_default, holder=table.noun)
        text = texts[column] if kind is DESCRIPTION else None
        if table.is_source or (text and text.is_declared):
            wish = replace(wish, is_default=not kind.is_list, is_declared=True)
        elif text and text.fills:
            wish = replace(wish, is_default=True, is_removed=not text.value, inherited_from=text.inherited_from)
        elif text and text.is_shared:
            wish = replace(wish, is_shared=True)
        wishes.append(wish)
    return wishes


def removed_wishes(wishes: list[Wish], state: TableState, location: Location) -> Iterator[Wish]:
    """Yield a wish to take back each stored value or list that these wishes say nothing of."""
    wanted = {wish.slot(state) for wish in wishes}
    holder = noun_of(state.urn)
    for slot in state.values:
        if slot in wanted or slot.kind not in KINDS:
            continue
        if slot.column and slot.column not in state.columns:
            continue
        kind = KINDS[slot.kind]
        key = f"{kind.key}.{short(slot.name)}" if slot.name else kind.key
        column = state.column_name(slot.column)
        yield Wish(kind, key, column, slot.name, (), (), location, is_default=False, is_removed=True, holder=holder)


def references_of(table: Table, kinds: Iterable[Kind] = KINDS.values()) -> Iterator[tuple[Reference, Location]]:
    referring_kinds = [kind for kind in kinds if kind is not DESCRIPTION]
    for kind, key, _, members, _ in _typed_values(table, referring_kinds):
        for member in members:
            for reference in kind.references(key, member):
                yield reference, member.location


def _typed_values(table: Table, kinds: Iterable[Kind]) -> Iterator[tuple[Kind, str, str, tuple[Member, ...], Location]]:
    """Yield the kind, key, column, members and location of each value or list that a table has."""
    with_lists = table.columns_with_lists()
    for kind in kinds:
        holders: list[tuple[str, Table | Column]] = [("", table)]
        if kind.on_columns:
            columns = with_lists if kind.is_list else table.columns
            holders += [(column.name, column) for column in columns]
        for column, holder in holders:
            if kind.is_list and kind.key in holder.lists:
                yield kind, kind.key, column, holder.lists[kind.key], holder.location
            elif kind is DESCRIPTION and (text := holder.description):
                yield kind, kind.key, column, (Member(text.value, text.location),), text.location
        for key, text in table.values.items():
            if kind_of(key) is kind:
                yield kind, key, "", (Member(text.value, text.location),), text.location


def _id(reference: Reference, names: Names) -> str:
    # Only a value that is no longer listed can be unknown here, such as a group that has been deleted since.
    return (names.get(reference) or reference).urn


def _owner_type(member: Member) -> str:
    return member.detail.removeprefix(BUILT_IN_OWNER_TYPE).lower().replace(" ", "_") or OWNER_TYPES[0]


def canonical(value_type: str, typed: str) -> str | None:
    """Spell a property's value as the catalog gives it back. Return None if it is not of that type."""
    with suppress(ValueError):
        if value_type == "number":
            return repr(float(typed)).removesuffix(".0") if math.isfinite(float(typed)) else None
        if value_type == "date":
            return date.fromisoformat(typed).isoformat()
        return None if value_type == "urn" and not entity_type(typed) else typed
    return None


def property_fault(definition: Entity, typed: str) -> tuple[str, str] | None:
    """Say why the catalog would refuse a property's value, and the fix."""
    name = short(definition.urn)
    if not (definition.value_type and definition.fits_tables):
        return f"The property `{name}` is not defined for datasets.", "Allow it for datasets in the catalog."
    if not typed:
        return None
    text = canonical(definition.value_type, typed)
    if text is None:
        return f"`{name}` takes a {definition.value_type}, not `{typed}`.", "Correct the value."
    if definition.allowed and text not in definition.allowed:
        similar = nearest(typed, definition.allowed)
        fix = f"Did you mean `{similar}`?" if similar else f"Use {listing(definition.allowed, 10)}."
        return f"`{name}` does not allow `{typed}`.", fix
    return None
