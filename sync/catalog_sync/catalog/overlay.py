"""A store that reads the real catalog and keeps its writes in memory. It is all that makes `plan` differ from `run`."""

from collections.abc import Mapping, Sequence
from typing import Any

from catalog_sync.catalog.store import Versioned, entity_type
from catalog_sync.core.change import Json, Stored, Write


class Overlay:
    def __init__(self, real: Versioned) -> None:
        self._real = real
        self._written: dict[tuple[str, str], Stored] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        return {
            urn: stored | {name: self._written[urn, name] for name in aspects if (urn, name) in self._written}
            for urn, stored in self._real.read(urns, aspects).items()
        }

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        for write in writes:
            self._written[write.urn, write.aspect] = Stored(write.new, None)

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        self._written |= {(urn, aspect): Stored(event, None) for urn, event in events.items()}

    def events(self) -> list[Json]:
        """The writes, as DataHub's `file` source reads them."""
        return [
            {
                "entityType": entity_type(urn),
                "entityUrn": urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"json": stored.value},
            }
            for (urn, name), stored in self._written.items()
        ]
