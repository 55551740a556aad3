"""What a model's template can know. These values are sent to the process that renders it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Relation:
    database: str
    schema: str
    identifier: str
    quote: str = "`"
    quoted: tuple[bool, ...] = (True, True, True)
    shown: tuple[bool, ...] = (True, True, True)

    project = property(lambda self: self.database)
    dataset = property(lambda self: self.schema)
    name = table = property(lambda self: self.identifier)
    is_cte = property(lambda self: self.identifier.startswith("__dbt__cte__"))

    def include(self, database: bool = True, schema: bool = True, identifier: bool = True) -> "Relation":
        return replace(self, shown=(database, schema, identifier))

    def __str__(self) -> str:
        parts = zip((self.database, self.schema, self.identifier), self.quoted, self.shown, strict=True)
        shown = [(part, is_quoted) for part, is_quoted, is_shown in parts if is_shown and part not in ("", None)]
        return ".".join(f"{self.quote}{part}{self.quote}" if is_quoted else f"{part}" for part, is_quoted in shown)

    render = __str__


@dataclass(frozen=True)
class ProjectContext:
    name: str
    adapter: str
    quote: str
    settings: Mapping[str, Any]  # the directory's `sql`
    target: Mapping[str, Any]
    macros: Mapping[str, tuple[str, ...]]  # their names, by package
    search_orders: Mapping[str, list[str]]  # for `adapter.dispatch`, by namespace


@dataclass(frozen=True)
class ModelContext:
    code: str
    this: Relation
    facts: Mapping[str, Any]  # what a template sees as `model`
    variables: Mapping[str, Any]
