"""Follows sensitive tags from column to column, through the models' SQL."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value, shape

Path = tuple[str, ...]  # of columns with their tables, starting at the tagged one
Carried = dict[str, dict[str, Path]]  # by column and tag


@dataclass(frozen=True)
class Node:
    """A table, with the model that builds it and the ids of the tables that this model reads."""

    name: TableName
    builder: ModelTable | None
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Tagged:
    """The sensitive tags that a table's columns have, by column key."""

    tags: Mapping[str, set[str]] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # all of them, if the catalog has the table

    def covers(self, column: str, tag: str) -> bool:
        return any(tag in self.tags.get(key, ()) for key in _with_parents(column_key(column)))


def upstream_of(graph: Graph, entries: Iterable[ModelTable]) -> dict[str, Node]:
    """List these tables and all that they are made from, by id, each after its inputs. A circle is cut somewhere."""
    given = {entry.urn: entry for entry in entries}
    nodes: dict[str, Node] = {}
    begun: dict[str, Node] = {}
    waiting = [(urn, entry.name, False) for urn, entry in given.items()]
    while waiting:  # not by recursion, since a chain of models may be of any length
        urn, name, has_inputs_listed = waiting.pop()
        if has_inputs_listed:
            nodes[urn] = begun[urn]
        elif urn not in begun:
            entry, inputs = given.get(urn) or graph.builder(urn, name), {}
            if entry and entry.model.sql_path:
                with suppress(NotUnderstood):
                    inputs = {graph.urn(entry.model, one): one for one in sorted(graph.tables_read(entry.model))}
            begun[urn] = Node(entry.name if entry else name, entry, tuple(inputs))
            waiting += [(urn, name, True), *((key, one, False) for key, one in inputs.items())]
    return nodes


class TagFlow:
    def __init__(self, graph: Graph, nodes: Mapping[str, Node], tagged: Mapping[str, Tagged]) -> None:
        self._graph, self._nodes, self._tagged = graph, nodes, tagged
        self._rows: dict[str, Value] = {}
        self.arriving: dict[str, Carried] = {}  # what each table's SQL brings in, by the column's name
        self._leaving = {urn: self._own(urn) for urn in nodes}  # that and the table's own tags, by column key
        for urn, node in nodes.items():
            if node.builder and any(self._leaving[one] for one in node.inputs):
                with suppress(NotUnderstood):
                    self._follow(urn, node.builder)

    def _own(self, urn: str) -> Carried:
        name, tags = self._nodes[urn].name, self._tagged.get(urn, Tagged()).tags
        return {key: dict.fromkeys(sorted(tags[key]), (_label(name, key),)) for key in tags if tags[key]}

    def _follow(self, urn: str, entry: ModelTable) -> None:
        graph, model = self._graph, entry.model
        shapes = cache(lambda name: self._shape(entry, name))
        steps = [name for name in graph.analysis(model).outputs if name and graph.urn(model, name) != urn]
        steps = [name for name in steps if graph.urn(model, name) in self._nodes]
        # A script may write another table and then read it. What reaches that one is known only after a pass.
        for step in steps:
            row = graph.script(model).analyse(shapes, values_only=True).outputs[step].row
            self._arrive(graph.urn(model, step), entry, row)
            shapes.cache_clear()
        self._arrive(urn, entry, graph.output_in(graph.script(model).analyse(shapes, values_only=True), entry).row)

    def _arrive(self, urn: str, entry: ModelTable, row: Value) -> None:
        self._rows[urn], self.arriving[urn] = row, {}
        for column, tags in self._columns(entry, row, ""):
            paths = {tag: (*path, _label(self._nodes[urn].name, column)) for tag, path in tags.items()}
            self.arriving[urn][column] = paths
            self._leaving[urn][column_key(column)] = paths | self._leaving[urn].get(column_key(column), {})

    def _shape(self, reader: ModelTable, name: TableName) -> Value | None:
        """Give an input's columns. Where not all are known, the sensitive ones are, so that `*` passes them on."""
        urn = self._graph.urn(reader.model, name)
        row = self._rows.get(urn) or self._graph.shape(reader.model, name) or Value()
        sensitive, stored = self._leaving.get(urn, {}), self._tagged.get(urn, Tagged()).columns
        if not row.is_fully_named and stored and sensitive.keys() <= set(map(column_key, stored)):
            return shape(stored)
        for key in sensitive:
            row = row.having(key)
        return row

    def _columns(self, entry: ModelTable, row: Value, prefix: str) -> Iterator[tuple[str, dict[str, Path]]]:
        """Yield the columns that hold a sensitive value. Of a struct, only the fields that do, if those are known."""
        for value in row.named.values():
            is_whole = not value.named or len(value.named) < len(value.fields or ())
            tags = self._sources(entry, value, is_whole) if is_whole or value.is_path else {}
            if tags:
                yield prefix + value.name, tags
            for column, below in self._columns(entry, value, f"{prefix}{value.name}."):
                if others := {tag: path for tag, path in below.items() if tag not in tags}:
                    yield column, others

    def _sources(self, entry: ModelTable, value: Value, with_fields: bool) -> dict[str, Path]:
        """Find the tags of a value's origins, of the structs around them, and perhaps of the fields inside them."""
        found: dict[str, Path] = {}
        for origin in sorted(value.origins):
            carried = self._leaving.get(self._graph.urn(entry.model, origin.table), {})
            inside = (key for key in carried if with_fields and origin.column in ("", *_with_parents(key)))
            for key in (*_with_parents(origin.column), *inside):
                found = carried.get(key, {}) | found
        return found


def _with_parents(key: str) -> list[str]:
    parts = key.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def _label(table: TableName, column: str) -> str:
    return f"{table.dataset}.{table.table}.{column}"
