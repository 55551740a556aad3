"""The repository's SQL: which table each model builds, with what columns, and from what."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.repo.bounded import Limits
from catalog_sync.repo.dbt.detection import DbtProjects
from catalog_sync.repo.dbt.place import place_of
from catalog_sync.repo.discovery import Model, stem
from catalog_sync.repo.files import read_file, read_text
from catalog_sync.repo.inventory import Inventory, ModelTable
from catalog_sync.repo.shared_inputs import INCLUDE
from catalog_sync.repo.sidecar import peek_sidecar
from catalog_sync.repo.template import expand
from catalog_sync.sql.missing import Rendering
from catalog_sync.sql.value import NotUnderstood, Value

if TYPE_CHECKING:
    from catalog_sync.repo.dbt.models import DbtModels
    from catalog_sync.sql.analysis import Analysis, Output, Script

_WRITES = re.compile(r"\b(create|insert|merge|update|into)\b", re.IGNORECASE)
_STORED_FUNCTION = re.compile(r"\b(create|replace|table|aggregate)\s+function\b", re.IGNORECASE)
# With these, Jinja may put a name together.
_BORROWS = re.compile(
    r"\{%[-+]?\s*(include|import|from|extends|for|set)\b|\w\{[{%#]|[}%#]\}[\w{]|\{\{-|-\}\}"
    r"|\{\{[^{}]{0,500}(~|['\"]\s*[+%]|\+\s*['\"]|\b(replace|format|join)\b)"
)
_WORD = re.compile(r"\w+\*?")
_KEPT_SCRIPTS = 200  # a parsed file can take megabytes
_KEPT_ANALYSES = 2000
_DEEPEST = 40  # models behind a model whose columns are worked out; each costs stack


class Graph:
    def __init__(self, inventory: Inventory) -> None:
        self._project, self.inventory = inventory.project, inventory
        self._script = lru_cache(_KEPT_SCRIPTS)(self._load)
        self._models: dict[str, Model] = {}
        self._analysis = lru_cache(_KEPT_ANALYSES)(self._analyse)
        self._inputs: dict[str, set[str] | NotUnderstood] = {}
        self._tables_read: dict[str, frozenset[TableName]] = {}  # kept for longer than the analyses
        self._working: list[str] = []
        self._text, self._clues = cache(self._read), cache(self._find_clues)
        self.builder = cache(self._builder)
        self._bare: dict[str, ModelTable | None] = {}
        self._bare_by_urn: dict[str, dict[str, ModelTable]] = {}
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
        from catalog_sync.repo.sql_files import with_default_dataset  # sqlglot and Jinja take long to import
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
        from catalog_sync.repo.sql_files import render_file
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
        sidecar = peek_sidecar(model.path, read_file(root, model.path), defaults) if model.yml_path else None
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

    def mentioning(self, table: str, models: list[Model]) -> list[Model]:
        """List the models whose text may name the table, so that the others need not be parsed."""
        word = base_name(table)
        return [m for m in models if m.sql_path and ((clues := self._clues(m.sql_path)) is None or word in clues)]

    def _find_clues(self, path: str) -> str | None:
        """Return all the text that a table's name could come from, or None if some comes from elsewhere."""
        text, model = self._text(path), Model(path, None, self._project.config.directory_of_model(path))
        with suppress(NotUnderstood):
            if model.directory.sql.get("placeholders", "jinja") == "jinja" and not self._dbt_of(model):
                settings = expand(model.directory.sql) if "{{" in text else ""
                return None if _BORROWS.search(text) else f"{text} {path} {settings}".lower()
            # Rendering takes far less time than parsing.
            text = " ".join(sql for rendering in self.render(model) for sql in rendering.texts)
        return f"{text} {path}".lower()

    def _own_clues(self, model: Model) -> str | None:
        """Return all the text that the name of the model's own table could come from, as `_find_clues` does."""
        with suppress(NotUnderstood):
            if dbt := self._dbt_of(model):
                return (self.built_table(model)[0].table if dbt.may_be_renamed(model.path) else model.path).lower()
        return self._clues(model.path)

    @cached_property
    def _bare_by_word(self) -> dict[str | None, list[Model]]:
        """The models with no sidecar, under each word of their clues. Under None, those that could name any table.

        All the others are also under the empty word, for a name that has no word in it.
        """
        models: dict[str | None, list[Model]] = {}
        base = cache(base_name)
        for model in (model for model in self.inventory.models if not model.yml_path):
            clues = self._own_clues(model)
            for word in [None] if clues is None else {"", *map(base, set(_WORD.findall(clues)))}:
                models.setdefault(word, []).append(model)
        return models

    def _builder(self, urn: str, name: TableName) -> ModelTable | None:
        if described := self.inventory.describing(urn):
            return described[0]
        # The builder has every word of the name, so the rarest will do. No word's models are gone through twice.
        waiting, words = self._bare_by_word, map(base_name, _WORD.findall(base_name(name.table)))
        rarest = min(words, key=lambda word: len(waiting.get(word, ())), default="")
        for model in (*waiting.pop(rarest, ()), *waiting.pop(None, ())):
            if entry := self.entry(model):
                self._bare_by_urn.setdefault(entry.urn, {})[model.path] = entry
        builders = list(self._bare_by_urn.get(urn, {}).values())
        return builders[0] if len(builders) == 1 else None

    def is_built(self, urn: str, name: TableName) -> bool:
        """Tell whether any model stands for the table. Unlike `builder`, it may be one of several."""
        return bool(self.builder(urn, name)) or urn in self._bare_by_urn

    def analysis(self, model: Model) -> Analysis:
        """Analyse a model offline. The columns of an input are known only if a model here builds it."""
        self._models[model.path] = model
        if isinstance(analysis := self._analysis(model.path), NotUnderstood):
            raise analysis.with_traceback(None)
        return analysis

    def inputs(self, model: Model) -> set[str]:
        """List the ids of the tables that a model reads. They are kept, since a walk asks at each step."""
        if model.path not in self._inputs:
            try:
                self._inputs[model.path] = {self.urn(model, table) for table in self.tables_read(model)}
            except NotUnderstood as error:
                self._inputs[model.path] = error.with_traceback(None)
        if isinstance(inputs := self._inputs[model.path], NotUnderstood):
            raise inputs.with_traceback(None)
        return inputs

    def tables_read(self, model: Model) -> frozenset[TableName]:
        if model.path not in self._tables_read:
            self.analysis(model)
        return self._tables_read[model.path]

    def _analyse(self, path: str) -> Analysis | NotUnderstood:
        """Return a failure too, so that it is kept. Otherwise each path to a model would analyse it again."""
        model = self._models[path]
        self._working.append(path)
        try:
            analysis = self.script(model).analyse(cache(lambda name: self.shape(model, name)))
            self._tables_read[path] = frozenset(origin.table for origin in analysis.reads)
            return analysis
        except NotUnderstood as error:
            return error.with_traceback(None)
        finally:
            self._working.pop()

    def shape(self, reader: Model, name: TableName) -> Value | None:
        entry = self.builder(self.urn(reader, name), name)
        if entry and entry.model.sql_path and entry.model.path not in self._working and not self._working[_DEEPEST:]:
            with suppress(NotUnderstood):
                return self.output(entry).row
        return None

    def row(self, model: Model) -> Value | NotUnderstood:
        try:
            if model.yml_path and (entry := self.entry(model)):
                return self.output(entry).row
            self.analysis(model)
            return Value()
        except NotUnderstood as error:
            return error

    def output(self, entry: ModelTable, shapes: Callable[[TableName], Value | None] | None = None) -> Output:
        """Return what the model's SQL puts in the entry's table."""
        model = entry.model
        return self.output_in(self.script(model).analyse(shapes) if shapes else self.analysis(model), entry)

    def output_in(self, analysis: Analysis, entry: ModelTable) -> Output:
        model, outputs = entry.model, analysis.outputs
        own = next((name for name in outputs if name and self.urn(model, name) == entry.urn), None)
        if own is None and analysis.has_rival_queries:
            raise NotUnderstood("it has several queries with different columns, and any could fill the table")
        if own in outputs:
            return outputs[own]
        written = ", ".join(f"`{name}`" for name in outputs)
        raise NotUnderstood(f"it writes {written}, not `{entry.name}`" if written else "it has no query")
