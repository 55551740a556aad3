"""A dbt project's settings, files and macros, and the table that dbt builds for each of its resources."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from catalog_sync.frameworks.dbt.jinja import Jinja, environment_variable
from catalog_sync.frameworks.dbt.place import DirectoryTarget
from catalog_sync.frameworks.dbt.profiles import production_target
from catalog_sync.frameworks.dbt.rendering import Context, render_name
from catalog_sync.frameworks.dbt.resource import as_list, mapping, plain
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import is_sql, walk
from catalog_sync.project.files import read_file
from catalog_sync.project.recipe_template import expand
from catalog_sync.templates.bounded import TemplateRunner, has_jinja
from catalog_sync.yamlio.reader import Document, read_yaml, typed_scalar
from catalog_sync.yamlio.text import decode

PROJECT_FILE = "dbt_project.yml"
SUFFIXES = {"model": (".sql", ".py"), "seed": (".csv",)}
_PATHS = {kind: f"{kind}s" for kind in ("model", "seed", "snapshot", "macro")} | {"analysis": "analyses", "docs": None}
# A comment is matched too, so that a macro inside one is passed over.
_MACRO = re.compile(r"\{#.*?#\}|\{%[-+]?\s*macro\s+(\w+)(.*?\{%[-+]?\s*endmacro\s*[-+]?%\})", re.DOTALL)


@dataclass(frozen=True)
class Built:
    table: TableName
    doubt: NotUnderstood | None = None  # why the name is only assumed


class DbtProject:
    def __init__(self, folder: Path, root: Path, limits: TemplateRunner) -> None:
        """Paths are from `folder`, except those in problems, which are from `root`."""
        self.folder, self._root, self.limits = folder, root, limits
        self.document, self.text = cache(self._document), cache(self._text)
        self._names: dict[str, str] = {}
        self.settings = settings = mapping(self.document(PROJECT_FILE).data)
        self.name = str(settings.get("name", ""))
        self.jinja = Jinja({}, limits)
        tops = {kind: as_list(settings.get(f"{kind}-paths", default)) for kind, default in _PATHS.items()}
        try:
            self.paths = {kind: list(map(self.jinja.name, paths)) for kind, paths in tops.items()}
        except NotUnderstood as error:
            place = Location(self.shown(PROJECT_FILE))
            raise ConfigError("usage", f"dbt's paths are unknown: {error}.", "Import a manifest.", place) from None

    @cached_property
    def files(self) -> dict[str, list[str]]:
        return {kind: sorted({f for top in tops for f in walk(self.folder, top)}) for kind, tops in self.paths.items()}

    @cached_property
    def macros(self) -> dict[str, tuple[str, str]]:
        """Each macro's file and source. It is renamed, since Jinja would hide one that starts with an underscore."""
        found = ((path, _MACRO.findall(self.text(path))) for path in self.files["macro"] if is_sql(path))
        return {name: (path, f"{{% macro macro{rest}") for path, macros in found for name, rest in macros if name}

    def variables(self, settings: Json) -> Json:
        variables = mapping(settings.get("vars"))
        return variables | mapping(variables.get(self.name))

    @cached_property
    def _typed_variables(self) -> Json:
        return self.variables(mapping(read_yaml(PROJECT_FILE, self.content(PROJECT_FILE), plain=typed_scalar).data))

    @cached_property
    def _target_name(self) -> str:
        target = production_target(self.folder.resolve(), ".")
        return target.name if target else "prod"

    def content(self, path: str) -> bytes:
        folder = self.folder.resolve()
        top = self._root if folder.is_relative_to(self._root) else folder  # the project may be another repository's
        return read_file(top, os.path.relpath(folder / path, top))

    def _text(self, path: str) -> str:
        return decode(path, self.content(path), "replace")

    def _document(self, path: str) -> Document:
        return read_yaml(self.shown(path), self.content(path))

    def shown(self, path: str) -> str:
        return Path(os.path.relpath(self.folder / path, self._root)).as_posix()

    def context(self, place: DirectoryTarget) -> Context:
        settings = expand(place.sql)
        parts = {"project": place.project, "database": place.project, "dataset": place.dataset, "schema": place.dataset}
        target = {"name": self._target_name, "type": place.dialect} | {key: part for key, part in parts.items() if part}
        target |= mapping(settings.get("values", {}).get("target"))
        variables = plain(self._typed_variables) | settings.get("vars", {})
        return Context(self.name, place.dialect, settings, variables, target, frozenset(self.macros))

    def lookups(self) -> dict[str, Callable[..., Any]]:
        return {"macro": lambda name: self.macros[name][1], "environment": environment_variable}

    def render_name(self, text: Any, place: DirectoryTarget, node: Json | None = None) -> str:
        if isinstance(text, NotUnderstood):
            raise text
        if not has_jinja(text := str(text or "").strip()):
            return str(text)
        if (key := repr((text, place, node))) not in self._names:
            context = replace(self.context(place), model=node or {})
            self._names[key] = self.limits.run(render_name, text, context, **self.lookups())
        return self._names[key]

    def layers(self, kind: str, file: str, item: Json, sql: str) -> list[Json]:
        """List a resource's settings from dbt_project.yml, its entry and its SQL. A later one wins."""
        own: Json = {key: item[key] for key in ("tags", "meta") if key in item}
        inherited = self.inherited(f"{kind}s", *self.steps_to(kind, file))
        return [*inherited, own, mapping(item.get("config")), self.jinja.config_in(sql)]

    def table(self, kind: str, name: str, config: Json, place: DirectoryTarget, version: Any = None) -> Built:
        """Name a model, seed or snapshot, with the project's own macros for that where it has them."""
        custom = {
            "database": self.render_name(config.get("database") or config.get("project"), place),
            "schema": self.render_name(config.get("schema") or config.get("dataset"), place),
            "alias": self.render_name(config.get("alias"), place),
        }
        dataset, doubt = "_".join(filter(None, (place.dataset, custom["schema"]))), None
        if not place.dataset:
            rest = "the dataset of dbt's target, which `defaults.dataset_id` does not give"
            doubt = NotUnderstood(f"it needs {rest}", f"need {rest}")
        parts = {"database": custom["database"], "schema": dataset}
        parts["alias"] = custom["alias"] or (name if version is None else f"{name}_v{version}".replace(".", "_"))
        for part in (part for part in parts if f"generate_{part}_name" in self.macros):
            macro = f"generate_{part}_name"
            # Without the node, one rendering serves many resources.
            uses_node = re.search(r"\bnode\s*[.\[]", self.macros[macro][1])
            node = {"name": name, "resource_type": kind, "version": version} if uses_node else {}
            try:
                parts[part] = self.render_name(f"{{{{ {macro}({custom[part] or None!r}, model) }}}}", place, node)
                doubt = None if part == "schema" else doubt
            except NotUnderstood:
                rest = f"the macro `{macro}`, which only dbt can run"
                parts[part] = custom[part] or parts[part]
                doubt = NotUnderstood(f"it needs {rest}", f"need {rest}")
        if kind == "snapshot" and (fixed := config.get("target_schema") or config.get("target_dataset")):
            project = self.render_name(config.get("target_database") or config.get("target_project"), place)
            return Built(TableName(project or parts["database"], self.render_name(fixed, place), parts["alias"]))
        return Built(TableName(*parts.values()), doubt)

    def source_table(self, source: Json, table: Json, place: DirectoryTarget) -> TableName:
        project = source.get("database") or source.get("project")
        dataset = source.get("schema") or source.get("dataset") or source["name"]
        name = table.get("identifier") or table["name"]
        return TableName(*(self.render_name(part, place) for part in (project, dataset, name)))

    def steps_to(self, kind: str, file: str) -> tuple[str, ...]:
        """Split a file's path into the folders below `models/` or `seeds/`, and its name."""
        path = PurePosixPath(file).with_suffix("")
        return next((path.relative_to(top).parts for top in self.paths[kind] if path.is_relative_to(top)), ())

    def inherited(self, section: str, *steps: Any) -> Iterator[Json]:
        """Yield the settings in dbt_project.yml that apply to a resource, outermost first."""
        block = self.settings
        for step in map(str, (section, self.name, *steps)):
            block = mapping(block.get(step))
            # Without a plus, a mapping is a folder, unless it is `meta`.
            keys = [key for key in block if key.startswith("+") or key == "meta" or not isinstance(block[key], dict)]
            yield {key.removeprefix("+"): block[key] for key in keys}
