"""A store that reads the real one and keeps its writes in memory. It is all that makes `plan` differ from `run`."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import product

from catalog_sync.model.change import Json, Store, Stored, Wrapper, Write


class Overlay(Wrapper):
    def __init__(self, real: Store, group: int | None = None) -> None:
        super().__init__(real)
        self.group = group or real.group
        # Compressed, because a first plan keeps every document of the catalog in memory.
        self._written: dict[tuple[str, str], bytes] = {}

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        found = self._real.read(urns, documents)
        for urn, name in self._written.keys() & product(urns, documents):
            found[urn][name] = Stored(json.loads(zlib.decompress(self._written[urn, name])), None)
        return found

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        self._written |= {(one.urn, one.document): zlib.compress(json.dumps(one.new).encode(), 1) for one in writes}

    def written(self) -> Iterator[tuple[str, str, Json]]:
        return ((urn, name, json.loads(zlib.decompress(packed))) for (urn, name), packed in self._written.items())
