"""A store that reads the real one and keeps its writes to itself. It is all that makes `plan` differ from `run`."""

import json
from collections.abc import Iterator, Sequence
from itertools import product

from catalog_sync.model.change import Json, Store, Stored, StoreWrapper, Write
from catalog_sync.model.codec import json_line
from catalog_sync.workspace.spill import Spill, Ticket


class Overlay(StoreWrapper):
    def __init__(self, real: Store, group: int | None = None, ids: set[str] | None = None) -> None:
        """The id of each entity that is written to is added to `ids`."""
        super().__init__(real)
        self._ids = set() if ids is None else ids
        self.group = group or real.group
        self._spill = Spill()  # a first plan writes every document of the catalog
        self._written: dict[tuple[str, str], Ticket] = {}

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        stored = self._real.read(urns, documents)
        for urn, name in self._written.keys() & product(urns, documents):
            stored[urn][name] = Stored(self._load(urn, name), None)
        return stored

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        for write in writes:
            self._written[write.urn, write.document] = self._spill.put(json_line(write.new).encode())
            self._ids.add(write.urn)

    def written(self) -> Iterator[tuple[str, str, Json]]:
        """Yield each document that was written, after its entity's id and its name."""
        for urn, name in self._written:
            yield urn, name, self._load(urn, name)

    def _load(self, urn: str, name: str) -> Json:
        document: Json = json.loads(self._spill.get(self._written[urn, name]))
        return document
