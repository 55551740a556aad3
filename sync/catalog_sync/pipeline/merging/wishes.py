"""Turns a sidecar into what Git wants, with the ids that the catalog has for the names in it."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from catalog_sync.catalog.protocol import HasLimits
from catalog_sync.catalog.tables import existing_entities
from catalog_sync.model.ids import entity_type
from catalog_sync.model.kinds import KINDS, Kind, Wish, kind_of, references_of, wishes_of
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Names, Reference
from catalog_sync.pipeline.destination import Destination


class Wishes:
    def __init__(self, destination: Destination) -> None:
        self._platform = destination.platform
        self._catalog = destination.catalog
        self._limits = self._catalog if isinstance(self._catalog, HasLimits) else None

    def of(self, table: Table, kinds: Collection[Kind] = KINDS.values()) -> list[Wish]:
        table = self.with_ids(table)
        names = self.names(reference for reference, _ in references_of(table, kinds))
        return wishes_of(table, names, kinds)

    def with_ids(self, table: Table) -> Table:
        """Complete the name of each table that the sidecar refers to, and leave out what the catalog cannot hold."""
        if self._limits:
            table = self._limits.storable(table)
        ids = {}
        for key, text in table.values.items():
            if kind_of(key).refers_to == "table":
                ids[key] = replace(text, value=self.table_id(table, text.value))
        return replace(table, values={**table.values, **ids}) if ids else table

    def table_id(self, table: Table, typed: str) -> str:
        """Give the id of a table that the sidecar of `table` refers to. An id or an empty text stays as it is."""
        if not typed or entity_type(typed):
            return typed
        name = self._platform.name(table).resolve(typed)
        return self._platform.urn(name)

    def names(self, references: Iterable[Reference]) -> Names:
        return existing_entities(self._catalog.look_up(references))
