"""The repository's SQL: which table each model builds, with what columns, and from what."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import Table, TableName, base_name
from catalog_sync.pipeline.services import Context
from catalog_sync.repo.bounded import Limits
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.files import read_text
from catalog_sync.repo.inventory import Entry, Inventory
from catalog_sync.sql.value import NotUnderstood, Value

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Analysis, Output, Script

_WRITES = re.compile(r"\b(create|insert|merge|update|into)\b", re.IGNORECASE)
_BORROWS = re.compile(r"\{%[-+]?\s*(include|import|from|extends|for|set)\b|\w\{\{|\}\}\w")  # a name may be put together
_WORD = re.compile(r"\w+\*?")
_KEPT_SCRIPTS = 200  # a parsed file can take megabytes
_KEPT_ANALYSES = 2000
_DEEPEST = 40  # models behind a model whose columns are worked out; each costs stack


class Graph:
    def __init__(self, context: Context, inventory: Inventory) -> None:
        self._context, self._inventory = context, inventory
        self._script = lru_cache(_KEPT_SCRIPTS)(self._load)
        self._models: dict[str, Model] = {}
        self._analysis = lru_cache(_KEPT_ANALYSES)(self._analyse)
        self._inputs: dict[str, set[str] | str] = {}
        self._working: list[str] = []
        self._text, self._clues = cache(self._read), cache(self._find_clues)
        self.builder = cache(self._builder)
        self._bare: dict[str, Entry | None] = {}
        self._bare_by_urn: dict[str, dict[str, Entry]] = {}
        self._limits = Limits()

    def _read(self, path: str) -> str:
        with suppress(SyncError):
            return read_text(self._context.root, path, "replace").lower()
        return ""

    def script(self, model: Model) -> Script:
        self._models[model.path] = model
        if isinstance(script := self._script(model.path), str):
            raise NotUnderstood(script)
        return script

    def inputs_of_text(self, model: Model, text: str) -> set[str]:
        """List the URNs that another version of the model's SQL reads, as far as it is understood."""
        self._models[model.path] = model
        with suppress(NotUnderstood):
            if not isinstance(script := self._load(model.path, text), str):
                return {self.urn(model, name) for output in script.analyse().outputs.values() for name in output.inputs}
        return set()

    def _load(self, path: str, text: str | None = None) -> Script | str:
        from catalog_sync.repo.sql_files import load_script  # sqlglot and Jinja take long to import

        model = self._models[path]
        directory, entry = model.directory, self._inventory.entry(model)
        platform = self._context.platform(directory.template)
        own = entry.name if entry else directory.defaults.name
        home = platform.home(replace(own, project=own.project or next(iter(platform.projects), "")))
        try:
            root = self._context.root
            return load_script(root, model.sql_path or "", directory.sql, platform.dialect, home, self._limits, text)
        except NotUnderstood as error:
            return str(error)

    def urn(self, model: Model, name: TableName) -> str:
        return self._context.platform(model.directory.template).urn(name)

    def entry(self, model: Model) -> Entry | None:
        """With no sidecar, the table is the one that the SQL writes, or its file's name in the default dataset."""
        if model.yml_path:
            return self._inventory.entry(model)
        if model.path not in self._bare:
            self._bare[model.path] = None
            name, platform = self._bare_name(model), self._context.platform(model.directory.template)
            with suppress(SyncError):
                name = platform.name(Table(name, Location(model.path)))
                self._bare[model.path] = Entry(model, name, platform.urn(name))
        return self._bare[model.path]

    def _bare_name(self, model: Model) -> TableName:
        file, written = PurePosixPath(model.path).stem, []
        if _WRITES.search(self._text(model.path)):
            with suppress(NotUnderstood):
                written = [name for name in self.script(model).analyse().outputs if name]
        if len(named := [name for name in written if name.table == file] or written) == 1:
            return named[0]
        return replace(model.directory.defaults.name, table=file)

    def mentioning(self, table: str, models: list[Model]) -> list[Model]:
        """Those that may name the table. It spares parsing all the others."""
        word = base_name(table)
        return [m for m in models if m.sql_path and ((clues := self._clues(m.sql_path)) is None or word in clues)]

    def _find_clues(self, path: str) -> str | None:
        """All the text that a table's name could come from. None if that is more than we can see."""
        text = self._text(path)
        settings = self._context.config.directory_of_model(path).sql if "{{" in text else ""
        return None if _BORROWS.search(text) else f"{text} {path} {settings}".lower()

    @cached_property
    def _bare_by_word(self) -> dict[str | None, list[Model]]:
        """The models with no sidecar, under each word of their clues. Under None, those that could name any table.

        All the others are also under the empty word, for a name that has no word in it.
        """
        models: dict[str | None, list[Model]] = {}
        base = cache(base_name)
        for model in (model for model in self._inventory.models if not model.yml_path):
            clues = self._clues(model.path)
            for word in [None] if clues is None else {"", *map(base, set(_WORD.findall(clues)))}:
                models.setdefault(word, []).append(model)
        return models

    def _builder(self, urn: str, name: TableName) -> Entry | None:
        if described := self._inventory.describing(urn):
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
        """Offline: the columns of an input are known only if a model here builds it."""
        self._models[model.path] = model
        return self._analysis(model.path)

    def inputs(self, model: Model) -> set[str]:
        """The URNs that it reads. They are all kept, since a walk asks many models at each step."""
        if model.path not in self._inputs:
            try:
                tables = {origin.table for origin in self.analysis(model).reads}
                self._inputs[model.path] = {self.urn(model, table) for table in tables}
            except NotUnderstood as error:
                self._inputs[model.path] = str(error)
        if isinstance(inputs := self._inputs[model.path], str):
            raise NotUnderstood(inputs)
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

    def output(self, entry: Entry, shapes: Callable[[TableName], Value | None] | None = None) -> Output:
        """What the model's SQL puts in the entry's table."""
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
