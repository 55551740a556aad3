"""Tells which of a dbt project's names a change to its settings may lead to another table."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.frameworks.dbt.resource import as_list, mapping
from catalog_sync.model.problem import SyncError
from catalog_sync.project.discovery import is_dbt_file, is_sql, is_yaml
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.text import decode

EVERY_NAME = "*"
_NAMING_MACROS = ("generate_database_name", "generate_schema_name", "generate_alias_name")
_NAMING_KEYS = (
    *("name", "database", "project", "schema", "dataset", "identifier", "alias", "enabled", "materialized"),
    *("target_database", "target_project", "target_schema", "target_dataset", "latest_version", "v", "defined_in"),
)


def naming_facts(path: str, content: bytes) -> set[tuple[str, str]]:
    """List what a file says about which table each name stands for, to compare with another version of it."""
    with suppress(SyncError):  # the models that need a faulty file say so
        if posixpath.basename(path) in ("dbt_project.yml", "profiles.yml"):
            return {(EVERY_NAME, repr(read_yaml(path, content).data))}
        if is_sql(path) and any(name in (text := decode(path, content, "replace")) for name in _NAMING_MACROS):
            return {(EVERY_NAME, text)}
        if is_yaml(path) and is_dbt_file(path, content):
            return set(_entries(read_yaml(path, content).data))
    return set()


def _entries(document: object) -> Iterator[tuple[str, str]]:
    for section in ("sources", "models", "seeds", "snapshots"):
        for item in map(mapping, as_list(mapping(document).get(section))):
            for table in map(mapping, as_list(item.get("tables"))):
                yield str(table.get("name")), repr((_naming(item), _naming(table)))
            versions = [_naming(version) for version in as_list(item.get("versions"))]
            if section != "sources" and (versions or _naming(item).keys() - {"name"}):
                yield str(item.get("name")), repr((_naming(item), versions))


def _naming(entry: object) -> dict[str, object]:
    settings = mapping(entry) | mapping(mapping(entry).get("config"))
    return {key: settings[key] for key in _NAMING_KEYS if key in settings}
