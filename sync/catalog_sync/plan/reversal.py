"""Takes a journal's writes back, value by value, wherever the catalog still holds what was written."""

from collections.abc import Hashable, Sequence
from typing import Any

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub import merge
from catalog_sync.datahub.fields import Schema, field_name
from catalog_sync.model.change import Action, Aspects, Change, Json, Plan
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import Problem
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.plan import comments, entries
from catalog_sync.plan.decision import excerpt
from catalog_sync.plan.lineage import short_fields, with_short_paths
from catalog_sync.plan.lists import LISTS, label
from catalog_sync.plan.publishing import GOVERNANCE_ASPECTS
from catalog_sync.plan.values import texts_of

Step = tuple[str, Json | None, Json]  # an aspect, with its old and new value

# What an aspect is put back to if the run created it. One that is not here, such as a new table's schema, stays.
_BLANK: dict[str, Json] = {name: {} for name in (*GOVERNANCE_ASPECTS, entries.ASPECT, "editableDatasetProperties")}
_BLANK |= {"upstreamLineage": {}, "domains": {"domains": []}, "deprecation": {"deprecated": False, "note": ""}}
_STAMPS = {
    "created",
    "lastModified",
    "lastUpdated",
    "auditStamp",
    "actor",
    "ownerTypes",
    "domainAssociations",
    "fieldPath",
}
_NESTED = {"globalTags", "glossaryTerms", "customProperties"}
_KEYS = {
    **{
        kind.field: (kind.value, "type", "typeUrn") if kind.noun == "owner" else (kind.value,)
        for kind in LISTS.values()
    },
    entries.LIST: ("fieldPath",),
    "fields": ("fieldPath",),
    "properties": ("propertyUrn",),
    "upstreams": ("dataset",),
    "fineGrainedLineages": ("downstreams", "upstreams", "transformOperation"),
}
_LIST_OF_FIELD = {kind.field: kind for kind in LISTS.values()}
_KINDS = {
    "fields": "column",
    "properties": "property",
    "upstreams": "upstream",
    "fineGrainedLineages": "column-lineage",
}
_TEXT_KINDS = {"schemaMetadata": "comment", "datasetProperties": "comment", COMMENTS: comments.KIND}


def plan_reversal(urn: str, steps: Sequence[Step], stored: Aspects) -> Plan:
    """A step may have been refused, or overtaken by a later one. Then the catalog does not hold what it wrote."""
    draft = Draft(urn, stored)
    left: dict[str, list[Problem]] = {}  # of each aspect's last step
    for aspect, old, new in reversed(steps):
        if aspect in stored and (old is not None or aspect in _BLANK):
            reversal = _Reversal(draft, aspect)
            before = _BLANK[aspect] if old is None else old
            if aspect == entries.ASPECT:
                before, new = _under_current_paths(draft, before), _under_current_paths(draft, new)
            elif aspect == "upstreamLineage" and _with_short_edges(draft.get(aspect)) == draft.get(aspect):
                before, new = _with_short_edges(before), _with_short_edges(new)
            result = reversal.mapping(before, new, draft.get(aspect), None)
            # A note belongs to its deprecation, so the two go back together or not at all.
            if reversal.changes and not (aspect == "deprecation" and reversal.left):
                if "domainAssociations" in result:  # they must name the same domains, and they hold the marks
                    result["domainAssociations"] = before.get("domainAssociations") or [
                        {"domain": one} for one in result["domains"]
                    ]
                draft.put(aspect, result, *reversal.changes)
            left.setdefault(aspect, reversal.left)
    for aspect, first in {aspect: old for aspect, old, _ in reversed(steps)}.items():
        draft.problems += [] if draft.get(aspect) == first else left.get(aspect, [])
    return draft.finish()


def _under_current_paths(draft: Draft, aspect: Json) -> Json:
    """Follow the entries that have been moved, since the UI shows nothing under a column's old path."""
    schema = Schema(draft.get("schemaMetadata"))
    then, now = entries.Entries(aspect, schema), entries.Entries(draft.get(entries.ASPECT), schema)
    for key, (entry, *_) in then.outdated.items():
        path = schema.matches(key)[0]["fieldPath"]
        if path not in then.by_path and entry["fieldPath"] not in now.by_path:
            then.move(entry, path)
    return {**aspect, entries.LIST: list(then.by_path.values())} if then.outdated else aspect


def _with_short_edges(aspect: Json) -> Json:
    """An earlier release wrote column edges under long paths, and a later run may have moved them."""
    edges = aspect.get("fineGrainedLineages")
    return {**aspect, "fineGrainedLineages": list(map(with_short_paths, edges))} if edges else aspect


def published(steps: Sequence[Step], wrote_comments: bool) -> list[Step]:
    """Leave out a table's ingestion, which only recorded what the warehouse has. A journal does not name the stage."""
    last = {aspect: index for index, (aspect, _, _) in enumerate(steps)}

    def is_published(index: int, aspect: str, old: Json | None, new: Json) -> bool:
        if aspect == "upstreamLineage":  # ingestion only appends table edges, and marks none
            before = {"upstreams": [], **(old or {})}
            kept, added = new["upstreams"][: len(before["upstreams"])], new["upstreams"][len(before["upstreams"]) :]
            return {**new, "upstreams": kept} != before or any("properties" in edge for edge in added)
        if aspect in _TEXT_KINDS and aspect != COMMENTS:  # the copy of what `persist_docs` wrote to the warehouse
            return wrote_comments and index == last[aspect] and _without_text(old) == _without_text(new)
        return aspect not in merge.ASPECTS

    return [step for index, step in enumerate(steps) if is_published(index, *step)]


def _without_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_text(item) for key, item in value.items() if key != "description"}
    return list(map(_without_text, value)) if isinstance(value, list) else value


def is_creation(steps: Sequence[Step]) -> bool:
    return any(old is None and aspect not in _BLANK for aspect, old, _ in steps)


class _Reversal:
    """`None` stands for a value that is absent."""

    def __init__(self, draft: Draft, aspect: str) -> None:
        self._draft = draft
        self._kinds = _KINDS | {"description": _TEXT_KINDS.get(aspect, "description")}
        self.changes: list[Change] = []
        self.left: list[Problem] = []

    def mapping(self, old: Json, new: Json, now: Json, column: str | None) -> Json:
        result = dict(now)
        for key in (key for key in old | new if key not in _STAMPS and old.get(key) != new.get(key)):
            before: Any = old.get(key)
            written: Any = new.get(key)
            current: Any = now.get(key)
            if key in _KEYS:
                result[key] = self._list(key, before or [], written or [], current or [], column)
            elif key == "columns":  # the warehouse's own descriptions
                result[key] = {
                    name: self._leaf("description", before[name], written[name], text, name)
                    if before.get(name) != written.get(name)
                    else text
                    for name, text in current.items()
                }
            elif key in _NESTED and current:
                result[key] = self.mapping(before or {}, written or {}, current, column)
                result[key] = result[key] if before or _has_content(result[key]) else None
            else:
                result[key] = self._leaf(key, before, written, current, column)
        return {key: item for key, item in result.items() if item is not None}

    def _list(self, field: str, old: list[Json], new: list[Json], now: list[Json], column: str | None) -> list[Json]:
        before, written, current = ({_identity(field, item): item for item in side} for side in (old, new, now))
        made = len(self.changes)
        result: dict[Hashable, Any] = {key: current.get(key) for key in before | current}
        for key in (key for key in before | written if _unstamped(before.get(key)) != _unstamped(written.get(key))):
            sides = before.get(key), written.get(key), current.get(key)
            path = next(side for side in sides if side).get("fieldPath")
            was, wrote, has = (side or {} for side in sides)
            if field == entries.LIST or (path and has and was | {"description": ""} == wrote | {"description": ""}):
                entry = {"fieldPath": path, **self.mapping(was, wrote, has, field_name(path or ""))}
                result[key] = entry if _has_content(entry) or (was and has) else None
            else:
                result[key] = self._leaf(field, *sides, field_name(path) if path else column)
        if len(self.changes) == made:
            return now
        # Two sources may each claim one tag.
        return [item for item in result.values() if item] + [i for i in now if i is not current[_identity(field, i)]]

    def _leaf(self, key: str, old: Any, new: Any, now: Any, column: str | None) -> Any:
        kind = _LIST_OF_FIELD[key].noun if key in _LIST_OF_FIELD else self._kinds.get(key, key)
        if now == old:
            return now
        if now != new and not (key == "upstreams" and _unstamped(now) == _unstamped(new)):
            subject = f"The {kind} of `{column}`" if column else f"The {kind}"
            state = "was removed" if now is None else f"is {excerpt(str(_shown(key, now)))}"
            message = f"{subject} {state} since that run, so it was left."
            self.left.append(Problem("not-undone", message, "Its old value is in the journal.", level="warning"))
            return now
        action: Action = "add" if now is None else "remove" if old is None else "replace"
        shown = _shown(key, now), _shown(key, old)
        self.changes.append(self._draft.change(kind, action, *shown, column, destructive=now is not None))
        return old


def _identity(field: str, item: Json) -> Hashable:
    return to_json([item.get(key) for key in _KEYS[field]], None)


def _unstamped(item: Json | None) -> Json | None:
    return item and {key: value for key, value in item.items() if key != "auditStamp"}


def _has_content(mapping: Json) -> bool:
    return any(item not in ([], {}) for key, item in mapping.items() if key not in _STAMPS)


def _shown(key: str, item: Any) -> Any:
    if item is None or key not in _KEYS:
        return item
    if key in _LIST_OF_FIELD:
        return label(_LIST_OF_FIELD[key], item)
    if key == "properties":
        return f"{item['propertyUrn'].rpartition(':')[2]} = {', '.join(texts_of(item))}"
    if key == "fineGrainedLineages":
        return f"{short_fields(item.get('downstreams', []))} from {short_fields(item.get('upstreams', []))}"
    return item.get("nativeDataType") or item.get("dataset") or item
