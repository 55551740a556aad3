"""Splits DataHub's reply to a batch of reads into aspects, and leaves each one's value undecoded."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from catalog_sync.model.change import Fetched, Stamp, Stored


class _Metadata(msgspec.Struct):
    version: str | int | None = None


class _Audit(msgspec.Struct):
    actor: str | None = None
    time: int | None = None


class Aspect(msgspec.Struct, rename="camel"):
    value: msgspec.Raw
    system_metadata: _Metadata | None = None
    audit_stamp: _Audit | None = None

    @property
    def version(self) -> str | None:
        version = self.system_metadata and self.system_metadata.version
        return None if version is None else str(version)

    @property
    def stamp(self) -> Stamp | None:
        audit = self.audit_stamp
        return Stamp(audit.actor, audit.time) if audit and audit.actor and audit.time else None

    def fetched(self) -> Fetched:
        return Fetched(memoryview(self.value), f"{self.version} {self.audit_stamp}", self._decode)

    def _decode(self) -> Stored:
        try:
            value = msgspec.json.decode(self.value)
        except msgspec.DecodeError:
            value = json.loads(bytes(self.value))
        return Stored(value, self.version, self.stamp)


_ENTITIES = list[dict[str, str | Aspect | None]]


def split_entities(body: bytes, names: Sequence[str]) -> dict[str, dict[str, Aspect]]:
    """Give the named aspects of each entity. Raise `ValueError`, `KeyError` or `TypeError` for any other reply."""
    try:
        entities = msgspec.json.decode(body, type=_ENTITIES)
    except msgspec.DecodeError:  # unlike Java and Python, msgspec refuses a text that ends in half an emoji
        entities = msgspec.convert([_with_raw_values(entity, names) for entity in json.loads(body)], _ENTITIES)
    return {
        str(entity["urn"]): {name: aspect for name in names if isinstance(aspect := entity.get(name), Aspect)}
        for entity in entities
    }


def _with_raw_values(entity: Any, names: Sequence[str]) -> dict[str, Any]:
    aspects = {name: entity[name] for name in names if name in entity}
    for aspect in aspects.values():
        aspect["value"] = msgspec.Raw(json.dumps(aspect["value"]))
    return {"urn": entity["urn"], **aspects}
