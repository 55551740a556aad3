"""Descriptions in the warehouse itself: set, clear or keep, as in the catalog."""

import json
from collections.abc import Iterator

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import field_key
from catalog_sync.model.change import Action, Aspects, Json, Plan
from catalog_sync.model.problem import Problem, listing
from catalog_sync.model.table import Table, column_key
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.plan.decision import may_change, provenance
from catalog_sync.plan.policy import Policy

KIND = "warehouse-description"


def _texts(comments: Json) -> dict[str, str]:
    """By column, and the table's under the empty name."""
    return {"": comments["description"], **comments["columns"]} if comments else {}


def plan_comments(urn: str, table: Table, policy: Policy, stored: Aspects) -> Plan:
    draft, wanted = Draft(urn, stored), table.descriptions()
    comments = draft.get(COMMENTS)
    texts, changes, read_only = _texts(comments), [], []
    for column, text in texts.items():
        key, old = column_key(column), text.strip()
        if key not in wanted or wanted[key].value == old:
            continue
        if column and comments.get("columns_are_read_only"):
            read_only.append(column)
            continue
        subject = f"the description of `{column}`" if column else "the table's description"
        if may_change(draft, policy, key, subject, wanted[key], old or None, old, holder="BigQuery"):
            texts[column] = new = wanted[key].value
            action: Action = ("replace" if old else "add") if new else "clear"
            note = provenance(policy, key, old)
            changes.append(
                draft.change(KIND, action, old or None, new, column or None, destructive=bool(old), note=note)
            )
    if changes:
        draft.put(COMMENTS, {**comments, "description": texts.pop(""), "columns": texts}, *changes)
    if read_only:
        message = (
            "A materialized view's columns cannot be described in BigQuery, "
            f"so the text of {listing(read_only)} goes only to the catalog."
        )
        draft.problems.append(Problem("description-not-copied", message, location=table.location, level="notice"))
    return draft.finish()


def lacking(table: Table, comments: Json) -> Iterator[Problem]:
    """What the catalog still has and BigQuery does not. An external table may be retired."""
    fix = "If it was dropped, take it out of the sidecar. Otherwise the next catch-up after it is built describes it."
    if not comments and not table.external:
        yield Problem("pending-table", "BigQuery has no such table to describe.", fix, table.location, "warning")
    present = set(map(column_key, _texts(comments)))
    for key, text in table.descriptions().items():
        if comments and key not in present:
            yield Problem("pending-column", f"BigQuery has no `{key}` to describe.", fix, text.location, "warning")


def plan_mirror(urn: str, table: Table, comments: Json, stored: Aspects) -> Plan:
    """Does what the next ingestion would, so that it has nothing to write, and a cleared text does not show through."""
    draft, wanted = Draft(urn, stored), table.descriptions()
    ours = {column_key(name): text for name, text in _texts(comments).items()}
    ours = {key: text for key, text in ours.items() if key in wanted and wanted[key].value == text}

    def mirrored(holder: Json, key: str) -> Json:
        if key not in ours:
            return holder
        # BigQuery gives the source a table's text as a SQL literal, whose escapes the source keeps.
        text = ours[key] if key else json.dumps(ours[key], ensure_ascii=False)[1:-1]
        if holder.get("description", "") in (text, ours[key]):
            return holder
        return {name: item for name, item in {**holder, "description": text}.items() if item or name != "description"}

    if properties := draft.get("datasetProperties"):
        draft.put("datasetProperties", mirrored(properties, ""))
    if schema := draft.get("schemaMetadata"):
        draft.put(
            "schemaMetadata", {**schema, "fields": [mirrored(f, field_key(f["fieldPath"])) for f in schema["fields"]]}
        )
    return draft.finish()
