"""BigQuery as OpenMetadata's connector names it."""

from catalog_sync.model.change import Json
from catalog_sync.model.ids import table_id
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.openmetadata.names import PLATFORM, schema_id
from catalog_sync.warehouses.bigquery.platform import BigQuery
from catalog_sync.yamlio.reader import Document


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
