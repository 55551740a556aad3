"""Reads a table's aspects into a `TableState`, and turns a decision back into aspects."""

import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from catalog_sync.catalog.draft import Draft, value, with_field
from catalog_sync.datahub.fields import Schema, field_key, field_name, field_urn
from catalog_sync.datahub.mappings import (
    COLUMN_EDITS,
    COLUMN_LIST,
    MAPPINGS,
    TABLE_EDITS,
    ByName,
    read_notes,
    with_notes,
)
from catalog_sync.datahub.marks import audit_stamp
from catalog_sync.datahub.structs import unparsed_names
from catalog_sync.deciding.decision import Decision
from catalog_sync.model.change import Change, Documents, Json, Stamp, Stored, Write
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import ALL_KINDS, COLUMN_LINEAGE, DESCRIPTION, STRANDED, UPSTREAM, Kind
from catalog_sync.model.record import parse_record
from catalog_sync.model.state import ColumnState, Entries, Entry, Slot, TableState, joined

RECORD_ASPECT = COLUMN_EDITS
_INGESTED = ("status", "schemaMetadata", "datasetProperties", "subTypes", "siblings")
_ON_COLUMNS = {kind: mapping.aspect for kind, mapping in MAPPINGS.items() if kind.on_columns}


def aspects_of(kinds: Collection[Kind]) -> list[str]:
    columns = [COLUMN_EDITS] if any(kind.on_columns for kind in kinds) else []
    view = ["viewProperties"] if UPSTREAM in kinds else []
    own = (MAPPINGS[kind].aspect for kind in kinds if kind in MAPPINGS)
    return list(dict.fromkeys([*_INGESTED, *columns, *view, *own]))


def aspect_of(slot: Slot) -> str:
    return COLUMN_EDITS if slot.column else MAPPINGS[ALL_KINDS[slot.kind]].aspect


def read_state(urn: str, stored: Documents, actor: str) -> TableState:
    schema, properties = Schema(value(stored, "schemaMetadata")), value(stored, "datasetProperties")
    read = {kind: one.read(stored[one.aspect], actor) for kind, one in MAPPINGS.items() if one.aspect in stored}
    values = {Slot(kind.key, name=name): entries for kind in read for name, entries in read[kind].items()}
    stranded, dropped = {}, dict[str, str]()
    for path, edits in _column_edits(value(stored, COLUMN_EDITS)).items():
        # The UI no longer shows these edits, though exactly one field still has their name.
        if path not in schema.by_path and len(fields := schema.matches(field_key(path))) == 1:
            slot, stranded[path] = Slot(STRANDED.key, fields[0]["fieldPath"]), _column_values(edits)
            values[slot] = (*values.get(slot, ()), Entry(path, raw=edits))
        else:
            if path not in schema.by_path:
                dropped[path] = field_name(path)
            for kind, entries in _column_values(edits).items():
                values[Slot(kind, path)] = entries
    return TableState(
        urn,
        stored,
        is_known="schemaMetadata" in stored or "datasetProperties" in stored,
        has_schema="schemaMetadata" in stored,
        is_deleted=is_deleted(stored),
        name=properties.get("name", ""),
        display_name=value(stored, TABLE_EDITS).get("name", ""),
        type=", ".join(value(stored, "subTypes").get("typeNames", [])),
        comment=_warehouse_comment(urn, properties.get("description", "")),
        shown_comment=properties.get("description", ""),
        view_sql=str(value(stored, "viewProperties").get("viewLogic") or ""),
        columns={
            path: ColumnState(path, field_name(path), field.get("nativeDataType", ""), field.get("description", ""))
            for path, field in schema.by_path.items()
        },
        unshown=frozenset(
            field_key(path + name) for path, field in schema.by_path.items() for name in unparsed_names(field)
        ),
        values=values,
        ingested={
            Slot(kind, path): entries
            for path, field in schema.by_path.items()
            for kind, entries in _column_values(field, with_text=False).items()
        },
        stranded=stranded,
        dropped=dropped,
        siblings=tuple(value(stored, "siblings").get("siblings", ())),
        is_primary=bool(value(stored, "siblings").get("primary")),
        record=parse_record(read_notes(value(stored, RECORD_ASPECT))[1]),
    )


def _warehouse_comment(urn: str, stored: str) -> str:
    """BigQuery gives the source a table's comment as a SQL literal, and the source stores it with its escapes."""
    if "\\" in stored and "\n" not in stored and id_parts(urn)[0] == "bigquery":
        with suppress(ValueError):  # another program stored it, as plain text
            return str(json.loads(f'"{stored}"', strict=False))
    return stored


def is_deleted(stored: Documents) -> bool:
    return bool(value(stored, "status").get("removed"))


def _column_edits(aspect: Json) -> dict[str, Json]:
    """Of several entries for one path, the server shows only the first, and refuses a write that has the others."""
    by_path: dict[str, Json] = {}
    for edits in aspect.get(COLUMN_LIST, []):
        by_path.setdefault(edits["fieldPath"], edits)
    return by_path


def _column_values(column: Json, with_text: bool = True) -> dict[str, Entries]:
    """A column holds its description itself, and each other kind in the form of the table's aspect."""
    values: ByName = {DESCRIPTION.key: (Entry(column["description"]),)} if with_text and "description" in column else {}
    for kind, aspect in _ON_COLUMNS.items():
        # The source gives every field an empty list of tags, which says nothing.
        if aspect in column and (with_text or any(column[aspect].values())):
            values[kind.key] = MAPPINGS[kind].read(Stored(column[aspect], None), "")[""]
    return values


def table_writes(decision: Decision, stamp: Stamp) -> tuple[Write, ...]:
    draft = Draft(decision.state.urn, decision.state.stored)

    def put(aspect: str, new: Json, *changes: Change) -> None:
        if aspect in (TABLE_EDITS, COLUMN_EDITS):  # the stamp tells our write from a person's
            created = {} if draft.get(aspect) else {"created": audit_stamp(stamp)}
            new = created | new | {"lastModified": audit_stamp(stamp)}
        draft.put(aspect, new, *changes)

    groups: defaultdict[Kind | None, list[Slot]] = defaultdict(list)  # the columns' slots are under None
    for slot in decision.edits:
        groups[None if slot.column else ALL_KINDS[slot.kind]].append(slot)
    for kind, slots in groups.items():
        old = draft.get(aspect := MAPPINGS[kind].aspect if kind else COLUMN_EDITS)
        if kind:
            names = [field_urn(draft.urn, slot.name) if kind is COLUMN_LINEAGE else slot.name for slot in slots]
            new = MAPPINGS[kind].write(old, dict(zip(names, map(decision.entries, slots), strict=True)), stamp)
        else:
            new = {**old, COLUMN_LIST: _with_column_edits(_column_edits(old), decision, slots, stamp)}
        put(aspect, new, *(change for slot in slots for change in decision.changes[slot]))
    if decision.record:
        edits = draft.get(COLUMN_EDITS)
        put(COLUMN_EDITS, with_notes(edits, read_notes(edits)[0], str(decision.record), stamp))
    return draft.finish().writes


def _with_column_edits(by_path: dict[str, Json], decision: Decision, slots: list[Slot], stamp: Stamp) -> list[Json]:
    # Stranded edits move first, with any fields that we do not know. The other slots then take their place.
    for slot in sorted(slots, key=lambda slot: slot.kind != STRANDED.key):
        kind, path, entries = ALL_KINDS[slot.kind], slot.column, decision.edits[slot]
        edits = by_path.get(path, {"fieldPath": path})
        if kind is STRANDED:
            for moved in (one for one in decision.state.values.get(slot, ()) if one not in (entries or ())):
                edits = _unite(edits, by_path.pop(moved.value))
            by_path |= {one.value: one.raw for one in entries or ()}
        elif kind is DESCRIPTION:
            edits = with_field(edits, "description", joined(entries or ()))
        elif entries != _column_values(edits).get(kind.key):
            old = edits.get(aspect := MAPPINGS[kind].aspect, {})
            new = None if entries is None else MAPPINGS[kind].write(old, {"": entries}, stamp)
            edits = with_field(edits, aspect, new)
        by_path[path] = edits
        if entries is None and len(edits) == 1:
            del by_path[path]
    return list(by_path.values())


def _unite(kept: Any, other: Any) -> Any:
    if isinstance(kept, dict) and isinstance(other, dict):
        return kept | {key: _unite(kept[key], item) if key in kept else item for key, item in other.items()}
    if isinstance(kept, list) and isinstance(other, list):
        return kept + [item for item in other if item not in kept]
    return kept
