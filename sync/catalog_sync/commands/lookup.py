"""Finds the tables that people name on a command line, and what is known of them without a sidecar."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, in_env, is_table_id
from catalog_sync.model.problem import ConfigError, Location, NotFound, SyncError, listing, nearest
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.discovery import Model, is_sql, stem
from catalog_sync.project.inventory import Inventory, ModelTable


class FoundDataset(NamedTuple):
    template: str
    urn: str
    table: Table  # what datasets.yml says of it, which may be nothing


class Lookup:
    def __init__(self, inventory: Inventory) -> None:
        self._project = inventory.project
        self._inventory = inventory

    def identify(self, wanted: str, offline: bool = False) -> tuple[str, str]:
        """Find the template and id of a table that is given by its id, its model's path, or the end of its name."""
        templates = self._project.templates
        if not templates:
            message = "No directory is listed, so no recipe names a catalog."
            raise ConfigError("config", message, "List one in datasets.yml.")
        platform_of = self._project.platform if offline else self._project.named_platform
        platforms = {template: platform_of(template) for template in templates}
        if is_table_id(wanted):
            fitting = (template for template, platform in platforms.items() if platform.name_of(wanted))
            return next(fitting, templates[0]), wanted
        if matches := self.matches(wanted):
            urns = dict.fromkeys(entry.urn for entry in matches)
            if len(urns) > 1:
                fix = "Give more of the name, or the model's path."
                names = listing(id_parts(urn)[1] for urn in urns)
                raise ConfigError("ambiguous-table", f"`{wanted}` could be {names}.", fix)
            return matches[0].template, matches[0].urn
        if "." not in wanted or wanted.startswith("urn:") or is_sql(wanted) or "/" in wanted:
            fix = self.hint(wanted, "Name it as DATASET.TABLE.")
            raise NotFound(f"No sidecar describes `{wanted}`.", fix)
        parts = wanted.rsplit(".", 2)
        project, dataset, table = parts if len(parts) == 3 else ["", *parts]
        fitting = (template for template, platform in platforms.items() if project in platform.projects)
        template = next(fitting, templates[0])
        platform = platforms[template]
        project = project or next(iter(platform.projects), "")
        return template, platform.urn(TableName(project, dataset, table))

    def dataset(self, wanted: str) -> FoundDataset | None:
        """Find a dataset that is listed or has a sidecar's table, by its name or id. A table's name comes first."""
        if is_table_id(wanted) or self.matches(wanted):
            return None
        project = self._project
        listed = [(dataset.template, dataset.table) for dataset in project.config.datasets]
        names = {(entry.template, replace(entry.name, table="")): None for entry in self._inventory.described}
        unlisted = [(template, Table(name, Location(""), is_dataset=True)) for template, name in names]
        found: dict[str, FoundDataset] = {}
        for template, table in (*listed, *unlisted):
            with suppress(SyncError):
                name, urn = project.named_platform(template).dataset(table)
                if wanted in (urn, name.dataset, str(name)):
                    found.setdefault(urn, FoundDataset(template, urn, project.shared_text.expand(table)[0]))
        if len(found) > 1:
            raise ConfigError(
                "ambiguous-table", f"Several datasets are named `{wanted}`.", "Give its project or its URN."
            )
        return next(iter(found.values()), None)

    def matches(self, wanted: str) -> list[ModelTable]:
        """List the sidecars' tables whose name ends with `wanted`, or whose model is at that path."""
        path = Path(wanted).absolute()
        file = stem(str(path))
        root = self._project.root
        return [
            entry
            for entry in self._inventory.described
            if f".{entry.name}".endswith(f".{wanted}")
            or id_parts(entry.urn)[1] == wanted
            or file in (stem(str(root / entry.model.path)), str(root / entry.model.stem))
            or path == root / entry.model.file
        ]

    def paths(self, wanted: Iterable[str], folder: Path) -> tuple[Path, ...]:
        """Turn each argument, which is a path from `folder` or else a table's name, into paths."""
        paths = []
        for argument in wanted:
            if (folder / argument).exists():
                paths.append(folder / argument)
            elif entries := self.matches(argument):
                paths += [self._project.root / entry.model.path for entry in entries]
            elif "/" in argument:  # selection reports a path that does not exist
                paths.append(folder / argument)
            else:
                fix = self.hint(argument, "Name a table or a path.")
                raise ConfigError("path-not-found", f"No sidecar describes `{argument}`.", fix)
        return tuple(paths)

    def hint(self, wanted: str, otherwise: str) -> str:
        """Suggest a table whose name is close to `wanted`, or return `otherwise`."""
        spellings = []
        for entry in self._inventory.described:
            name = entry.name
            spellings += [name.table, f"{name.dataset}.{name.table}", str(name)]
        similar = nearest(wanted, spellings)
        return f"Did you mean `{similar}`?" if similar and similar != wanted else otherwise


def find_without_sidecar(graph: Graph, wanted: str) -> ModelTable | None:
    """Find the one model with no sidecar that has this name or path. A sidecar's table of that name comes first."""
    inventory = graph.inventory
    file = stem(str(Path(wanted).absolute()))

    def is_wanted(model: Model) -> bool:
        return wanted in (model.path, model.name) or stem(str(inventory.project.root / model.path)) == file

    models = [model for model in inventory.models if not model.is_described and is_wanted(model)]
    if len(models) != 1 or Lookup(inventory).matches(wanted):
        return None
    return graph.entry(models[0])


def sql_column_names(graph: Graph, entry: ModelTable) -> list[str]:
    """List the columns of a model's SQL. The list is empty if it has no SQL, or if that is not understood."""
    return [name for name, _ in graph.known_columns(entry).walk()]


def tables_by_name(catalog: Catalog, platform: Platform, any_env: bool = False) -> defaultdict[str, list[TableName]]:
    """List the catalog's tables that this recipe could have ingested, by their own name in lower case."""
    tables = defaultdict(list)
    for urn in catalog.tables(platform.id):
        name = platform.name_of(in_env(urn, platform.env) if any_env else urn)
        if name and (not platform.projects or name.project in platform.projects):
            tables[name.table.lower()].append(name)
    return tables
