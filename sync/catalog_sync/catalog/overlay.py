"""A store that reads the real catalog and keeps its writes in memory. It is all that makes `plan` differ from `run`."""

import json
import zlib
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from catalog_sync.catalog.store import Versioned, entity_type
from catalog_sync.model.change import Json, Stored, Write


class Overlay:
    def __init__(self, real: Versioned) -> None:
        self._real = real
        self._written: dict[tuple[str, str], bytes] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        found = self._real.read(urns, aspects)
        for urn, name in self._written.keys() & product(urns, aspects):
            found[urn][name] = Stored(_unpacked(self._written[urn, name]), None)
        return found

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        self._written |= {(write.urn, write.aspect): _packed(write.new) for write in writes}

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        self._written |= {(urn, aspect): _packed(event) for urn, event in events.items()}

    def events(self) -> list[Json]:
        """The writes, as DataHub's `file` source reads them."""
        return [
            {
                "entityType": entity_type(urn),
                "entityUrn": urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"json": _unpacked(packed)},
            }
            for (urn, name), packed in self._written.items()
        ]


def _packed(value: Json) -> bytes:
    """A first plan holds a whole catalog."""
    return zlib.compress(json.dumps(value).encode(), 1)


def _unpacked(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
