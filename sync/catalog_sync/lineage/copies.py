"""Follows the columns that models pass on unchanged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import last_name
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value


class Copies:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._mentioning = cache(lambda table: graph.mentioning(table, graph.inventory.models))

    def sources(self, entry: ModelTable, column: str) -> list[tuple[str, str]]:
        """List the id of the table, and the key, of each column that a column is a copy of."""
        return self._sources_of(entry, self._graph.known_columns(entry).at(column))

    def _sources_of(self, entry: ModelTable, value: Value | None) -> list[tuple[str, str]]:
        origins = sorted(value.copied) if value else ()
        return [(self._graph.urn(entry.model, origin.table), origin.column) for origin in origins]

    def downstream(
        self, starts: Iterable[ModelTable], matters: Callable[[str, str], bool] = lambda urn, column: True
    ) -> dict[str, ModelTable]:
        """Find the other models that may hold a copy of a column of these tables, at any distance, by their ids.

        `matters` takes the id of one of these tables and a column's key, and tells whether to follow that column.
        """
        first = {entry.urn: entry for entry in starts}
        reached: dict[str, ModelTable] = {}
        waiting = deque(first)
        while waiting:
            urn = waiting.popleft()
            for reader in self._readers(urn):
                if reader.urn in reached or reader.urn == urn:
                    continue
                row = self._graph.known_columns(reader)
                copied = (source for _, value in row.walk() for source in self._sources_of(reader, value))
                follows = any(table == urn and (urn in reached or matters(urn, key)) for table, key in copied)
                if follows or not row.is_fully_named:
                    reached[reader.urn] = reader
                    waiting.append(reader.urn)
        return {urn: entry for urn, entry in reached.items() if urn not in first}

    def _readers(self, urn: str) -> Iterator[ModelTable]:
        for model in self._mentioning(last_name(urn)):
            with suppress(NotUnderstood):
                if urn in self._graph.inputs(model) and (entry := self._graph.entry(model)):
                    yield entry
