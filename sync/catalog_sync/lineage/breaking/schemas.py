"""Gives the columns and types of the tables that a model reads: from SQL, the catalog, or a sidecar's `type`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.lineage.doubts.formulas import sidecar_of
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.checks import type_names
from catalog_sync.sql.checks.types import ColumnTypes
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.value import Origin, Value, shape

_MAX_DEPTH = 10  # models behind a model whose types are worked out; each costs stack
_PLAIN_REQUESTS = 2  # most changes need no more, so only later ones read ahead
_AHEAD = 80  # schemas that are added to a request
# Takes a recipe's template. It gives None when there is no catalog to ask.
FindCatalog = Callable[[str], Catalog | None]


class StoredSchemas:
    """The catalog's schemas, each read once. One that cannot be read counts as unknown."""

    def __init__(self, find_catalog: FindCatalog, likely_next: Callable[[str], Iterable[str]]) -> None:
        """`likely_next` takes a recipe's template, and gives the ids that may be asked for later."""
        self._find_catalog = find_catalog
        self._likely_next = cache(lambda template: iter(likely_next(template)))
        self._requests = 0
        self._types: dict[str, dict[str, str]] = {}  # by the table's id, and then by the column's name

    def read(self, template: str, urns: Iterable[str]) -> None:
        unread = sorted(set(urns) - self._types.keys())
        self._types |= {urn: {} for urn in unread}
        with suppress(SyncError):  # the walk says that the catalog is out of reach
            if unread and (catalog := self._find_catalog(template)):
                for state, _ in read_tables(catalog, dict.fromkeys([*unread, *self._ahead(template)])):
                    self._types[state.urn] = {column.name: column.type for column in state.columns.values()}

    def _ahead(self, template: str) -> Iterable[str]:
        self._requests += 1
        if self._requests <= _PLAIN_REQUESTS:
            return ()
        return islice((urn for urn in self._likely_next(template) if urn not in self._types), _AHEAD)

    def of(self, template: str, urn: str) -> dict[str, str]:
        self.read(template, [urn])
        return self._types[urn]


class Schemas:
    """What is known of the tables of one commit."""

    def __init__(self, graph: Graph, stored: StoredSchemas) -> None:
        self._graph, self._stored = graph, stored
        self._depth = 0
        self._declared: dict[str, dict[str, str]] = {}
        self._column_types: dict[str, ColumnTypes] = {}

    def shapes(self, reader: Model) -> Shapes:
        """Give the columns of a model's inputs. The catalog is asked, once for all, where SQL does not name them."""
        graph = self._graph

        @cache
        def shape_of(name: TableName) -> Value | None:
            known = graph.shape(reader, name)
            if known and known.is_fully_named:
                return known
            with suppress(NotUnderstood):
                self._stored.read(reader.template, graph.inputs(reader))
            columns = self._stored.of(reader.template, graph.urn(reader, name))
            return shape(columns) if columns else known

        return shape_of

    def types(self, reader: Model) -> ColumnTypes:
        if reader.path not in self._column_types:
            types = ColumnTypes(self._graph.script(reader), self.shapes(reader), partial(self.input_type, reader))
            self._column_types[reader.path] = types
        return self._column_types[reader.path]

    def input_type(self, reader: Model, origin: Origin) -> str | None:
        urn = self._graph.urn(reader, origin.table)
        return self._stored_type(reader, urn, origin.column) or self.type_in_sql(reader, origin)

    def type_in_sql(self, reader: Model, origin: Origin) -> str | None:
        """Give an input's type without asking the catalog for it, which has the one from before the change."""
        builder = self._graph.builder(self._graph.urn(reader, origin.table), origin.table)
        return self._built_type(builder, origin.column) if builder else None

    def known_type(self, entry: ModelTable, key: str) -> str | None:
        """Give the type that the catalog or the sidecar has for a model's own column."""
        return self._stored_type(entry.model, entry.urn, key) or self._declared_type(entry, key)

    def _stored_type(self, reader: Model, urn: str, key: str) -> str | None:
        stored = (kind for name, kind in self._stored.of(reader.template, urn).items() if column_key(name) == key)
        return self._parsed(reader, next(stored, ""))

    def _declared_type(self, entry: ModelTable, key: str) -> str | None:
        return self._parsed(entry.model, self._declared_types(entry.model).get(key, ""))

    def _parsed(self, model: Model, text: str) -> str | None:
        dialect = self._graph.inventory.project.platform(model.template).dialect
        return type_names.parsed(text, dialect) if text else None

    def _built_type(self, entry: ModelTable, key: str) -> str | None:
        name = None
        if entry.model.sql_path and self._depth < _MAX_DEPTH:
            self._depth += 1
            try:
                with suppress(NotUnderstood):
                    types = self.types(entry.model)
                    name = types.of(self._graph.output_name(types.analysis, entry), key)
            finally:
                self._depth -= 1
        return name if name and type_names.is_known(name) else self._declared_type(entry, key)

    def _declared_types(self, model: Model) -> dict[str, str]:
        if model.path not in self._declared:
            sidecar = sidecar_of(self._graph, model)
            columns = sidecar.columns if sidecar else ()
            self._declared[model.path] = {
                column_key(column.name): column.type.value for column in columns if column.type
            }
        return self._declared[model.path]
