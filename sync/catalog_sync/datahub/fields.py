"""Resolves the names that people type to the paths that DataHub stores."""

import re
from collections import defaultdict
from functools import lru_cache

from catalog_sync.catalog.draft import value
from catalog_sync.model.change import Aspects, Json
from catalog_sync.model.table import Column, Table, column_key

_ANNOTATION = re.compile(r"\[(?:version|type|key)=[^\]]*\]\.")


def field_name(path: str) -> str:
    """`[version=2.0].[type=struct].[type=struct].Addr.[type=string].city` is `Addr.city`."""
    return _ANNOTATION.sub("", path)


@lru_cache(maxsize=2**15)
def field_key(path: str) -> str:
    return column_key(field_name(path))


class Schema:
    def __init__(self, schema_metadata: Json) -> None:
        self.by_path: dict[str, Json] = {field["fieldPath"]: field for field in schema_metadata.get("fields", [])}
        self._by_key: defaultdict[str, list[Json]] = defaultdict(list)
        for path, field in self.by_path.items():
            self._by_key[field_key(path)].append(field)

    def matches(self, name: str) -> list[Json]:
        return self._by_key.get(column_key(name), [])

    def resolve(self, name: str) -> Json | None:
        """The one field with this name. Case decides only between several."""
        fields = self.matches(name)
        if len(fields) > 1:
            fields = [field for field in fields if field_name(field["fieldPath"]) == name]
        return fields[0] if len(fields) == 1 else None


def is_live(stored: Aspects) -> bool:
    """Whether readers can find the table. A write to any other URN would make a ghost, or stay unseen."""
    return "schemaMetadata" in stored and not value(stored, "status").get("removed")


def unknown_columns(table: Table, stored: Aspects) -> list[Column]:
    schema = Schema(value(stored, "schemaMetadata"))
    return [column for column in table.columns if not schema.matches(column.name)]


def resolves(table: Table, stored: Aspects) -> bool:
    return is_live(stored) and not unknown_columns(table, stored)
