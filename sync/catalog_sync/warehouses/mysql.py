"""MySQL and MariaDB. `dataset_id` is the database."""

from math import ceil
from typing import Any

from catalog_sync.warehouses.relational.platform import Relational


class MySql(Relational):
    id = dialect = "mysql"
    default_schema = None
    session = ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
    grant = "The user needs SELECT on the table, and for a view, SHOW VIEW."

    def time_limit(self, seconds: float, server: Any) -> str:
        if server.is_mariadb:
            return f"SET max_statement_time = {seconds}"
        return f"SET max_execution_time = {ceil(seconds * 1000)}"
