"""Finds the tables that people name on a command line."""

from collections.abc import Iterable
from pathlib import Path

from catalog_sync.model.problem import ConfigError, SyncError, listing, nearest
from catalog_sync.model.table import TableName, dataset_parts
from catalog_sync.pipeline.services import Context
from catalog_sync.repo.discovery import is_sql, stem
from catalog_sync.repo.inventory import Entry, Inventory


class Lookup:
    def __init__(self, context: Context, inventory: Inventory) -> None:
        self._context, self._inventory = context, inventory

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
            for entry in self._inventory.described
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
        names = (entry.name for entry in self._inventory.described)
        similar = nearest(
            wanted, (one for name in names for one in (name.table, f"{name.dataset}.{name.table}", str(name)))
        )
        return f"Did you mean `{similar}`?" if similar and similar != wanted else otherwise
