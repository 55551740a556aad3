"""What a warehouse says about its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from catalog_sync.model.change import Json, Store
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import Scope
from catalog_sync.model.table import Table, TableName

# The warehouse's own descriptions, as a document: `description`, and `columns` by dotted name.
# A materialized view also has `columns_are_read_only`. An external table or a snapshot has `may_refuse_columns`, and
# has both once it has refused.
COMMENTS = "warehouseComments"


@dataclass(frozen=True)
class Field:
    name: str  # dotted
    comment: str = ""
    kind: Literal["number", "boolean", "other"] = "other"
    is_repeated: bool = False  # an array, or inside one
    type_name: str = ""  # as the warehouse spells it
    unsupported_tests: tuple[str, ...] = ()  # the kinds of data test that its type rules out
    is_array: bool = False  # itself


@dataclass(frozen=True)
class Found:
    name: TableName  # as the warehouse spells it; for a sharded table, its newest shard
    kind: str
    fields: tuple[Field, ...]
    comment: str = ""
    partitioned_by: tuple[str, ...] = ()
    clustered_by: tuple[str, ...] = ()
    resource: Json = field(default_factory=dict)  # the warehouse's whole answer
    shards: tuple[str, ...] = ()  # the table names, if it is sharded by date
    pseudo_columns: tuple[Field, ...] = ()  # a query can read them, but no schema lists them
    requires_partition_filter: bool = False
    needs_queries: bool = False  # `resource` is not enough to ingest it, whatever `schemas_from` says
    type_name: str = ""  # as the warehouse spells it, such as MATERIALIZED_VIEW


@dataclass(frozen=True)
class Missing:
    """The warehouse confirmed that the table is not there."""

    nearest: str | None


Answer = Found | Missing | Problem


class Warehouse(Protocol):
    config: Json  # the recipe's settings for it, filled in

    @property
    def platform(self) -> "Platform": ...

    @property
    def comments(self) -> Store:
        """The warehouse's own descriptions. Only a platform with `comment_limits` has them."""

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        """Ask the warehouse about each table. Its answer decides what exists."""

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        """Return the one row of a query. Raise `SyncError` if it is refused, as for reading over `max_bytes`."""


class Platform(Protocol):
    """A kind of warehouse with a recipe's settings, which may hold an unset `${VAR}`. It opens nothing itself."""

    id: str  # the recipe's source type
    dialect: str  # sqlglot's
    instance: str  # tells servers with the same names apart
    joins_shards: bool  # whether tables that differ only in a date are one table
    comment_limits: tuple[int, int] | None  # of a table and a column, if it has `persist_docs`
    env: str
    projects: list[str]
    naming_settings: Json  # those that decide ids
    template: str  # the file that the settings are from
    # Whether DataHub's SDK does, because of a variable or the server's setting. The first call may ask the server.
    lowers_every_urn: Callable[[], bool]

    def scope(self, project: str) -> Scope:
        """Name a project for reports."""

    def name(self, table: Table) -> TableName:
        """Complete a table's name, or raise `SyncError` if this recipe cannot ingest it."""

    def urn(self, name: TableName) -> str: ...

    def dataset(self, table: Table) -> tuple[TableName, str]:
        """Give the whole name and the id of a dataset, or raise `SyncError` if this recipe cannot ingest it."""

    def home(self, name: TableName) -> TableName:
        """Give the project and dataset in which this table's SQL looks for a table with an incomplete name."""

    def name_of(self, urn: str) -> TableName | None:
        """Give the name of the table with this id, or None if this recipe gives no table that id."""

    def spellings(self, name: TableName) -> set[str]:
        """List the ids that the table would have with and without `convert_urns_to_lowercase`."""

    def narrow(self, config: Json, names: Sequence[TableName]) -> Json:
        """Restrict `config` to these tables, and switch off everything harmful or costly."""

    def reads_whole_datasets(self, schemas_from: str) -> bool:
        """Tell whether ingesting some tables of a dataset costs the warehouse as much as ingesting all of them."""

    def connect(self, config: Json, parse: Callable[[Json], Any], schemas_from: str) -> Warehouse:
        """Open the warehouse. `parse` checks a recipe's settings, and returns an object that can sign in with them."""


def urn_of(platform: Platform, table: Table) -> str:
    return platform.dataset(table)[1] if table.is_dataset else platform.urn(platform.name(table))
