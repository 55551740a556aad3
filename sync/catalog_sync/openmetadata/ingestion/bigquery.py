"""BigQuery as OpenMetadata's connector names it, and signing in to it without DataHub's source."""

import json
from pathlib import Path
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.ids import table_id
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.openmetadata.names import PLATFORM, schema_id
from catalog_sync.warehouses.bigquery.platform import BigQuery
from catalog_sync.yamlio.reader import Document

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def find_platform(source_type: str, config: Json, document: Document) -> Platform:
    if source_type != PLATFORM:
        message = f"With OpenMetadata, the warehouse must be BigQuery, and this recipe is for `{source_type}`."
        fix = "Take its directories out of datasets.yml, or publish them to DataHub from a project of their own."
        raise ConfigError("recipe", message, fix, document.locate("source", key=True))
    return _BigQuery(config, document)


class _BigQuery(BigQuery):
    """Names tables as the connector does, which keeps their case and takes each date shard for a table."""

    joins_shards = False

    def urn(self, name: TableName) -> str:
        return table_id(PLATFORM, str(name), self.env)

    def spellings(self, name: TableName) -> set[str]:
        return {self.urn(name)}

    def dataset(self, table: Table) -> tuple[TableName, str]:
        name = self.name(table)
        return name, schema_id(name.project, name.dataset)


class SignIn:
    """Opens Google's clients with a recipe's credentials, or else with the environment's."""

    def __init__(self, config: Json) -> None:
        self._config = config
        self.project_on_behalf = config.get("project_on_behalf")

    def get_bigquery_client(self) -> Any:
        from google.cloud import bigquery

        options = self._config.get("extra_client_options") or {}
        return bigquery.Client(self.project_on_behalf, credentials=self._credentials(), **options)

    def get_projects_client(self) -> Any:
        from google.cloud import resourcemanager_v3

        return resourcemanager_v3.ProjectsClient(credentials=self._credentials())

    def _credentials(self) -> Any:
        from google.auth import load_credentials_from_dict
        from google.oauth2.service_account import Credentials

        config = self._config
        if key := config.get("credential"):
            private_key = str(key.get("private_key", "")).replace("\\n", "\n")
            account = {"token_uri": "https://oauth2.googleapis.com/token", **key, "private_key": private_key}
            return Credentials.from_service_account_info(account)
        federation = config.get("gcp_wif_configuration_json") or config.get("gcp_wif_configuration_json_string")
        if path := config.get("gcp_wif_configuration"):
            federation = Path(path).read_text("utf-8")
        if not federation:
            return None
        if isinstance(federation, str):
            federation = json.loads(federation)
        return load_credentials_from_dict(federation, _SCOPES)[0]
