"""Reads resources from a dbt project's own YAML, SQL and Markdown."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.repo.dbt.jinja import Jinja
from catalog_sync.repo.dbt.resource import Described, Resource, as_list, mapping, source_file, tags_of, why_not_built
from catalog_sync.repo.discovery import DBT_SECTIONS, is_dbt_file, is_yaml, walk
from catalog_sync.repo.files import read_file
from catalog_sync.repo.shared_text import SharedText, blocks_in, garbled_blocks, is_markdown
from catalog_sync.sql.value import NotUnderstood
from catalog_sync.yamlio.reader import Document, read_yaml
from catalog_sync.yamlio.text import decode

_PATHS = {kind: f"{kind}s" for kind in ("model", "seed", "snapshot", "macro")} | {"analysis": "analyses", "docs": None}
_SUFFIXES = {"model": (".sql", ".py"), "seed": (".csv",)}

Steps = tuple[Any, ...]


class DbtProject:
    def __init__(self, folder: Path, root: Path, shared: SharedText, dataset: str | None) -> None:
        """Read the project. `dataset` is that of dbt's target, and paths in problems are relative to `root`."""
        self._folder, self._root, self._dataset = folder, root, dataset
        self.problems: list[Problem] = []
        self._settings = settings = mapping(self._read("dbt_project.yml").data)
        tops = {kind: as_list(settings.get(f"{kind}-paths", default)) for kind, default in _PATHS.items()}
        try:
            self._paths = {kind: list(map(Jinja({}, {}, shared).name, paths)) for kind, paths in tops.items()}
        except NotUnderstood as error:
            place = Location(self._shown("dbt_project.yml"))
            raise ConfigError("usage", f"dbt's paths are unknown: {error}.", "Import a manifest.", place) from None
        found = {kind: {f for top in paths for f in walk(folder, top)} for kind, paths in self._paths.items()}
        everything = sorted(set().union(*found.values()))
        self._yaml = [path for path in everything if is_yaml(path)]
        files = [(kind, one) for kind, ends in _SUFFIXES.items() for one in sorted(found[kind]) if one.endswith(ends)]
        self._built_from = {(kind, PurePosixPath(path).stem): path for kind, path in reversed(files)}
        self._without_entry = set(self._built_from)
        blocks: dict[str, str | None] = {}
        for path in filter(is_markdown, everything):
            content = self._bytes(path)
            blocks |= {name: text.value for name, text in blocks_in(path, content)}
            blocks |= dict.fromkeys(garbled_blocks(path, content))
        variables = mapping(settings.get("vars"))
        variables |= mapping(variables.get(settings.get("name", "")))
        self._jinja = Jinja(variables, blocks, shared)
        macros = "".join(map(self._text, sorted(found["macro"])))
        self._names_own_schemas = "macro generate_schema_name" in macros
        if re.search(r"macro generate_(alias|database)_name", macros):
            message = "A macro may give tables other names or projects than those that were imported."
            self.problems.append(Problem("dataset-assumed", message, "Import a manifest instead.", level="warning"))

    def _bytes(self, path: str) -> bytes:
        folder = self._folder.resolve()
        top = self._root if folder.is_relative_to(self._root) else folder  # the project may be another repository's
        return read_file(top, os.path.relpath(folder / path, top))

    def _text(self, path: str) -> str:
        return decode(path, self._bytes(path), "replace")

    def _shown(self, path: str) -> str:
        return Path(os.path.relpath(self._folder / path, self._root)).as_posix()

    def _read(self, path: str) -> Document:
        document = read_yaml(self._shown(path), self._bytes(path))
        for problem in document.problems:
            message = f"{problem.message} The import took the later one, as dbt does."
            self.problems.append(Problem("not-imported", message, "Keep one.", problem.location, "warning"))
        return document

    def resources(self) -> Iterator[Resource]:
        for path in self._yaml:
            try:
                document = self._read(path) if is_dbt_file(path, self._bytes(path)) else Document(path, {}, ())
            except SyncError as error:
                self.problems += error.problems
                self._without_entry.clear()  # this file may have any model's entry
                continue
            for section, items in mapping(document.data).items():
                for index, item in enumerate(as_list(items) if not section.startswith("x-") else ()):
                    if isinstance(item, dict) and "name" in item:
                        yield from self._section(section, path, document, item, (section, index))
        # These can still have tags and owners, from dbt_project.yml or their own config().
        for kind, name in sorted(self._without_entry):
            place = Location(self._shown(self._built_from[kind, name]))
            resource = Resource(f"{kind} {name}", place, parts=[Described("", place)])
            self._resolve_table(resource, kind, {"name": name})
            yield resource

    def _section(self, section: str, path: str, document: Document, item: Json, steps: Steps) -> Iterator[Resource]:
        kind = section.removesuffix("s")
        resource = self._resource(f"{kind} {item['name']}", document, item, steps)
        if kind in _SUFFIXES:
            self._resolve_table(resource, kind, item)
        elif section in DBT_SECTIONS:
            resource.fault = "only a manifest tells its table" if kind == "snapshot" else "it is not a table"
        else:  # a team's own key, for anchors
            return
        yield resource
        for index, table in enumerate(as_list(item.get("tables")) if kind == "source" else ()):
            if isinstance(table, dict) and "name" in table:
                yield self._source(path, document, item, table, (*steps, "tables", index))

    def _resource(self, title: str, document: Document, item: Json, steps: Steps) -> Resource:
        parts = [self._described("", document, item, steps)]
        for index, column in enumerate(as_list(item.get("columns"))):
            if isinstance(column, dict) and isinstance(column.get("name"), str):
                parts.append(self._described(column["name"].strip('`" '), document, column, (*steps, "columns", index)))
        return Resource(title, document.locate(*steps), parts=parts)

    def _described(self, name: str, document: Document, block: Json, steps: Steps) -> Described:
        part = Described(name, document.locate(*steps, "description", key=True))
        part.tags = tags_of([block, mapping(block.get("config"))])
        part.meta = mapping(block.get("meta")) if name else {}
        part.tests = [*as_list(block.get("tests")), *as_list(block.get("data_tests"))]
        try:
            part.text = self._jinja.description(str(block.get("description") or ""))
        except NotUnderstood as error:
            part.fault = str(error)
        return part

    def _source(self, path: str, document: Document, source: Json, table: Json, steps: Steps) -> Resource:
        resource = self._resource(f"source {source['name']}.{table['name']}", document, table, steps)
        resource.file = source_file(path, source["name"], table["name"])
        inherited = self._inherited("sources", *self._steps_to("model", path)[:-1], source["name"], table["name"])
        own = [one for block in (source, table) for one in (block, mapping(block.get("config")))]
        config = self._apply_config(resource, [*inherited, *own])
        project = source.get("database") or source.get("project")
        dataset = source.get("schema") or source.get("dataset") or source["name"]
        name = table.get("identifier") or table["name"]
        try:
            resource.table = TableName(*map(self._jinja.name, (project, dataset, name)))
            resource.fault = why_not_built(config)
        except NotUnderstood as error:
            resource.fault = str(error)
        return resource

    def _apply_config(self, resource: Resource, layers: list[Json]) -> Json:
        resource.parts[0].tags = tags_of(layers)
        resource.meta = {key: item for layer in layers for key, item in mapping(layer.get("meta")).items()}
        return {key: item for layer in layers for key, item in layer.items()}

    def _resolve_table(self, resource: Resource, kind: str, item: Json) -> None:
        resource.file = self._built_from.get((kind, str(item["name"])), "")
        versions = map(mapping, as_list(item.get("versions")))
        files = [item["name"], *(one.get("defined_in") or f"{item['name']}_v{one.get('v')}" for one in versions)]
        self._without_entry -= {(kind, str(name)) for name in files}
        if not resource.file or "versions" in item:
            resource.fault = "only a manifest tells its versions' tables" if "versions" in item else "it has no file"
            return
        own: Json = {key: item[key] for key in ("tags", "meta") if key in item}
        in_sql = self._jinja.config_in(self._text(resource.file)) if resource.file.endswith(".sql") else {}
        inherited = self._inherited(f"{kind}s", *self._steps_to(kind, resource.file))
        config = self._apply_config(resource, [*inherited, own, mapping(item.get("config")), in_sql])
        try:
            project = self._jinja.name(config.get("database") or config.get("project"))
            custom = self._jinja.name(config.get("schema") or config.get("dataset"))
            parts = [custom] if custom and self._names_own_schemas else [self._dataset, custom]
            name = self._jinja.name(config.get("alias") or item["name"])
            resource.table = TableName(project, "_".join(filter(None, parts)), name)
            resource.fault = why_not_built(config)
        except NotUnderstood as error:
            resource.fault = str(error)
        if not resource.fault and custom and (self._names_own_schemas or not self._dataset):
            message = "A custom schema was taken to be the dataset's whole name."
            fix = "If dbt puts more before it, import a manifest, or give the target's dataset with --dataset."
            notice = Problem("dataset-assumed", message, fix, Location(self._shown("dbt_project.yml")), "notice")
            self.problems += [] if notice in self.problems else [notice]

    def _steps_to(self, kind: str, file: str) -> tuple[str, ...]:
        """Split a file's path into the folders below `models/` or `seeds/`, and its name."""
        path = PurePosixPath(file).with_suffix("")
        return next((path.relative_to(top).parts for top in self._paths[kind] if path.is_relative_to(top)), ())

    def _inherited(self, section: str, *steps: Any) -> Iterator[Json]:
        """Yield the settings in dbt_project.yml that apply to a resource, outermost first."""
        block = self._settings
        for step in map(str, (section, self._settings.get("name", ""), *steps)):
            block = mapping(block.get(step))
            # Without a plus, a mapping is a folder, unless it is `meta`.
            keys = [key for key in block if key.startswith("+") or key == "meta" or not isinstance(block[key], dict)]
            yield {key.removeprefix("+"): block[key] for key in keys}
