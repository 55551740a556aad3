"""Finds the tables that people name on a command line."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, in_env, is_table_id
from catalog_sync.model.problem import ConfigError, NotFound, listing, nearest
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.discovery import is_sql, stem
from catalog_sync.project.inventory import Inventory, ModelTable


class Lookup:
    def __init__(self, inventory: Inventory) -> None:
        self._project, self._inventory = inventory.project, inventory

    def identify(self, wanted: str, offline: bool = False) -> tuple[str, str]:
        """Find the template and id of a table that is given by its id, its model's path, or the end of its name."""
        if not (templates := self._project.templates):
            message = "No directory is listed, so no recipe names a catalog."
            raise ConfigError("config", message, "List one in datasets.yml.")
        platform_of = self._project.platform if offline else self._project.named_platform
        platforms = {template: platform_of(template) for template in templates}
        if is_table_id(wanted):
            return next((path for path, one in platforms.items() if one.name_of(wanted)), templates[0]), wanted
        if matches := self.matches(wanted):
            if len(urns := {entry.urn: entry for entry in matches}) > 1:
                fix = "Give more of the name, or the model's path."
                names = listing(id_parts(urn)[1] for urn in urns)
                raise ConfigError("ambiguous-table", f"`{wanted}` could be {names}.", fix)
            return matches[0].template, matches[0].urn
        parts = ["", *wanted.rsplit(".", 2)][-3:]
        if len(parts) < 3 or wanted.startswith("urn:") or is_sql(wanted) or "/" in wanted:
            fix = self.hint(wanted, "Name it as DATASET.TABLE.")
            raise NotFound(f"No sidecar describes `{wanted}`.", fix)
        template = next((path for path, one in platforms.items() if parts[0] in one.projects), templates[0])
        platform = platforms[template]
        return template, platform.urn(TableName(parts[0] or next(iter(platform.projects), ""), *parts[1:]))

    def matches(self, wanted: str) -> list[ModelTable]:
        file, root = stem(str(Path(wanted).absolute())), self._project.root
        return [
            entry
            for entry in self._inventory.described
            if f".{entry.name}".endswith(f".{wanted}")
            or id_parts(entry.urn)[1] == wanted
            or stem(str(root / entry.model.path)) == file
        ]

    def paths(self, wanted: Iterable[str], folder: Path) -> tuple[Path, ...]:
        """Turn each argument, which is a path from `folder` or else a table's name, into paths."""
        paths = []
        for one in wanted:
            entries = [] if (folder / one).exists() else self.matches(one)
            if not entries and not (folder / one).exists() and "/" not in one:
                fix = self.hint(one, "Name a table or a path.")
                raise ConfigError("path-not-found", f"No sidecar describes `{one}`.", fix)
            paths += [self._project.root / entry.model.path for entry in entries] or [folder / one]
        return tuple(paths)

    def hint(self, wanted: str, otherwise: str) -> str:
        names = (entry.name for entry in self._inventory.described)
        spellings = (one for name in names for one in (name.table, f"{name.dataset}.{name.table}", str(name)))
        similar = nearest(wanted, spellings)
        return f"Did you mean `{similar}`?" if similar and similar != wanted else otherwise


def without_sidecar(graph: Graph, wanted: str) -> ModelTable | None:
    """Find the one model with no sidecar that has this name or path. A sidecar's table of that name comes first."""
    inventory, file = graph.inventory, stem(str(Path(wanted).absolute()))
    models = [
        model
        for model in inventory.models
        if not model.yml_path
        if wanted in (model.path, model.name) or stem(str(inventory.project.root / model.path)) == file
    ]
    return graph.entry(models[0]) if len(models) == 1 and not Lookup(inventory).matches(wanted) else None


def catalogued(catalog: Catalog, platform: Platform, any_env: bool = False) -> defaultdict[str, list[TableName]]:
    """List the catalog's tables that this recipe could have ingested, by their own name in lower case."""
    tables = defaultdict(list)
    for urn in catalog.tables(platform.id):
        name = platform.name_of(in_env(urn, platform.env) if any_env else urn)
        if name and name.project in (platform.projects or [name.project]):
            tables[name.table.lower()].append(name)
    return tables
