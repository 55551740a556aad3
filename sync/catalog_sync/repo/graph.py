"""The repository's SQL: which table each model builds, with what columns, and from what."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.repo.bounded import Limits
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.files import read_file, read_text
from catalog_sync.repo.inventory import Inventory, ModelTable
from catalog_sync.repo.sidecar import peek_sidecar
from catalog_sync.repo.template import expand
from catalog_sync.sql.missing import Rendering
from catalog_sync.sql.value import NotUnderstood, Value

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Analysis, Output, Script

_WRITES = re.compile(r"\b(create|insert|merge|update|into)\b", re.IGNORECASE)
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
        self._working: list[str] = []
        self._text, self._clues = cache(self._read), cache(self._find_clues)
        self.builder = cache(self._builder)
        self._bare: dict[str, ModelTable | None] = {}
        self._bare_by_urn: dict[str, dict[str, ModelTable]] = {}
        self._limits = Limits()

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
        from catalog_sync.repo.sql_files import load_script  # sqlglot and Jinja take long to import

        model = self._models[path]
        directory, entry = model.directory, self.inventory.entry(model)
        platform = self._project.platform(directory.template)
        own = entry.name if entry else model.defaults.name
        home = platform.home(replace(own, project=own.project or next(iter(platform.projects), "")))
        try:
            root = self._project.root
            return load_script(root, model.sql_path or "", directory.sql, platform.dialect, home, self._limits, text)
        except NotUnderstood as error:
            return error.with_traceback(None)

    def render(self, model: Model, moment: datetime | None = None) -> list[Rendering]:
        """Render a model's SQL for a run at this moment, or else at each of those that are tried."""
        from catalog_sync.repo.sql_files import render_file
        from catalog_sync.sql.analysis import MOMENTS

        root, directory, moments = self._project.root, model.directory, [moment] if moment else MOMENTS
        dialect = self._project.platform(directory.template).dialect
        return render_file(root, model.sql_path or "", directory.sql, dialect, moments, self._limits)

    def urn(self, model: Model, name: TableName) -> str:
        return self._project.platform(model.directory.template).urn(name)

    def built_table(self, model: Model) -> tuple[TableName, bool]:
        """Say which table a model builds, and whether only its folder's name gave the dataset.

        The answer comes from the sidecar, then `layout`, then the SQL's own target, and then the file's name.
        """
        path, defaults, root = PurePosixPath(model.path), model.defaults, self._project.root
        sidecar = peek_sidecar(model.path, read_file(root, model.path), defaults) if model.yml_path else None
        names = [sidecar.name] if sidecar else []
        if not sidecar and _WRITES.search(self._text(model.sql_path or "")):
            with suppress(NotUnderstood):
                written = [name for name in self.script(model).analyse().outputs if name]
                names = [name for name in written if name.table == path.stem] or written
        name = names[0] if len(names) == 1 else replace(defaults.name, table=path.stem)
        name = name if sidecar else (model.directory.layout.name(model.path) or NO_NAME).over(name)
        return replace(name, dataset=name.dataset or (root / path).parent.name), not name.dataset

    def entry(self, model: Model) -> ModelTable | None:
        """Return a model with its `built_table`, or None if the recipe cannot ingest that table."""
        if model.yml_path:
            return self.inventory.entry(model)  # the same answer, with the sidecar kept
        if model.path not in self._bare:
            self._bare[model.path] = None
            (name, is_guess), platform = self.built_table(model), self._project.platform(model.directory.template)
            with suppress(SyncError):
                name = platform.name(Table(name, Location(model.path)))
                self._bare[model.path] = ModelTable(model, name, platform.urn(name), is_guess=is_guess)
        return self._bare[model.path]

    def mentioning(self, table: str, models: list[Model]) -> list[Model]:
        """List the models whose text may name the table, so that the others need not be parsed."""
        word = base_name(table)
        return [m for m in models if m.sql_path and ((clues := self._clues(m.sql_path)) is None or word in clues)]

    def _find_clues(self, path: str) -> str | None:
        """Return all the text that a table's name could come from, or None if some comes from elsewhere."""
        text, directory = self._text(path), self._project.config.directory_of_model(path)
        if directory.sql.get("placeholders", "jinja") == "jinja":
            settings = expand(directory.sql) if "{{" in text else ""
            return None if _BORROWS.search(text) else f"{text} {path} {settings}".lower()
        with suppress(NotUnderstood):  # rendering takes far less time than parsing
            renderings = self.render(Model(path, None, directory))
            text = " ".join(sql for rendering in renderings for sql in rendering.texts)
        return f"{text} {path}".lower()

    @cached_property
    def _bare_by_word(self) -> dict[str | None, list[Model]]:
        """The models with no sidecar, under each word of their clues. Under None, those that could name any table.

        All the others are also under the empty word, for a name that has no word in it.
        """
        models: dict[str | None, list[Model]] = {}
        base = cache(base_name)
        for model in (model for model in self.inventory.models if not model.yml_path):
            clues = self._clues(model.path)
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

    def analysis(self, model: Model) -> Analysis:
        """Analyse a model offline. The columns of an input are known only if a model here builds it."""
        self._models[model.path] = model
        return self._analysis(model.path)

    def inputs(self, model: Model) -> set[str]:
        """List the ids of the tables that a model reads. They are kept, since a walk asks at each step."""
        if model.path not in self._inputs:
            try:
                tables = {origin.table for origin in self.analysis(model).reads}
                self._inputs[model.path] = {self.urn(model, table) for table in tables}
            except NotUnderstood as error:
                self._inputs[model.path] = error.with_traceback(None)
        if isinstance(inputs := self._inputs[model.path], NotUnderstood):
            raise inputs.with_traceback(None)
        return inputs

    def _analyse(self, path: str) -> Analysis:
        model = self._models[path]
        self._working.append(path)
        try:
            return self.script(model).analyse(cache(lambda name: self.shape(model, name)))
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
        analysis = self.script(model).analyse(shapes) if shapes else self.analysis(model)
        outputs = analysis.outputs
        own = next((name for name in outputs if name and self.urn(model, name) == entry.urn), None)
        if own is None and analysis.has_rival_queries:
            raise NotUnderstood("it has several queries with different columns, and any could fill the table")
        if own in outputs:
            return outputs[own]
        written = ", ".join(f"`{name}`" for name in outputs)
        raise NotUnderstood(f"it writes {written}, not `{entry.name}`" if written else "it has no query")
