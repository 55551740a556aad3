"""Reads a schema's tables in pages, where a run wants enough of them for that to be cheaper than one at a time."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable

from catalog_sync.model.change import Json, Refused
from catalog_sync.openmetadata.api import Api
from catalog_sync.openmetadata.names import TABLES, join, split

_FEWEST_WANTED = 5  # for fewer, it is not worth asking for the schema's size
_LISTED_PER_REQUEST = 10  # listing this many tables is taken to cost as much as reading one
_PAGE = 100  # tables with all their columns and tags, which the server must gather within the time-out


class Listings:
    """Keeps each listing for the whole run, except for the tables that are known to have changed since."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._wanted: defaultdict[str, set[str]] = defaultdict(set)  # by schema
        self._sizes: dict[str, int] = {}
        self._tried: set[str] = set()  # schemas
        self._tables: dict[str, bytes] = {}  # compressed, since a catch-up keeps them all
        self._outdated: set[str] = set()

    def expect(self, full_names: Iterable[str]) -> None:
        for full_name in full_names:
            self._wanted[_schema_of(full_name)].add(full_name)

    def count_wanted(self) -> int:
        return sum(map(len, self._wanted.values()))

    def find(self, full_name: str, fields: str) -> Json | None:
        """Return a table as it was listed, or None if it has to be read by its name."""
        if full_name in self._outdated:
            return None
        schema = _schema_of(full_name)
        if schema not in self._tried:
            try:
                self._list_if_cheaper(schema, fields)
            except Refused:  # a page may be too large, or hold one table that the server cannot read
                self._tried.add(schema)
        packed = self._tables.get(full_name)
        return json.loads(zlib.decompress(packed)) if packed else None

    def forget(self, full_name: str) -> None:
        self._outdated.add(full_name)
        self._tables.pop(full_name, None)

    def _list_if_cheaper(self, schema: str, fields: str) -> None:
        wanted = len(self._wanted[schema])
        if wanted < _FEWEST_WANTED:
            return
        if schema not in self._sizes:
            self._sizes[schema] = self._api.count(TABLES, databaseSchema=schema)
        if not 0 < self._sizes[schema] <= wanted * _LISTED_PER_REQUEST:
            return
        self._tried.add(schema)
        for table in self._api.every(TABLES, _PAGE, databaseSchema=schema, fields=fields):
            self._tables[table["fullyQualifiedName"]] = zlib.compress(json.dumps(table).encode(), 1)


def _schema_of(table: str) -> str:
    return join(*split(table)[:-1])
