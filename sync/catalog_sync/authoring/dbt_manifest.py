"""Reads from dbt's manifest what `import dbt` copies, and what it has to leave."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location
from catalog_sync.model.table import TableName
from catalog_sync.project.shared_text import REFERENCE, SharedText, reference_to

_TABLES = ("model", "seed", "snapshot", "source")
_SECTIONS = ("nodes", "sources", "exposures", "metrics", "macros")


@dataclass(frozen=True)
class Described:
    """What dbt says about one column, or about the table itself if `name` is empty."""

    name: str
    text: str
    typed: str  # the same, with `doc()` for each block that sidecars can find
    tags: list[str]
    meta: Json
    fault: str = ""  # why its description is not imported


@dataclass(frozen=True)
class Resource:
    title: str  # such as "model orders"
    location: Location  # in the project's folder, like `key`
    key: str  # its file, with `#` and its name if it cannot have a sidecar beside that
    is_source: bool
    table: TableName
    fault: str  # why it cannot have a sidecar
    parts: list[Described]  # the table's first

    @property
    def owners(self) -> list[str]:
        meta = self.parts[0].meta
        names = []
        for owner in (*_as_list(meta.get("owner")), *_as_list(meta.get("owners"))):
            text = (owner.get("email") or owner.get("name")) if isinstance(owner, dict) else owner
            if isinstance(text, str):
                listed = [text] if "{" in text else text.split(",")
                names += [name.strip().lstrip("@") for name in listed]
        return [f"user:{name}" if "@" in name and ":" not in name else name for name in names if name]


class Manifest:
    def __init__(self, data: Json, shared: SharedText) -> None:
        self._data = data
        self._project = data["metadata"].get("project_name")
        self._blocks = {name: text for name in shared.blocks if (text := shared.text_of(name))}
        uses = Counter(self._blocks.values())
        self._only_block_with = {text: name for name, text in self._blocks.items() if uses[text] == 1}

    @property
    def tests(self) -> int:
        """How many data tests the project has."""
        return sum(node["resource_type"] == "test" and self._is_own(node) for node in self._data["nodes"].values())

    def _is_own(self, node: Json) -> bool:
        return self._project in (None, node["package_name"])

    def resources(self) -> Iterator[Resource]:
        nodes = [node for section in _SECTIONS for node in (self._data.get(section) or {}).values()]
        nodes += [node for copies in (self._data.get("disabled") or {}).values() for node in copies]
        files = Counter((node["package_name"], node["original_file_path"], node["resource_type"]) for node in nodes)
        for node in nodes:
            kind = node["resource_type"]
            # A test has the tags of what it tests, and dbt's own macros are nobody's text.
            if kind in _TABLES or (self._is_own(node) and (node.get("description") or kind == "exposure")):
                yield self._resource(node, files[node["package_name"], node["original_file_path"], kind] > 1)

    def _resource(self, node: Json, shares_file: bool) -> Resource:
        kind = node["resource_type"]
        name = f"{node['source_name']}.{node['name']}" if kind == "source" else node["name"]
        file = node["original_file_path"].replace("\\", "/")
        is_in_yaml = file.endswith((".yml", ".yaml"))
        entry_file = (node.get("patch_path") or file).rpartition("://")[2].replace("\\", "/")
        table_name = node.get("identifier") or node.get("alias") or ""
        columns = [self._described(column["name"].strip('`" '), column) for column in _block(node, "columns").values()]
        return Resource(
            title=f"{kind} {name}",
            location=Location(entry_file),
            key=f"{file}#{name}" if is_in_yaml or (shares_file and kind == "snapshot") else file,
            is_source=kind == "source",
            table=TableName(node.get("database") or "", node.get("schema") or "", table_name),
            fault=self._fault(node),
            parts=[self._described("", node), *columns],
        )

    def _fault(self, node: Json) -> str:
        config = _block(node, "config")
        if not self._is_own(node):
            return f"It belongs to the package {node['package_name']}."
        if node["resource_type"] not in _TABLES:
            return "It is not a table."
        if config.get("enabled") is False:
            return "It is disabled."
        return "It is ephemeral, so it has no table." if config.get("materialized") == "ephemeral" else ""

    def _described(self, name: str, entry: Json) -> Described:
        config = _block(entry, "config")
        text = (entry.get("description") or "").strip()
        tags = [str(tag) for tag in (*_as_list(entry.get("tags")), *_as_list(config.get("tags"))) if tag]
        meta = _block(entry, "source_meta") | _block(entry, "meta") | _block(config, "meta")
        fault = "a sidecar would not read it as the same text" if REFERENCE.search(text) else ""
        return Described(name, text, self._with_references(text, entry), list(dict.fromkeys(tags)), meta, fault)

    def _with_references(self, text: str, entry: Json) -> str:
        """Put `doc()` back where the manifest has a block's text. Before dbt 1.10, it does not name the blocks."""
        if "doc_blocks" not in entry:
            return reference_to(self._only_block_with[text]) if text in self._only_block_with else text
        typed, rest = "", text
        for block in entry["doc_blocks"]:
            name = block.rpartition(".")[2]
            if name in self._blocks and rest.count(self._blocks[name]) == 1:
                before, _, rest = rest.partition(self._blocks[name])
                typed += before + reference_to(name)
        return typed + rest


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _block(entry: Json, key: str) -> Json:
    value = entry.get(key)
    return value if isinstance(value, dict) else {}
