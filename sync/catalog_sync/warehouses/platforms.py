"""Finds the platform for a recipe's source type."""

from collections.abc import Callable

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, listing
from catalog_sync.model.warehouse import Platform
from catalog_sync.warehouses.bigquery.platform import BigQuery
from catalog_sync.warehouses.relational.platform import MySql, Postgres, Relational
from catalog_sync.yamlio.reader import Document


def find_platform(
    source_type: str, config: Json, document: Document, lowers_every_urn: Callable[[], bool] = bool
) -> Platform:
    platforms: dict[str, type[BigQuery | Relational]] = {"bigquery": BigQuery, "postgres": Postgres, "mysql": MySql}
    if source_type not in platforms:
        message = f"The source type `{source_type}` is not supported."
        raise ConfigError("recipe", message, f"Use {listing(platforms)}.", document.locate("source", key=True))
    return platforms[source_type](config, document, lowers_every_urn)
