"""Field paths, under which DataHub stores columns."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache

from catalog_sync.model.change import Json
from catalog_sync.model.ids import escaped, unescaped
from catalog_sync.model.table import column_key

_ANNOTATION = re.compile(r"\[(?:version|type|key)=[^\]]*\]\.")


def field_name(path: str) -> str:
    """Take the annotations out of a path: `[version=2.0].[type=struct].Addr.[type=string].city` is `Addr.city`."""
    return _ANNOTATION.sub("", path) if "[" in path else path


@lru_cache(maxsize=2**15)
def field_key(path: str) -> str:
    return column_key(field_name(path))


class Schema:
    """The fields of a `schemaMetadata`, by path and by name."""

    def __init__(self, schema_metadata: Json) -> None:
        self.by_path: dict[str, Json] = {field["fieldPath"]: field for field in schema_metadata.get("fields", [])}

    @cached_property
    def _by_key(self) -> dict[str, list[Json]]:
        fields = defaultdict(list)
        for path, field in self.by_path.items():
            fields[field_key(path)].append(field)
        return fields

    def matches(self, name: str) -> list[Json]:
        return self._by_key.get(column_key(name), [])

    def resolve(self, name: str) -> Json | None:
        """Find the one field with this name. Case decides only between several."""
        fields = self.matches(name)
        if len(fields) > 1:
            fields = [field for field in fields if field_name(field["fieldPath"]) == name]
        return fields[0] if len(fields) == 1 else None


def field_urn(table: str, path: str) -> str:
    return f"urn:li:schemaField:({table},{escaped(path)})"


def field_parts(urn: str) -> tuple[str, str]:
    """Split a field's URN into its table's URN and its path."""
    table, _, path = urn.removeprefix("urn:li:schemaField:(").removesuffix(")").rpartition(",")
    return table, unescaped(path)
