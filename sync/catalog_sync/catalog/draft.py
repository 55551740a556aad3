"""An entity's documents while they are being rewritten."""

from collections import defaultdict
from typing import Any

from catalog_sync.model.change import Action, Change, Documents, Json, Plan, Write


def value(stored: Documents, document: str) -> Json:
    return stored[document].value if document in stored else {}


def with_field(document: Json, key: str, item: Any) -> Json:
    """Copy a document with one field set, or taken out if `item` is None."""
    return {name: one for name, one in {**document, key: item}.items() if name != key or item is not None}


class Draft:
    """Documents are raw JSON and are never edited in place, so fields that we do not know come through untouched."""

    def __init__(self, urn: str, stored: Documents) -> None:
        self.urn, self.stored = urn, stored
        self._values: dict[str, Json] = {}
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)

    def get(self, document: str) -> Json:
        return self._values.get(document, value(self.stored, document))

    def put(self, document: str, new: Json, *changes: Change) -> None:
        self._values[document] = new
        self._changes[document] += changes

    def change(self, kind: str, action: Action, old: Any, new: Any, column: str | None = None, **more: Any) -> Change:
        return Change(self.urn, kind, action, column, old, new, **more)

    def finish(self) -> Plan:
        writes = (
            Write(self.urn, document, self.stored.get(document), new, tuple(self._changes[document]))
            for document, new in self._values.items()
            if document not in self.stored or new != self.stored[document].value
        )
        return Plan(tuple(writes))
