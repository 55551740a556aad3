"""The entries of `editableSchemaMetadata`: what people and this tool have added to each column."""

from collections import defaultdict
from typing import Any

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import Schema, field_key
from catalog_sync.model.change import Change, Json
from catalog_sync.plan.policy import Policy

ASPECT = "editableSchemaMetadata"
LIST = "editableSchemaFieldInfo"


class Entries:
    def __init__(self, aspect: Json, schema: Schema) -> None:
        self.by_path: dict[str, Json] = {}
        # Entries that the UI no longer shows, though exactly one field still has their name.
        self.outdated: defaultdict[str, list[Json]] = defaultdict(list)
        for entry in aspect.get(LIST, []):
            path = entry["fieldPath"]
            if path in self.by_path:
                continue  # the server hides all but the first, and refuses a write that has both
            self.by_path[path] = entry
            if path not in schema.by_path and len(schema.matches(field_key(path))) == 1:
                self.outdated[field_key(path)].append(entry)

    def update(self, path: str, **fields: object) -> None:
        self.by_path[path] = {**self.by_path.get(path, {"fieldPath": path}), **fields}

    def save(self, draft: Draft, policy: Policy, changes: list[Change]) -> None:
        draft.put(ASPECT, policy.stamped(draft.get(ASPECT), **{LIST: list(self.by_path.values())}), *changes)

    def move(self, entry: Json, path: str) -> None:
        del self.by_path[entry["fieldPath"]]
        self.by_path[path] = _unite(self.by_path.get(path, {"fieldPath": path}), entry)


def _unite(kept: Any, other: Any) -> Any:
    if isinstance(kept, dict) and isinstance(other, dict):
        return kept | {key: _unite(kept[key], item) if key in kept else item for key, item in other.items()}
    if isinstance(kept, list) and isinstance(other, list):
        present = [_identity(item) for item in kept]
        return kept + [item for item in other if _identity(item) not in present]
    return kept


def _identity(item: Any) -> Any:
    """A tag or term is the same one if its URN is, unless two sources each claim it."""
    if isinstance(item, dict) and (urn := item.get("tag") or item.get("urn")):
        return urn, item.get("attribution", {}).get("source")
    return item
