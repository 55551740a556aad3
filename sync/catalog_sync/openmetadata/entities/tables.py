"""Reads a table's documents into a `TableState`, and turns a decision back into documents."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from catalog_sync.catalog.draft import Draft, content_of
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.moves import DONE
from catalog_sync.model.change import Change, Documents, Json, Stamp, Write
from catalog_sync.model.kinds import (
    COLUMN_LINEAGE,
    DESCRIPTION,
    DOMAIN,
    KINDS,
    OWNERS,
    PROPERTIES,
    RENAME,
    SUGGESTION,
    TAGS,
    UPSTREAM,
    Kind,
)
from catalog_sync.model.state import ColumnState, Entries, Entry, Slot, TableState, joined
from catalog_sync.openmetadata.entities.columns import shown_type, warehouse_types
from catalog_sync.openmetadata.entities.documents import (
    CONTEXT,
    HISTORY,
    LINEAGE,
    METADATA,
    SCHEMA,
    TEST_CASE,
    holders,
    is_from_warehouse,
    tidied,
)
from catalog_sync.openmetadata.entities.edges import read_lineage, stamp_of, with_lineage
from catalog_sync.openmetadata.entities.history import Versions
from catalog_sync.openmetadata.entities.mappings import (
    MARK,
    brought_note,
    mark,
    read_values,
    record_in,
    stamp_in,
    with_entries,
    with_record,
)
from catalog_sync.openmetadata.names import Naming, real_name

_LINEAGE_KINDS = (UPSTREAM.key, COLUMN_LINEAGE.key)
_TABLE_TYPES = {"View": "View", "MaterializedView": "Materialized View", "External": "External Table"}


def documents_of(kinds: Collection[Kind]) -> list[str]:
    documents = [SCHEMA]
    if any(kind.key in KINDS for kind in kinds):
        documents += [METADATA, CONTEXT, HISTORY]
    elif RENAME in kinds:
        documents.append(METADATA)
    if UPSTREAM in kinds:
        documents.append(LINEAGE)
    return documents


def history_of(stored: Documents) -> Versions:
    return content_of(stored, HISTORY).get("versions") or Versions()


def read_state(urn: str, stored: Documents, naming: Naming, keeps_marks: bool) -> TableState:
    schema = content_of(stored, SCHEMA)
    history = history_of(stored)
    by_name = {name: holder for name, _, holder in holders(schema)}
    present = read_values(content_of(stored, METADATA), naming, keeps_marks)
    dropped = {slot: entries for slot, entries in history.dropped.items() if slot.column not in by_name}
    values, comments = history.attributed(dropped | present)
    # Only a schema that a plan has just ingested holds comments itself.
    comments = {name: holder.get("description", "") for name, holder in by_name.items()} | comments
    values = {slot: entries for slot, entries in values.items() if slot.column in by_name or entries}
    return TableState(
        urn,
        stored,
        is_known=bool(schema),
        has_schema=bool(schema),
        is_deleted=bool(schema.get("deleted")),
        name=real_name(schema.get("name", "")),
        display_name=schema.get("displayName", ""),
        type=_TABLE_TYPES.get(schema.get("tableType", ""), "Table"),
        comment=comments[""],
        shown_comment=comments[""],
        columns={
            name: ColumnState(name, name, shown_type(column), comments[name], warehouse_types(column))
            for name, column in by_name.items()
            if name
        },
        values=values | read_lineage(content_of(stored, LINEAGE), naming),
        ingested=_ingested(stored, present),
        dropped={slot.column: slot.column for slot in values if slot.column not in by_name},
        full_name=naming.full_name(urn),
        record=record_in(content_of(stored, METADATA).get("", {})),
    )


def _ingested(stored: Documents, values: dict[Slot, Entries]) -> dict[Slot, Entries]:
    """Collect the tags that readers see and nobody put there: those that terms bring, and the warehouse's."""
    ingested = dict(content_of(stored, CONTEXT).get("derived", {}))
    for slot, entries in values.items():
        if slot.kind != SUGGESTION.key:
            continue
        if labels := tuple(entry for entry in entries if is_from_warehouse(entry.raw)):
            tags = Slot(TAGS.key, slot.column)
            ingested[tags] = ingested.get(tags, ()) + labels
    return ingested


def stamps_of(stored: Documents) -> set[Stamp]:
    marks: list[Stamp | None] = []
    for fields in content_of(stored, METADATA).values():
        marks += [stamp_in(label.get("reason", "")) for label in fields.get("tags", ())]
    marks += map(stamp_of, content_of(stored, LINEAGE).values())
    marks.append(Stamp(MARK, 0, content_of(stored, TEST_CASE).get("commit", "")))
    stamps = {stamp for stamp in marks if stamp and stamp.commit}
    # Only tags, edges and test cases can name a commit. Of any other write, the versions tell the time.
    if time_ms := history_of(stored).published_at():
        stamps.add(Stamp(MARK, time_ms))
    return stamps


def _brought_notes(decision: Decision) -> Iterator[Entry]:
    """Note what a rename brings along of the kinds that have no place for a mark."""
    for slot in decision.edits:
        brought = {change.new for change in decision.changes[slot] if change.is_brought}
        if slot.kind == OWNERS.key:
            for owner in decision.entries(slot):
                if OWNERS.label(owner) in brought:
                    yield brought_note(slot, owner.value)
        elif slot.kind in (DOMAIN.key, PROPERTIES.key):
            text = joined(decision.entries(slot))
            if text in brought:
                yield brought_note(slot, text or "")


def _changes_in(decision: Decision, slots: list[Slot]) -> Iterator[Change]:
    for slot in slots:
        yield from decision.changes[slot]


def table_writes(
    decision: Decision, stamp: Stamp, naming: Naming, keeps_marks: bool, typed: Callable[[str, str], Any]
) -> tuple[Write, ...]:
    state = decision.state
    draft = Draft(state.urn, state.stored)
    history = history_of(state.stored)
    in_lineage = [slot for slot in decision.edits if slot.kind in _LINEAGE_KINDS]
    # A dropped column's values are only in the history, where nothing can be written.
    slots = [slot for slot in decision.edits if slot not in in_lineage and slot.column not in state.dropped]
    metadata: Json = dict(draft.get(METADATA))
    for slot in slots:
        entries = decision.entries(slot)
        if slot == DONE:
            entries += tuple(_brought_notes(decision))
        if slot.kind == DESCRIPTION.key and not entries and (comment := history.comment(slot)):
            entries = (Entry(comment),)  # what would show if we had never written
        reason = mark(stamp) if keeps_marks else ""
        metadata[slot.column] = with_entries(metadata.get(slot.column, {}), slot, entries, reason, naming, typed)
    if decision.record:
        metadata[""] = with_record(metadata.get("", {}), decision.record)
    if slots or decision.record:
        draft.put(METADATA, tidied(metadata), *_changes_in(decision, slots))
    if in_lineage:
        edges = with_lineage(draft.get(LINEAGE), decision, stamp, naming)
        draft.put(LINEAGE, edges, *_changes_in(decision, in_lineage))
    return draft.finish().writes
