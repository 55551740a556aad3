"""What the rest of the tool needs from a catalog."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from catalog_sync.model.change import Json, Stored, Write
from catalog_sync.model.problem import ServiceError

SEARCH_LIMIT = 2000

Filter = tuple[str, Sequence[str]]  # a field of the search index, and the values that it may have


class Refused(ServiceError):
    """The catalog turned this request down. It may take a part of it."""


class Conflict(Refused):
    def __init__(self) -> None:
        fix = "Run again. If it persists, find what keeps writing to this table."
        super().__init__("catalog-conflict", "Somebody else changed the table between every read and write.", fix)


class UnknownField(Refused):
    def __init__(self, field: str, message: str) -> None:
        super().__init__("catalog-refused", message, f"Upgrade DataHub to a version that has `{field}`.")
        self.field = field


class Versioned(Protocol):
    """What `converge` needs."""

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        """Every URN is in the answer. Absent aspects are not."""

    def write(self, writes: Sequence[Write]) -> None:
        """Stores all or nothing, and raises `Conflict` if an aspect is no longer at the version read."""

    def require_versions(self) -> None:
        """Raises if writes could not be made conditional."""


class Store(Versioned, Protocol):
    def search(self, kind: str, query: str = "*", where: Filter | None = None) -> list[str]:
        """URNs of one entity type, perhaps more than match, and lagging behind writes.

        Unless `where` narrows it, it may stop at `SEARCH_LIMIT`.
        """

    def downstream(self, urn: str) -> list[str]:
        """List the tables, jobs, charts and dashboards that are one step downstream. It lags behind writes."""

    def assertions(self, urn: str) -> dict[str, Json | None]:
        """Return a table's assertions, each with its latest run. It lags behind writes."""

    def operations(self, urn: str) -> list[Json]:
        """List a table's latest changes, newest first."""

    def latest(self, urn: str, aspect: str) -> Json | None:
        """The newest event of a time series. It lags behind writes."""

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        """Adds an event to each URN's time series, which replaces nothing."""


def entity_type(urn: str) -> str:
    return urn.split(":")[2]
