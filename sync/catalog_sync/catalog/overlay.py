"""A store that reads the real catalog and keeps its writes in memory. It is all that makes `plan` differ from `run`."""

from collections.abc import Sequence

from catalog_sync.catalog.store import Store, entity_type
from catalog_sync.core.change import Json, Stored, Write


class Overlay:
    def __init__(self, real: Store) -> None:
        self._real = real
        self._written: dict[tuple[str, str], Stored] = {}
        self.search = real.search
        self.require_versions = real.require_versions

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        return {
            urn: stored | {name: self._written[urn, name] for name in aspects if (urn, name) in self._written}
            for urn, stored in self._real.read(urns, aspects).items()
        }

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        for write in writes:
            self._written[write.urn, write.aspect] = Stored(write.new, None)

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
