"""DataHub Lite, the embedded catalog, as a store."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from catalog_sync.datahub.server import Filter
from catalog_sync.datahub.workarounds import silence_sdk
from catalog_sync.model.change import Conflict, Json, Stamp, Store, Stored, Write
from catalog_sync.model.codec import to_json
from catalog_sync.model.ids import entity_type
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.project.files import read_file

_EDGES = ("upstreamLineage", "chartInfo", "dashboardInfo", "dataJobInputOutput")


class Lite(Store):
    def __init__(self, file: Path) -> None:
        silence_sdk()
        from datahub.lite.sqlite_lite import SqliteLite

        self._file = file
        self._lock_file = file.with_suffix(".lock")
        try:
            options = {"journal_mode": "WAL", "synchronous": "NORMAL"}
            self._lite = SqliteLite.create({"file": str(file), "options": options})
        except sqlite3.Error as error:
            raise ConfigError("local", f"The embedded catalog cannot be opened: {error}.", f"Delete {file}.") from None

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        stored: dict[str, dict[str, Stored]] = {}
        for urn in urns:
            entity: Any = self._lite.get(urn, list(aspects), details=True) or {}
            present = {name: entity[name] for name in aspects if name in entity}
            stored[urn] = {}
            for name, aspect in present.items():
                version = aspect.pop("__systemMetadata")["properties"]["sysVersion"]
                stored[urn][name] = _stored(aspect, version)
        return stored

    def hides_operations(self, urn: str) -> bool:
        return False

    def privileges(self, urn: str) -> list[str]:
        return []  # there is no token

    def user(self) -> str:
        return ""

    def at_version(self, urn: str, aspect: str, version: int) -> Stored | None:
        query = "SELECT metadata FROM metadata_aspect_v2 WHERE urn = ? AND aspect_name = ? AND version = ?"
        with closing(sqlite3.connect(self._file)) as database:
            row = database.execute(query, (urn, aspect, version)).fetchone()
        return _stored(json.loads(row[0]), str(version)) if row else None

    def write(self, writes: Sequence[Write]) -> None:
        from datahub.emitter.aspect import ASPECT_MAP
        from datahub.emitter.mcp import MetadataChangeProposalWrapper
        from datahub.emitter.serialization_helper import post_json_transform

        aspects = [ASPECT_MAP[write.document].from_obj(post_json_transform(write.new)) for write in writes]
        # Lite ignores preconditions, so they are checked here.
        with self._locked():
            for write in writes:
                if self._read_aspect(write.urn, write.document) != write.old:
                    raise Conflict
            for write, aspect in zip(writes, aspects, strict=True):
                self._lite.write(MetadataChangeProposalWrapper(entityUrn=write.urn, aspect=aspect))

    def _read_aspect(self, urn: str, aspect: str) -> Stored | None:
        return self.read([urn], [aspect])[urn].get(aspect)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # SQLite's own lock works on every system, and ends with the process that holds it.
        with closing(sqlite3.connect(self._lock_file, timeout=60)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield

    def require_versions(self) -> None:
        """Do nothing, since Lite always counts versions."""

    def search(self, kind: str, query: str = "*", where: Filter | None = None) -> list[str]:
        return [urn for urn in self._lite.list_ids() if entity_type(urn) == kind]

    def downstream(self, urn: str, likely_next: Iterable[str] = ()) -> dict[str, list[str]]:
        job = self.latest(urn, "dataJobInputOutput") or {}
        return {urn: [*job.get("outputDatasets", []), *self._entities_reading(urn, _EDGES)]}

    def assertions(self, urn: str) -> dict[str, Json | None]:
        return {test: self.latest(test, "assertionRunEvent") for test in self._entities_reading(urn, ["assertionInfo"])}

    def operations(self, urn: str) -> list[Json]:
        operation = self.latest(urn, "operation")
        return [operation] if operation else []

    def _entities_reading(self, urn: str, aspects: Sequence[str]) -> Iterator[str]:
        """Yield the entities that name the URN in these aspects, other than as an output. Lite has no graph to ask."""
        others = [other for other in self._lite.list_ids() if other != urn]
        for other, stored in self.read(others, aspects).items():
            inputs = []
            for aspect in stored.values():
                inputs += [content for key, content in aspect.value.items() if not key.startswith("output")]
            if json.dumps(urn) in to_json(inputs):
                yield other

    def latest(self, urn: str, aspect: str) -> Json | None:
        stored = self._read_aspect(urn, aspect)
        return stored.value if stored else None

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        stored = self.read(list(events), [aspect])
        self.write([Write(urn, aspect, stored[urn].get(aspect), event) for urn, event in events.items()])

    def close(self) -> None:
        self._lite.close()


def _stored(value: Json, version: str) -> Stored:
    # Lite has no users, so the aspect's own stamp stands for the server's record of who wrote it.
    stamp = value.get("lastModified", {})
    audit = Stamp(stamp["actor"], stamp["time"]) if stamp.get("actor") and stamp.get("time") else None
    return Stored(value, version, audit)


def open_lite(folder: Path, root: Path, seed: str) -> Lite:
    """Open the embedded catalog. A new one starts with the file `seed`, which holds example edits as if from the UI."""
    file = folder / "catalog.db"
    is_new = not file.exists()
    catalog = Lite(file)
    if is_new and (root / seed).exists():
        try:
            entities = json.loads(read_file(root, seed))
            writes = []
            for urn in entities:
                writes += [Write(urn, name, None, aspect) for name, aspect in entities[urn].items()]
            catalog.write(writes)
        except Exception as error:  # the SDK's schema classes raise many kinds
            catalog.close()
            file.unlink()
            fix = "It must map each URN to its aspects, as DataHub stores them."
            raise ConfigError("local", f"This cannot be loaded: {str(error)[:200]}", fix, Location(seed)) from None
    return catalog
