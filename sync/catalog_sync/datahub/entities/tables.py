"""Reads a table's aspects into a `TableState`, and turns a decision back into aspects."""

import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from catalog_sync.catalog.draft import Draft, content_of, with_field
from catalog_sync.datahub.entities.fields import Schema, field_key, field_name, field_urn
from catalog_sync.datahub.entities.mappings import (
    COLUMN_EDITS,
    COLUMN_LIST,
    MAPPINGS,
    TABLE_EDITS,
    ByName,
    read_notes,
    with_notes,
)
from catalog_sync.datahub.entities.marks import audit_stamp
from catalog_sync.datahub.entities.structs import unparsed_names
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
    aspects = list(_INGESTED)
    if any(kind.on_columns for kind in kinds):
        aspects.append(COLUMN_EDITS)
    if UPSTREAM in kinds:
        aspects.append("viewProperties")
    aspects += [MAPPINGS[kind].aspect for kind in kinds if kind in MAPPINGS]
    return list(dict.fromkeys(aspects))


def aspect_of(slot: Slot) -> str:
    return COLUMN_EDITS if slot.column else MAPPINGS[ALL_KINDS[slot.kind]].aspect


def read_state(urn: str, stored: Documents, actor: str) -> TableState:
    schema = Schema(content_of(stored, "schemaMetadata"))
    properties = content_of(stored, "datasetProperties")
    values = _table_values(stored, actor)
    stranded = {}
    dropped = {}
    for path, edits in _column_edits(content_of(stored, COLUMN_EDITS)).items():
        if path not in schema.by_path:
            fields = schema.matches(field_key(path))
            if len(fields) == 1:
                # The UI no longer shows these edits, though exactly one field still has their name.
                stranded[path] = _column_values(edits)
                slot = Slot(STRANDED.key, fields[0]["fieldPath"])
                values[slot] = (*values.get(slot, ()), Entry(path, raw=edits))
                continue
            dropped[path] = field_name(path)
        for kind, entries in _column_values(edits).items():
            values[Slot(kind, path)] = entries

    columns = {}
    unshown = set()
    ingested = {}
    for path, field in schema.by_path.items():
        columns[path] = ColumnState(
            path, field_name(path), field.get("nativeDataType", ""), field.get("description", "")
        )
        for name in unparsed_names(field):
            unshown.add(field_key(path + name))
        for kind, entries in _column_values(field, is_ingested=True).items():
            ingested[Slot(kind, path)] = entries
    return TableState(
        urn,
        stored,
        is_known="schemaMetadata" in stored or "datasetProperties" in stored,
        has_schema="schemaMetadata" in stored,
        is_deleted=is_deleted(stored),
        name=properties.get("name", ""),
        display_name=content_of(stored, TABLE_EDITS).get("name", ""),
        type=", ".join(content_of(stored, "subTypes").get("typeNames", [])),
        comment=_warehouse_comment(urn, properties.get("description", "")),
        shown_comment=properties.get("description", ""),
        view_sql=str(content_of(stored, "viewProperties").get("viewLogic") or ""),
        columns=columns,
        unshown=frozenset(unshown),
        values=values,
        ingested=ingested,
        stranded=stranded,
        dropped=dropped,
        siblings=tuple(content_of(stored, "siblings").get("siblings", ())),
        is_primary=bool(content_of(stored, "siblings").get("primary")),
        record=parse_record(read_notes(content_of(stored, RECORD_ASPECT))[1]),
    )


def _table_values(stored: Documents, actor: str) -> dict[Slot, Entries]:
    values = {}
    for kind, mapping in MAPPINGS.items():
        if mapping.aspect in stored:
            for name, entries in mapping.read(stored[mapping.aspect], actor).items():
                values[Slot(kind.key, name=name)] = entries
    return values


def _warehouse_comment(urn: str, stored: str) -> str:
    """Return a table's comment as the warehouse has it."""
    # BigQuery gives the source the comment as a SQL literal, and the source stores it with its escapes.
    if "\\" in stored and "\n" not in stored and id_parts(urn)[0] == "bigquery":
        with suppress(ValueError):  # another program stored it, as plain text
            return str(json.loads(f'"{stored}"', strict=False))
    return stored


def is_deleted(stored: Documents) -> bool:
    return bool(content_of(stored, "status").get("removed"))


def _column_edits(aspect: Json) -> dict[str, Json]:
    """Index the columns' edits by path."""
    # Of several entries for one path, the server shows only the first, and refuses a write that has the others.
    by_path: dict[str, Json] = {}
    for edits in aspect.get(COLUMN_LIST, []):
        by_path.setdefault(edits["fieldPath"], edits)
    return by_path


def _column_values(column: Json, is_ingested: bool = False) -> dict[str, Entries]:
    """Read a column's edits, or its ingested field, by kind. An ingested description is left out."""
    values: ByName = {}
    if not is_ingested and "description" in column:
        values[DESCRIPTION.key] = (Entry(column["description"]),)
    # A column holds each other kind in the form of the table's aspect.
    for kind, aspect in _ON_COLUMNS.items():
        # The source gives every field an empty list of tags, which says nothing.
        if aspect in column and (not is_ingested or any(column[aspect].values())):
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
        aspect = MAPPINGS[kind].aspect if kind else COLUMN_EDITS
        old = draft.get(aspect)
        if kind:
            new = MAPPINGS[kind].write(old, _edits_by_name(decision, slots), stamp)
        else:
            new = {**old, COLUMN_LIST: _with_column_edits(_column_edits(old), decision, slots, stamp)}
        changes: list[Change] = []
        for slot in slots:
            changes += decision.changes[slot]
        put(aspect, new, *changes)
    if decision.record:
        edits = draft.get(COLUMN_EDITS)
        renames, _ = read_notes(edits)
        put(COLUMN_EDITS, with_notes(edits, renames, str(decision.record), stamp))
    return draft.finish().writes


def _edits_by_name(decision: Decision, slots: list[Slot]) -> ByName:
    edits = {}
    for slot in slots:
        name = field_urn(decision.state.urn, slot.name) if slot.kind == COLUMN_LINEAGE.key else slot.name
        edits[name] = decision.entries(slot)
    return edits


def _with_column_edits(by_path: dict[str, Json], decision: Decision, slots: list[Slot], stamp: Stamp) -> list[Json]:
    # Stranded edits move first, with any fields that we do not know. The other slots then take their place.
    for slot in sorted(slots, key=lambda slot: slot.kind != STRANDED.key):
        kind = ALL_KINDS[slot.kind]
        path = slot.column
        entries = decision.edits[slot]
        edits = by_path.get(path, {"fieldPath": path})
        if kind is STRANDED:
            staying = entries or ()
            for entry in decision.state.values.get(slot, ()):
                if entry not in staying:
                    edits = _unite(edits, by_path.pop(entry.value))
            for entry in staying:
                by_path[entry.value] = entry.raw
        elif kind is DESCRIPTION:
            edits = with_field(edits, "description", joined(entries or ()))
        elif entries != _column_values(edits).get(kind.key):
            aspect = MAPPINGS[kind].aspect
            old = edits.get(aspect, {})
            new = None if entries is None else MAPPINGS[kind].write(old, {"": entries}, stamp)
            edits = with_field(edits, aspect, new)
        by_path[path] = edits
        if entries is None and edits.keys() == {"fieldPath"}:
            del by_path[path]
    return list(by_path.values())


def _unite(kept: Any, other: Any) -> Any:
    """Merge two pieces of JSON. Where they disagree, `kept` wins."""
    if isinstance(kept, dict) and isinstance(other, dict):
        united = dict(kept)
        for key, child in other.items():
            united[key] = _unite(kept[key], child) if key in kept else child
        return united
    if isinstance(kept, list) and isinstance(other, list):
        return kept + [element for element in other if element not in kept]
    return kept
