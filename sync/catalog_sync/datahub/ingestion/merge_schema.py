"""Merges the schema that a targeted run saw into the stored one, field by field."""

import json
from collections.abc import Container, Iterator

from catalog_sync.catalog.draft import Draft, with_field
from catalog_sync.datahub.entities.fields import Schema, field_name
from catalog_sync.datahub.entities.structs import unparsed_names
from catalog_sync.model.change import Action, Change, Json

# The one kind of column tag that every run reads afresh.
_CLUSTERING_TAG = "urn:li:tag:CLUSTERING_COLUMN_"


def merge_schema(draft: Draft, record: Json, keys_read: bool, judged: Container[str]) -> None:
    """Put the merged `schemaMetadata` into the draft, with its changes.

    Only the `judged` fields were stored when the warehouse was asked. Any other is newer than the record, and stays.
    """
    stored = draft.get("schemaMetadata")
    before = Schema(stored)
    pairs = list(_pair_fields(before, record, keys_read))
    surviving = {old["fieldPath"] for old, _ in pairs if old}
    absent = {path: field for path, field in before.by_path.items() if path not in surviving}
    newer = [field for path, field in absent.items() if path not in judged]
    merged = {**stored, "fields": [new for _, new in pairs] + newer}
    if keys_read and _comparable_keys(stored) != _comparable_keys(record):
        merged = with_field(merged, "foreignKeys", record.get("foreignKeys"))
    if merged == stored:
        return

    changes: list[Change] = []
    for old, new in pairs:
        changes += _field_changes(draft, old, new)
    for path, field in absent.items():
        if path in judged:
            old_type = field.get("nativeDataType")
            changes.append(draft.change("column", "remove", old_type, None, field_name(path), destructive=True))
    if merged.get("foreignKeys") != stored.get("foreignKeys"):
        changes.append(draft.change("foreign-keys", "update", stored.get("foreignKeys"), merged.get("foreignKeys")))
    if not changes:
        changes.append(draft.change("column-order", "update", _column_order(stored), _column_order(merged)))
    draft.put("schemaMetadata", merged, *changes)


def _pair_fields(before: Schema, record: Json, keys_read: bool) -> Iterator[tuple[Json | None, Json]]:
    """Yield each of the record's fields as it is stored, if it is, and as it is to be stored."""
    for recorded in record["fields"]:
        for new in _with_nested(recorded, before):
            path = new["fieldPath"]
            old = before.by_path.get(path) or before.resolve(field_name(path))
            yield old, _merge_field(old, new, keys_read) if old else new


def _column_order(schema: Json) -> list[str]:
    return [field_name(field["fieldPath"]) for field in schema["fields"]]


def _with_nested(field: Json, before: Schema) -> list[Json]:
    """Keep the stored fields of a struct that the source can no longer parse, as far as the struct still has them."""
    path = field["fieldPath"]
    nested: list[Json] = []
    for name in unparsed_names(field):
        nested += before.matches(path + name)
    old = before.resolve(field_name(path)) if nested else None
    if not old:
        return [field]
    kept = {**old, "nativeDataType": field["nativeDataType"]}
    return [with_field(kept, "description", field.get("description")), *nested]


def _comparable_keys(schema: Json) -> list[str]:
    """Sort the foreign keys, and the columns of each, since the source's query returns them in no fixed order."""
    keys = []
    for key in schema.get("foreignKeys") or []:
        ordered = {name: sorted(part) if isinstance(part, list) else part for name, part in key.items()}
        keys.append(json.dumps(ordered, sort_keys=True))
    return sorted(keys)


def _merge_field(old: Json, new: Json, keys_read: bool) -> Json:
    unread = {"globalTags", "glossaryTerms", "description"}
    if not keys_read or "." in field_name(new["fieldPath"]):  # the source never reads a nested field's keys
        unread.add("isPartOfKey")
    if old.get("nativeDataType", "").replace("`", "") == new.get("nativeDataType", "").replace("`", ""):
        unread.add("nativeDataType")  # BigQuery does not document which of a struct's names it quotes
    merged = old | {key: content for key, content in new.items() if key not in unread}
    if old.get("description") or new.get("description"):
        merged = with_field(merged, "description", new.get("description"))

    old_tags = old.get("globalTags", {}).get("tags", [])
    new_tags = new.get("globalTags", {}).get("tags", [])
    old_urns = {tag["tag"] for tag in old_tags}
    new_urns = {tag["tag"] for tag in new_tags}
    tags = [tag for tag in old_tags if tag["tag"] in new_urns or not tag["tag"].startswith(_CLUSTERING_TAG)]
    tags += [tag for tag in new_tags if tag["tag"] not in old_urns]
    if tags != old_tags:
        merged["globalTags"] = {**old.get("globalTags", {}), "tags": tags}
    return merged


def _field_changes(draft: Draft, old: Json | None, new: Json) -> Iterator[Change]:
    name = field_name(new["fieldPath"])
    if old is None:
        yield draft.change("column", "add", None, new.get("nativeDataType"), name)
        return
    differing = [key for key in new | old if old.get(key) != new.get(key)]
    if "description" in differing:
        differing.remove("description")
        comment = new.get("description")
        action: Action = "update" if comment else "remove"
        yield draft.change("comment", action, old.get("description"), comment, name, destructive=not comment)
    if "nativeDataType" in differing:
        yield draft.change("column", "update", old.get("nativeDataType"), new.get("nativeDataType"), name)
    elif differing:
        was = {key: old.get(key) for key in differing}
        now = {key: new.get(key) for key in differing}
        yield draft.change("column", "update", was, now, name)
