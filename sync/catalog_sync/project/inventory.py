"""The project's models, each with the table that its sidecar names."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from catalog_sync.cache.keys import digest_of
from catalog_sync.model.ids import base_name, last_name
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.discovery import Model, find_models
from catalog_sync.project.files import ignored_among, read_file
from catalog_sync.project.frameworks import with_nodes
from catalog_sync.project.project import Project
from catalog_sync.project.sidecars.glance import Glance, glance_at
from catalog_sync.project.sidecars.reading import load_table_block


@dataclass(frozen=True)
class ModelTable:
    """A model with the table that it builds."""

    model: Model
    name: TableName
    urn: str
    table: Table | None = None  # at least its `table` block, if it has a sidecar
    is_guess: bool = False  # only its folder's name gave the dataset

    @property
    def template(self) -> str:
        return self.model.directory.template

    @classmethod
    def of(cls, model: Model, table: Table, platform: Platform, is_guess: bool = False) -> "ModelTable":
        """Give a model's table its full name and its id, or raise if the recipe cannot ingest it."""
        name = platform.name(table)
        table_block = replace(table, columns=()) if model.is_described else None
        return cls(model, name, platform.urn(name), table_block, is_guess)


class Inventory:
    """Knows the tables that sidecars name, and reads no SQL. `Graph.entry` answers for the other models too."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._entries: dict[str, ModelTable | None] = {}
        self._by_urn: dict[str, list[Model]] = {}
        self._glances: dict[str, Glance] = {}

    @property
    def files(self) -> set[str]:
        return self.project.files

    @cached_property
    def models(self) -> list[Model]:
        read = partial(read_file, self.project.root)
        models = find_models(self.project.config, self.files, read)
        models = with_nodes(self.project.frameworks, models, read, self._own_table_block)
        ignored = ignored_among(self.project.root, (model.path for model in models if model.yml_path))
        if not ignored:
            return models
        # A copy that Git ignores, such as a backup, is no rival of the sidecar. Other such files may be generated.
        entries = self._entries_of(models)
        described = {entry.urn for entry in entries if entry.model.path not in ignored}
        copies = {entry.model.path for entry in entries if entry.urn in described} & ignored
        return [model for model in models if model.path not in copies]

    @cached_property
    def described(self) -> list[ModelTable]:
        """The models whose sidecars name a table."""
        return self._entries_of(self.models)

    def read(self, model: Model) -> bytes:
        """Read a sidecar, and note what a glance shows, so that it need not be read again for that."""
        content = read_file(self.project.root, model.path) if model.yml_path else b""
        known = self._glances.get(model.path)
        if not (known and known.digest == digest_of(content)):
            self._glances[model.path] = glance_at(model.path, content, self.project.config.sensitive_tags)
        return content

    def glance(self, model: Model) -> Glance:
        if model.path not in self._glances:
            self.read(model)
        return self._glances[model.path]

    def may_have_sensitive_tag(self, model: Model) -> bool:
        if model.is_described and model.node and any(said.keys for said in model.node.descriptions):
            return True
        with suppress(SyncError):
            return bool(model.yml_path) and self.glance(model).may_have_sensitive_tag
        return False

    def describing(self, urn: str) -> list[ModelTable]:
        """List the models whose sidecars name this table. Only sidecars with a like name are parsed."""
        return [entry for entry in self.describing_in_any_case(urn) if entry.urn == urn]

    def describing_in_any_case(self, urn: str) -> list[ModelTable]:
        self._index(base_name(last_name(urn)))
        return self._entries_of(self._by_urn.get(urn.lower(), []))

    def described_from(self, start: str) -> list[ModelTable]:
        """List the models whose sidecars name a table that starts with this text, which is in lower case."""
        for name in [name for name in self._unindexed_by_name if name.startswith(start)]:
            self._index(name)
        entries = []
        for urn, models in self._by_urn.items():
            if last_name(urn).startswith(start):
                entries += self._entries_of(models)
        return entries

    def _index(self, name: str) -> None:
        for model in self._unindexed_by_name.pop(name, ()):
            if entry := self.entry(model):
                self._by_urn.setdefault(entry.urn.lower(), []).append(model)

    @cached_property
    def _unindexed_by_name(self) -> dict[str, list[Model]]:
        """The models with a sidecar, by their table's base name. `describing` moves them from here to `_by_urn`."""
        models: dict[str, list[Model]] = {}
        for model in self.models:
            if not model.is_described:
                continue
            with suppress(SyncError):
                if model.path not in self._entries and (name := base_name(self.glance(model).table_name)):
                    models.setdefault(name, []).append(model)
                elif entry := self.entry(model):
                    models.setdefault(base_name(last_name(entry.urn)), []).append(model)
        return models

    def entry(self, model: Model) -> ModelTable | None:
        """Return None unless a sidecar names a table. A sidecar's problems are reported when it is selected."""
        if model.is_described and model.path not in self._entries:
            self._entries[model.path] = None
            with suppress(SyncError):
                if table := self.table_block(model):
                    self.enter(model, table)
        return self._entries.get(model.path)

    def _entries_of(self, models: list[Model]) -> list[ModelTable]:
        return list(filter(None, map(self.entry, models)))

    def table_block(self, model: Model) -> Table | None:
        """Read the `table` block of a model's sidecar. Return None unless it has a sidecar that names a table."""
        table = self._own_table_block(model) if model.yml_path else None
        return self.project.frameworks.table(model.path, table, model.defaults)[0] if model.node else table

    def _own_table_block(self, model: Model) -> Table | None:
        def parse() -> Table | None:
            table = load_table_block(model.path, self.read(model), model.defaults)
            return table and replace(table, columns=())

        if not self.project.cache.is_on:
            return parse()
        key = digest_of("table block", self.project.config_digest, model.path, self.glance(model).digest)
        table = self.project.cache.remembered(key, Table, parse)
        return table and replace(table, columns=(), default_columns=tuple(table.default_columns))

    def enter(self, model: Model, table: Table) -> ModelTable:
        """Record a model's table, or raise if the recipe cannot ingest it."""
        entry = ModelTable.of(model, table, self.project.platform(model.directory.template))
        self._entries[model.path] = entry
        return entry
