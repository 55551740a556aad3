"""Turns dbt's manifest into nodes, and gives the SQL of each."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from catalog_sync.frameworks.dbt.descriptions import Descriptions
from catalog_sync.frameworks.dbt.graph import Graph, is_ephemeral, table_of
from catalog_sync.frameworks.dbt.model_templates import ModelTemplates
from catalog_sync.frameworks.dbt.settings import Packages, mapping
from catalog_sync.frameworks.dbt.target import Target
from catalog_sync.frameworks.seam import Node, Request
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.templates.missing import Rendering
from catalog_sync.yamlio.text import decode

_HEADER_BYTES = 1_000_000
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


class DbtAnswer:
    def __init__(self, request: Request, graph: Graph, target: Target, environment: Mapping[str, str]) -> None:
        packages = Packages(request.root, request.folder)
        descriptions = Descriptions(request.root, graph, packages)
        self.graph = graph
        self.target = "that of its saved manifest" if request.manifest else str(target)
        self.problems = descriptions.problems
        self.nodes: list[Node] = []
        self.entries: dict[str, Json] = {}  # what the manifest has of each node, by its key
        self._templates = ModelTemplates(request, graph, packages, target, environment)
        self._headers: dict[str, list[str]] = {}

        entries = [
            (entry, "it is ephemeral, so it has no table" if is_ephemeral(entry) else "")
            for entry in graph.live.values()
        ]
        entries += [(entry, "it is disabled") for entry in graph.disabled]
        entries = [pair for pair in entries if pair[0].get("original_file_path")]  # another project's model has none
        files = [descriptions.path(entry["package_name"], entry["original_file_path"]) for entry, _ in entries]
        snapshots = Counter(
            file for file, (entry, _) in zip(files, entries, strict=True) if entry["resource_type"] == "snapshot"
        )
        for file, (entry, why_no_table) in zip(files, entries, strict=True):
            kind, key = entry["resource_type"], _key(file, entry, snapshots[file] > 1)
            if key in self.entries:  # the live ones come first
                continue
            self.entries[key] = entry
            if kind == "seed":
                self._headers[key] = _header(_start_of(request.root / file), entry)
            inputs = (table_of(parent) for parent in graph.parents(entry) if not is_ephemeral(parent))
            node = Node(
                key,
                table_of(entry),
                why_no_table,
                is_source=kind == "source",
                has_sql=kind != "source" and entry.get("language") != "python",
                inputs=tuple(sorted(set(inputs))),
                descriptions=() if why_no_table else descriptions.of(entry),
                is_unplaced=kind in ("seed", "snapshot") or graph.project not in ("", entry["package_name"]),
            )
            self.nodes.append(node)
        self.nodes.sort(key=lambda node: node.key)

    def render(self, node: Node, moments: Sequence[datetime], text: str | None = None) -> list[Rendering]:
        entry = self.entries[node.key]
        if not node.has_sql:
            raise NotUnderstood("it has no SQL", "have no SQL")
        if entry["resource_type"] == "seed":
            return [Rendering([self._seed_sql(self._headers[node.key] if text is None else _header(text, entry))])]
        code = entry.get("raw_code") or ""
        other = code if text is None else _code_in(text, entry)
        if entry.get("compiled_code") and other.split() == code.split():
            renderings = [Rendering([entry["compiled_code"]])]
        else:
            renderings = self._templates.render(entry, other, moments)
        if entry["resource_type"] == "snapshot":
            return [each._replace(texts=[_with_history(sql, entry) for sql in each.texts]) for each in renderings]
        return renderings

    def fingerprint(self, node: Node) -> object:
        if node.key in self._headers:
            return tuple(self._headers[node.key])
        return self._templates.fingerprint(self.entries[node.key])

    def _seed_sql(self, columns: list[str]) -> str:
        if not columns:
            raise NotUnderstood("its file has no header that can be read", "are seeds with no header")
        quote = self._templates.quote
        return "SELECT " + ", ".join(f"NULL AS {quote}{name.replace(quote, '')}{quote}" for name in columns)


def _key(file: str, entry: Json, has_several: bool) -> str:
    if not has_several and not file.lower().endswith((".yml", ".yaml")):
        return file
    name = ".".join(filter(None, (entry.get("source_name"), entry["name"])))
    return f"{file}#{re.sub('[/#]', '_', name)}"


def _start_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return decode(file.name, stream.read(_HEADER_BYTES), "replace")
    return ""


def _header(text: str, seed: Json) -> list[str]:
    delimiter = mapping(seed.get("config")).get("delimiter") or ","
    with suppress(csv.Error, TypeError):
        names = next(csv.reader(io.StringIO(text.lstrip("\ufeff"), newline=""), delimiter=delimiter), [])
        return [name.strip() for name in names if name.strip()]
    return []


def _code_in(text: str, entry: Json) -> str:
    """Take an entry's own code from the text of its file."""
    if entry["resource_type"] != "snapshot":
        return text
    if not entry["original_file_path"].lower().endswith(".sql"):
        return str(entry["raw_code"])
    start = rf"\{{%[-+]?\s*snapshot\s+{re.escape(entry['name'])}\s*[-+]?%\}}"
    if block := re.search(start + r"(.*?)\{%[-+]?\s*endsnapshot", text, re.DOTALL):
        return block[1]
    raise NotUnderstood(f"its file has no snapshot `{entry['name']}`", "are snapshots that their files lack")


def _with_history(sql: str, snapshot: Json) -> str:
    """Add the columns in which a snapshot keeps the history of each row."""
    config = mapping(snapshot.get("config"))
    renamed = mapping(config.get("snapshot_meta_column_names"))
    names = [*_SNAPSHOT_COLUMNS, *(["dbt_is_deleted"] if config.get("hard_deletes") == "new_record" else [])]
    added = ", ".join(f"NULL AS {renamed.get(name) or name}" for name in names)
    return f"SELECT *, {added} FROM (\n{sql}\n) AS snapshot"
