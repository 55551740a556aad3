"""Starts the embedded warehouse for a project."""

import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import Table, TableName
from catalog_sync.project.config.file import Directory
from catalog_sync.project.discovery import Model, is_sql, is_yaml, stem, walk
from catalog_sync.project.files import inside, read_file
from catalog_sync.project.project import Project
from catalog_sync.project.sidecars.reading import ANY_NAME, load_unchecked
from catalog_sync.templates.missing import marked_in, refusal
from catalog_sync.warehouses.embedded.server import BigQueryServer


def start_warehouse(project: Project, graph: Graph, template: str, source: Json) -> tuple[BigQueryServer, Json]:
    """Build the project's tables and serve them. Return the server, and the source's settings that lead to it."""
    try:
        from catalog_sync.warehouses.embedded.build import build
        from catalog_sync.warehouses.embedded.session import Session

        account = throwaway_account("")
    except ImportError as error:
        fix = 'Install catalog-sync again with its extra, as in `pip install ".[local]"`.'
        raise ConfigError("local", f"--local needs the `local` extra: {error.name} is missing.", fix) from None

    root = project.root
    config = project.config
    default_project = next(iter(project.platform(template).projects), "embedded")
    models = {}
    now = datetime.now(timezone.utc)
    for path, model in _all_models(project, template):
        name = model.node.table if model.node else graph.built_table(model)[0]
        render = partial(_rendered, graph, model, now)
        models[replace(name, project=name.project or default_project)] = path, render
    for seed in (root / config.seeds).glob("*/*"):
        inside(root, os.path.relpath(seed, root))  # raises if a link leads out of the project
    has_dbt = any(isinstance(found.framework, Dbt) for found in project.frameworks.projects)
    built = build(root, config.seeds, default_project, models, has_dbt)
    server = BigQueryServer(built.tables, built.unbuilt, built.query)
    needs_google = ("gcp_wif", "auth_type", "project_labels")
    settings = {key: value for key, value in source.items() if not key.startswith(needs_google)}
    settings |= {"credential": account | {"token_uri": f"{server.url}/token"}, "project_on_behalf": "embedded"}
    options = {"client_options": {"api_endpoint": server.url}, "_http": Session()}
    return server, settings | {"extra_client_options": options}


def _all_models(project: Project, template: str) -> Iterator[tuple[str, Model]]:
    """Yield every SQL file and its model. Those in unlisted directories count too, since others read them."""
    root = project.root
    config = project.config
    paths = set(walk(root, config.sql_root))
    for directory in config.directories:
        paths.update(walk(root, directory.path))
    sidecars = {}
    for path in sorted(paths):
        if is_yaml(path) and load_unchecked(path, read_file(root, path), ANY_NAME):
            sidecars[stem(path)] = path
    unlisted = Directory(".", template, Location(""), Table(TableName("", "", ""), Location("")), {}, {}, False, False)
    for path in sorted(filter(is_sql, paths)):
        directory = config.directory_of(path) or replace(unlisted, layout=config.layout)
        if directory.layout.has_model(path) and not project.frameworks.owner(path):
            yield path, Model(path, sidecars.get(stem(path)), directory)
    for answer in project.frameworks.answers.values():
        for node in answer.nodes:
            if not (node.why_no_table or node.is_source):
                yield node.key, Model(node.key, None, unlisted, node)


def _rendered(graph: Graph, model: Model, now: datetime) -> list[str]:
    first, *_ = graph.render(model, now)
    if first.deciding:
        raise refusal(marked_in(first.deciding))
    return first.texts


def throwaway_account(url: str) -> Json:
    """Make up a service account, since Google's client insists on signing in even to the embedded warehouse."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {
        "type": "service_account",
        "project_id": "embedded",
        "private_key_id": "embedded",
        "client_id": "embedded",
        "private_key": pem.decode(),
        "client_email": "embedded@example.com",
        "token_uri": f"{url}/token",
    }
