"""Merges an ingested `schemaMetadata` into the stored one."""

from collections.abc import Container, Iterator

from catalog_sync.catalog.draft import Draft, with_field
from catalog_sync.datahub.fields import Schema, field_name
from catalog_sync.model.change import Action, Change, Json

ASPECT = "schemaMetadata"
# The one kind of column tag that every run reads afresh.
_CLUSTERING_TAG = "urn:li:tag:CLUSTERING_COLUMN_"


def merge_schema(draft: Draft, record: Json, keys_read: bool, judged: Container[str]) -> None:
    """Only the `judged` fields were stored when the warehouse was asked. Any other is newer than the record."""
    stored = draft.get(ASPECT)
    before = Schema(stored)
    paths = ((one["fieldPath"], one) for one in record["fields"])
    pairs = [(before.by_path.get(path) or before.resolve(field_name(path)), one) for path, one in paths]
    fields = [_merge_field(old, new, keys_read) if old else new for old, new in pairs]
    surviving = {old["fieldPath"] for old, _ in pairs if old}
    absent = {path: field for path, field in before.by_path.items() if path not in surviving}
    merged = {**stored, "fields": fields + [field for path, field in absent.items() if path not in judged]}
    if keys_read and (stored.get("foreignKeys") or None) != record.get("foreignKeys"):
        merged = with_field(merged, "foreignKeys", record.get("foreignKeys"))
    if merged == stored:
        return

    changes = [c for (old, _), new in zip(pairs, fields, strict=True) for c in _field_changes(draft, old, new)]
    dropped = ((field_name(path), one.get("nativeDataType")) for path, one in absent.items() if path in judged)
    changes += [draft.change("column", "remove", kind, None, name, destructive=True) for name, kind in dropped]
    if merged.get("foreignKeys") != stored.get("foreignKeys"):
        changes.append(draft.change("foreign-keys", "update", stored.get("foreignKeys"), merged.get("foreignKeys")))
    if not changes:
        old_order, new_order = ([field_name(f["fieldPath"]) for f in one["fields"]] for one in (stored, merged))
        changes.append(draft.change("column-order", "update", old_order, new_order))
    draft.put(ASPECT, merged, *changes)


def _merge_field(old: Json, new: Json, keys_read: bool) -> Json:
    unread = {"globalTags", "glossaryTerms", "description"}
    if not keys_read or "." in field_name(new["fieldPath"]):  # the source never reads a nested field's keys
        unread.add("isPartOfKey")
    merged = old | {key: item for key, item in new.items() if key not in unread}
    if old.get("description") or new.get("description"):
        merged = with_field(merged, "description", new.get("description"))

    old_tags, new_tags = (field.get("globalTags", {}).get("tags", []) for field in (old, new))
    old_urns, new_urns = ({tag["tag"] for tag in tags} for tags in (old_tags, new_tags))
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
        was, now = ({key: field.get(key) for key in differing} for field in (old, new))
        yield draft.change("column", "update", was, now, name)
