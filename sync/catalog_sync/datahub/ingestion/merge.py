"""Merges a targeted run's records into the catalog. That run knows less than the daily one, so it takes little away."""

import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from catalog_sync.catalog.draft import Draft, with_field
from catalog_sync.datahub.fields import Schema, field_key, field_name
from catalog_sync.datahub.structs import unparsed_names
from catalog_sync.model.change import Action, Change, Documents, Json, Plan
from catalog_sync.model.problem import count
from catalog_sync.model.table import column_key
from catalog_sync.model.warehouse import Found

_PLACEMENT = ("container", "subTypes", "browsePathsV2", "dataPlatformInstance")
ASPECTS = ("status", "schemaMetadata", "datasetProperties", "viewProperties", "upstreamLineage", *_PLACEMENT)
CONTAINER_ASPECTS = ("containerProperties", "status", *_PLACEMENT)
# The one kind of column tag that every run reads afresh.
_CLUSTERING_TAG = "urn:li:tag:CLUSTERING_COLUMN_"


@dataclass(frozen=True)
class Records:
    """What a targeted ingestion saw of one table."""

    aspects: dict[str, Json]
    keys_read: bool = False
    containers: dict[str, dict[str, Json]] = field(default_factory=dict)  # outermost last


def omitted_fields(found: Found, records: Records) -> list[str]:
    """List the fields that the warehouse has and the source lost. Storing that schema would remove them."""
    fields = Schema(records.aspects["schemaMetadata"]).by_path
    # The daily ingestion has no field for the names in a struct that the source cannot parse, either.
    recorded = {field_key(path + name) for path, one in fields.items() for name in ("", *unparsed_names(one))}
    return [one.name for one in found.fields if column_key(one.name) not in recorded]


def plan_ingestion(urn: str, records: Records, judged: Container[str], stored: Documents) -> Plan:
    draft, aspects = Draft(urn, stored), records.aspects
    schema = aspects["schemaMetadata"]
    is_new = "schemaMetadata" not in stored
    if is_new:
        draft.put("schemaMetadata", schema, draft.change("table", "add", None, count(len(schema["fields"]), "column")))
    else:
        _merge_schema(draft, schema, records.keys_read, judged)

    changed_kind = "subTypes" in stored and _is_view(aspects.get("subTypes", {})) != _is_view(draft.get("subTypes"))
    merged = {name: aspects[name] for name in _PLACEMENT if name in aspects and (name not in stored or changed_kind)}
    if "status" not in stored or draft.get("status").get("removed"):
        merged["status"] = {"removed": False}
    if "viewProperties" in aspects:
        merged["viewProperties"] = aspects["viewProperties"]
    if "datasetProperties" in aspects:
        merged["datasetProperties"] = _properties(draft.get("datasetProperties"), aspects["datasetProperties"])
    if upstreams := _new_upstreams(draft.get("upstreamLineage"), aspects.get("upstreamLineage", {})):
        merged["upstreamLineage"] = {"upstreams": draft.get("upstreamLineage").get("upstreams", []) + upstreams}
    for name, fields in merged.items():
        _update(draft, name, fields, quiet=is_new and name not in stored)
    return draft.finish()


def plan_container(urn: str, aspects: dict[str, Json], stored: Documents) -> Plan:
    draft = Draft(urn, stored)
    for name in CONTAINER_ASPECTS:
        if name in aspects and name not in stored:
            title = aspects.get("containerProperties", {}).get("qualifiedName", urn)
            change = draft.change("container", "update" if stored else "add", None, title)
            draft.put(name, aspects[name], *([] if draft.finish().writes else [change]))
    return draft.finish()


def plan_mirror(urn: str, comments: Mapping[str, str], stored: Documents) -> Plan:
    """Copy the warehouse's descriptions as the next ingestion would, so that a cleared text does not show through."""
    draft = Draft(urn, stored)

    def mirrored(holder: Json, column: str, changes: list[Change]) -> Json:
        old, text = holder.get("description"), comments.get(column_key(column))
        # BigQuery gives the source a table's text as a SQL literal, whose escapes the source keeps.
        new = text if column else json.dumps(text, ensure_ascii=False)[1:-1]
        if text is None or (old or "") in (text, new):
            return holder
        action: Action = "add" if old is None else "replace" if new or not column else "remove"
        shown = None if action == "remove" else new
        changes.append(draft.change("comment", action, old, shown, column or None, destructive=old is not None))
        return with_field(holder, "description", new or None)

    of_table: list[Change] = []
    of_columns: list[Change] = []
    if properties := draft.get("datasetProperties"):
        draft.put("datasetProperties", mirrored(properties, "", of_table), *of_table)
    if schema := draft.get("schemaMetadata"):
        fields = [mirrored(one, field_name(one["fieldPath"]), of_columns) for one in schema["fields"]]
        draft.put("schemaMetadata", {**schema, "fields": fields}, *of_columns)
    return draft.finish()


def _update(draft: Draft, aspect: str, fields: Json, quiet: bool) -> None:
    """Set `fields` of an aspect. A new table is reported once, so its other aspects are `quiet`."""
    stored = draft.get(aspect)
    new = {key: item for key, item in fields.items() if stored.get(key) != item}
    if not new:
        return
    old = {key: stored[key] for key in new if key in stored}
    change = draft.change(aspect, "update" if stored else "add", old or None, new)
    if aspect == "viewProperties":
        stored = {key: item for key, item in stored.items() if key != "formattedViewLogic" or "viewLogic" not in new}
    draft.put(aspect, stored | new, *([] if quiet else [change]))


def _is_view(sub_types: Json) -> bool:
    return any(name.lower().endswith("view") for name in sub_types.get("typeNames", []))


def _properties(stored: Json, record: Json) -> Json:
    if not stored:
        return record
    known = {key: item for key, item in record.items() if item not in ("", [], {})}
    return {key: stored.get(key, {}) | item if isinstance(item, dict) else item for key, item in known.items()}


def _new_upstreams(stored: Json, record: Json) -> list[Json]:
    present = {upstream["dataset"] for upstream in stored.get("upstreams", [])}
    new = (upstream for upstream in record.get("upstreams", []) if upstream["dataset"] not in present)
    # Query entities are not stored, so a link to one would be dead.
    return [with_field(upstream, "query", None) for upstream in new]


def _merge_schema(draft: Draft, record: Json, keys_read: bool, judged: Container[str]) -> None:
    """Only the `judged` fields were stored when the warehouse was asked. Any other is newer than the record."""
    stored = draft.get("schemaMetadata")
    before = Schema(stored)
    paths = ((one["fieldPath"], one) for field in record["fields"] for one in _with_nested(field, before))
    pairs = [(before.by_path.get(path) or before.resolve(field_name(path)), one) for path, one in paths]
    fields = [_merge_field(old, new, keys_read) if old else new for old, new in pairs]
    surviving = {old["fieldPath"] for old, _ in pairs if old}
    absent = {path: field for path, field in before.by_path.items() if path not in surviving}
    merged = {**stored, "fields": fields + [field for path, field in absent.items() if path not in judged]}
    if keys_read and _key_pairs(stored) != _key_pairs(record):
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
    draft.put("schemaMetadata", merged, *changes)


def _with_nested(field: Json, before: Schema) -> list[Json]:
    """Keep the stored fields of a struct that the source can no longer parse, as far as the struct still has them."""
    path, names = field["fieldPath"], unparsed_names(field)
    nested = [one for name in names for one in before.matches(path + name)]
    if not (nested and (old := before.resolve(field_name(path)))):
        return [field]
    kept = {**old, "nativeDataType": field["nativeDataType"]}
    return [with_field(kept, "description", field.get("description")), *nested]


def _key_pairs(schema: Json) -> list[str]:
    """The source's query returns a table's foreign keys, and the columns of each, in no fixed order."""
    keys = schema.get("foreignKeys") or []
    unordered = ({name: sorted(one) if isinstance(one, list) else one for name, one in key.items()} for key in keys)
    return sorted(json.dumps(key, sort_keys=True) for key in unordered)


def _merge_field(old: Json, new: Json, keys_read: bool) -> Json:
    unread = {"globalTags", "glossaryTerms", "description"}
    if not keys_read or "." in field_name(new["fieldPath"]):  # the source never reads a nested field's keys
        unread.add("isPartOfKey")
    if old.get("nativeDataType", "").replace("`", "") == new.get("nativeDataType", "").replace("`", ""):
        unread.add("nativeDataType")  # BigQuery does not document which of a struct's names it quotes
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
