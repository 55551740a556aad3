"""Looks things up in dbt's manifest. An entry is a model, seed, snapshot or source as the manifest has it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from catalog_sync.frameworks.dbt.settings import mapping
from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName

_KINDS = ("model", "seed", "snapshot", "source")
_UNUSED = ("root_path", "created_at", "checksum", "unrendered_config", "contract", "refs", "sources", "doc_blocks")
_MACRO_START = re.compile(r"\s*\{%[-+]?\s*macro\s+\w+")


def name_parts(entry: Json) -> tuple[str, str, str]:
    name = entry.get("identifier") or entry.get("alias") or entry["name"]
    return entry.get("database") or "", entry.get("schema") or "", name


def table_of(entry: Json) -> TableName:
    return TableName(*(part.strip('`"') for part in name_parts(entry)))


def is_ephemeral(entry: Json) -> bool:
    return mapping(entry.get("config")).get("materialized") == "ephemeral"


def used_parts(manifest: Json) -> Json:
    """Leave out what `Graph` has no use for, such as tests, and all that says when or where dbt ran."""

    def entry(whole: Json) -> Json:
        return {key: value for key, value in whole.items() if key not in _UNUSED}

    def section(name: str, *keys: str) -> Json:
        return {id_: {key: item[key] for key in keys} for id_, item in mapping(manifest.get(name)).items()}

    parts: Json = {
        "metadata": {key: manifest["metadata"].get(key) for key in ("adapter_type", "dbt_version", "project_name")},
        "macros": section("macros", "name", "package_name", "macro_sql"),
        "docs": section("docs", "name", "package_name", "original_file_path"),
        "functions": {key: entry(whole) for key, whole in mapping(manifest.get("functions")).items()},
        "disabled": {},
    }
    for name in ("nodes", "sources"):
        items = mapping(manifest.get(name)).items()
        parts[name] = {key: entry(whole) for key, whole in items if whole["resource_type"] in _KINDS}
    for key, copies in mapping(manifest.get("disabled")).items():
        parts["disabled"][key] = [entry(whole) for whole in copies if whole["resource_type"] in _KINDS]
    return parts


class Graph:
    def __init__(self, manifest: Json) -> None:
        metadata = manifest["metadata"]
        self.adapter: str = metadata.get("adapter_type") or "bigquery"
        self.version = tuple(map(int, re.findall(r"\d+", metadata.get("dbt_version") or "")[:2]))
        entries = manifest["nodes"] | mapping(manifest.get("sources"))
        self.live: dict[str, Json] = {key: entry for key, entry in entries.items() if entry["resource_type"] in _KINDS}
        disabled = (entry for copies in mapping(manifest.get("disabled")).values() for entry in copies)
        self.disabled: list[Json] = [entry for entry in disabled if entry["resource_type"] in _KINDS]
        self.project: str = metadata.get("project_name") or ""
        self.docs: list[Json] = list(mapping(manifest.get("docs")).values())
        self.functions: dict[str, Json] = mapping(manifest.get("functions"))
        self.macros = self._macros(manifest)
        self._by_name: defaultdict[tuple[str, ...], list[Json]] = defaultdict(list)
        for entry in self.live.values():
            names = (entry["source_name"], entry["name"]) if entry["resource_type"] == "source" else (entry["name"],)
            self._by_name[names].append(entry)

    def _macros(self, manifest: Json) -> dict[str, dict[str, str]]:
        """Give each macro's source, by package. The adapter's macros count as dbt's, and replace them."""
        packages: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for macro in mapping(manifest.get("macros")).values():
            if start := _MACRO_START.match(macro["macro_sql"]):
                # It is renamed, since Jinja would hide one that starts with an underscore.
                packages[macro["package_name"]][macro["name"]] = "{% macro macro" + macro["macro_sql"][start.end() :]
        packages["dbt"] |= packages.pop(f"dbt_{self.adapter}", {})
        return dict(packages)

    def find(self, reader: str, names: tuple[str, ...], package: str = "", version: object = None) -> Json | None:
        """Find what a `ref` or a `source` names. The project's own comes first, and then the package `reader`'s."""
        found = []
        for entry in self._by_name.get(names, ()):
            wanted = entry.get("latest_version") if version is None else version
            if package in ("", entry["package_name"]) and str(entry.get("version")) == str(wanted):
                found.append(entry)
        found.sort(key=lambda entry: (entry["package_name"] != self.project, entry["package_name"] != reader))
        return found[0] if found else None

    def parents(self, entry: Json) -> Iterator[Json]:
        """Yield what an entry depends on, and what its ephemeral parents do, each once."""
        seen, waiting = set(), [entry]
        while waiting:
            for key in mapping(waiting.pop().get("depends_on")).get("nodes") or ():
                if key in self.live and key not in seen:
                    seen.add(key)
                    yield self.live[key]
                    if is_ephemeral(self.live[key]):
                        waiting.append(self.live[key])
