"""Remembers which answers of the warehouse DataHub's source had nothing to add to, since its SDK is slow to import."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from catalog_sync.cache.keys import digest_of
from catalog_sync.cache.store import Cache
from catalog_sync.catalog.converge import read_in_batches
from catalog_sync.catalog.draft import content_of
from catalog_sync.datahub.entities.fields import Schema
from catalog_sync.datahub.ingestion.merge import ASPECTS, CONTAINER_ASPECTS, Records, plan_ingestion
from catalog_sync.model.change import Documents, Store
from catalog_sync.model.problem import SyncError


@dataclass(frozen=True)
class _Memo:
    """What the catalog had when a table's records needed no write. It holds none of the table's texts or names."""

    aspects: list[str]  # those that the records have
    properties: list[str]  # the keys of their `datasetProperties`
    containers: dict[str, list[str]]  # the aspects of each
    stored: str  # a digest


class Unchanged:
    def __init__(self, store: Store, cache: Cache) -> None:
        self._store, self._cache = store, cache

    def note(self, key: str, records: Records, stored: Documents) -> None:
        """Remember a table that has been merged. `key` is a digest of all that its records were made from."""
        if not self._cache.is_on:
            return
        schema = content_of(stored, "schemaMetadata")
        # A field that was newer than the records has stayed, and a later run may remove it.
        judged = () if schema == records.aspects["schemaMetadata"] else Schema(schema).by_path
        if plan_ingestion("", records, judged, stored).writes:
            return
        aspects = [name for name in ASPECTS if name in records.aspects or name in ("status", "subTypes")]
        properties = list(records.aspects.get("datasetProperties", ()))
        containers = {}
        for urn, recorded in records.containers.items():
            containers[urn] = [name for name in CONTAINER_ASPECTS if name in recorded]
        self._cache.put(key, _Memo(aspects, properties, containers, _digest(stored, aspects, properties)))

    def are_all(self, keys: Mapping[str, str]) -> bool:
        """Tell whether the source is sure to have nothing to write for these tables, each given with its key."""
        memos = {urn: memo for urn, key in keys.items() if (memo := self._cache.get(key, _Memo))}
        with suppress(SyncError):  # the merge meets it again, and reports it
            return len(memos) == len(keys) and self._are_as_stored(memos) and self._have_containers(memos)
        return False

    def _are_as_stored(self, memos: Mapping[str, _Memo]) -> bool:
        for result in read_in_batches(self._store, ASPECTS, list(memos)):
            memo = memos[result.urn]
            if result.failure or _digest(result.stored, memo.aspects, memo.properties) != memo.stored:
                return False
        return True

    def _have_containers(self, memos: Mapping[str, _Memo]) -> bool:
        needed: dict[str, set[str]] = {}
        for memo in memos.values():
            for urn, aspects in memo.containers.items():
                needed.setdefault(urn, set()).update(aspects)
        results = read_in_batches(self._store, CONTAINER_ASPECTS, list(needed))
        return all(not result.failure and result.stored.keys() >= needed[result.urn] for result in results)


def _digest(stored: Documents, aspects: list[str], properties: list[str]) -> str:
    """Digest what the merge reads. The daily ingestion keeps changing other properties, such as `lastModified`."""
    values = {name: stored[name].value for name in aspects if name in stored}
    if "datasetProperties" in values:
        values["datasetProperties"] = {key: values["datasetProperties"].get(key) for key in properties}
    return digest_of(json.dumps(values, sort_keys=True).encode())
