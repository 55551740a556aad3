"""Takes descriptions from dbt's manifest, and finds where each is typed."""

import re
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from catalog_sync.frameworks.dbt.graph import Graph
from catalog_sync.frameworks.dbt.settings import Packages, as_list, mapping
from catalog_sync.frameworks.seam import Description
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.model.table import column_key
from catalog_sync.yamlio.reader import Document, Map, read_yaml
from catalog_sync.yamlio.text import decode

Steps = tuple[str | int, ...]

_ONLY_A_BLOCK = re.compile(r"""\s*\{\{-?\s*doc\(\s*(?:['"](\w+)['"]\s*,\s*)?['"]([^'"]+)['"]\s*\)\s*-?\}\}\s*""")
_ANY_BLOCK = re.compile(r"\{[{%][^}]*\bdoc\s*\(")
_BLOCK_START = re.compile(r"\{%[-+]?\s*docs\s+([\w-]+)")


def as_jinja(text: str) -> str:
    """Spell a text so that dbt, which renders each description, gets that text back."""
    if not re.search(r"\{[{%#]", text):
        return text
    if "endraw" not in text:
        return f"{{% raw %}}{text}{{% endraw %}}"
    return text.replace("{", "{{ '{' }}")


class _Item(NamedTuple):
    """A mapping in a YAML file, such as a model's or a column's."""

    steps: Steps
    data: Json
    is_shared: bool = False  # by several versions of a model

    def children(self, key: str, by: str = "name") -> dict[str, "_Item"]:
        """Give the items of a list, by name. Of two with one name the later wins, as in dbt."""
        items = enumerate(self.data[key] if isinstance(self.data.get(key), list) else ())
        return {
            str(item[by]): _Item((*self.steps, key, index), item, self.is_shared)
            for index, item in items
            if isinstance(item, dict) and by in item
        }


class _YamlFile:
    def __init__(self, root: Path, path: str) -> None:
        self.document, self._lines = Document(path, None, ()), [""]
        with suppress(OSError, SyncError):  # a saved manifest may name a file that has changed since
            content = (root / path).read_bytes()
            self.document, self._lines = read_yaml(path, content), decode(path, content).split("\n")
        self.section = cache(_Item((), mapping(self.document.data)).children)
        self._uses: Counter[object] = Counter()
        self._count_uses(self.document.data)

    def _count_uses(self, value: Any) -> None:
        if isinstance(value, Map):
            self._uses.update([id(value), value.marks.get("description")])
        for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            self._count_uses(child)

    def is_anchored(self, item: _Item) -> bool:
        """Tell whether an edit of the item's description would reach others too, through an anchor."""
        if self._uses[id(item.data)] > 1:
            return True
        if not isinstance(item.data, Map) or not (marks := item.data.marks.get("description")):
            return False
        line, column = marks[1]
        return self._uses[marks] > 1 or "".join(self._lines[line - 1 : line]).startswith(("&", "*"), column - 1)


class Descriptions:
    def __init__(self, root: Path, graph: Graph, packages: Packages) -> None:
        self._root, self._graph, self._packages = root, graph, packages
        self._file = cache(lambda path: _YamlFile(root, path))
        self._block_lines = cache(self._read_block_lines)
        self._blocks = {(block["package_name"], block["name"]): block for block in graph.docs}
        self.problems: list[Problem] = []

    def path(self, package: str, file: str) -> str:
        return self._packages.path(None if self._graph.project in ("", package) else package, file)

    def of(self, entry: Json) -> tuple[Description, ...]:
        package, _, name = (entry.get("patch_path") or "").partition("://")
        if not name or entry["resource_type"] == "source":
            package, name = entry["package_name"], entry["original_file_path"]
        path = self.path(package, name)
        file = self._file(path) if path.lower().endswith((".yml", ".yaml")) else None
        table, columns = _items(file, entry) if file else (None, {})
        fallback = file.document.locate(*table.steps) if file and table else Location(path)

        found: dict[str, Description] = {}
        parts = [("", entry, table)]
        parts += [
            (column["name"], column, columns.get(column["name"])) for column in mapping(entry.get("columns")).values()
        ]
        for name, facts, item in parts:
            column, text = name.replace("`", "").strip('"'), (facts.get("description") or "").strip()
            location, text_location, steps = fallback, fallback, tuple[str | int, ...]()
            if file and item:
                location = file.document.locate(*item.steps)
                text_location, steps = self._typed_at(file, item, text, package)
            is_borrowed = bool(item and not steps and _ANY_BLOCK.search(str(item.data.get("description"))))
            keys = self._keys(facts, location)
            description = Description(column, text, location, text_location, steps, keys, is_borrowed)
            if text or column_key(column) not in found:
                found[column_key(column)] = description
        return tuple(found.values())

    def _typed_at(self, file: _YamlFile, item: _Item, text: str, package: str) -> tuple[Location, Steps]:
        typed, steps = str(item.data.get("description") or ""), (*item.steps, "description")
        location = file.document.locate(*steps)
        if reference := _ONLY_A_BLOCK.fullmatch(typed):
            return self._block_location(reference[1], reference[2], package) or location, ()
        is_literal = typed.strip() == as_jinja(text)
        is_own = self._graph.project in ("", package) and not item.is_shared and not file.is_anchored(item)
        return location, steps if is_literal and is_own else ()

    def _block_location(self, named_package: str | None, name: str, reader: str) -> Location | None:
        for package in [named_package] if named_package else [self._graph.project, reader, *self._graph.macros]:
            if block := self._blocks.get((package, name)):
                path = self.path(package, block["original_file_path"])
                return Location(path, self._block_lines(path).get(name, 1))
        return None

    def _read_block_lines(self, path: str) -> dict[str, int]:
        with suppress(OSError):
            lines = enumerate(decode(path, (self._root / path).read_bytes(), "replace").split("\n"), 1)
            return {name: number for number, line in lines for name in _BLOCK_START.findall(line)}
        return {}

    def _keys(self, facts: Json, location: Location) -> Json:
        keys: Json = {}
        for meta in (facts.get("source_meta"), facts.get("meta"), mapping(facts.get("config")).get("meta")):
            value = mapping(meta).get("catalog_sync")
            keys |= mapping(value)
            if value is not None and not isinstance(value, dict):
                fix = "Write a sidecar's keys under it, as in `catalog_sync: {tags: [pii]}`."
                problem = Problem("wrong-type", "`meta.catalog_sync` must be a mapping.", fix, location)
                if problem not in self.problems:
                    self.problems.append(problem)
        return keys


def _items(file: _YamlFile, entry: Json) -> tuple[_Item | None, dict[str, _Item]]:
    """Find the items that hold the description of a table, and those of its columns."""
    if entry["resource_type"] == "source":
        source = file.section("sources").get(entry["source_name"])
        table = source.children("tables").get(entry["name"]) if source else None
    else:
        # dbt takes a seed or a snapshot under `models` too.
        table = file.section(f"{entry['resource_type']}s").get(entry["name"]) or file.section("models").get(
            entry["name"]
        )
    if not table:
        return None, {}
    version = table.children("versions", by="v").get(str(entry.get("version")))
    if not version:
        return table, table.children("columns")
    table = table._replace(is_shared=len(as_list(table.data["versions"])) > 1)
    is_inherited = table.data.get("description") and not version.data.get("description")
    return table if is_inherited else version, table.children("columns") | version.children("columns")
