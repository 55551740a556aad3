"""What a catalog holds about a table, in terms that fit any catalog."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from catalog_sync.model.change import Documents, Stamp
from catalog_sync.model.frozen import frozen
from catalog_sync.model.record import Record, Source, record_key
from catalog_sync.model.table import Column, Table, column_key, with_structs


class Author(Enum):
    """Who put a value in the catalog, as far as its mark tells."""

    US = auto()
    SOMEBODY_ELSE = auto()
    UNMARKED = auto()  # it has no mark, but ours may have been erased or never set
    UNKNOWN = auto()  # this value has no place for a mark


@frozen
class Entry:
    """A single value, or one item of a list."""

    value: str  # text, or the id of what it refers to
    detail: str = ""  # such as an owner's type or a link's label
    author: Author = Author.UNKNOWN
    source: str = ""  # the tool that claims it, where a list may hold one value once for each
    is_misplaced: bool = field(default=False, compare=False)  # readers do not see it until it is written again
    raw: Any = field(default=None, compare=False)  # the catalog's own form, so that unknown fields survive

    @property
    def may_be_ours(self) -> bool:
        """Tell whether it has our mark, or no place for one."""
        return self.author in (Author.US, Author.UNKNOWN)


Entries = tuple[Entry, ...]


class Slot(NamedTuple):
    """A place for a value or a list."""

    kind: str  # the key of a `Kind`
    column: str = ""  # the id of a `ColumnState`
    name: str = ""  # where a kind has several, such as the id of a property


@dataclass(frozen=True)
class ValueHistory:
    """What a slot has held, newest first, as far back as the catalog remembers."""

    texts: tuple[tuple[str | None, bool], ...]  # each with whether this tool wrote it; None is no value
    is_complete: bool


@dataclass(frozen=True)
class Traces:
    """What this tool's writes have left in a table and its earlier versions, for when the table has no record."""

    record: Record | None = None  # the last one that it had
    renames: Entries = ()  # those that were done by then
    stamps: frozenset[Stamp] = frozenset()


@frozen
class ColumnState:
    id: str  # the catalog's own address for it
    name: str  # dotted
    type: str = ""
    comment: str = ""  # the warehouse's
    stands_for: tuple[str, ...] = ()  # the warehouse's types that it may have, where the catalog has types of its own


@dataclass(frozen=True)
class TableState:
    urn: str
    stored: Documents = field(default_factory=dict)  # what it was read from
    is_known: bool = False  # something has ingested it, perhaps without a schema
    has_schema: bool = False
    is_deleted: bool = False
    name: str = ""
    display_name: str = ""  # that somebody gave it
    type: str = ""
    comment: str = ""  # the warehouse's
    shown_comment: str = ""  # the same, as the catalog's readers see it
    view_sql: str = ""
    columns: dict[str, ColumnState] = field(default_factory=dict)  # by id
    unshown: frozenset[str] = frozenset()  # keys of nested names that the catalog can make no column of
    values: dict[Slot, Entries] = field(default_factory=dict)  # a list that was never written has no slot
    ingested: dict[Slot, Entries] = field(default_factory=dict)  # tags and terms that came with the schema
    stranded: dict[str, dict[str, Entries]] = field(default_factory=dict)  # by outdated column id, then by kind
    dropped: dict[str, str] = field(default_factory=dict)  # names by id, of columns that only edits are left of
    siblings: tuple[str, ...] = ()  # other entities that the catalog shows as this same table
    is_primary: bool = False  # among its siblings
    full_name: str = ""  # what the catalog's users know it by, if not by its id
    record: Record | None = None

    @property
    def label(self) -> str:
        return self.full_name or self.urn

    @property
    def is_live(self) -> bool:
        """Tell whether readers can find the table. A write to any other would create an empty one, or stay unseen."""
        return self.has_schema and not self.is_deleted

    @property
    def primary_sibling(self) -> str | None:
        """The entity, usually dbt's, whose values win when the catalog shows the two as one."""
        return None if self.is_primary else next(iter(self.siblings), None)

    @cached_property
    def _by_key(self) -> dict[str, list[ColumnState]]:
        columns = defaultdict(list)
        for column in self.columns.values():
            columns[column_key(column.name)].append(column)
        return columns

    def matches(self, name: str) -> list[ColumnState]:
        return self._by_key.get(column_key(name), [])

    def column(self, name: str) -> ColumnState | None:
        """Find the one column with this name. Case decides only between several."""
        columns = self.matches(name)
        if len(columns) > 1:
            columns = [column for column in columns if column.name == name]
        return columns[0] if len(columns) == 1 else None

    def with_fields(self, name: str) -> dict[str, str]:
        """Find a column and its nested fields, also dropped ones. Each id has the rest of its name after `name`."""
        return self._with_fields.get(column_key(name), {})

    @cached_property
    def _with_fields(self) -> dict[str, dict[str, str]]:
        by_struct: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for path in (*self.columns, *self.dropped):
            key = column_key(self.column_name(path))
            for struct in with_structs(key):
                by_struct[struct][path] = key[len(struct) :]
        return by_struct

    def column_name(self, column_id: str) -> str:
        return self.columns[column_id].name if column_id in self.columns else self.dropped.get(column_id, column_id)

    def record_key(self, slot: Slot) -> str:
        return record_key(slot.kind, self.column_name(slot.column), slot.name)

    def comment_on(self, column_id: str) -> str:
        """Give the warehouse's comment on a column, or on the table for ""."""
        return self.columns[column_id].comment if column_id else self.comment

    def text(self, kind: str, column: str = "") -> str | None:
        """Return a single value, or None if it was never set."""
        return joined(self.values.get(Slot(kind, column), ()))

    def filled_from(self, name: str) -> Source | None:
        """Say whether a column's stored text is inherited or a default, as recorded. Return None for any other."""
        column = self.column(name)
        text = self.text("description", column.id) if column else None
        return self.record.filling(column_key(name), text) if self.record and text else None

    def unknown_columns(self, table: Table) -> list[Column]:
        """List the columns that an ingestion could still bring."""
        unmatched = [column for column in table.columns if not self.matches(column.name)]
        return [column for column in unmatched if column_key(column.name) not in self.unshown]

    def unsettled_columns(self, table: Table) -> list[Column]:
        """Leave out the columns that ask only for a description that is stored and recorded. Most do, in a catch-up."""

        def is_settled(listed: Column) -> bool:
            matches = self.matches(listed.name)
            if listed.lists or len(matches) != 1:
                return False
            text = listed.description
            if not text or text.fills:
                return not text
            stored = self.values.get(Slot("description", matches[0].id), ())
            if not (self.record and len(stored) == 1 and stored[0].value == text.value):
                return False
            source = Source.SHARED_TEXT if text.is_shared else Source.SIDECAR
            return self.record.has_text(column_key(listed.name), text.value, source)

        return [column for column in table.columns if not is_settled(column)]

    def has_all_of(self, table: Table) -> bool:
        return self.is_live and not self.unknown_columns(table)


def joined(entries: Entries) -> str | None:
    """Give a single value as text. A catalog may hold several domains or property values where a sidecar has one."""
    return ", ".join(entry.value for entry in entries) if entries else None
