"""Reads resources from a dbt project's own YAML, SQL and Markdown."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from catalog_sync.frameworks.dbt.jinja import Jinja
from catalog_sync.frameworks.dbt.place import DirectoryTarget
from catalog_sync.frameworks.dbt.project import PROJECT_FILE, SUFFIXES, DbtProject
from catalog_sync.frameworks.dbt.resource import (
    Described,
    Resource,
    as_list,
    mapping,
    merged,
    source_file,
    tags_of,
    why_not_built,
)
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.project.discovery import DBT_SECTIONS, is_dbt_file, is_yaml
from catalog_sync.project.shared_text import SharedText, blocks_in, garbled_blocks, is_markdown
from catalog_sync.yamlio.reader import Document

Steps = tuple[Any, ...]


class SchemaFiles:
    def __init__(self, project: DbtProject, shared: SharedText, place_of: Callable[[str], DirectoryTarget]) -> None:
        """`place_of` takes a path from the repository's root."""
        self._project, self._place_of = project, place_of
        self.problems: list[Problem] = []
        self._read(PROJECT_FILE)
        found = project.files
        everything = sorted(set().union(*found.values()))
        self._yaml = [path for path in everything if is_yaml(path)]
        files = []
        for kind, suffixes in SUFFIXES.items():
            files += [(kind, path) for path in found[kind] if path.endswith(suffixes)]
        self._built_from = {(kind, PurePosixPath(path).stem): path for kind, path in reversed(files)}
        self._without_entry = set(self._built_from)
        blocks: dict[str, str | None] = {}
        for path in filter(is_markdown, everything):
            content = project.content(path)
            blocks |= {name: text.value for name, text in blocks_in(path, content)}
            blocks |= dict.fromkeys(garbled_blocks(path, content))
        self._jinja = Jinja(project.variables(project.settings), project.limits, blocks, shared)
        if project.macros.keys() & {"generate_alias_name", "generate_database_name"}:
            message = "A macro may give tables other names or projects than those that were imported."
            self.problems.append(Problem("dataset-assumed", message, "Import a manifest instead.", level="warning"))

    def _read(self, path: str) -> Document:
        document = self._project.document(path)
        for problem in document.problems:
            message = f"{problem.message} The import took the later one, as dbt does."
            self.problems.append(Problem("not-imported", message, "Keep one.", problem.location, "warning"))
        return document

    def resources(self) -> Iterator[Resource]:
        for path in self._yaml:
            try:
                is_dbts = is_dbt_file(path, self._project.content(path))
                document = self._read(path) if is_dbts else Document(path, {}, ())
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
            place = Location(self._project.shown(self._built_from[kind, name]))
            resource = Resource(f"{kind} {name}", place, parts=[Described("", place)])
            self._resolve_table(resource, kind, {"name": name})
            yield resource

    def _section(self, section: str, path: str, document: Document, item: Json, steps: Steps) -> Iterator[Resource]:
        kind = section.removesuffix("s")
        resource = self._resource(f"{kind} {item['name']}", document, item, steps)
        if kind in SUFFIXES:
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
        folders = self._project.steps_to("model", path)[:-1]
        inherited = self._project.inherited("sources", *folders, source["name"], table["name"])
        layers = [*inherited, source, mapping(source.get("config")), table, mapping(table.get("config"))]
        config = self._apply_config(resource, layers)
        try:
            resource.table = self._project.source_table(source, table, self._place(resource))
            resource.fault = why_not_built(config)
        except NotUnderstood as error:
            resource.fault = str(error)
        return resource

    def _apply_config(self, resource: Resource, layers: list[Json]) -> Json:
        resource.parts[0].tags = tags_of(layers)
        resource.meta = {key: item for layer in layers for key, item in mapping(layer.get("meta")).items()}
        return merged(layers)

    def _resolve_table(self, resource: Resource, kind: str, entry: Json) -> None:
        resource.file = self._built_from.get((kind, str(entry["name"])), "")
        versions = map(mapping, as_list(entry.get("versions")))
        files = [entry["name"]]
        for version in versions:
            files.append(version.get("defined_in") or f"{entry['name']}_v{version.get('v')}")
        self._without_entry -= {(kind, str(name)) for name in files}
        if not resource.file or "versions" in entry:
            resource.fault = "only a manifest tells its versions' tables" if "versions" in entry else "it has no file"
            return
        sql = self._project.text(resource.file) if resource.file.endswith(".sql") else ""
        config = self._apply_config(resource, self._project.layers(kind, resource.file, entry, sql))
        try:
            built = self._project.table(kind, str(entry["name"]), config, self._place(resource))
        except NotUnderstood as error:
            resource.fault = str(error)
            return
        resource.table, resource.fault = built.table, why_not_built(config)
        if not resource.fault and built.doubt and (config.get("schema") or config.get("dataset")):
            message = "A custom schema was taken to be the dataset's whole name."
            fix = "If dbt puts more before it, import a manifest, or give the target's dataset with --dataset."
            notice = Problem("dataset-assumed", message, fix, Location(self._project.shown(PROJECT_FILE)), "notice")
            self.problems += [] if notice in self.problems else [notice]

    def _place(self, resource: Resource) -> DirectoryTarget:
        return self._place_of(self._project.shown(resource.file))
