"""A project with its connections, each opened when it is first needed."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote

from catalog_sync.catalog.store import Store
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import ConfigError, Problem
from catalog_sync.model.secrets import Secrets, is_secret_variable
from catalog_sync.model.table import Table
from catalog_sync.repo.config import Config, find_config, parse_config
from catalog_sync.repo.files import read_file
from catalog_sync.repo.git import Git
from catalog_sync.repo.history import History
from catalog_sync.repo.shared_text import SharedText
from catalog_sync.repo.sidecar import check_sidecar
from catalog_sync.repo.template import Template, expand, load_template, parse_template
from catalog_sync.repo.variables import none_refused, secret_variables
from catalog_sync.repo.workspace import Workspace
from catalog_sync.rules import structure
from catalog_sync.warehouses import find_platform
from catalog_sync.warehouses.platform import Platform, Warehouse

# Announces a piece of work and its number of steps, and returns what to call after each.
Progress = Callable[[str, int], Callable[[], None]]


class Context(ExitStack):
    def __init__(
        self,
        start: Path,
        local: bool = False,
        progress: Progress | None = None,
        workspace: Path | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        super().__init__()
        self.root, self.config_path = find_config(start.resolve())
        self.local = local
        self.progress: Progress = progress or (lambda label, total: lambda: None)
        self.secrets = secrets or Secrets(os.environ)
        self.workspace = Workspace(self.root, self.secrets, workspace)
        self.template = cache(self._template)
        self.platform = cache(self._platform)
        self.line_times = cache(Git(self.root).line_times)
        self._stores: dict[str, tuple[str, Store]] = {}
        self._warehouses: dict[str, Warehouse] = {}

    @cached_property
    def config(self) -> Config:
        return parse_config(self.root, self.config_path, read_file(self.root, self.config_path))

    @cached_property
    def shared_text(self) -> SharedText:
        return SharedText(self.root, self.config.docs)

    @cached_property
    def history(self) -> History:
        def naming(path: str, content: bytes | None) -> Callable[[Table], str]:
            platform = (
                self.platform(path) if content is None else _platform_of(parse_template(path, content, none_refused))
            )
            return lambda table: platform.urn(platform.name(table))

        return History(self.root, naming)

    def sidecar(self, path: str, content: bytes) -> tuple[Table | None, list[Problem]]:
        """With its directory's defaults and its shared text filled in."""
        directory = self.config.directory_of(path)
        table, problems = check_sidecar(path, content, directory.defaults if directory else None)
        if table is None:
            return None, problems
        table, unknown = self.shared_text.expand(table)
        return table, [*problems, *structure.duplicates(table), *unknown]

    def _template(self, path: str) -> Template:
        template = load_template(self.root, path)
        self.secrets.learn(expand(template.document.data))
        # Only the template tells that a variable with a harmless name holds a secret.
        if names := {name for name in secret_variables(template.document.data) if not is_secret_variable(name)}:
            parse_template(path, read_file(self.root, path), names.__contains__)
            parse_config(self.root, self.config_path, read_file(self.root, self.config_path), names.__contains__)
        return template

    def _platform(self, path: str) -> Platform:
        return _platform_of(self.template(path))

    def named_platform(self, path: str) -> Platform:
        """Offline checks go on with a variable unset. Nothing that makes a real URN may."""
        template, platform = self.template(path), self.platform(path)
        template.require({key: template.source_config[key] for key in platform.naming_settings}, "source")
        return platform

    def catalog(self, template: str) -> tuple[str, Store]:
        """Its address, and the store. Templates with the same sink share one."""
        settings = {} if self.local else self.template(template).connection()
        key = to_json(settings)
        if key not in self._stores:
            if self.local:
                from catalog_sync.warehouses.embedded.start import open_catalog

                lite = open_catalog(self.root, self.config, self.workspace.folder("local"))
                self.callback(lite.close)
                self._stores[key] = "embedded", lite
            else:
                from catalog_sync.datahub.connection import Connection
                from catalog_sync.datahub.gms import Gms

                connection = Connection(settings)
                self.callback(connection.close)
                self._stores[key] = self.secrets.redact(connection.server), Gms(connection)
        return self._stores[key]

    def page_of(self, template: str, urn: str) -> str:
        """The table's page in DataHub's UI. GMS's address tells where that is only when it goes through the UI."""
        if self.local:
            return ""
        site = os.getenv("DATAHUB_FRONTEND_URL", "").strip()
        if not site:
            server = str(expand(self.template(template).sink["config"].get("server")))
            match = re.fullmatch(r"(https?://[^@$\s]+?)(/api)?/gms/?", server.strip())
            site = match[1] if match else ""
        return f"{site.rstrip('/')}/dataset/{quote(urn, safe='')}" if site else ""

    def warehouse(self, path: str) -> Warehouse:
        if path not in self._warehouses:
            template, platform = self.template(path), self.named_platform(path)
            config = template.source_config
            if self.local and platform.id != "bigquery":
                raise ConfigError(
                    "local", f"The embedded warehouse cannot stand for {platform.id}.", "Leave out --local."
                )
            if self.local:
                from catalog_sync.warehouses.embedded.start import start_warehouse

                project = next(iter(platform.projects), "embedded")
                server, config = start_warehouse(self.root, self.config, project, config)
                self.callback(server.close)
            # Settings that narrowing drops may hold variables that only the daily run sets.
            template.require(platform.narrow(config, []), "source")
            self._warehouses[path] = platform.connect(expand(config))
        return self._warehouses[path]


def _platform_of(template: Template) -> Platform:
    location = template.document.locate("source", key=True)
    return find_platform(template.source_type, expand(template.source_config), location)
