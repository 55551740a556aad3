"""Defines the relational platforms, and finds the platform for a recipe's source type."""

from math import ceil
from typing import Any, ClassVar

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, listing
from catalog_sync.model.warehouse import Platform
from catalog_sync.warehouses.bigquery.platform import BigQuery
from catalog_sync.warehouses.relational.platform import Relational


class Postgres(Relational):
    """In PostgreSQL, `project_id` is the database, and `dataset_id` is the schema."""

    id = dialect = "postgres"
    default_schema = "public"
    session = ("SET TRANSACTION READ ONLY", "SET LOCAL TIME ZONE 'UTC'")
    grant = "The user needs CONNECT on the database, and for data tests, USAGE on the schema and SELECT on the table."
    forced: ClassVar[Json] = {"include_query_lineage": False}

    def time_limit(self, seconds: float, server: Any) -> str:
        return f"SET LOCAL statement_timeout = {ceil(seconds * 1000)}"


class MySql(Relational):
    """In MySQL and MariaDB, `dataset_id` is the database."""

    id = dialect = "mysql"
    default_schema = None
    session = ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
    grant = "The user needs SELECT on the table, and for a view, SHOW VIEW."

    def time_limit(self, seconds: float, server: Any) -> str:
        if server.is_mariadb:
            return f"SET max_statement_time = {seconds}"
        return f"SET max_execution_time = {ceil(seconds * 1000)}"


def find_platform(source_type: str, config: Json, location: Location) -> Platform:
    platforms: dict[str, type[BigQuery | Relational]] = {"bigquery": BigQuery, "postgres": Postgres, "mysql": MySql}
    if source_type not in platforms:
        message = f"The source type `{source_type}` is not supported."
        raise ConfigError("recipe", message, f"Use {listing(platforms)}.", location)
    return platforms[source_type](config, location)
