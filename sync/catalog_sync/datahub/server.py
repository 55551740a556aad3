"""What a DataHub server and DataHub Lite both offer, apart from being a store."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from catalog_sync.model.change import Json, Refused, Stored
from catalog_sync.model.ids import entity_type

SEARCH_LIMIT = 2000

Filter = tuple[str, Sequence[str]]  # a field of the search index, and the values that it may have
Record = Callable[[str, Mapping[str, Json]], None]  # adds an event to one time series of each URN


def proposal(urn: str, name: str, aspect: Json) -> Json:
    return {
        "entityType": entity_type(urn),
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": name,
        "aspect": aspect,
    }


class UnknownField(Refused):
    def __init__(self, field: str, message: str) -> None:
        super().__init__("catalog-refused", message, f"Upgrade DataHub to a version that has `{field}`.")
        self.field = field


class Index(Protocol):
    """The queries that only read. All of them lag behind writes, and none sees a plan's."""

    def search(self, kind: str, query: str = "*", where: Filter | None = None) -> list[str]:
        """List URNs of one entity type, perhaps more than match. Without `where`, this stops at `SEARCH_LIMIT`."""

    def downstream(self, urn: str, likely_next: Iterable[str] = ()) -> dict[str, list[str]]:
        """List the tables, jobs, charts and dashboards one step downstream of `urn`, and perhaps of the others."""

    def assertions(self, urn: str) -> dict[str, Json | None]:
        """Return a table's assertions, each with its latest run."""

    def operations(self, urn: str) -> list[Json]:
        """List a table's latest changes, newest first."""

    def hides_operations(self, urn: str) -> bool:
        """Tell whether `operations` is empty because the token may not view them."""

    def user(self) -> str:
        """Name the user that the token belongs to."""

    def privileges(self, urn: str) -> list[str]:
        """List what the policies let that user do with a table, and on the platform."""

    def at_version(self, urn: str, aspect: str, version: int) -> Stored | None:
        """Return an earlier version of an aspect, unless it is no longer kept."""

    def latest(self, urn: str, aspect: str) -> Json | None:
        """Return the newest event of a time series."""
