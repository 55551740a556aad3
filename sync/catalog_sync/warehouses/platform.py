"""What the stages need from a platform."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from catalog_sync.catalog.store import Versioned
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Problem
from catalog_sync.model.report import Scope
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Found, Missing, Records

Answer = Found | Missing | Problem


@dataclass
class Extraction:
    tables: dict[str, Records | Problem] = field(default_factory=dict)  # by URN, one for each table asked for
    warnings: list[Problem] = field(default_factory=list)


class Warehouse(Protocol):
    @property
    def comments(self) -> Versioned:
        """Its own descriptions. Only for a platform with `comment_limits`."""

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        """Ask the warehouse itself, not DataHub's source. Its answer is the judge of what exists."""

    def extract(self, tables: Sequence[Found], advance: Callable[[], None]) -> Extraction:
        """Run DataHub's source for these tables, and keep its records."""

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        """The one row of a query. Raises `SyncError` if it is refused, as for reading over `max_bytes`."""


class Platform(Protocol):
    """Built from a source's settings, in which an unset `${VAR}` may remain. Only `connect` leaves the machine."""

    id: str  # DataHub's name for it
    dialect: str  # sqlglot's
    instance: str  # tells servers with the same names apart
    comment_limits: tuple[int, int] | None  # of a table and a column, if it has `persist_docs`
    env: str
    projects: list[str]
    naming_settings: Json  # those that decide URNs

    def scope(self, project: str) -> Scope:
        """How reports name a project of it."""

    def name(self, table: Table) -> TableName:
        """Raises `SyncError` for a table that this recipe cannot ingest."""

    def urn(self, name: TableName) -> str: ...

    def home(self, name: TableName) -> TableName:
        """Where the SQL that builds this table finds one whose name is incomplete."""

    def name_of(self, urn: str) -> TableName | None:
        """None unless this recipe gives a table that URN."""

    def spellings(self, name: TableName) -> set[str]:
        """The URNs that other settings of URN casing would give the table."""

    def narrow(self, config: Json, names: Sequence[TableName]) -> Json:
        """`config` for these tables alone, with everything harmful or costly switched off."""

    def connect(self, config: Json) -> Warehouse: ...
