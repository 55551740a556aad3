"""Reads each model's SQL, and names the table that it builds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from catalog_sync.cache.keys import digest_of
from catalog_sync.frameworks.seam import PLACEHOLDER, Node
from catalog_sync.lineage.sql_files import included_texts, read_sql, render_file, with_default_dataset
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import read_text
from catalog_sync.project.frameworks import is_same_table
from catalog_sync.project.inventory import Inventory, ModelTable
from catalog_sync.project.recipe_template import expand
from catalog_sync.project.selection.shared_inputs import INCLUDE
from catalog_sync.templates.bounded import OverLimit, TemplateRunner
from catalog_sync.templates.missing import MissingValue, Rendering
from catalog_sync.templates.moments import MOMENTS

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script

WRITES = re.compile(r"\b(create|insert|merge|update|into)\b", re.IGNORECASE)
_EXPORT = re.compile(r"\bexport\s+data\b", re.IGNORECASE)
_NO_TABLE = re.compile(rf"\b(create|replace|table|aggregate)\s+function\b|{_EXPORT.pattern}", re.IGNORECASE)
_ONLY_EXPORTS = "it only exports data"
KEPT_SCRIPTS = 200  # a parsed file can take megabytes


def _with_placeholders_missing(rendering: Rendering) -> Rendering:
    """Make each placeholder a missing value, which does no harm in a string, and is never taken for a name."""
    mark = MissingValue("placeholder", PLACEHOLDER).mark
    return rendering._replace(texts=[re.sub(f"(?i){PLACEHOLDER}", mark, sql) for sql in rendering.texts])


class ModelSql:
    """Answers what can be known of a model without looking at the SQL of the others. `Graph` adds the links."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self._project = inventory.project
        self._script = lru_cache(KEPT_SCRIPTS)(self._load)
        self._lowercase_text = lru_cache(KEPT_SCRIPTS)(self._read_lowercase)
        self._models: dict[str, Model] = {}  # by path, which is the key of the caches
        self._entries_without_sidecar: dict[str, ModelTable | None] = {}
        self._digests: dict[str, str] = {}
        self._limits = TemplateRunner()
        self._over_limit: set[str] = set()  # by path. On a machine that is less busy, these may be understood

    def _read_lowercase(self, path: str) -> str:
        with suppress(SyncError):
            return read_text(self._project.root, path, "replace").lower()
        return ""

    def script(self, model: Model) -> Script:
        """Return a model's parsed SQL, or raise `NotUnderstood`."""
        return self._linked(model, self._script_alone(model))

    def _linked(self, model: Model, script: Script) -> Script:
        """Return the script as it is. `Graph` tells it what its wildcards match."""
        return script

    def _script_alone(self, model: Model) -> Script:
        self._models[model.path] = model
        script = self._script(model.path)
        if isinstance(script, NotUnderstood):
            raise script.with_traceback(None)
        return script

    def inputs_of_text(self, model: Model, text: str) -> set[str]:
        """List the URNs that another version of the model's SQL reads, as far as it is understood."""
        urns: set[str] = set()
        with suppress(NotUnderstood):
            for output in self.parse(model, text).analyse().outputs.values():
                urns.update(self.urn(model, name) for name in output.inputs)
        return urns

    def _load(self, path: str) -> Script | NotUnderstood:
        """Parse a model's SQL. A failure is returned, so that the cache keeps it."""
        try:
            return self._parse_alone(self._models[path])
        except NotUnderstood as error:
            if isinstance(error, OverLimit):
                self._over_limit.add(path)
            return error.with_traceback(None)

    def parse(self, model: Model, text: str | None = None) -> Script:
        """Parse a model's SQL, or `text` in its place. Unlike `script`, this keeps nothing."""
        return self._linked(model, self._parse_alone(model, text))

    def _parse_alone(self, model: Model, text: str | None = None) -> Script:
        from catalog_sync.sql.branches import read_branches, read_node  # sqlglot takes long to import

        dialect, home = self._project.platform(model.template).dialect, self._home(model)
        renderings = self.render(model, text=text)
        if model.node:
            return read_node(renderings, dialect, home, model.node.table)
        return read_branches(renderings, dialect, home)

    def _home(self, model: Model) -> TableName:
        """Give the project and the dataset of a table that the model's SQL names without them."""
        entry = self.inventory.entry(model)
        platform = self._project.platform(model.template)
        name = model.node.table if model.node else entry.name if entry else model.defaults.name
        project = name.project or next(iter(platform.projects), "")
        return with_default_dataset(platform.home(replace(name, project=project)), model.directory.sql)

    def sql_digest(self, model: Model) -> str:
        """Digest all that a model's parsed SQL depends on. Return "" if that cannot be known."""
        if model.path not in self._digests:
            self._digests[model.path] = ""
            with suppress(NotUnderstood):
                dialect, node = self._project.platform(model.template).dialect, model.node
                sources = self._node_sources(node) if node else self._file_sources(model)
                self._digests[model.path] = digest_of(dialect, self._home(model), *sources)
        return self._digests[model.path]

    def _node_sources(self, node: Node) -> tuple[object, ...]:
        return node.key, node.table, node.has_sql and self._project.frameworks.answer(node).fingerprint(node)

    def _file_sources(self, model: Model) -> tuple[object, ...]:
        root, path = self._project.root, model.sql_path or ""
        text = read_sql(root, path)
        return path, text.encode(), expand(model.directory.sql), included_texts(root, path, text)

    def render(self, model: Model, moment: datetime | None = None, text: str | None = None) -> list[Rendering]:
        """Render a model's SQL for a run at this moment, or else at each of those that are tried."""
        path = model.sql_path or ""
        directory = model.directory
        moments = [moment] if moment else MOMENTS
        if model.node and not model.node.has_sql:
            raise NotUnderstood("it is not written in SQL", "are not written in SQL")
        if model.node:
            renderings = self._project.frameworks.answer(model.node).render(model.node, moments, text)
            return list(map(_with_placeholders_missing, renderings))
        dialect = self._project.platform(directory.template).dialect
        return render_file(self._project.root, path, directory.sql, dialect, moments, self._limits, text)

    def built_instead(self, model: Model) -> str | None:
        """Name what dbt or Dataform builds from a model whose sidecar names another table. It is "" for nothing."""
        entry = self.inventory.entry(model) if model.node and model.yml_path else None
        if not (entry and model.node):
            return None
        if model.node.why_no_table:
            return ""
        return None if is_same_table(entry.name, model.node.table) else str(model.node.table)

    def why_no_table(self, model: Model) -> str:
        """Say why a model with no sidecar builds no table, as an ephemeral dbt model does not. Empty for any other."""
        if model.yml_path:
            return ""
        if model.node:
            return model.why_skipped
        with suppress(NotUnderstood):
            if self._sql_matches(model, _NO_TABLE) and not self._script_alone(model).analyse().outputs:
                return _ONLY_EXPORTS if self._sql_matches(model, _EXPORT) else "it only defines functions"
        return ""

    def may_write(self, model: Model) -> bool:
        """Tell, without parsing, whether a model's SQL may name a table that it writes."""
        return self._sql_matches(model, WRITES)

    def exporter(self, model: Model) -> ModelTable | None:
        """Stand a model that only exports data under its path, since it has no table to stand under."""
        if self.why_no_table(model) != _ONLY_EXPORTS:
            return None
        return ModelTable(model, TableName("", "", model.path), model.path)

    def _sql_matches(self, model: Model, words: re.Pattern[str]) -> bool:
        """Search a model's SQL, with the files that it includes. That takes far less time than parsing."""
        text = self._lowercase_text(model.file)
        if words.search(text):
            return True
        return bool(INCLUDE.search(text)) and any(map(words.search, self._rendered_texts(model)))

    def _rendered_texts(self, model: Model) -> Iterator[str]:
        for rendering in self.render(model):
            yield from rendering.texts

    def urn(self, model: Model, name: TableName) -> str:
        return self._project.platform(model.directory.template).urn(name)

    def built_table(self, model: Model) -> tuple[TableName, bool]:
        """Say which table a model builds, and whether that is a guess, as when only its folder's name gave the dataset.

        The answer comes from the first of these: the sidecar, dbt or Dataform, `layout`, the SQL, and the file's name.
        """
        sidecar = self.inventory.table_block(model)
        name = sidecar.name if sidecar else self._name_without_sidecar(model)
        if name.dataset:
            return name, False
        return replace(name, dataset=(self._project.root / model.path).parent.name), True

    def _name_without_sidecar(self, model: Model) -> TableName:
        if model.node:
            return model.node.table
        target = self._written_table(model)
        if target is None:
            target = replace(model.defaults.name, table=PurePosixPath(model.path).stem)
        from_layout = model.directory.layout.name(model.path) or NO_NAME
        return from_layout.over(target)

    def _written_table(self, model: Model) -> TableName | None:
        """Return the only table that the SQL writes, or else the only one of them that has the file's name."""
        with suppress(NotUnderstood):
            if self.may_write(model):
                written = [name for name in self._script_alone(model).analyse().outputs if name]
                file_name = PurePosixPath(model.sql_path or "").stem
                names = [name for name in written if name.table == file_name] or written
                if len(names) == 1:
                    return names[0]
        return None

    def entry(self, model: Model) -> ModelTable | None:
        """Return a model with its `built_table`, or None if it builds none that the recipe can ingest."""
        if model.is_described:
            return self.inventory.entry(model)  # it reads the same `table_block`, and keeps it
        entries = self._entries_without_sidecar
        if model.path not in entries:
            entries[model.path] = None
            name, is_guess = self.built_table(model)
            platform = self._project.platform(model.directory.template)
            with suppress(SyncError):
                entry = ModelTable.of(model, Table(name, Location(model.path)), platform, is_guess)
                if not self.why_no_table(model):
                    entries[model.path] = entry
        return entries[model.path]
