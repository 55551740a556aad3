"""Reads resources from `manifest.json`, where dbt has already worked out every name."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from catalog_sync.frameworks.dbt.resource import Described, Resource, mapping, source_file, tags_of, why_not_built
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import stem
from catalog_sync.project.shared_text import SharedText, reference_to

_TABLES = ("model", "seed", "snapshot", "source")
_SECTIONS = ("nodes", "sources", "exposures", "metrics")


def read_manifest(file: Path, shown: str, shared: SharedText) -> list[Resource]:
    try:
        return list(_resources(json.loads(file.read_bytes()), Location(shown), shared))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        fix = "Write it again with `dbt parse`, or name the project's dbt_project.yml to read its own files."
        raise ConfigError("usage", f"This is not a dbt manifest: {error!r}.", fix, Location(shown)) from None


def _resources(manifest: Json, place: Location, shared: SharedText) -> Iterator[Resource]:
    # The manifest has each block's text in place of its reference. One that is a whole description is put back.
    texts = {name: shared.text_of(name) for name in shared.blocks}
    uses = Counter(texts.values())
    references = {text: reference_to(name) for name, text in texts.items() if uses[text] == 1}
    project = manifest["metadata"].get("project_name")

    def described(name: str, block: Json) -> Described:
        text = (block.get("description") or "").strip()
        return Described(name, place, references.get(text, text), tags=tags_of([block, mapping(block.get("config"))]))

    nodes = [node for section in _SECTIONS for node in (manifest.get(section) or {}).values()]
    nodes += [node for copies in (manifest.get("disabled") or {}).values() for node in copies]
    files = Counter((node["package_name"], node["original_file_path"], node["resource_type"]) for node in nodes)
    for node in nodes:
        kind, config = node["resource_type"], mapping(node.get("config"))
        path = node["original_file_path"].replace("\\", "/")
        if kind == "snapshot" and files[node["package_name"], node["original_file_path"], kind] > 1:
            path = f"{stem(path)}/{node['name']}.yml"  # a file can have only one sidecar beside it
        fault = why_not_built(config) if kind in _TABLES else "it is not a table"
        name = node.get("identifier") or node.get("alias") or ""
        columns = mapping(node.get("columns")).values()
        yield Resource(
            f"{kind} {node['name']}",
            place,
            source_file(path, node["source_name"], node["name"]) if kind == "source" else path,
            TableName(node.get("database") or "", node.get("schema") or "", name),
            fault if project in (None, node["package_name"]) else f"it belongs to the package {node['package_name']}",
            [
                described("", node),
                *(described(column["name"], column) for column in columns),
            ],
            mapping(node.get("source_meta")) | mapping(node.get("meta")) | mapping(config.get("meta")),
        )
