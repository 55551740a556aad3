"""Compares a model's formulas with those of an earlier version, knowing what its sidecars say was renamed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.problem import Rewrite, SyncError
from catalog_sync.model.table import Table, TableName, column_key, with_structs
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Origin

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script
    from catalog_sync.sql.results import Analysis


def sidecar_of(graph: Graph, model: Model) -> Table | None:
    """Read a sidecar as far as it can be read. Its problems are reported when it is selected."""
    with suppress(SyncError):
        return graph.inventory.project.sidecar(model.path)[0] if model.is_described else None
    return None


def earlier_key(table: Table | None, key: str) -> str:
    """Give the key that a column had before its `renamed_from`, or that of a struct around it."""
    renamed = {column_key(column.name): column.renamed_from for column in table.columns} if table else {}
    for struct in reversed(with_structs(key)):
        if old_name := renamed.get(struct):
            return column_key(old_name.value) + key.removeprefix(struct)
    return key


class ChangedModel:
    """Today's model beside an earlier version of its SQL. It raises `NotUnderstood` if either is not understood."""

    def __init__(
        self, graph: Graph, entry: ModelTable, earlier: Script, renamed: Mapping[TableName, TableName] | None = None
    ) -> None:
        """`renamed` has today's name for each table that dbt or Dataform built under another one."""
        from catalog_sync.sql.formulas.comparison import FormulaChanges, Version  # sqlglot takes long to import

        self._graph, self.entry, self._renamed = graph, entry, renamed or {}
        self.sidecar = sidecar_of(graph, entry.model)
        old = Version(earlier, self._earlier_output)
        new = Version(graph.script(entry.model), lambda analysis: graph.output_name(analysis, entry))
        self._formulas = FormulaChanges(old, new, self._todays_name)
        self.rewrites: Callable[[str], tuple[Rewrite, ...]] = cache(self._find_rewrites)

    def _earlier_output(self, analysis: Analysis) -> TableName | None:
        if len(analysis.outputs) == 1 and not analysis.has_rival_queries:  # the table may have had another name
            return next(iter(analysis.outputs))
        return self._graph.output_name(analysis, self.entry)

    def _find_rewrites(self, key: str) -> tuple[Rewrite, ...]:
        """Say how a column's formula has changed, or that of the rows if `key` is empty."""
        if not key:
            return tuple(self._formulas.of_rows())
        old_key = earlier_key(self.sidecar, key) if self._renames_columns else key
        return tuple(self._formulas.of_column(key, "" if old_key == key else old_key))

    @cached_property
    def _renames_columns(self) -> bool:
        return bool(self.sidecar and any(column.renamed_from for column in self.sidecar.columns))

    def _todays_name(self, origin: Origin) -> Origin:
        """Give the name that an input, or its column, has today."""
        origin = Origin(self._renamed.get(origin.table, origin.table), origin.column, origin.lost_in)
        urn = self._graph.urn(self.entry.model, origin.table)
        if urn not in self._inputs:
            return origin
        name, sidecar = self._inputs[urn]
        for column in sidecar.columns:
            if column.renamed_from and column_key(column.renamed_from.value) in with_structs(origin.column):
                return Origin(name, column_key(column.name) + origin.column[len(column.renamed_from.value) :])
        return Origin(name, origin.column)

    @cached_property
    def _inputs(self) -> dict[str, tuple[TableName, Table]]:
        """Today's inputs that have a sidecar, by their ids and by those that their `renamed_from` gives."""
        graph, model = self._graph, self.entry.model
        inputs = {}
        for name in sorted(graph.summary_alone(model).tables_read):
            for described in graph.inventory.describing(graph.urn(model, name)):
                if sidecar := sidecar_of(graph, described.model):
                    inputs[described.urn] = name, sidecar
                    if sidecar.renamed_from:
                        inputs[graph.urn(model, described.name.resolve(sidecar.renamed_from.value))] = name, sidecar
        return inputs


def is_left_to_fields(key: str, described: Iterable[str], rewrites: Callable[[str], Iterable[Rewrite]]) -> bool:
    """Tell whether a struct has changed only in fields that have descriptions of their own."""
    in_fields: set[Rewrite] = set()
    for other in described:
        if other.startswith(f"{key}."):
            in_fields.update(rewrites(other))
    return bool(in_fields) and in_fields.issuperset(rewrites(key))
