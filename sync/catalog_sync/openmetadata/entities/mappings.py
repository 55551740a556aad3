"""Reads each kind of metadata from the document that people edit, and writes it back."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from catalog_sync.deciding.moves import DONE
from catalog_sync.model.change import Json, Stamp
from catalog_sync.model.ids import entity_type, is_table_id, make_id
from catalog_sync.model.kinds import DESCRIPTION, DOMAIN, OWNER_TYPES, OWNERS, PROPERTIES, SUGGESTION, TAGS, TERMS
from catalog_sync.model.record import Record, parse_record
from catalog_sync.model.state import Author, Entries, Entry, Slot, joined
from catalog_sync.model.vocabulary import ENTITY_TYPES, Reference
from catalog_sync.openmetadata.entities.documents import is_suggested
from catalog_sync.openmetadata.names import Naming, name_in

# Catalogs hold these three, so they can never change.
MARK = "catalog-sync"
RENAMES = "catalogSyncRenames"  # the custom property that records each `renamed_from` that has been carried out
RECORD = "catalogSyncRecord"  # the custom property that holds the record of what was published

_RECORD_PART = re.compile(rf"{RECORD}\d*")
# Some releases index a custom property as one term, and drop the table from search if that is over 32,766 bytes.
_PART_BYTES = 32_000
_TABLE = "Table "  # starts a record of a table's rename. Those of columns are in lower case
_AT_COMMIT = " at commit "
_SOURCES = {TAGS.key: "Classification", TERMS.key: "Glossary"}
_LABEL_KINDS = (*_SOURCES, SUGGESTION.key)
_SORTS = {"user": "user", "team": "group", "domain": "domain", "Classification": "tag", "Glossary": "term"}


def mark(stamp: Stamp) -> str:
    return MARK + (_AT_COMMIT + stamp.commit if stamp.commit else "")


def stamp_in(text: str) -> Stamp | None:
    """Read our mark. Return None for any other text."""
    who, _, commit = text.partition(_AT_COMMIT)
    return Stamp(MARK, 0, commit) if who == MARK else None


def brought_note(slot: Slot, text: str) -> Entry:
    """Make the note that a rename brought a value along. Written by our bot, it would otherwise pass for ours."""
    name = name_in(slot.name) or slot.kind
    value = name_in(text) if entity_type(text) else text
    return Entry(" ".join(["Brought", name, *value.split()]), author=Author.US)


def _id(sort: str, name: str) -> str:
    return make_id(ENTITY_TYPES[_SORTS[sort]], name)


def label_entries(column: str, labels: list[Json], keeps_marks: bool = True) -> Iterator[tuple[Slot, Entries]]:
    def author(label: Json) -> Author:
        if not keeps_marks:
            return Author.UNKNOWN
        return Author.US if stamp_in(label.get("reason") or "") else Author.SOMEBODY_ELSE

    for kind in _LABEL_KINDS:
        entries = tuple(
            Entry(_id(label["source"], label["tagFQN"]), "", author(label), raw=label)
            for label in labels
            if _kind_of(label) == kind
        )
        if entries:
            yield Slot(kind, column), entries


def _kind_of(label: Json) -> str | None:
    kind = next((kind for kind, source in _SOURCES.items() if source == label["source"]), None)
    return SUGGESTION.key if kind and is_suggested(label) else kind


def read_values(metadata: Json, naming: Naming, keeps_marks: bool = True) -> dict[Slot, Entries]:
    values: dict[Slot, Entries] = {}
    for column, fields in metadata.items():
        if "description" in fields:
            values[Slot(DESCRIPTION.key, column)] = (Entry(fields["description"]),)
        values.update(label_entries(column, fields.get("tags", []), keeps_marks))
    table = metadata.get("", {})
    for kind, key, detail in ((OWNERS, "owners", OWNER_TYPES[0]), (DOMAIN, "domains", "")):
        if key in table:
            values[Slot(kind.key)] = tuple(Entry(_id(member["type"], member["name"]), detail) for member in table[key])
    for name, value in table.get("extension", {}).items():
        if name == RENAMES:
            lines = str(value).splitlines()
            values[DONE] = tuple(Entry(_read_rename(line, naming), author=Author.US) for line in lines)
        elif not holds_record(name) and value not in (None, []):
            members = value if isinstance(value, list) else [value]
            slot = Slot(PROPERTIES.key, name=make_id(ENTITY_TYPES["property"], name))
            values[slot] = tuple(Entry(_property_text(member), raw=value) for member in members)
    return values


def _read_rename(line: str, naming: Naming) -> str:
    return naming.table_id(line.removeprefix(_TABLE)) if line.startswith(_TABLE) else line


def _rename_line(note: str, naming: Naming) -> str:
    return _TABLE + naming.full_name(note) if is_table_id(note) else note


def holds_record(property_name: str) -> bool:
    return _RECORD_PART.fullmatch(property_name) is not None


def record_text(extension: Json) -> str:
    """Join the parts of the record, which are in `catalogSyncRecord`, `catalogSyncRecord2` and so on."""
    names = sorted(filter(holds_record, extension), key=lambda name: (len(name), name))
    return "".join(str(extension[name]) for name in names)


def record_in(fields: Json) -> Record | None:
    return parse_record(record_text(fields.get("extension", {})))


def with_record(fields: Json, record: Record) -> Json:
    extension = {name: value for name, value in fields.get("extension", {}).items() if not holds_record(name)}
    text = str(record)
    length = _PART_BYTES if text.isascii() else _PART_BYTES // 4
    for number, start in enumerate(range(0, len(text), length), start=1):
        extension[RECORD if number == 1 else f"{RECORD}{number}"] = text[start : start + length]
    return {**fields, "extension": extension}


def _property_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def with_entries(
    fields: Json, slot: Slot, entries: Entries, reason: str, naming: Naming, typed: Callable[[str, str], Any]
) -> Json:
    """Copy a table's or a column's metadata with one slot set. `typed` turns a property's text into its value."""
    if slot.kind == DESCRIPTION.key:
        return {**fields, "description": joined(entries)}
    if slot.kind in _LABEL_KINDS:
        others = [label for label in fields.get("tags", ()) if _kind_of(label) != slot.kind]
        labels = [entry.raw or _label(entry, _SOURCES[slot.kind], reason) for entry in entries]
        return {**fields, "tags": others + labels}
    if slot.kind == OWNERS.key:
        return {**fields, "owners": list(map(_owner, entries))}
    if slot.kind == DOMAIN.key:
        domains = [{"type": "domain", "name": name_in(entry.value)} for entry in entries if entry.value]
        return {**fields, "domains": domains}
    name = RENAMES if slot == DONE else name_in(slot.name)
    extension = {key: value for key, value in fields.get("extension", {}).items() if key != name}
    if slot == DONE and entries:
        extension[name] = "\n".join(_rename_line(entry.value, naming) for entry in entries)
    elif text := joined(entries):
        extension[name] = typed(name, text) if entries[0].raw is None else entries[0].raw
    return {**fields, "extension": extension}


def _owner(entry: Entry) -> Json:
    is_user = Reference.to_owner(entry.value).kind == "user"
    return {"type": "user" if is_user else "team", "name": name_in(entry.value)}


def _label(entry: Entry, source: str, reason: str) -> Json:
    label = {"tagFQN": name_in(entry.value), "source": source, "labelType": "Manual", "state": "Confirmed"}
    if reason:
        label["reason"] = reason
    return label
