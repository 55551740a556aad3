"""Descriptions: set, clear or keep."""

from dataclasses import replace

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import Schema, field_name
from catalog_sync.model.change import Action, Change, Json
from catalog_sync.model.problem import Problem, listing
from catalog_sync.model.table import Column, Table, Text, column_key, trimmed
from catalog_sync.plan.decision import excerpt, may_change, provenance
from catalog_sync.plan.entries import ASPECT, Entries
from catalog_sync.plan.policy import Policy

KIND = "description"
TABLE_ASPECT = "editableDatasetProperties"


def table_description(draft: Draft, table: Table, policy: Policy) -> None:
    aspect = draft.get(TABLE_ASPECT)
    ingested = draft.get("datasetProperties").get("description", "")
    if change := _decide(draft, policy, None, table.description, aspect.get("description"), ingested):
        draft.put(TABLE_ASPECT, policy.stamped(aspect, description=change.new), change)


def column_descriptions(draft: Draft, table: Table, policy: Policy) -> None:
    schema = Schema(draft.get("schemaMetadata"))
    entries = Entries(draft.get(ASPECT), schema)
    changes: list[Change] = []
    for column in table.columns:
        if field := schema.resolve(column.name):
            changes += _column(draft, policy, entries, column, field)
        elif several := schema.matches(column.name):
            message = f"`{column.name}` matches several stored fields: {listing(f['fieldPath'] for f in several)}."
            fix = "Spell it as one of them is spelt, or ingest the table again."
            draft.problems.append(Problem("ambiguous-column", message, fix, column.location))
    if changes:
        entries.save(draft, policy, changes)

    named = {column_key(column.name) for column in table.columns}
    if unnamed := [field_name(left[0]["fieldPath"]) for key, left in entries.outdated.items() if key not in named]:
        message = f"Edits to {listing(unnamed)} are stored under an outdated path, where DataHub does not show them."
        fix = "List each under `columns` (the name is enough), and its edits are moved."
        draft.problems.append(Problem("outdated-entry", message, fix, table.location, "warning"))


def _column(draft: Draft, policy: Policy, entries: Entries, column: Column, field: Json) -> list[Change]:
    path, key, ingested = field["fieldPath"], column_key(column.name), field.get("description", "")
    current, outdated = entries.by_path.get(path, {}), entries.outdated.get(key, [])
    stored = next((entry["description"] for entry in [current, *outdated] if "description" in entry), None)
    change = _decide(draft, policy, column.name, column.description, stored, ingested)
    changes = [change] if change else []
    final = change.new if change else (stored or "").strip()

    for entry in outdated:
        text = entry.get("description", "").strip()
        if text not in ("", final, (stored or "").strip()):
            if not (loss := _outranked(draft, policy, column, text, final)):
                continue
            changes.append(loss)
        entries.move(entry, path)
        changes.append(draft.change("entry", "move", entry["fieldPath"], path, column.name))
    if change:
        entries.update(path, description=change.new)
    elif stored is not None and not final and ingested and "description" not in current:
        note = f"it was cleared under the old path, which now hides the warehouse's comment {excerpt(ingested)}"
        changes[-1] = replace(changes[-1], destructive=True, note=note)
    return changes


def _outranked(draft: Draft, policy: Policy, column: Column, text: str, final: str) -> Change | None:
    """An entry holds one text, so uniting two can drop the other. Only the sidecar's own text may do that."""
    is_sidecars = column.description is not None and column.description.value == final
    if is_sidecars and not policy.holds(final) and policy.may_replace(column_key(column.name), text):
        note = "the old text was under an outdated path"
        return draft.change(
            KIND, "replace" if final else "clear", text, final, column.name, destructive=True, note=note
        )
    message = f"`{column.name}` has a second description under an outdated path: {excerpt(text)}."
    fix = "Put the right text in the sidecar, and the two entries are united."
    draft.problems.append(Problem("outdated-entry", message, fix, column.location, "warning"))
    return None


def _decide(
    draft: Draft, policy: Policy, column: str | None, wanted: Text | None, stored: str | None, ingested: str
) -> Change | None:
    if wanted is None or (stored is not None and wanted.value in (stored.strip(), trimmed(stored))):
        return None
    key, subject = column_key(column or ""), f"the description of `{column}`" if column else "the table's description"
    edited, ingested = trimmed(stored or ""), ingested.strip()
    action: Action = ("replace" if edited else "add") if wanted.value else "clear"
    lost = edited or (ingested if column and stored is None and action == "clear" else "")
    if not may_change(draft, policy, key, subject, wanted, stored, lost):
        return None

    notes = [note] if (note := provenance(policy, key, edited)) else []
    if action == "clear":
        notes.append(_after_clear(column, "" if policy.persists else ingested))
    elif ingested and not edited and ingested != wanted.value and not policy.persists:
        notes.append(f"shown instead of the warehouse's comment {excerpt(ingested)}")
    return draft.change(KIND, action, stored, wanted.value, column, destructive=bool(lost), note="; ".join(notes))


def _after_clear(column: str | None, ingested: str) -> str:
    if not ingested:
        return "readers see no description"
    if column:
        return f"readers see no description (older DataHub versions show the warehouse's comment {excerpt(ingested)})"
    return f"readers see the warehouse's comment {excerpt(ingested)}"
