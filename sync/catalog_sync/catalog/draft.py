"""An entity's documents while they are being rewritten."""

from collections import defaultdict
from typing import Any

from catalog_sync.model.change import Action, Change, Documents, Json, Plan, Write


def content_of(stored: Documents, document: str) -> Json:
    """Return a document's content, which is empty if it is not stored."""
    return stored[document].value if document in stored else {}


def with_field(document: Json, key: str, content: Any) -> Json:
    """Copy a document with one field set, or taken out if `content` is None."""
    copy = {**document, key: content}
    if content is None:
        del copy[key]
    return copy


class Draft:
    """Collects new versions of an entity's documents, with the changes that each carries out.

    Documents are raw JSON and are never edited in place, so fields that we do not know come through untouched.
    """

    def __init__(self, urn: str, stored: Documents) -> None:
        self.urn = urn
        self.stored = stored
        self._values: dict[str, Json] = {}
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)

    def get(self, document: str) -> Json:
        return self._values.get(document, content_of(self.stored, document))

    def put(self, document: str, new: Json, *changes: Change) -> None:
        self._values[document] = new
        self._changes[document] += changes

    def change(self, kind: str, action: Action, old: Any, new: Any, column: str | None = None, **more: Any) -> Change:
        return Change(self.urn, kind, action, column, old, new, **more)

    def finish(self) -> Plan:
        """Plan a write for each document that differs from the stored one."""
        writes = []
        for document, new in self._values.items():
            old = self.stored.get(document)
            if old is None or new != old.value:
                writes.append(Write(self.urn, document, old, new, tuple(self._changes[document])))
        return Plan(tuple(writes))
