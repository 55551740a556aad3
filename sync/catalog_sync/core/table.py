"""The desired state of a table, and why a run is looking at it."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from catalog_sync.core.problem import Location

# named: by a path, or by giving no selector. changed: the sidecar itself. touched: only its SQL, place or template.
Reason = Literal["named", "changed", "touched", "catch-up"]


def column_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


@dataclass(frozen=True, order=True)
class TableName:
    project: str
    dataset: str
    table: str

    def __str__(self) -> str:
        return f"{self.project}.{self.dataset}.{self.table}"


@dataclass(frozen=True)
class Text:
    """A description. An empty one clears; where there is no `Text` at all, the catalog keeps what it has."""

    value: str
    location: Location


@dataclass(frozen=True)
class Column:
    name: str
    location: Location
    description: Text | None = None


@dataclass(frozen=True)
class Table:
    name: TableName  # the project is empty when it is left to the recipe
    location: Location
    external: bool = False
    description: Text | None = None
    columns: tuple[Column, ...] = ()

    def descriptions(self) -> dict[str, Text]:
        """Every description by column key. The table's own is under the empty key."""
        texts = {"": self.description} | {column_key(column.name): column.description for column in self.columns}
        return {key: text for key, text in texts.items() if text}


@dataclass(frozen=True)
class Target:
    """An entry of `targets.json`."""

    yml_path: str
    yml_sha256: str
    sql_path: str | None
    template: str
    project_id: str
    dataset_id: str
    table_name: str
    urn: str
    reason: Reason
    sql_changed: bool
    renamed_from: TableName | None = None
    removed_descriptions: tuple[str, ...] = ()  # keys of `Table.descriptions` that the change took out

    @property
    def name(self) -> TableName:
        return TableName(self.project_id, self.dataset_id, self.table_name)
