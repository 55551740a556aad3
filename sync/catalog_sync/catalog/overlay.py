"""A store that reads the real one and keeps its writes in memory. It is all that makes `plan` differ from `run`."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import product

from catalog_sync.model.change import Json, Store, Stored, StoreWrapper, Write


class Overlay(StoreWrapper):
    def __init__(self, real: Store, group: int | None = None) -> None:
        super().__init__(real)
        self.group = group or real.group
        # Compressed, because a first plan keeps every document of the catalog in memory.
        self._written: dict[tuple[str, str], bytes] = {}

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        stored = self._real.read(urns, documents)
        for urn, name in self._written.keys() & product(urns, documents):
            stored[urn][name] = Stored(json.loads(zlib.decompress(self._written[urn, name])), None)
        return stored

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        for write in writes:
            self._written[write.urn, write.document] = zlib.compress(json.dumps(write.new).encode(), 1)

    def written(self) -> Iterator[tuple[str, str, Json]]:
        """Yield each document that was written, after its entity's id and its name."""
        for (urn, name), packed in self._written.items():
            yield urn, name, json.loads(zlib.decompress(packed))
