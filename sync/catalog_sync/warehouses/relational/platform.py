"""Names the tables of each relational database, and narrows its recipe, without connecting."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil
from typing import Any, ClassVar
from urllib.parse import unquote

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.ids import dataset_id, escaped, id_parts, table_id
from catalog_sync.model.problem import ConfigError, SyncError
from catalog_sync.model.results.report import Scope
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Warehouse
from catalog_sync.warehouses import recipe
from catalog_sync.yamlio.reader import Document

_NAMING = ("database", "sqlalchemy_uri", "env", "platform_instance", "convert_urns_to_lowercase")
_FORCED: Json = {
    **recipe.SWITCHED_OFF,
    "include_stored_procedures": False,
    # Without the other tables' schemas, the source would guess the case of a view's inputs.
    "include_view_lineage": False,
    "include_view_column_lineage": False,
}


def _database_in(address: str) -> str:
    if address.startswith("$"):  # a variable that is not set yet
        return address
    return unquote(re.sub(r"^\S*?://(.*@)?[^/]*/?|\?.*", "", address))


class Relational:
    """Works out, offline, which table a sidecar means and the recipe that ingests it. A subclass fills in the rest."""

    id: str
    dialect: str
    default_schema: ClassVar[str | None]  # None where a database holds tables directly, and so is the dataset
    session: tuple[str, ...]
    grant: str
    forced: ClassVar[Json] = {}
    comment_limits: tuple[int, int] | None = None
    joins_shards = False

    def __init__(self, config: Json, document: Document, lowers_every_urn: Callable[[], bool] = bool) -> None:
        recipe.check_settings(config, document)
        self.config = config
        self.template = document.path
        self.lowers_every_urn = lowers_every_urn
        self.env = recipe.env_of(config)
        self.instance = str(config.get("platform_instance") or "")
        self.naming_settings = {key: config[key] for key in _NAMING if key in config}
        self._database = str(config.get("database") or _database_in(str(config.get("sqlalchemy_uri") or "")))
        self.projects: list[str] = []
        if self.default_schema is None:
            self.projects = [""]
        elif self._database:
            self.projects = [self._database]

    def time_limit(self, seconds: float, server: Any) -> str:
        raise NotImplementedError

    def scope(self, project: str) -> Scope:
        return Scope(":".join(filter(None, (self.id, self._qualified(project)))), self.env)

    def _qualified(self, name: str) -> str:
        return ".".join(filter(None, (self.instance, name)))

    def name(self, table: Table) -> TableName:
        name = table.name
        if self.default_schema is None:
            name = replace(name, project="")  # a default for the whole repository may be another platform's
        elif not name.project:
            if not self._database:
                fix = f"Add `project_id` {table.own_block}, or `database` to the template."
                raise SyncError("missing-project", f"{self.template} names no database.", fix, table.location)
            name = replace(name, project=self._database)
        recipe.check_urn(self.urn(name), table.location)
        # Offline, a table cannot be told from a view. Ingestion checks again.
        as_table = self.excluding_setting(name, "table", self.config)
        as_view = self.excluding_setting(name, "view", self.config)
        if as_table and as_view:
            raise recipe.denied(self.template, name, as_table, table.location)
        return name

    def excluding_setting(self, name: TableName, kind: str, config: Json) -> str | None:
        database = name.project or name.dataset
        if "$" in self._database:
            return None  # checked again once the variable is set
        pattern = "view_pattern" if kind == "view" and config.get("view_pattern") else "table_pattern"
        admitted = {
            "database": self._database in ("", database),
            "database_pattern": bool(self._database) or recipe.allows(config.get("database_pattern"), [database]),
            "schema_pattern": recipe.allows(config.get("schema_pattern"), [name.dataset]),
        }
        if name.table:
            admitted |= {
                f"include_{kind}s": to_bool(config.get(f"include_{kind}s"), True),
                pattern: recipe.allows(config.get(pattern), [str(name)]),
            }
        return next((setting for setting, is_admitted in admitted.items() if not is_admitted), None)

    def urn(self, name: TableName, lower: bool | None = None) -> str:
        lowers = lower
        if lowers is None:
            lowers = recipe.lowers_urns(self.config) or (str(name) != str(name).lower() and self.lowers_every_urn())
        text = self._qualified(str(name).lower() if lowers else str(name))
        # The setting lowers the instance too. The SDK's own switch does not.
        if lowers and (lower or self.config.get("convert_urns_to_lowercase")):
            text = text.lower()
        return table_id(self.id, escaped(text), self.env)

    def dataset(self, table: Table) -> tuple[TableName, str]:
        name = self.name(table)
        names = {"database": name.project, "schema": name.dataset} if name.project else {"database": name.dataset}
        return name, dataset_id(self.id, self.instance or self.env, **names)

    def home(self, name: TableName) -> TableName:
        schema = self.default_schema
        return TableName(name.project, schema, "") if schema else TableName("", name.dataset, "")

    def name_of(self, urn: str) -> TableName | None:
        prefix = f"{self.instance}." if self.instance else ""
        text = unquote(id_parts(urn)[1])[len(prefix) :]
        parts = text.split(".", 2 if self.default_schema else 1)
        while len(parts) < 3:
            parts.insert(0, "")
        name = TableName(*parts)
        return name if name.dataset and self.urn(name) == urn else None

    def spellings(self, name: TableName) -> set[str]:
        return {self.urn(name, lower) for lower in (True, False)}

    def narrow(self, config: Json, names: Sequence[TableName]) -> Json:
        exact = [re.escape(str(name)) for name in names]
        patterns = {
            "database_pattern": recipe.allow_only(None, (re.escape(name.project or name.dataset) for name in names)),
            "table_pattern": recipe.allow_only(config.get("table_pattern"), exact),
            "view_pattern": recipe.allow_only(config.get("view_pattern") or config.get("table_pattern"), exact),
        }
        if self.default_schema:
            patterns["schema_pattern"] = recipe.allow_only(None, (re.escape(name.dataset) for name in names))
        kept = {key: value for key, value in config.items() if key not in ("domain", "schema_pattern")}
        return {**kept, **_FORCED, **self.forced, **patterns}

    def reads_whole_datasets(self, schemas_from: str) -> bool:
        return True

    def connect(self, config: Json, parse: Callable[[Json], Any], schemas_from: str) -> Warehouse:
        try:
            from catalog_sync.warehouses.relational.client import RelationalWarehouse

            return RelationalWarehouse(self, config, parse)
        except ImportError as error:
            install = f'Install catalog-sync again with its extra, as in `pip install ".[{self.id}]"`.'
            fix = f"{install} In the action, set `extras: {self.id}`."
            raise ConfigError("missing-extra", f"The `{self.id}` extra is not installed: {error}.", fix) from None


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
