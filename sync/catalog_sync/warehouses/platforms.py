"""Finds the platform for a recipe's source type."""

from collections.abc import Callable

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, listing
from catalog_sync.model.warehouse import Platform
from catalog_sync.warehouses.bigquery.platform import BigQuery
from catalog_sync.warehouses.mysql import MySql
from catalog_sync.warehouses.postgres import Postgres

PLATFORMS: dict[str, Callable[[Json, Location], Platform]] = {
    "bigquery": BigQuery,
    "postgres": Postgres,
    "mysql": MySql,
}


def find_platform(source_type: str, config: Json, location: Location) -> Platform:
    if source_type not in PLATFORMS:
        raise ConfigError(
            "recipe", f"The source type `{source_type}` is not supported.", f"Use {listing(PLATFORMS)}.", location
        )
    return PLATFORMS[source_type](config, location)
