"""Follows sensitive tags from column to column, through the models' SQL."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import UNNAMED, Origin, Value, lost, shape, struct

Route = tuple[str, ...]  # the columns that a value passes, with their tables, starting at the tagged one
Routes = dict[str, dict[str, Route]]  # by column and tag
_UNKNOWN_NAMES = "columns whose names are not known"


@dataclass(frozen=True)
class LostTag:
    """A sensitive value that goes somewhere that cannot be followed."""

    tag: str
    route: Route  # as far as the column that the model reads
    place: str
    column: str = ""  # of the model's table, if that is the one that may hold it


@dataclass(frozen=True)
class UpstreamTable:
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


def upstream_of(graph: Graph, entries: Iterable[ModelTable]) -> dict[str, UpstreamTable]:
    """List these tables and all that they are made from, by id, each after its inputs. A circle is cut somewhere."""
    given = {entry.urn: entry for entry in entries}
    nodes: dict[str, UpstreamTable] = {}
    begun: dict[str, UpstreamTable] = {}
    waiting = [(urn, entry.name, False) for urn, entry in given.items()]
    while waiting:  # not by recursion, since a chain of models may be of any length
        urn, name, has_inputs_listed = waiting.pop()
        if has_inputs_listed:
            nodes[urn] = begun[urn]
        elif urn not in begun:
            entry = given.get(urn) or graph.builder(urn, name)
            inputs = _inputs_by_urn(graph, entry) if entry else {}
            begun[urn] = UpstreamTable(entry.name if entry else name, entry, tuple(inputs))
            waiting.append((urn, name, True))
            waiting += [(input_urn, input_name, False) for input_urn, input_name in inputs.items()]
    return nodes


def _inputs_by_urn(graph: Graph, entry: ModelTable) -> dict[str, TableName]:
    if entry.model.sql_path:
        with suppress(NotUnderstood):
            inputs = {graph.urn(entry.model, name): name for name in sorted(graph.tables_read(entry.model))}
            # The columns and tags of the other tables that a script writes are needed too.
            for name in filter(None, graph.summary(entry.model).outputs):
                urn = graph.urn(entry.model, name)
                builder = entry if urn == entry.urn else graph.builder(urn, name)
                if not (builder and builder.model.sql_path):
                    inputs[urn] = name
            return inputs
    return {}


class TagFlow:
    """Works out which sensitive tags reach each column. Each of the `nodes` must come after its inputs."""

    def __init__(self, graph: Graph, nodes: Mapping[str, UpstreamTable], tagged: Mapping[str, Tagged]) -> None:
        self._graph = graph
        self._nodes = nodes
        self._tagged = tagged
        self._rows: dict[str, Value] = {}
        self.arriving: dict[str, Routes] = {}  # what each table's SQL brings in, by the column's name
        self.lost: dict[str, list[LostTag]] = {}  # by the table of the model that loses them
        self._leaving = {urn: self._starting_at(urn) for urn in nodes}  # that and the table's own tags, by column key
        for urn, node in nodes.items():
            if node.builder and any(self._leaving[input_urn] for input_urn in node.inputs):
                with suppress(NotUnderstood):
                    self._follow(urn, node.builder)

    def reaches(self, urn: str) -> bool:
        """Tell whether anything sensitive may come into a table."""
        return bool(self.arriving.get(urn) or (urn in self.arriving and self.lost.get(urn)))

    def _starting_at(self, urn: str) -> Routes:
        """Start a route for each tag that the table's columns have themselves."""
        routes = {}
        for key, tags in self._tagged.get(urn, Tagged()).tags.items():
            if tags:
                route: Route = (_label(self._nodes[urn].name, key),)
                routes[key] = dict.fromkeys(sorted(tags), route)
        return routes

    def _follow(self, urn: str, entry: ModelTable) -> None:
        graph, model = self._graph, entry.model
        shapes = cache(lambda name: self._shape(entry, name))
        read = graph.inputs(model)
        lost_tags: list[LostTag] = []
        # A script may write another table and then read it. What reaches that one is known only after a pass.
        for name in filter(None, graph.analysis(model).outputs):
            written_urn = graph.urn(model, name)
            if written_urn == urn:
                continue
            row = graph.script(model).analyse(shapes, values_only=True).outputs[name].row
            if written_urn in read:
                lost_tags += [replace(tag, column="") for tag in self._arrive(written_urn, entry, row)]
                shapes.cache_clear()
            else:
                lost_tags += self._written_elsewhere(entry, name, row)
        analysis = graph.script(model).analyse(shapes, values_only=True)
        self.lost[urn] = lost_tags + self._lost_tags(entry, analysis.escaped)
        if analysis.outputs:
            self.lost[urn] += self._arrive(urn, entry, graph.output_in(analysis, entry).row)

    def _arrive(self, urn: str, entry: ModelTable, row: Value) -> list[LostTag]:
        """Record the tags that come into a table with the row that the entry's SQL writes, and list those it loses."""
        row, lost_tags = self._named(urn, entry, row)
        self._rows[urn] = row
        self.arriving[urn] = {}
        leaving = self._leaving[urn]
        for column, incoming in self._sensitive_columns(entry, row, ""):
            label = _label(self._nodes[urn].name, column)
            routes = {tag: (*route, label) for tag, route in incoming.items()}
            self.arriving[urn][column] = routes
            key = column_key(column)
            leaving[key] = routes | leaving.get(key, {})
        known = Tagged({key: set(routes) for key, routes in leaving.items()})
        return [tag for tag in lost_tags if not known.covers(tag.column, tag.tag)]

    def _written_elsewhere(self, entry: ModelTable, name: TableName, row: Value) -> list[LostTag]:
        """List the tags that a script puts in a table that is not its own, and that does not have them."""
        urn = self._graph.urn(entry.model, name)
        row, lost_tags = self._named(urn, entry, row)
        place = f"{name.dataset}.{name.table}, which this model writes beside its own table"
        for column, routes in self._sensitive_columns(entry, row, ""):
            lost_tags += [LostTag(tag, route, place, column) for tag, route in routes.items()]
        present = self._tagged.get(urn, Tagged())
        return [replace(tag, column="") for tag in lost_tags if not present.covers(tag.column, tag.tag)]

    def _named(self, urn: str, entry: ModelTable, row: Value) -> tuple[Value, list[LostTag]]:
        """Name as many of a row's columns as can be named. Also list the tags that may be in no named column."""
        for name in list(_names_among(row.rest)):
            row = row.having(name)
        stored = () if row.is_fully_named else self._tagged.get(urn, Tagged()).columns
        unknown = [name for name in stored if "." not in name and not row.knows(name)]
        for name in unknown:
            row = row.having(name)
        lost_tags = [] if unknown else self._lost_tags(entry, _under_no_name(row))
        for column, value in row.walk():
            if not value.named:
                lost_tags += self._lost_tags(entry, value.unsure, column)
            elif value.rest and not value.is_path:
                lost_tags += self._lost_tags(entry, lost([struct([], value.rest)], _UNKNOWN_NAMES), column)
        return row, lost_tags

    def _lost_tags(self, entry: ModelTable, origins: frozenset[Origin], column: str = "") -> list[LostTag]:
        lost_tags = []
        for origin in sorted(origins):
            for routes in self._leaving_with(entry, origin, with_fields=True):
                lost_tags += [LostTag(tag, route, origin.lost_in, column) for tag, route in routes.items()]
        return lost_tags

    def _shape(self, reader: ModelTable, name: TableName) -> Value | None:
        """Give an input's columns. Where not all are known, the sensitive ones are, so that `*` passes them on."""
        urn = self._graph.urn(reader.model, name)
        row = self._rows.get(urn) or self._graph.shape(reader.model, name) or Value()
        sensitive = self._leaving.get(urn, {})
        stored = self._tagged.get(urn, Tagged()).columns
        if not row.is_fully_named and stored and sensitive.keys() <= set(map(column_key, stored)):
            return shape(stored)
        for key in sensitive:
            row = row.having(key)
        return row

    def _sensitive_columns(self, entry: ModelTable, row: Value, prefix: str) -> Iterator[tuple[str, dict[str, Route]]]:
        """Yield the columns that hold a sensitive value. Of a struct, only the fields that do, if those are known."""
        for value in row.named.values():
            is_whole = not value.named or len(value.named) < len(value.fields or ())
            tags = self._sources(entry, value, is_whole) if is_whole or value.is_path else {}
            if tags:
                yield prefix + value.name, tags
            for column, below in self._sensitive_columns(entry, value, f"{prefix}{value.name}."):
                if others := {tag: route for tag, route in below.items() if tag not in tags}:
                    yield column, others

    def _sources(self, entry: ModelTable, value: Value, with_fields: bool) -> dict[str, Route]:
        routes: dict[str, Route] = {}
        for origin in sorted(value.origins):
            for leaving in self._leaving_with(entry, origin, with_fields):
                routes = leaving | routes  # the first route of a tag stays
        return routes

    def _leaving_with(self, entry: ModelTable, origin: Origin, with_fields: bool) -> list[dict[str, Route]]:
        """Find the tags of an origin, of the structs around it, and perhaps of the fields inside it."""
        leaving = self._leaving.get(self._graph.urn(entry.model, origin.table), {})
        keys = _with_parents(origin.column)
        if with_fields:
            keys += [key for key in leaving if not origin.column or origin.column in _with_parents(key)]
        return [leaving[key] for key in dict.fromkeys(keys) if key in leaving]


def _names_among(rest: Iterable[Value]) -> Iterator[str]:
    """Yield the names of the columns that a row probably has, such as those that ML.PREDICT is given."""
    for source in rest:
        yield from (field.name for field in source.named.values())
        yield from _names_among(source.rest)


def _under_no_name(row: Value) -> frozenset[Origin]:
    """List what a row holds outside its named columns."""
    if row.fields is None:
        return lost([struct([], [row])], _UNKNOWN_NAMES)
    unnamed = [field for key, field in row.fields.items() if key not in row.named]
    return lost(unnamed, UNNAMED).union(*(_under_no_name(source) for source in row.rest))


def _with_parents(key: str) -> list[str]:
    """List a column and the structs around it, the innermost first."""
    parts = key.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def _label(table: TableName, column: str) -> str:
    return f"{table.dataset}.{table.table}.{column}"
