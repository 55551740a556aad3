"""Where a recipe's tables go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from catalog_sync.catalog.comments import WarehouseComments
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.reads import Reads
from catalog_sync.model.change import Json
from catalog_sync.model.warehouse import Platform, Warehouse
from catalog_sync.pipeline.connections import Connections
from catalog_sync.pipeline.writes import Writes
from catalog_sync.project.project import Project


@dataclass(frozen=True)
class Destination:
    """One recipe's platform, catalog and warehouse. Each is opened when it is first used."""

    template: str
    _connections: Connections
    _writes: Writes | None

    @property
    def project(self) -> Project:
        return self._connections.project

    @property
    def platform(self) -> Platform:
        return self.project.platform(self.template)

    @property
    def named_platform(self) -> Platform:
        """Like `platform`, but raise if a variable that decides the tables' ids is not set."""
        return self.project.named_platform(self.template)

    @property
    def has_catalog(self) -> bool:
        """Tell whether a catalog is configured. It need not be reachable."""
        return self._connections.has_catalog(self.template)

    @property
    def real_catalog(self) -> Catalog:
        """The catalog without what a plan would write to it."""
        return self._connections.catalog(self.template)

    @property
    def catalog(self) -> Catalog:
        return self._writes.catalog(self.real_catalog) if self._writes else self.real_catalog

    @property
    def reads(self) -> Reads:
        """What a run has read of the catalog."""
        assert self._writes
        return self._writes.reads(self.real_catalog)

    def has_planned(self, urn: str) -> bool:
        """Tell whether `catalog` may show an entity otherwise than `real_catalog` does."""
        return bool(self._writes) and urn in self.reads.planned

    def catalog_if_configured(self) -> Catalog | None:
        """Open the catalog for a command that can do without one. Raise if a variable that the ids need is not set."""
        if not self.has_catalog:
            return None
        self.project.named_platform(self.template)
        return self.catalog

    def warehouse(self, settings: Json | None = None) -> Warehouse:
        """Open the warehouse. The first call may give settings to use in place of the template's."""
        return self._connections.warehouse(self.template, settings)

    def comments(self) -> WarehouseComments:
        """Return the warehouse's own descriptions, to be written in the same way as the catalog."""
        warehouse = self.warehouse()
        store = self._writes.store(warehouse.platform.id, warehouse.comments) if self._writes else warehouse.comments
        return WarehouseComments(store)

    def page_of(self, urn: str) -> str:
        """Give the address of a table's page in the catalog, or "" if it is not known."""
        return self._connections.page_of(self.template, urn)


class _HasTemplate(Protocol):
    @property
    def template(self) -> str: ...


_Thing = TypeVar("_Thing", bound=_HasTemplate)


@dataclass(frozen=True)
class Destinations:
    """The destination of each of a project's recipe templates."""

    connections: Connections
    writes: Writes | None = None

    def __getitem__(self, template: str) -> Destination:
        return Destination(template, self.connections, self.writes)

    def __iter__(self) -> Iterator[Destination]:
        return (self[template] for template in self.connections.project.templates)

    def group(self, things: Iterable[_Thing]) -> dict[Destination, list[_Thing]]:
        """Sort models or tables by their destination, in the order in which they come."""
        by_template: dict[str, list[_Thing]] = {}
        for thing in things:
            by_template.setdefault(thing.template, []).append(thing)
        return {self[template]: group for template, group in by_template.items()}
