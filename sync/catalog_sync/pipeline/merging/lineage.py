"""Gathers what each table's lineage should be: its sidecar's `upstream`, and what its SQL reads."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from catalog_sync.catalog.protocol import HasLimits
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.lineage import Lineage
from catalog_sync.frameworks.seam import is_unnamed
from catalog_sync.git.commands import Git
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, table_id
from catalog_sync.model.kinds import UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, listing
from catalog_sync.model.state import Author, Slot, TableState
from catalog_sync.model.table import Member, Table, TableName, Target, column_key
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.wishes import Wishes
from catalog_sync.pipeline.task import Task
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.reading import ANY_NAME, load_unchecked
from catalog_sync.sql.value import Origin, Value, shape
from catalog_sync.yamlio.text import decode

_CHECK = "The edge is kept all the same. Check the name, with its platform instance if it has one."
_LATER = "Check the name. The first run after the catalog has that table draws the edge."
_INCOMPLETE = "Name the columns and their tables in the SQL, or ingest the tables that it reads."
# A table's lineage, and the columns that may lack an edge, each with the place where its value was lost.
_Traced = tuple[Lineage, dict[str, str]]


class Lineages:
    def __init__(self, graph: Graph, destination: Destination, tasks: Iterable[Task], base: str | None) -> None:
        self._graph, self._catalog, self._wishes, self._base = graph, destination.catalog, Wishes(destination), base
        self._needs_both_ends = isinstance(self._catalog, HasLimits)
        self.tasks: dict[str, Task] = {}  # those of which Git says what their lineage is
        self._models: dict[str, ModelTable] = {}  # of the tables whose SQL gives lineage
        for task in tasks:
            if not (entry := task.model_table):
                continue
            if entry.model.directory.lineage and entry.model.sql_path:
                self._models[task.urn] = entry
            if task.urn in self._models or _declares_upstreams(task):
                self.tasks.setdefault(task.urn, task)
        self._group: dict[str, set[str]] = {}  # the tables whose inputs have been read, each with those
        self._columns: dict[str, dict[str, str]] = {}  # the names by column key, of each input that could be read
        self._shapes: dict[str, Value] = {}  # the same as rows, once a query has read them
        self._traced: dict[tuple[str, ...], _Traced] = {}  # by id and columns. Each write is decided twice
        self._absent: dict[str, str] = {}  # each with its name for people

    def of(self, state: TableState) -> tuple[Lineage | None, list[Problem]]:
        task = self.tasks.get(state.urn)
        if not (task and task.model and state.is_live):
            return None, []
        self._graph.use_catalog(self._catalog)
        if state.urn not in self._group:
            self._read_inputs(state.urn)
        declared = declared_upstreams(self._wishes, task.target, task.table)
        lineage = Lineage(frozenset(declared) if _declares_upstreams(task) else None)
        problems: list[Problem] = []
        if state.urn in self._models:
            with suppress(NotUnderstood):  # `validate` says why
                key = state.urn, *(column.name for column in state.columns.values())
                if key not in self._traced:
                    self._traced[key] = self._with_sql(lineage, state)
                lineage, incomplete = self._traced[key]
                if incomplete and task.target.reason != "catch-up":
                    problems.append(_incomplete(self._models[state.urn], incomplete))
            node = task.model.node
            # A list that lacks an input whose name is unknown would remove that input's edge.
            is_known = node and (lineage.inputs is not None or not any(map(is_unnamed, node.inputs)))
            if is_known and self._graph.built_instead(task.model) is None:
                inputs = self._graph.declared_inputs(task.model).union(lineage.inputs or ()) - {state.urn}
                lineage = replace(lineage, inputs=frozenset(inputs))
        edges = state.values.get(Slot(UPSTREAM.key), ())
        unmarked = {edge.value for edge in edges if edge.author is Author.UNMARKED}
        if unmarked - lineage.upstreams:
            # A view whose SQL is not understood may read any of them.
            in_view = state.view_sql and (self._graph.inputs_of_text(task.model, state.view_sql) or unmarked)
            lineage = replace(lineage, at_base=self._at_base(task, lineage), in_view=frozenset(in_view))
        places = {urn: member.location for urn, member in declared.items()}
        if not self._needs_both_ends:
            return lineage, problems + self._unknown_upstreams(places, _CHECK)
        places = dict.fromkeys(sorted(lineage.upstreams), task.table.location) | places
        lineage = replace(lineage, declared=self._present(lineage.declared), inputs=self._present(lineage.inputs))
        return lineage, problems + self._unknown_upstreams(places, _LATER)

    def inputs(self, urn: str) -> set[str]:
        """List the tables that a table's lineage names, in its sidecar or its SQL."""
        task = self.tasks.get(urn)
        named = set(declared_upstreams(self._wishes, task.target, task.table)) if task else set()
        with suppress(NotUnderstood):
            if entry := self._models.get(urn):
                named |= self._graph.declared_inputs(entry.model)
                self._graph.use_catalog(self._catalog)
                named |= {urn, *(self._graph.urn(entry.model, name) for name in self._graph.inputs_of(entry))}
        return named

    def _present(self, urns: frozenset[str] | None) -> frozenset[str] | None:
        return urns and urns.difference(self._absent)

    def _unknown_upstreams(self, places: dict[str, Location], fix: str) -> list[Problem]:
        return [
            Problem("unknown-upstream", f"The catalog has no {self._absent[urn]}.", fix, place, "warning")
            for urn, place in places.items()
            if urn in self._absent
        ]

    def _read_inputs(self, first: str) -> None:
        """Read the schemas of the inputs for a group of tables at a time, since tables are decided in order."""
        urns = list(self.tasks)
        start = urns.index(first)
        self._group = {urn: self.inputs(urn) for urn in urns[start : start + self._catalog.store.group]}
        self._columns, self._shapes, self._traced, self._absent = {}, {}, {}, {}
        for state, failure in read_tables(self._catalog, sorted(set().union(*self._group.values()))):
            if failure:
                continue
            self._columns[state.urn] = {column_key(column.name): column.name for column in state.columns.values()}
            if not (state.is_live if self._needs_both_ends else state.is_known):
                self._absent[state.urn] = state.label

    def _with_sql(self, lineage: Lineage, state: TableState) -> _Traced:
        entry = self._models[state.urn]
        urn_of = cache(lambda name: self._graph.urn(entry.model, name))
        # Those that were read for other tables do not count, or the result would depend on which tables those are.
        known = {urn: self._columns[urn] for urn in self._group[state.urn] if urn in self._columns}

        def stored_shape(name: TableName) -> Value | None:
            urn = urn_of(name)
            if urn == state.urn:
                return shape(own_columns) if own_columns else None
            return self._shape_of(urn) if known.get(urn) else None

        def edges(origins: Iterable[Origin]) -> set[tuple[str, str]]:
            pairs: set[tuple[str, str]] = set()
            for origin in origins:
                urn = urn_of(origin.table)
                columns = known.get(urn, {}) if urn != state.urn else {}
                if not origin.column:  # it is the whole row
                    pairs.update((urn, name) for name in columns.values() if "." not in name)
                elif origin.column in columns:
                    pairs.add((urn, columns[origin.column]))
            return pairs

        own_columns = [column.name for column in state.columns.values()]
        output = self._graph.output(entry, cache(stored_shape))
        inputs = frozenset(map(urn_of, output.inputs)) - {state.urn}
        if not inputs <= known.keys():
            return replace(lineage, inputs=inputs), {}
        by_column = {}
        incomplete: dict[str, str] = {}
        for column in own_columns:
            value = output.row.at(column) or Value()
            by_column[column] = edges(value.origins)
            for origin in sorted(value.unsure):
                if edges([origin.plain]) - by_column[column]:
                    incomplete.setdefault(column, origin.lost_in)
        return replace(lineage, inputs=inputs, sources=by_column), incomplete

    def _shape_of(self, urn: str) -> Value:
        if urn not in self._shapes:
            self._shapes[urn] = shape(self._columns[urn].values())
        return self._shapes[urn]

    def _at_base(self, task: Task, now: Lineage) -> frozenset[str]:
        """List the upstreams that Git asked for at the base. None count if today's SQL is not understood."""
        target, entry = task.target, self._models.get(task.urn)
        if not self._base or target.reason == "catch-up" or (entry and now.inputs is None):
            return frozenset()
        sidecar, sql = f"{self._base}:./{target.yml_path}", f"{self._base}:./{target.sql_path}"
        contents = Git(self._graph.inventory.project.root).read_blobs([sidecar, sql])
        urns: set[str] = set()
        if now.declared is not None and (old := load_unchecked(target.yml_path, contents[sidecar], ANY_NAME)):
            urns.update(declared_upstreams(self._wishes, target, replace(task.table, upstream=old.upstream)))
        if entry and target.sql_changed:
            urns |= self._graph.inputs_of_text(entry.model, decode("", contents[sql], "replace"))
        return frozenset(urns)


def declared_upstreams(wishes: Wishes, target: Target, table: Table) -> dict[str, Member]:
    """Give the entries of a sidecar's `upstream` by their ids."""

    def urn(typed: str) -> str:
        platform, colon, name = typed.partition(":")
        if colon and platform != "urn" and "." not in platform:
            return table_id(platform, name.strip(), id_parts(target.urn)[2])
        return wishes.table_id(table, typed)

    return {urn(member.value): member for member in table.upstream or ()}


def _incomplete(entry: ModelTable, places: dict[str, str]) -> Problem:
    place = next(iter(places.values()))
    message = f"The column lineage of {listing(list(places))} is incomplete, because of {place}."
    location = Location(entry.model.sql_path or "")
    cause = "have incomplete column lineage"
    return Problem("lineage-incomplete", message, _INCOMPLETE, location, "warning", cause=cause)


def _declares_upstreams(task: Task) -> bool:
    """Tell whether Git lists a table's upstreams. Under `on_removed: withdraw`, no key is an empty list."""
    return task.table.upstream is not None or bool(task.model and task.model.directory.withdraws)
