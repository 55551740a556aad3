"""`show`: a table as a reader of the catalog sees it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from catalog_sync.context import Context
from catalog_sync.core.problem import ConfigError, SyncError, listing, nearest
from catalog_sync.core.table import Table, TableName
from catalog_sync.plan.visible import ASPECTS, View, primary_sibling, view
from catalog_sync.project.discovery import discover, is_sql, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.sidecar import peek_sidecar


def show(context: Context, wanted: str) -> View:
    """`wanted` is a URN, a model's path, or a name with as many of its parts as it takes."""
    sidecars = list(_sidecars(context)) if not wanted.startswith("urn:") else []
    template, urn = _identify(context, wanted, sidecars)
    _, catalog = context.catalog(template)
    stored = catalog.read([urn], ASPECTS)[urn]
    if "schemaMetadata" not in stored:
        flag = " --local" if context.local else ""
        raise SyncError(
            "not-in-catalog",
            f"The catalog has no {urn}.",
            _hint(wanted, sidecars, f"`catalog-sync run{flag}` ingests the tables that have a sidecar."),
        )
    sibling = primary_sibling(stored)
    return view(urn, stored, catalog.read([sibling], ASPECTS)[sibling] if sibling else None)


def _sidecars(context: Context) -> Iterator[tuple[str, Table, TableName]]:
    for model in discover(context.root, context.config):
        platform = context.named_platform(model.directory.template)
        with suppress(SyncError):
            if model.yml_path and (
                table := peek_sidecar(model.path, read_file(context.root, model.path), model.directory.defaults)
            ):
                yield model.directory.template, table, platform.name(table)


def _identify(context: Context, wanted: str, sidecars: list[tuple[str, Table, TableName]]) -> tuple[str, str]:
    file = stem(str(Path(wanted).absolute()))
    matches = {
        name: template
        for template, table, name in sidecars
        if f".{name}".endswith(f".{wanted}") or stem(str(context.root / table.location.path)) == file
    }
    if len(matches) > 1:
        raise ConfigError(
            "ambiguous-table", f"`{wanted}` could be {listing(map(str, matches))}.", "Give more of the name."
        )
    if not context.config.directories:
        raise ConfigError(
            "config", "No directory is listed, so no recipe names a catalog.", "List one in datasets.yml."
        )
    name, template = next(iter(matches.items()), (None, context.config.directories[0].template))
    if wanted.startswith("urn:li:dataset:"):
        return template, wanted
    platform = context.named_platform(template)
    if name is None:
        parts = ["", *wanted.rsplit(".", 2)][-3:]
        if len(parts) < 3 or wanted.startswith("urn:") or is_sql(wanted) or "/" in wanted:
            raise SyncError(
                "not-in-catalog",
                f"No sidecar describes `{wanted}`.",
                _hint(wanted, sidecars, "Name it as DATASET.TABLE."),
            )
        name = TableName(parts[0] or next(iter(platform.projects), ""), *parts[1:])
    return template, platform.urn(name)


def _hint(wanted: str, sidecars: list[tuple[str, Table, TableName]], otherwise: str) -> str:
    names = [
        spelling for _, _, name in sidecars for spelling in (name.table, f"{name.dataset}.{name.table}", str(name))
    ]
    similar = nearest(wanted, names)
    return f"Did you mean `{similar}`?" if similar and similar != wanted else otherwise
