"""Finds a dbt project's models, seeds, snapshots and sources by name, and parses only the files that this takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from catalog_sync.frameworks.dbt.project import PROJECT_FILE, SUFFIXES, DbtProject
from catalog_sync.frameworks.dbt.resource import as_list, is_ephemeral, mapping, merged
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.project.discovery import is_sql, is_yaml

_SNAPSHOT = re.compile(r"\{%[-+]?\s*snapshot\s+(\w+)\s*[-+]?%\}(.*?)\{%[-+]?\s*endsnapshot\s*[-+]?%\}", re.DOTALL)
_NAME = re.compile(r"""\bname['"]?\s*:\s*['"]?([\w.-]+)""")
# Only a file with one of these keys can change which table a name leads to.
_NAMES_TABLES = re.compile(r"\b(sources|snapshots|versions|config)['\"]?\s*:")
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


@dataclass(frozen=True)
class DbtNode:
    kind: str
    name: str
    file: str
    item: Json = field(default_factory=dict, compare=False)  # its entry in a YAML file
    version: str | None = None


class Nodes:
    def __init__(self, project: DbtProject) -> None:
        self.project = project
        self.config, self.named, self._borrowed = cache(self._config), cache(self._named), cache(self._borrowed_by)

    @cached_property
    def _files(self) -> dict[str, list[tuple[str, str]]]:
        """The kind and the path of the files that define each name."""
        project = self.project
        files = []
        for kind, suffixes in SUFFIXES.items():
            files += [(PurePosixPath(path).stem, kind, path) for path in project.files[kind] if path.endswith(suffixes)]
        for path in filter(is_sql, project.files["snapshot"]):
            files += [(name, "snapshot", path) for name, _ in _SNAPSHOT.findall(project.text(path))]
        by_name: dict[str, list[tuple[str, str]]] = {}
        for name, kind, path in files:
            by_name.setdefault(name, []).append((kind, path))
        return by_name

    @cached_property
    def _yaml(self) -> dict[str, list[str]]:
        """The YAML files that may have an entry of each name. Under the empty name are those with versions."""
        by_name: dict[str, list[str]] = {}
        for path in sorted({path for paths in self.project.files.values() for path in paths if is_yaml(path)}):
            if _NAMES_TABLES.search(text := self.project.text(path)):
                names = set(_NAME.findall(text))
                if "versions:" in text:
                    names.add("")
                for name in names:
                    by_name.setdefault(name, []).append(path)
        return by_name

    def _entries(self, kind: str, name: str) -> Iterator[tuple[str, Json]]:
        for path in self._yaml.get(name, ()):
            items = map(mapping, as_list(mapping(self.project.document(path).data).get(f"{kind}s")))
            yield from ((path, item) for item in items if "name" in item and name in ("", item["name"]))

    @cached_property
    def _versioned(self) -> list[DbtNode]:
        """Each version of the models that have them, with the latest first."""
        nodes = []
        for _, model in self._entries("model", ""):
            versions = {str(version.get("v")): version for version in map(mapping, as_list(model.get("versions")))}
            latest = str(model.get("latest_version") or max(versions, key=lambda v: (len(v), v), default=""))
            for number in sorted(versions, key=lambda v: v != latest):
                version_entry = versions[number]
                name = str(model["name"])
                stems = [version_entry.get("defined_in") or f"{name}_v{number}"]
                if number == latest:
                    stems.append(name)
                files: list[str] = []
                for stem in stems:
                    files += [path for _, path in self._files.get(stem, ())]
                entry = model | {"config": mapping(model.get("config")) | mapping(version_entry.get("config"))}
                if files:
                    nodes.append(DbtNode("model", name, files[0], entry, number))
        return nodes

    def _named(self, name: str) -> list[DbtNode]:
        if versions := [node for node in self._versioned if node.name == name]:
            return versions
        nodes = [DbtNode(kind, name, file) for kind, file in self._files.get(name, ())]
        nodes = [replace(node, item=next(self._entries(node.kind, name), ("", {}))[1]) for node in nodes]
        return nodes or [
            DbtNode("snapshot", name, _beside(path, name), entry) for path, entry in self._entries("snapshot", name)
        ]

    def in_file(self, file: str) -> DbtNode:
        names = [name for name, _ in _SNAPSHOT.findall(self.project.text(file))] or [PurePosixPath(file).stem]
        nodes = [node for node in (*self._versioned, *self.named(names[0])) if node.file == file]
        if names[1:] or not nodes:
            raise NotUnderstood("it does not hold exactly one model or snapshot", "hold several snapshots, or none")
        return nodes[0]

    def source(self, source: str, table: str) -> tuple[str, Json, Json] | None:
        """Return the file that has a source's table, and the entries of both."""
        for path, item in self._entries("source", source):
            for entry in map(mapping, as_list(item.get("tables"))):
                if entry.get("name") == table:
                    return path, item, entry
        return None

    def _config(self, node: DbtNode) -> Json:
        text = self.project.text(node.file) if is_sql(node.file) else ""
        return merged(self.project.layers(node.kind, node.file, node.item, _body(node, text)))

    def sql(self, node: DbtNode, text: str) -> str:
        """Return the template of a node's query. A snapshot's has the columns that dbt adds."""
        if node.kind != "snapshot":
            return text
        config = self.config(node)
        names = [*_SNAPSHOT_COLUMNS, *(["dbt_is_deleted"] if config.get("hard_deletes") == "new_record" else [])]
        renamed = mapping(config.get("snapshot_meta_column_names"))
        added = ", ".join(f"NULL AS {renamed.get(name, name)}" for name in names)
        return f"SELECT *, {added} FROM ({_body(node, text)}\n) AS snapshot"

    def may_have(self, file: str, word: str) -> bool:
        """Tell, with no parsing, whether this word may be among the settings of the node in a file."""
        files = (file, PROJECT_FILE, *self._yaml.get(PurePosixPath(file).stem, ()), *self._yaml.get("", ()))
        return any(word in self.project.text(path) for path in files)

    def borrowed(self, file: str) -> set[str]:
        """List the files whose text may become part of this one's SQL: macros and ephemeral models."""
        parts = [(file, self.project.text(file))]
        for _, text in parts:
            parts += self._borrowed(text) - set(parts)
        return {path for path, _ in parts[1:]}

    def _borrowed_by(self, text: str) -> set[tuple[str, str]]:
        words, project = set(re.findall(r"\w+", text)), self.project
        parts = {macro for name, macro in project.macros.items() if {name, name.partition("__")[2]} & words}
        files = (path for word in words for _, path in self._files.get(word, ()) if is_sql(path))
        nodes = (self.in_file(path) for path in files if self.may_have(path, "ephemeral"))
        return parts | {(node.file, project.text(node.file)) for node in nodes if is_ephemeral(self.config(node))}


def _beside(path: str, name: str) -> str:
    """Return the place of a snapshot that has only an entry in this YAML file."""
    return str(PurePosixPath(path).with_name(f"{name}.yml"))


def _body(node: DbtNode, text: str) -> str:
    return dict(_SNAPSHOT.findall(text)).get(node.name, "") if node.kind == "snapshot" else text
