"""The project's models, each with the table that its sidecar names."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import Table, TableName, base_name, last_name
from catalog_sync.pipeline.services import Context
from catalog_sync.repo.discovery import Model, discover
from catalog_sync.repo.files import read_file
from catalog_sync.repo.sidecar import glimpse_name, peek_sidecar


@dataclass(frozen=True)
class Entry:
    model: Model
    name: TableName
    urn: str
    table: Table | None = None  # at least its `table` block, if it has a sidecar

    @property
    def template(self) -> str:
        return self.model.directory.template


class Inventory:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._entries: dict[str, Entry | None] = {}
        self._by_urn: dict[str, list[Model]] = {}

    @cached_property
    def models(self) -> list[Model]:
        return discover(self._context.root, self._context.config)

    @cached_property
    def described(self) -> list[Entry]:
        return [entry for model in self.models if (entry := self.entry(model))]

    def describing(self, urn: str) -> list[Entry]:
        """Parses only the sidecars that may."""
        for model in self._by_name.pop(base_name(last_name(urn)), ()):
            if entry := self.entry(model):
                self._by_urn.setdefault(entry.urn, []).append(model)
        return [entry for model in self._by_urn.get(urn, ()) if (entry := self.entry(model))]

    @cached_property
    def _by_name(self) -> dict[str, list[Model]]:
        models: dict[str, list[Model]] = {}
        for model in (model for model in self.models if model.yml_path):
            with suppress(SyncError):
                content = b"" if model.path in self._entries else read_file(self._context.root, model.path)
                if name := base_name(glimpse_name(content)):
                    models.setdefault(name, []).append(model)
                elif entry := self.entry(model):
                    models.setdefault(base_name(last_name(entry.urn)), []).append(model)
        return models

    def entry(self, model: Model) -> Entry | None:
        """None without a sidecar that names a table. Its problems are reported when it is selected."""
        if model.yml_path and model.path not in self._entries:
            self._entries[model.path] = None
            with suppress(SyncError):
                content = read_file(self._context.root, model.path)
                if table := peek_sidecar(model.path, content, model.directory.defaults):
                    self.enter(model, table)
        return self._entries.get(model.path)

    def enter(self, model: Model, table: Table) -> Entry:
        """Raises if the recipe cannot have this table."""
        platform = self._context.platform(model.directory.template)
        name = platform.name(table)
        self._entries[model.path] = entry = Entry(model, name, platform.urn(name), replace(table, columns=()))
        return entry
