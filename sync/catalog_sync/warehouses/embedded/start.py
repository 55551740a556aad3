"""Starts the embedded warehouse and catalog for a project."""

import json
import os
import posixpath
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from catalog_sync.datahub.lite import Lite
from catalog_sync.model.change import Json, Write
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import Table, TableName
from catalog_sync.repo.bounded import Limits
from catalog_sync.repo.config import Config
from catalog_sync.repo.discovery import is_sql, is_yaml, stem, walk
from catalog_sync.repo.files import inside, read_file
from catalog_sync.repo.governance import with_defaults
from catalog_sync.repo.sidecar import peek_sidecar
from catalog_sync.warehouses.embedded.server import BigQueryServer


def _seeds(config: Config) -> str:
    return posixpath.join(posixpath.dirname(config.sql_root), "seeds")


def open_catalog(root: Path, config: Config, folder: Path) -> Lite:
    """A new one starts with `seeds/catalog.json`, the edits that people are imagined to have made in the UI."""
    file, seed = folder / "catalog.db", f"{_seeds(config)}/catalog.json"
    is_new = not file.exists()
    catalog = Lite(file)
    if is_new and (root / seed).exists():
        try:
            entities = json.loads(read_file(root, seed))
            catalog.write([Write(urn, name, None, new) for urn in entities for name, new in entities[urn].items()])
        except Exception as error:  # the SDK's schema classes raise many kinds
            catalog.close()
            file.unlink()
            fix = "It must map each URN to its aspects, as DataHub stores them."
            raise ConfigError("local", f"This cannot be loaded: {str(error)[:200]}", fix, Location(seed)) from None
    return catalog


def start_warehouse(root: Path, config: Config, project: str, source: Json) -> tuple[BigQueryServer, Json]:
    """The server, and the source's settings that lead to it. Unlisted models are built too, since others read them."""
    try:
        from catalog_sync.repo.sql_files import render_file
        from catalog_sync.warehouses.embedded.build import Source, build
        from catalog_sync.warehouses.embedded.credentials import redirected
    except ImportError as error:
        fix = 'Run `pip install ".[local]"` in a clone of catalog-sync.'
        raise ConfigError("local", f"--local needs the `local` extra: {error.name} is missing.", fix) from None

    paths = {path for top in (config.sql_root, *(one.path for one in config.directories)) for path in walk(root, top)}
    sidecars = {
        stem(path): table
        for path in filter(is_yaml, sorted(paths))
        if (table := peek_sidecar(path, read_file(root, path)))
    }
    models, now, limits = {}, datetime.now(timezone.utc), Limits()
    for path in sorted(filter(is_sql, paths)):
        directory, bare = config.directory_of(path), Table(TableName("", "", Path(path).stem), Location(path))
        name = with_defaults(sidecars.get(stem(path), bare), directory.defaults if directory else None).name
        name = TableName(name.project or project, name.dataset or (root / path).parent.name, name.table)
        models[name] = Source(path, partial(render_file, root, path, directory.sql if directory else {}, [now], limits))
    for seed in (root / _seeds(config)).glob("*/*"):
        inside(root, os.path.relpath(seed, root))
    built = build(root / _seeds(config), project, models)
    server = BigQueryServer(built.tables, built.unbuilt, built.query)
    return server, redirected(source, server.url)
