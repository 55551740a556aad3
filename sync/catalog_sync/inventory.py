"""The project's models, each with the table that its sidecar names."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from catalog_sync.context import Context
from catalog_sync.core.problem import ConfigError, SyncError, listing, nearest
from catalog_sync.core.table import Table, TableName, dataset_parts
from catalog_sync.project.discovery import Model, discover, is_sql, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.sidecar import glimpse_name, peek_sidecar

_SHARD = re.compile(r"(?:_|\d{8}|\d*\*|yyyymmdd){1,6}$")


@dataclass(frozen=True)
class Entry:
    model: Model
    name: TableName
    urn: str
    table: Table | None = None  # at least its `table` block, if it has a sidecar

    @property
    def template(self) -> str:
        return self.model.directory.template


def base_name(table: str) -> str:
    """What every spelling of a table's name has in common, a shard's too."""
    return _SHARD.sub("", table.lower())


def _base_name_in(urn: str) -> str:
    return base_name(dataset_parts(urn)[1].rpartition(".")[2])


class Inventory:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._entries: dict[str, Entry | None] = {}

    @cached_property
    def models(self) -> list[Model]:
        return discover(self._context.root, self._context.config)

    @cached_property
    def described(self) -> list[Entry]:
        return [entry for model in self.models if (entry := self.entry(model))]

    def describing(self, urn: str) -> list[Entry]:
        """Parses only the sidecars that may."""
        models = self._by_name.get(_base_name_in(urn), ())
        return [entry for model in models if (entry := self.entry(model)) and entry.urn == urn]

    @cached_property
    def _by_name(self) -> dict[str, list[Model]]:
        models: dict[str, list[Model]] = {}
        for model in (model for model in self.models if model.yml_path):
            with suppress(SyncError):
                content = b"" if model.path in self._entries else read_file(self._context.root, model.path)
                if name := base_name(glimpse_name(content)):
                    models.setdefault(name, []).append(model)
                elif entry := self.entry(model):
                    models.setdefault(_base_name_in(entry.urn), []).append(model)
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

    def identify(self, wanted: str) -> tuple[str, str]:
        """The template and URN for a URN, a model's path, or a name with as many of its parts as it takes."""
        context = self._context
        templates = list(dict.fromkeys(directory.template for directory in context.config.directories))
        if not templates:
            raise ConfigError(
                "config", "No directory is listed, so no recipe names a catalog.", "List one in datasets.yml."
            )
        platforms = {template: context.named_platform(template) for template in templates}
        if wanted.startswith("urn:li:dataset:"):
            return next((path for path, one in platforms.items() if one.name_of(wanted)), templates[0]), wanted
        if matches := self.matches(wanted):
            if len(urns := {entry.urn: entry for entry in matches}) > 1:
                fix = "Give more of the name, or the model's path."
                raise ConfigError(
                    "ambiguous-table", f"`{wanted}` could be {listing(dataset_parts(urn)[1] for urn in urns)}.", fix
                )
            return matches[0].template, matches[0].urn
        parts = ["", *wanted.rsplit(".", 2)][-3:]
        if len(parts) < 3 or wanted.startswith("urn:") or is_sql(wanted) or "/" in wanted:
            fix = self.hint(wanted, "Name it as DATASET.TABLE.")
            raise SyncError("not-in-catalog", f"No sidecar describes `{wanted}`.", fix)
        template = next((path for path, one in platforms.items() if parts[0] in one.projects), templates[0])
        platform = platforms[template]
        return template, platform.urn(TableName(parts[0] or next(iter(platform.projects), ""), *parts[1:]))

    def matches(self, wanted: str) -> list[Entry]:
        file, root = stem(str(Path(wanted).absolute())), self._context.root
        return [
            entry
            for entry in self.described
            if f".{entry.name}".endswith(f".{wanted}")
            or dataset_parts(entry.urn)[1] == wanted
            or stem(str(root / entry.model.path)) == file
        ]

    def paths(self, wanted: Iterable[str], folder: Path) -> tuple[Path, ...]:
        """Each is a path from `folder`, or else a table's name."""
        paths = []
        for one in wanted:
            entries = [] if (folder / one).exists() else self.matches(one)
            if not entries and not (folder / one).exists() and "/" not in one:
                raise ConfigError(
                    "path-not-found", f"No sidecar describes `{one}`.", self.hint(one, "Name a table or a path.")
                )
            paths += [self._context.root / entry.model.path for entry in entries] or [folder / one]
        return tuple(paths)

    def hint(self, wanted: str, otherwise: str) -> str:
        names = (entry.name for entry in self.described)
        similar = nearest(
            wanted, (one for name in names for one in (name.table, f"{name.dataset}.{name.table}", str(name)))
        )
        return f"Did you mean `{similar}`?" if similar and similar != wanted else otherwise
