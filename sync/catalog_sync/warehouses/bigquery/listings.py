"""Lists a project's datasets and a dataset's tables once in a run, and finds names in those lists by their URN."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import TypeVar

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from catalog_sync.model.table import TableName

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


@dataclass
class Listing:
    types: dict[TableName, str] = field(default_factory=dict)  # such as `VIEW`
    by_urn: dict[str, list[TableName]] = field(default_factory=dict)


class Listings:
    def __init__(self, client: bigquery.Client, urn: Callable[[TableName], str]) -> None:
        self._client = client
        self._urn = urn
        self.datasets = cache_across_threads(self._list_datasets)
        self._tables = cache_across_threads(self._list_tables)

    def tables(self, name: TableName) -> Listing:
        """List the dataset that this table is in."""
        return self._tables((name.project, name.dataset))

    def datasets_like(self, name: TableName) -> list[TableName]:
        """Put the table in each dataset where it would have its URN. A recipe that lowers URNs may find several."""
        spellings = self.datasets(name.project).get(name.dataset.lower(), [])
        names = (TableName(name.project, dataset, name.table) for dataset in spellings)
        return [candidate for candidate in names if self._urn(candidate) == self._urn(name)]

    def with_urn_of(self, name: TableName) -> dict[TableName, str]:
        """Give the type of each table that has this name's URN: itself, its shards, and those in another case."""
        urn = self._urn(name)
        listings = map(self.tables, self.datasets_like(name) or [name])
        types = {}
        for listing in listings:
            for table in listing.by_urn.get(urn, []):
                types[table] = listing.types[table]
        return types

    def _list_datasets(self, project: str) -> dict[str, list[str]]:
        """List a project's datasets, grouped by their names in lower case."""
        names: dict[str, list[str]] = {}
        for dataset in self._client.list_datasets(project):
            names.setdefault(dataset.dataset_id.lower(), []).append(dataset.dataset_id)
        return names

    def _list_tables(self, dataset: tuple[str, str]) -> Listing:
        listing = Listing()
        with suppress(NotFound):
            for table in self._client.list_tables(bigquery.DatasetReference(*dataset), page_size=1000):
                name = TableName(dataset[0], table.dataset_id, table.table_id)
                listing.types[name] = table.table_type
                listing.by_urn.setdefault(self._urn(name), []).append(name)
        return listing


def cache_across_threads(work: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
    """Cache a function, and let threads that ask for the same thing wait for one answer."""
    locks: defaultdict[_Key, Lock] = defaultdict(Lock)
    cached = cache(work)
    guard = Lock()

    def ask(key: _Key) -> _Value:
        with guard:
            lock = locks[key]
        with lock:
            return cached(key)

    return ask
