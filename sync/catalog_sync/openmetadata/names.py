"""Turns the ids that the rest of the tool uses into OpenMetadata's fully qualified names, and back."""

import re
from dataclasses import dataclass

from catalog_sync.model.ids import (
    entity_type,
    id_parts,
    is_dataset_id,
    is_table_id,
    make_id,
    short,
    table_id,
    unescaped,
)

PLATFORM = "bigquery"
TABLES = "tables"
_ASSET = "asset"  # the type in the id of a dashboard, or of anything else that only lineage leads to
_RESERVED = {"::": "__reserved__colon__", ">": "__reserved__arrow__", '"': "__reserved__quote__"}
_IRREGULAR = {"dashboardDataModel": "dashboard/datamodels", "searchIndex": "searchIndexes"}


def stored_name(name: str) -> str:
    """Replace what the server refuses in a name, as its own connector does."""
    for text, word in _RESERVED.items():
        name = name.replace(text, word)
    return name


def real_name(name: str) -> str:
    for text, word in _RESERVED.items():
        name = name.replace(word, text)
    return name


def join(*parts: str) -> str:
    return ".".join(f'"{part}"' if "." in part else part for part in map(stored_name, parts))


def split(full_name: str) -> list[str]:
    return [real_name(part.strip('"')) for part in re.findall(r'"[^"]*"|[^.]+', full_name)]


def name_in(urn: str) -> str:
    return unescaped(short(urn))


def schema_id(project: str, dataset: str) -> str:
    return make_id("container", f"{project}.{dataset}")


def asset_id(kind: str, full_name: str) -> str:
    return make_id(_ASSET, f"{kind}/{full_name}")


@dataclass(frozen=True)
class Place:
    kind: str  # OpenMetadata's type of entity
    full_name: str

    @property
    def collection(self) -> str:
        return _IRREGULAR.get(self.kind, f"{self.kind}s")


@dataclass(frozen=True)
class Naming:
    """Maps ids to full names and back. A table in another service has that service's name as its platform."""

    service: str
    env: str  # OpenMetadata has none, so this only completes ids

    def place(self, urn: str) -> Place | None:
        """Say which entity an id stands for, or return None if nothing in OpenMetadata can have it."""
        if is_dataset_id(urn):
            return Place("databaseSchema", join(self.service, *name_in(urn).rsplit(".", 1)))
        if entity_type(urn) == _ASSET:
            return Place(*name_in(urn).split("/", 1))
        if not is_table_id(urn) or id_parts(urn)[2] != self.env:
            return None
        platform, name, _ = id_parts(urn)
        parts = split(name) if '"' in name else name.rsplit(".", 2)
        service = self.service if platform == PLATFORM else platform.strip('"')
        return Place("table", join(service, *parts))

    def full_name(self, urn: str) -> str:
        place = self.place(urn)
        return place.full_name if place else ""

    def table_id(self, full_name: str) -> str:
        service, *parts = split(full_name)
        if service == self.service:
            platform = PLATFORM
        elif service == PLATFORM:  # the quotes tell a service of this name from ours
            platform = f'"{service}"'
        else:
            platform = service
        name = ".".join(parts)
        # Without quotes, only the database's name can hold a dot.
        is_plain = name.rsplit(".", 2) == parts and '"' not in name
        return table_id(platform, name if is_plain else join(*parts), self.env)
