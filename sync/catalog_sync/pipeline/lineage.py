"""Gathers what each table's lineage should be: its sidecar's `upstream`, and what its SQL reads."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from catalog_sync.catalog.protocol import Catalog, HasLimits
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.lineage import Lineage
from catalog_sync.git.commands import Git
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, table_id
from catalog_sync.model.kinds import UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Problem
from catalog_sync.model.state import Author, Slot, TableState
from catalog_sync.model.table import Member, Table, TableName, Target, column_key
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.wishes import Wishes
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.reading import peek_content
from catalog_sync.sql.value import Value, shape
from catalog_sync.yamlio.text import decode

_CHECK = "The edge is kept all the same. Check the name, with its platform instance if it has one."
_LATER = "Check the name. The first run after the catalog has that table draws the edge."


class Lineages:
    def __init__(
        self,
        graph: Graph,
        catalog: Catalog,
        wishes: Wishes,
        items: dict[str, Item],
        base: str | None,
    ) -> None:
        self._project, self._graph, self._catalog = graph.inventory.project, graph, catalog
        self._wishes, self._base = wishes, base
        self._models: dict[str, ModelTable] = {}  # of the tables whose SQL gives lineage
        for urn, item in items.items():
            if (model := self._model(item)).directory.lineage and model.sql_path:
                self._models[urn] = ModelTable(model, item.target.name, urn)
        declaring = (
            urn
            for urn, item in items.items()
            if urn in self._models or item.table.upstream is not None or self._model(item).directory.withdraws
        )
        self.items = {urn: items[urn] for urn in declaring}
        self._group: list[str] = []
        self._columns: dict[str, dict[str, str]] = {}  # the names by column key, of each table that could be read
        self._absent: dict[str, str] = {}  # each with its name for people
        self._needs_both_ends = isinstance(catalog, HasLimits)

    def of(self, state: TableState) -> tuple[Lineage | None, list[Problem]]:
        if not (state.is_live and (item := self.items.get(state.urn))):
            return None, []
        if state.urn not in self._group:
            self._read_inputs(state.urn)
        declared = self._declared(item.target, item.table)
        is_silent = item.table.upstream is None and not self._model(item).directory.withdraws
        lineage = Lineage(None if is_silent else frozenset(declared))
        with suppress(NotUnderstood):  # `validate` says why
            lineage = self._with_sql(lineage, state) if state.urn in self._models else lineage
        item.upstreams = frozenset(lineage.upstreams)
        unmarked = {one.value for one in state.values.get(Slot(UPSTREAM.key), ()) if one.author is Author.UNMARKED}
        if unmarked - lineage.upstreams:
            # A view whose SQL is not understood may read any of them.
            in_view = state.view_sql and (self._graph.inputs_of_text(self._model(item), state.view_sql) or unmarked)
            lineage = replace(lineage, at_base=self._at_base(item, lineage), in_view=frozenset(in_view))
        places, fix = {urn: one.location for urn, one in declared.items()}, _CHECK
        if self._needs_both_ends:
            places, fix = dict.fromkeys(sorted(lineage.upstreams), item.table.location) | places, _LATER
            own, read = (one and one.difference(self._absent) for one in (lineage.declared, lineage.inputs))
            lineage = replace(lineage, declared=own, inputs=read)
        absent = ((f"The catalog has no {self._absent[urn]}.", places[urn]) for urn in places if urn in self._absent)
        return lineage, [Problem("unknown-upstream", message, fix, place, "warning") for message, place in absent]

    def _model(self, item: Item) -> Model:
        target = item.target
        return Model(target.sql_path, target.yml_path, self._project.config.directory_of_model(target.yml_path))

    def inputs(self, urn: str) -> set[str]:
        """List the tables that a table's lineage names, in its sidecar or its SQL."""
        named = set(self._declared(item.target, item.table)) if (item := self.items.get(urn)) else set()
        with suppress(NotUnderstood):
            if entry := self._models.get(urn):
                named |= {urn, *(self._graph.urn(entry.model, one) for one in self._graph.inputs_of(entry))}
        return named

    def _read_inputs(self, first: str) -> None:
        """Read the schemas of the inputs for a group of tables at a time, since tables are decided in order."""
        urns = list(self.items)
        self._group = urns[(start := urns.index(first)) : start + self._catalog.store.group]
        named = {one for urn in self._group for one in self.inputs(urn)}
        self._columns, self._absent = {}, {}
        for state in (state for state, failure in read_tables(self._catalog, sorted(named)) if not failure):
            self._columns[state.urn] = {column_key(one.name): one.name for one in state.columns.values()}
            if not (state.is_live if self._needs_both_ends else state.is_known):
                self._absent[state.urn] = state.label

    def _declared(self, target: Target, table: Table) -> dict[str, Member]:
        def urn(typed: str) -> str:
            platform, colon, name = typed.partition(":")
            if colon and platform != "urn" and "." not in platform:
                return table_id(platform, name.strip(), id_parts(target.urn)[2])
            return self._wishes.table_id(table, typed)

        return {urn(member.value): member for member in table.upstream or ()}

    def _with_sql(self, lineage: Lineage, state: TableState) -> Lineage:
        entry = self._models[state.urn]
        urn_of = cache(lambda name: self._graph.urn(entry.model, name))

        def stored_shape(name: TableName) -> Value | None:
            return shape(columns.values()) if (columns := self._columns.get(urn_of(name))) else None

        def sources(column: str) -> set[tuple[str, str]]:
            origins = ((urn_of(one.table), one.column) for one in (output.row.at(column) or Value()).origins)
            named = ((urn, self._columns.get(urn, {}).get(key)) for urn, key in origins if urn != state.urn)
            return {(urn, name) for urn, name in named if name}

        output = self._graph.output(entry, cache(stored_shape))
        lineage = replace(lineage, inputs=(inputs := frozenset(map(urn_of, output.inputs)) - {state.urn}))
        if not inputs <= self._columns.keys():
            return lineage
        return replace(lineage, sources={one.name: sources(one.name) for one in state.columns.values()})

    def _at_base(self, item: Item, now: Lineage) -> frozenset[str]:
        """List the upstreams that Git asked for at the base. None count if today's SQL is not understood."""
        target, entry = item.target, self._models.get(item.target.urn)
        if not self._base or target.reason == "catch-up" or (entry and now.inputs is None):
            return frozenset()
        sidecar, sql = (f"{self._base}:./{path}" for path in (target.yml_path, target.sql_path))
        contents = Git(self._project.root).read_blobs([sidecar, sql])
        old = peek_content(target.yml_path, contents[sidecar]) if now.declared is not None else None
        urns = set(self._declared(target, replace(item.table, upstream=old.upstream))) if old else set()
        if entry and target.sql_changed:
            urns |= self._graph.inputs_of_text(entry.model, decode("", contents[sql], "replace"))
        return frozenset(urns)
