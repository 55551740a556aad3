"""Reads each model's SQL, and names the table that it builds."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from catalog_sync.frameworks.dbt.detection import DbtProjects
from catalog_sync.frameworks.dbt.place import place_of
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import read_file, read_text
from catalog_sync.project.inventory import Inventory, ModelTable
from catalog_sync.project.sidecars.reading import load_table_block
from catalog_sync.selection.shared_inputs import INCLUDE
from catalog_sync.templates.bounded import Limits
from catalog_sync.templates.missing import Rendering

if TYPE_CHECKING:
    from catalog_sync.frameworks.dbt.models import DbtModels
    from catalog_sync.sql.analysis import Script

_WRITES = re.compile(r"\b(create|insert|merge|update|into)\b", re.IGNORECASE)
_STORED_FUNCTION = re.compile(r"\b(create|replace|table|aggregate)\s+function\b", re.IGNORECASE)
_KEPT_SCRIPTS = 200  # a parsed file can take megabytes


class ModelSql:
    def __init__(self, inventory: Inventory) -> None:
        self._project, self.inventory = inventory.project, inventory
        self._script, self._text = lru_cache(_KEPT_SCRIPTS)(self._load), cache(self._read)
        self._models: dict[str, Model] = {}
        self._bare: dict[str, ModelTable | None] = {}
        self._limits = Limits()
        self._dbt = DbtProjects(self._project.root, self._limits)

    def _read(self, path: str) -> str:
        with suppress(SyncError):
            return read_text(self._project.root, path, "replace").lower()
        return ""

    def script(self, model: Model) -> Script:
        self._models[model.path] = model
        if isinstance(script := self._script(model.path), NotUnderstood):
            raise script.with_traceback(None)
        return script

    def inputs_of_text(self, model: Model, text: str) -> set[str]:
        """List the URNs that another version of the model's SQL reads, as far as it is understood."""
        self._models[model.path] = model
        with suppress(NotUnderstood):
            if not isinstance(script := self._load(model.path, text), NotUnderstood):
                return {self.urn(model, name) for output in script.analyse().outputs.values() for name in output.inputs}
        return set()

    def _load(self, path: str, text: str | None = None) -> Script | NotUnderstood:
        from catalog_sync.lineage.sql_files import with_default_dataset  # sqlglot and Jinja take long to import
        from catalog_sync.sql.branches import read_branches, read_dbt_model

        model = self._models[path]
        directory, entry = model.directory, self.inventory.entry(model)
        platform = self._project.platform(directory.template)
        own = entry.name if entry else model.defaults.name
        home = platform.home(replace(own, project=own.project or next(iter(platform.projects), "")))
        home = with_default_dataset(home, directory.sql)
        try:
            renderings = self.render(model, text=text)
            if self._dbt_of(model):
                return read_dbt_model(renderings, platform.dialect, home, self._this(model))
            return read_branches(renderings, platform.dialect, home)
        except NotUnderstood as error:
            return error.with_traceback(None)

    def render(self, model: Model, moment: datetime | None = None, text: str | None = None) -> list[Rendering]:
        """Render a model's SQL for a run at this moment, or else at each of those that are tried."""
        from catalog_sync.lineage.sql_files import render_file
        from catalog_sync.sql.analysis import MOMENTS

        path, directory, moments = model.sql_path or "", model.directory, [moment] if moment else MOMENTS
        if dbt := self._dbt_of(model):
            places = partial(place_of, self._project, directory)
            return dbt.render(path, text, moments, self._this(model), places, self._sidecar_beside)
        dialect = self._project.platform(directory.template).dialect
        return render_file(self._project.root, path, directory.sql, dialect, moments, self._limits, text)

    def _dbt_of(self, model: Model) -> DbtModels | None:
        is_jinja = model.directory.sql.get("placeholders", "jinja") == "jinja"
        return self._dbt.of(model.sql_path) if model.sql_path and is_jinja else None

    def _this(self, model: Model) -> TableName:
        name, _ = self.built_table(model)
        return replace(name, project=name.project or place_of(self._project, model.directory, model.path).project)

    @cached_property
    def _described_by_stem(self) -> dict[str, Model]:
        return {stem(model.path): model for model in self.inventory.models if model.yml_path}

    def _sidecar_beside(self, path: str) -> TableName | None:
        entry = (model := self._described_by_stem.get(stem(path))) and self.inventory.entry(model)
        return entry.name if entry else None

    def why_no_table(self, model: Model) -> str:
        """Say why a model with no sidecar builds no table, as an ephemeral dbt model does not. Empty for any other."""
        if model.yml_path:
            return ""
        with suppress(NotUnderstood):
            if dbt := self._dbt_of(model):
                return dbt.why_not_built(model.path)
            if self._has(model, _STORED_FUNCTION) and not self.script(model).analyse().outputs:
                return "it only defines functions"
        return ""

    def _has(self, model: Model, words: re.Pattern[str]) -> bool:
        """Search a model's SQL, with the files that it includes. That takes far less time than parsing."""
        if words.search(text := self._text(model.sql_path or "")):
            return True
        renderings = self.render(model) if INCLUDE.search(text) else ()
        return any(words.search(sql) for rendering in renderings for sql in rendering.texts)

    def urn(self, model: Model, name: TableName) -> str:
        return self._project.platform(model.directory.template).urn(name)

    def built_table(self, model: Model) -> tuple[TableName, bool]:
        """Say which table a model builds, and whether that is a guess, as when only its folder's name gave the dataset.

        The answer comes from the sidecar, then `layout`, then the SQL's own target, and then the file's name.
        """
        path, defaults, root = PurePosixPath(model.path), model.defaults, self._project.root
        sidecar = load_table_block(model.path, read_file(root, model.path), defaults) if model.yml_path else None
        target, is_assumed = (sidecar.name, False) if sidecar else self._own_target(model)
        name = target or replace(defaults.name, table=path.stem)
        placed = NO_NAME if sidecar else model.directory.layout.name(model.path) or NO_NAME
        name, is_assumed = placed.over(name), is_assumed and not (placed.dataset and placed.table)
        return replace(name, dataset=name.dataset or (root / path).parent.name), is_assumed or not name.dataset

    def _own_target(self, model: Model) -> tuple[TableName | None, bool]:
        """Return the table that the SQL writes, or that dbt builds from it, and whether its name is only assumed."""
        path, is_dbts = model.sql_path or "", True  # only a dbt project can fail to be read
        with suppress(NotUnderstood):
            if dbt := self._dbt_of(model):
                built = dbt.built(path, place_of(self._project, model.directory, path))
                project = built.table.project or model.directory.defaults.name.project
                return replace(built.table, project=project), bool(built.doubt)
            is_dbts = False
            if self._has(model, _WRITES):
                written = [name for name in self.script(model).analyse().outputs if name]
                names = [name for name in written if name.table == PurePosixPath(path).stem] or written
                return names[0] if len(names) == 1 else None, False
        return None, is_dbts

    def entry(self, model: Model) -> ModelTable | None:
        """Return a model with its `built_table`, or None if the recipe cannot ingest that table."""
        if model.yml_path:
            return self.inventory.entry(model)  # the same answer, with the sidecar kept
        if model.path not in self._bare:
            self._bare[model.path] = None
            (name, is_guess), platform = self.built_table(model), self._project.platform(model.directory.template)
            with suppress(SyncError):
                name = platform.name(Table(name, Location(model.path)))
                if not self.why_no_table(model):
                    self._bare[model.path] = ModelTable(model, name, platform.urn(name), is_guess=is_guess)
        return self._bare[model.path]
