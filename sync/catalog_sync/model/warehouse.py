"""What a warehouse says about its tables."""

from dataclasses import dataclass, field
from typing import Literal

from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName

# The warehouse's own descriptions, as if they were an aspect: `description`, and `columns` by dotted name.
# A materialized view also has `columns_are_read_only`.
COMMENTS = "warehouseComments"


@dataclass(frozen=True)
class Field:
    name: str  # dotted
    comment: str = ""
    kind: Literal["number", "boolean", "other"] = "other"
    is_repeated: bool = False  # an array, or inside one
    type_name: str = ""  # as the warehouse spells it
    unsupported_tests: tuple[str, ...] = ()  # the kinds of data test that its type rules out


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


@dataclass(frozen=True)
class Missing:
    """The warehouse confirmed that the table is not there."""

    nearest: str | None


@dataclass(frozen=True)
class Records:
    """What a targeted ingestion saw of one table."""

    aspects: dict[str, Json]
    keys_read: bool = False
    containers: dict[str, dict[str, Json]] = field(default_factory=dict)  # outermost last
