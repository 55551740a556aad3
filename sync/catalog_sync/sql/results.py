"""What is known of a SQL file once it has been analysed. Unlike the analysis itself, this needs no sqlglot."""

from collections.abc import Mapping
from dataclasses import dataclass

from catalog_sync.model.table import TableName
from catalog_sync.sql.value import Origin, Value

MAX_SQL_CHARACTERS = 1024 * 1024  # BigQuery's own limit. Parsing takes hundreds of bytes for each


@dataclass(frozen=True)
class Output:
    row: Value
    inputs: frozenset[TableName]


@dataclass(frozen=True)
class Analysis:
    outputs: Mapping[TableName | None, Output]  # None is the result of the file's bare query
    reads: frozenset[Origin]
    unfollowed: frozenset[Origin]  # what is used by position, or in any other way that cannot be followed
    has_rival_queries: bool  # the file has bare queries with different columns, and any could be the model
    escaped: frozenset[Origin] = frozenset()  # what goes somewhere that is no table, each with that place
