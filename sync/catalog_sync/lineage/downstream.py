"""Walks downstream from a table, through the repository's SQL and the catalog's lineage."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from catalog_sync.catalog.protocol import Catalog, HasLineage, Node
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.lineage import BY_HAND, column_edges
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, is_table_id, last_name, short
from catalog_sync.model.kinds import OWNERS, UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import TableName, column_key, with_structs
from catalog_sync.model.vocabulary import Reference
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.value import Origin, Value, shape

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script  # sqlglot takes long to import

MOST = 200  # dependents of one table
Answers = dict[tuple[Catalog, str], list[Node]]  # what a catalog has directly downstream of an id


@dataclass(frozen=True)
class Step:
    """Something that a walk has reached."""

    dependent: Dependent
    columns: frozenset[str] | None  # those of its own that are affected. None is all of it


class Walk:
    """Finds what depends on a table. With no catalog, only the SQL is followed."""

    def __init__(self, graph: Graph, catalog: Catalog | None, answers: Answers) -> None:
        """The walks of a run share `answers`."""
        self._graph = graph
        self._catalog = catalog
        self._mentioning = cache(lambda table: graph.mentioning(table, graph.inventory.models))
        self._answers = answers
        self._looked_up: set[tuple[Catalog, str]] = set()  # the answers that a walk has used
        self._queue: deque[Step] = deque()  # of the current walk
        self._start = ""  # its table's id
        self._affected: dict[str, frozenset[str] | None] = {}  # what the current walk has reached, as in `Step`
        self._owners: dict[str, Entries] = {}

    @property
    def lookups(self) -> int:
        """For how many ids the catalog's lineage has been needed."""
        return len(self._looked_up)

    def downstream(self, urn: str, columns: list[str] | None, most: int = MOST) -> Impact:
        """Find what depends on these columns of a table, or on any of it if `columns` is None."""
        impact = Impact(id_parts(urn)[1], urn, columns or [], from_sql_alone=not self._catalog)
        start = Dependent(impact.table, urn, "dataset", "")
        start_columns = None if columns is None else frozenset(map(column_key, columns))
        queue = self._queue = deque([Step(start, start_columns)])
        self._start = urn
        seen = {urn: start}
        self._affected = {urn: start_columns}
        while queue:
            parent = queue.popleft()
            for step in (*self._in_repository(parent, impact), *self._in_catalog(parent, bool(columns))):
                dependent = step.dependent
                key = dependent.urn or f"{dependent.path} {dependent.name}"
                if key in seen:
                    seen[key].passes_on &= dependent.passes_on
                elif len(seen) > most:
                    impact.is_complete = False
                    return self._with_owners(impact)
                else:
                    seen[key] = dependent
                    impact.dependents.append(dependent)
                # A second way to the same table may affect more of its columns.
                before = self._affected.get(key, frozenset())
                after = None if before is None or step.columns is None else before | step.columns
                if key != urn and after != before:
                    self._affected[key] = after
                    if dependent.urn:
                        queue.append(step)
        return self._with_owners(impact)

    def _in_repository(self, parent: Step, impact: Impact) -> Iterator[Step]:
        """Yield the models that read the parent, and note in `impact` those whose SQL is not understood."""
        urn = parent.dependent.urn
        if not is_table_id(urn):
            return
        for model in self._mentioning(last_name(urn)):
            try:
                step = self._reader(model, parent)
            except NotUnderstood:
                path = model.sql_path or ""
                if path not in impact.unread:
                    impact.unread.append(path)
                continue
            if step and step.dependent.urn != urn:
                yield step

    def _reader(self, model: Model, parent: Step) -> Step | None:
        """Return the step to a model, or None if it uses nothing of the parent that is affected."""
        if parent.columns is None and parent.dependent.urn in self._graph.declared_inputs(model):
            return Step(self._dependent(model, parent), None)
        if parent.dependent.urn not in self._graph.inputs(model):
            return None
        dependent = self._dependent(model, parent)
        if parent.columns is None:
            return Step(dependent, None)
        source = SourceColumns(self._graph, model, parent.dependent.urn, parent.columns)
        analysis = source.script.analyse(cache(source.input_shape))
        affected = source.affected_in(analysis)
        dependent.reads = sorted(source.read_by(analysis.reads) | source.in_layout(affected))
        # Where the columns cannot be followed, or only choose the rows, any of it may be affected.
        if source.are_inside(analysis.unfollowed) or (dependent.reads and not affected):
            return Step(dependent, None)
        dependent.passes_on = not dependent.reads and all(value.is_path for value in affected.values())
        return Step(dependent, frozenset(map(column_key, affected))) if affected else None

    def _dependent(self, model: Model, parent: Step) -> Dependent:
        entry = self._graph.entry(model)
        name = id_parts(entry.urn)[1] if entry else model.path
        urn = entry.urn if entry else ""
        members = entry.table.lists.get("owners", ()) if entry and entry.table else ()
        owners = [member.value for member in members]
        return Dependent(name, urn, "model", parent.dependent.name, model.sql_path or "", owners=owners)

    def _lineage(self, urn: str) -> list[Node]:
        """Ask the catalog what is directly downstream, once for each id."""
        catalog = self._catalog
        if not isinstance(catalog, HasLineage):
            return []
        if (catalog, urn) not in self._answers:
            # Many walks end at their first table, and then its readers' readers need not be found.
            ahead = () if urn == self._start else self._ahead(urn)
            unasked = (other for other in ahead if (catalog, other) not in self._answers)
            for other, nodes in catalog.downstream(urn, unasked).items():
                self._answers[catalog, other] = nodes
        self._looked_up.add((catalog, urn))
        return self._answers[catalog, urn]

    def _ahead(self, urn: str) -> Iterator[str]:
        """Yield the ids that the walk may yet reach: those that wait, and the readers that SQL names."""
        waiting = [step.dependent.urn for step in self._queue]
        yield from dict.fromkeys(other for other in waiting if other != urn)
        yield from (entry.urn for entry in self.readers_below([urn, *waiting]))

    def readers_below(self, urns: Iterable[str]) -> Iterator[ModelTable]:
        """Yield the nearest models that read these tables, at any depth, whichever columns they use."""
        parents = list(dict.fromkeys(urns))
        for parent in parents:  # which grows
            if len(parents) > MOST:
                return
            for model in self._mentioning(last_name(parent)) if is_table_id(parent) else ():
                entry = self._graph.entry(model) if self._reads(model, parent) else None
                if entry and entry.urn not in parents:
                    parents.append(entry.urn)
                    yield entry

    def _reads(self, model: Model, urn: str) -> bool:
        with suppress(NotUnderstood):
            return urn in self._graph.declared_inputs(model) or urn in self._graph.inputs(model)
        return False

    def _nodes(self, parent: Step) -> list[Node]:
        """List the catalog's nodes that the walk goes on to. A subclass may leave some out."""
        return self._lineage(parent.dependent.urn)

    def _in_catalog(self, parent: Step, is_about_columns: bool) -> Iterator[Step]:
        for node in self._nodes(parent):
            urn = node.state.urn
            self._owners[urn] = node.state.values.get(Slot(OWNERS.key), ())
            dependent = Dependent(node.name, urn, node.kind, parent.dependent.name)
            if not is_table_id(urn):  # which of a table's columns it uses is not known
                yield Step(dependent, None)
            elif not is_table_id(parent.dependent.urn):
                # Which columns a model reads is better known from its SQL than from the job that runs it.
                if not (is_about_columns and self._has_understood_sql(urn)):
                    yield Step(dependent, None)
            elif step := _table_step(dependent, node.state, parent, self._has_understood_sql(urn)):
                yield step

    def _has_understood_sql(self, urn: str) -> bool:
        """Tell whether a model here builds the table. Its SQL is newer than the edges that were made from it."""
        entry = self._graph.builder(urn, TableName("", "", last_name(urn)))
        return bool(entry and entry.model.sql_path and isinstance(self._graph.row(entry.model), Value))

    def _with_owners(self, impact: Impact) -> Impact:
        if self._catalog:
            urns = (dependent.urn for dependent in impact.dependents)
            unread = (urn for urn in urns if urn and urn not in self._owners)
            for state, _ in read_tables(self._catalog, unread, [OWNERS]):
                self._owners[state.urn] = state.values.get(Slot(OWNERS.key), ())
        for dependent in impact.dependents:
            owners = [Reference.to_owner(name).urn for name in dependent.owners]
            owners += [owner.value for owner in self._owners.get(dependent.urn, ())]
            dependent.owners = list(dict.fromkeys(map(short, owners)))
        return impact


@dataclass(frozen=True)
class SourceColumns:
    """The affected columns of the table `urn`, which are looked for in the SQL of the model `reader`."""

    graph: Graph
    reader: Model
    urn: str
    columns: frozenset[str]

    @property
    def script(self) -> "Script":
        return self.graph.script(self.reader).configured(sees_through=True)

    def input_shape(self, table: TableName) -> Value | None:
        """Give an input's columns as if those in question were still there."""
        known = self.graph.shape(self.reader, table)
        if self.graph.urn(self.reader, table) != self.urn:
            return known
        paths: list[str] = []
        for column in sorted(self.columns):
            paths += with_structs(column)
        return _with_fields(known or Value(), shape(paths))

    def read_by(self, origins: Iterable[Origin]) -> set[str]:
        """Find the columns that are among these origins, whole or in one of their fields."""
        names = self._names_in(origins)
        return {column for column in self.columns if any(_is_part_of(name, column) for name in names)}

    def in_layout(self, affected: dict[str, Value]) -> set[str]:
        """Find the columns that the reader's own table is partitioned or clustered by."""
        keys = set(map(column_key, chain(*self.script.layout()))) if affected else set()
        values = (value for name, value in affected.items() if column_key(name) in keys)
        return self.read_by(origin for value in values for origin in value.copied)

    def are_inside(self, origins: Iterable[Origin]) -> bool:
        """Tell whether any of these origins is a whole row or struct with one of the columns in it."""
        for name in self._names_in(origins):
            if any(not name or _is_part_of(column, name) for column in self.columns):
                return True
        return False

    def affected_in(self, analysis: Analysis) -> dict[str, Value]:
        rows = (output.row for output in analysis.outputs.values())
        return {name: value for row in rows for name, value in row.walk() if self.affects(value)}

    def affects(self, value: Value) -> bool:
        if value.is_path:
            return bool(self.read_by(value.origins))
        if value.fields:  # a struct that is put together here is affected only in some of its fields
            return False
        return bool(self.read_by(value.origins)) or self.are_inside(value.origins)

    def _names_in(self, origins: Iterable[Origin]) -> list[str]:
        return [origin.column for origin in origins if self.graph.urn(self.reader, origin.table) == self.urn]


def _is_part_of(column: str, other: str) -> bool:
    """Tell whether a column is the other, or a field inside it."""
    return f"{column}.".startswith(f"{other}.")


def _with_fields(known: Value, more: Value) -> Value:
    """Add the fields of `more` to `known`."""
    fields = dict(known.fields or {})
    for key, field in (more.fields or {}).items():
        fields[key] = _with_fields(fields.get(key, Value(field.name)), field)
    return known.altered(fields=fields, rest=known.rest if known.fields is not None else (Value(),))


def _table_step(dependent: Dependent, state: TableState, parent: Step, has_sql: bool) -> Step | None:
    """Follow the catalog's edge from one table to another. Where SQL tells the rest, only a declared edge counts."""
    parent_urn = parent.dependent.urn
    edges = (edge for edge in state.values.get(Slot(UPSTREAM.key), ()) if edge.value == parent_urn)
    if has_sql and not any({BY_HAND, "sidecar"} & set(edge.detail.split(",")) for edge in edges):
        return None
    pairs = []  # a column of the parent, and a column that is made from it
    for column, sources in column_edges(state).items():
        pairs += [(column_key(source.detail), column_key(column)) for source in sources if source.value == parent_urn]
    if parent.columns is None or not pairs:  # without column lineage, any of it may be affected
        return Step(dependent, None)
    hits = [(up, down) for up, down in pairs if up in parent.columns]
    dependent.reads = sorted({up for up, _ in hits})
    return Step(dependent, frozenset(down for _, down in hits)) if hits else None
