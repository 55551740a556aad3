"""Merges a targeted run's records into the catalog. That run knows less than the daily one, so it takes little away.

Fields, types, comments and a view's SQL are replaced. Properties are merged key by key, `removed` only becomes false,
and upstream tables are only added. Containers, subtypes and browse paths are written if they are absent, or if a table
became a view or the reverse. Any other aspect is dropped.
"""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from catalog_sync.catalog.draft import Draft, with_field
from catalog_sync.datahub.entities.fields import Schema, field_key, field_name
from catalog_sync.datahub.entities.structs import unparsed_names
from catalog_sync.datahub.ingestion.merge_schema import merge_schema
from catalog_sync.model.change import Action, Change, Documents, Json, Plan
from catalog_sync.model.problem import count
from catalog_sync.model.table import column_key
from catalog_sync.model.warehouse import Found

_PLACEMENT = ("container", "subTypes", "browsePathsV2", "dataPlatformInstance")
ASPECTS = ("status", "schemaMetadata", "datasetProperties", "viewProperties", "upstreamLineage", *_PLACEMENT)
CONTAINER_ASPECTS = ("containerProperties", "status", *_PLACEMENT)


@dataclass(frozen=True)
class Records:
    """What a targeted ingestion saw of one table."""

    aspects: dict[str, Json]
    keys_read: bool = False
    containers: dict[str, dict[str, Json]] = field(default_factory=dict)  # outermost last


def omitted_fields(table: Found, records: Records) -> list[str]:
    """List the fields that the warehouse has and the source lost. Storing that schema would remove them."""
    recorded = set()
    for path, schema_field in Schema(records.aspects["schemaMetadata"]).by_path.items():
        recorded.add(field_key(path))
        # The daily ingestion has no field for the names in a struct that the source cannot parse, either.
        for name in unparsed_names(schema_field):
            recorded.add(field_key(path + name))
    return [column.name for column in table.fields if column_key(column.name) not in recorded]


def plan_ingestion(urn: str, records: Records, judged: Container[str], stored: Documents) -> Plan:
    """Merge a table's records into its aspects. `judged` has the paths stored when the warehouse was asked."""
    draft = Draft(urn, stored)
    aspects = records.aspects
    schema = aspects["schemaMetadata"]
    is_new = "schemaMetadata" not in stored
    if is_new:
        draft.put("schemaMetadata", schema, draft.change("table", "add", None, count(len(schema["fields"]), "column")))
    elif schema != draft.get("schemaMetadata"):  # it is equal each time that a new table is read back
        merge_schema(draft, schema, records.keys_read, judged)

    changed_kind = "subTypes" in stored and _is_view(aspects.get("subTypes", {})) != _is_view(draft.get("subTypes"))
    merged = {name: aspects[name] for name in _PLACEMENT if name in aspects and (name not in stored or changed_kind)}
    if "status" not in stored or draft.get("status").get("removed"):
        merged["status"] = {"removed": False}
    if "viewProperties" in aspects:
        merged["viewProperties"] = aspects["viewProperties"]
    if "datasetProperties" in aspects:
        merged["datasetProperties"] = _merge_properties(draft.get("datasetProperties"), aspects["datasetProperties"])
    if upstreams := _new_upstreams(draft.get("upstreamLineage"), aspects.get("upstreamLineage", {})):
        merged["upstreamLineage"] = {"upstreams": draft.get("upstreamLineage").get("upstreams", []) + upstreams}
    for name, fields in merged.items():
        _update(draft, name, fields, quiet=is_new and name not in stored)
    return draft.finish()


def plan_container(urn: str, aspects: dict[str, Json], stored: Documents) -> Plan:
    """Add the aspects that a container lacks, and report them as one change."""
    draft = Draft(urn, stored)
    title = aspects.get("containerProperties", {}).get("qualifiedName", urn)
    changes = [draft.change("container", "update" if stored else "add", None, title)]
    for name in CONTAINER_ASPECTS:
        if name in aspects and name not in stored:
            draft.put(name, aspects[name], *changes)
            changes = []  # only the first write carries it
    return draft.finish()


def plan_mirror(urn: str, comments: Mapping[str, str], stored: Documents) -> Plan:
    """Copy the warehouse's descriptions as the next ingestion would, so that a cleared text does not show through."""
    draft = Draft(urn, stored)

    def mirrored(holder: Json, column: str, changes: list[Change]) -> Json:
        old = holder.get("description")
        text = comments.get(column_key(column))
        # BigQuery gives the source a table's text as a SQL literal, whose escapes the source keeps.
        new = text if column else json.dumps(text, ensure_ascii=False)[1:-1]
        if text is None or (old or "") in (text, new):
            return holder
        action: Action = "replace"
        if old is None:
            action = "add"
        elif column and not new:
            action = "remove"
        shown = None if action == "remove" else new
        changes.append(draft.change("comment", action, old, shown, column or None, destructive=old is not None))
        return with_field(holder, "description", new or None)

    of_table: list[Change] = []
    of_columns: list[Change] = []
    if properties := draft.get("datasetProperties"):
        properties = mirrored(properties, "", of_table)
        draft.put("datasetProperties", properties, *of_table)
    if schema := draft.get("schemaMetadata"):
        fields = [mirrored(column, field_name(column["fieldPath"]), of_columns) for column in schema["fields"]]
        draft.put("schemaMetadata", {**schema, "fields": fields}, *of_columns)
    return draft.finish()


def _update(draft: Draft, aspect: str, fields: Json, quiet: bool) -> None:
    """Set `fields` of an aspect. A new table is reported once, so its other aspects are `quiet`."""
    stored = draft.get(aspect)
    new = {key: content for key, content in fields.items() if stored.get(key) != content}
    if not new:
        return
    old = {key: stored[key] for key in new if key in stored}
    change = draft.change(aspect, "update" if stored else "add", old or None, new)
    if aspect == "viewProperties" and "viewLogic" in new:
        stored = with_field(stored, "formattedViewLogic", None)
    changes = [] if quiet else [change]
    draft.put(aspect, stored | new, *changes)


def _is_view(sub_types: Json) -> bool:
    return any(name.lower().endswith("view") for name in sub_types.get("typeNames", []))


def _merge_properties(stored: Json, record: Json) -> Json:
    """Return the fields to set. An empty value in the record takes nothing away, and a map is only added to."""
    if not stored:
        return record
    merged = {}
    for key, content in record.items():
        if content in ("", [], {}):
            continue
        merged[key] = stored.get(key, {}) | content if isinstance(content, dict) else content
    return merged


def _new_upstreams(stored: Json, record: Json) -> list[Json]:
    present = {upstream["dataset"] for upstream in stored.get("upstreams", [])}
    new = (upstream for upstream in record.get("upstreams", []) if upstream["dataset"] not in present)
    # Query entities are not stored, so a link to one would be dead.
    return [with_field(upstream, "query", None) for upstream in new]
