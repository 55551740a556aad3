"""Describes a dbt model, seed or source table in the terms of a sidecar."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location
from catalog_sync.model.table import TableName


@dataclass
class Described:
    """What dbt says about one column, or about the table itself if `name` is empty."""

    name: str
    location: Location
    text: str = ""
    fault: str = ""  # why its description could not be read
    tags: list[str] = field(default_factory=list)
    tests: list[Any] = field(default_factory=list)  # as dbt writes them
    meta: Json = field(default_factory=dict)  # only for a column


@dataclass
class Resource:
    title: str  # such as "model orders"
    location: Location
    file: str = ""  # from the project's folder: its SQL, or else where a sidecar for it belongs
    table: TableName = field(default_factory=lambda: TableName("", "", ""))
    fault: str = ""  # why it cannot have a sidecar
    parts: list[Described] = field(default_factory=list)
    meta: Json = field(default_factory=dict)

    @property
    def owners(self) -> list[str]:
        names = []
        for owner in (*as_list(self.meta.get("owner")), *as_list(self.meta.get("owners"))):
            text = (owner.get("email") or owner.get("name")) if isinstance(owner, dict) else owner
            if isinstance(text, str):
                listed = [text] if "{" in text else text.split(",")
                names += [name.strip().lstrip("@") for name in listed]
        return [f"user:{name}" if "@" in name and ":" not in name else name for name in names if name]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def plain(value: Any) -> Any:
    """Drop the positions that the YAML reader keeps."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


def merged(layers: Iterable[Json]) -> Json:
    return {key: item for layer in layers for key, item in layer.items()}


def is_disabled(config: Json) -> bool:
    return str(config.get("enabled")).lower() == "false"


def is_ephemeral(config: Json) -> bool:
    return config.get("materialized") == "ephemeral"


def tags_of(blocks: Iterable[Json]) -> list[str]:
    """Collect the tags of every block. dbt adds tags up, while other settings override each other."""
    return list(dict.fromkeys(str(tag) for block in blocks for tag in as_list(block.get("tags")) if tag))


def why_not_built(config: Json) -> str:
    if is_disabled(config):
        return "it is disabled"
    return "it is ephemeral, so it has no table" if is_ephemeral(config) else ""


def source_file(yaml_path: str, source: str, table: str) -> str:
    return f"{yaml_path.rpartition('/')[0]}/sources/{source}/{table}.yml".lstrip("/")
