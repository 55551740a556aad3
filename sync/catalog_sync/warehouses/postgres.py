"""PostgreSQL. `project_id` is the database, and `dataset_id` the schema."""

from math import ceil
from typing import Any, ClassVar

from catalog_sync.model.change import Json
from catalog_sync.warehouses.relational.platform import Relational


class Postgres(Relational):
    id = dialect = "postgres"
    default_schema = "public"
    session = ("SET TRANSACTION READ ONLY", "SET LOCAL TIME ZONE 'UTC'")
    grant = "The user needs CONNECT on the database, and for data tests, USAGE on the schema and SELECT on the table."
    forced: ClassVar[Json] = {"include_query_lineage": False}

    def time_limit(self, seconds: float, server: Any) -> str:
        return f"SET LOCAL statement_timeout = {ceil(seconds * 1000)}"
