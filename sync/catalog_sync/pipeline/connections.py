"""Opens a project's catalogs and warehouses, each when it is first needed. Only here is the kind of catalog chosen."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import TYPE_CHECKING

from catalog_sync.cache.keys import digest_of
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.datahub.catalog import DataHub, page_of
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import ConfigError, SyncError
from catalog_sync.model.warehouse import Platform, Warehouse
from catalog_sync.openmetadata import address as openmetadata_address
from catalog_sync.openmetadata.ingestion import bigquery as openmetadata_bigquery
from catalog_sync.openmetadata.names import Naming
from catalog_sync.project.recipe_template import expand, unset_variables
from catalog_sync.warehouses.bigquery.sign_in import SignIn, has_plain_sign_in
from catalog_sync.warehouses.platforms import find_platform
from catalog_sync.workspace.folder import Workspace
from catalog_sync.yamlio.reader import Document

if TYPE_CHECKING:
    from catalog_sync.datahub.gms import Gms

EMBEDDED = "embedded"  # the address of the embedded catalog


class Connections(ExitStack):
    """Keeps each catalog and warehouse that has been opened, and closes them all on exit."""

    def __init__(self, graph: Graph, workspace: Workspace, local: bool) -> None:
        super().__init__()
        self._graph = graph
        self._workspace = workspace
        self.project = graph.inventory.project
        self.local = local  # the embedded warehouse and catalog stand in for the real ones
        self.is_offline = False  # for a command that asks no service. It must be set before a table is named
        self.checks_settings = True  # a command that never runs DataHub's source need not have it check the recipe
        self.lower_case_urns: dict[str, bool] = {}  # what each template's DataHub has said
        self._servers: dict[str, Gms] = {}  # by the sink's settings
        self._casing_failure: SyncError | None = None
        self._catalogs: dict[str, Catalog] = {}
        self._warehouses: dict[str, Warehouse] = {}
        self.catalog = cache(self._open_catalog)
        self._server_address = cache(self._read_server_address)

    @property
    def uses_datahub(self) -> bool:
        """Tell whether the catalog is a DataHub, which the embedded one is too."""
        return self.local or not self.project.config.openmetadata_service

    @property
    def catalog_name(self) -> str:
        return "DataHub" if self.uses_datahub else "OpenMetadata"

    def find_platform(self, source_type: str, config: Json, document: Document) -> Platform:
        if not self.uses_datahub:
            return openmetadata_bigquery.find_platform(source_type, config, document)
        return find_platform(source_type, config, document, partial(self._lowers_every_urn, document.path))

    def _lowers_every_urn(self, template: str) -> bool:
        """Tell whether URNs are in lower case. Like the daily ingestion, follow the variable and the server."""
        if os.getenv("DATAHUB_DATASET_URN_TO_LOWER") == "true":
            return True
        if template not in self.project.templates:  # a rendered or a daily recipe
            return any(map(self._lowers_every_urn, self.project.templates))
        if self.project.template(template).keeps_case:
            return False
        may_ask = not (self.is_offline or self.local or self._casing_failure)
        if may_ask and template not in self.lower_case_urns:
            try:
                self.lower_case_urns[template] = self._gms(template).lowers_urns()
            except SyncError as error:
                self._casing_failure = error  # checking files goes on, and opening the catalog then fails
        if self._casing_failure and self._catalogs:  # a catalog is open already, so opening it cannot fail
            raise self._casing_failure
        return self.lower_case_urns.get(template, False)

    def _gms(self, template: str) -> "Gms":
        from catalog_sync.datahub.connection import Connection
        from catalog_sync.datahub.gms import Gms

        settings = self.project.template(template).connection()
        key = to_json(settings)
        if key not in self._servers:
            connection = Connection(settings)
            self.callback(connection.close)
            self._servers[key] = Gms(connection)
        return self._servers[key]

    def _naming(self, template: str) -> Naming:
        return Naming(self.project.config.openmetadata_service, self.project.platform(template).env)

    def _open_openmetadata(self, naming: Naming) -> Catalog:
        if naming.env not in self._catalogs:
            from catalog_sync.openmetadata.api import Api
            from catalog_sync.openmetadata.catalog import OpenMetadata
            from catalog_sync.openmetadata.store import Server

            api = Api(naming.service)
            self.callback(api.close)
            server = Server(api, naming)
            self._catalogs[naming.env] = OpenMetadata(server, server, self.project.secrets.redact(api.server))
        return self._catalogs[naming.env]

    def _open_catalog(self, template: str) -> Catalog:
        """Open the real catalog. Templates with the same sink share one."""
        if not self.uses_datahub:
            return self._open_openmetadata(self._naming(template))
        if self._casing_failure:
            raise self._casing_failure
        return self._open_datahub(template)

    def _open_datahub(self, template: str) -> Catalog:
        project = self.project
        settings = {} if self.local else project.template(template).connection()
        key = to_json(settings)
        if key not in self._catalogs:
            from catalog_sync.datahub.lite import Lite, open_lite

            server: Gms | Lite
            if self.local:
                seed = f"{project.config.seeds}/catalog.json"
                server = open_lite(self._workspace.folder("local"), project.root, seed)
                address = EMBEDDED
                self.callback(server.close)
            else:
                server = self._gms(template)
                address = self.project.secrets.redact(server.address)
            self._catalogs[key] = DataHub(server, server, address, project.config.actor, project.cache, server.record)
        return self._catalogs[key]

    def _read_server_address(self, template: str) -> str:
        sink_settings = self.project.template(template).sink["config"]
        return str(expand(sink_settings.get("server")))

    def has_catalog(self, template: str) -> bool:
        """Tell whether a catalog is configured. It need not be reachable."""
        recipe = self.project.template(template)
        if not self.uses_datahub:
            return recipe.exists and bool(openmetadata_address.address())
        return self.local or (recipe.exists and not unset_variables(recipe.sink["config"].get("server")))

    def page_of(self, template: str, urn: str) -> str:
        """Give the address of a table's page in the catalog, or "" if it is not known."""
        if not self.uses_datahub:
            return openmetadata_address.page_of(self._naming(template), urn)
        return "" if self.local else page_of(self._server_address(template), urn)

    def warehouse(self, template: str, config: Json | None = None) -> Warehouse:
        """Open a template's warehouse. The first call may give settings to use in place of the template's."""
        if template not in self._warehouses:
            self._warehouses[template] = self._open_warehouse(template, config)
        return self._warehouses[template]

    def _open_warehouse(self, template: str, config: Json | None) -> Warehouse:
        recipe = self.project.template(template)
        platform = self.project.named_platform(template)
        if config is None:
            config = recipe.source_config
        if self.local:
            if platform.id != "bigquery":
                raise ConfigError("local", f"The embedded warehouse cannot be {platform.id}.", "Leave out --local.")
            from catalog_sync.warehouses.embedded.start import start_warehouse

            server, config = start_warehouse(self.project, self._graph, template, config)
            self.callback(server.close)
        # Settings that narrowing drops may hold variables that only the daily run sets.
        recipe.require(platform.narrow(config, []), "source")
        config = expand(config)
        return platform.connect(config, self._parser(platform.id, config), self.project.config.schemas_from)

    def _parser(self, source_type: str, config: Json) -> Callable[[Json], object]:
        """Choose what checks a recipe's settings and signs in with them. DataHub's source takes seconds to import."""
        if not self.uses_datahub:
            return SignIn
        from catalog_sync.datahub.ingestion.sources import parse_settings

        parse = partial(parse_settings, source_type)
        if source_type != "bigquery" or not has_plain_sign_in(config):
            return parse

        def sign_in(settings: Json) -> SignIn:
            key = digest_of("accepted settings", settings)
            if self.checks_settings and not self.project.cache.get(key, bool):
                parse(settings)
                self.project.cache.put(key, True)
            return SignIn(settings)

        return sign_in
