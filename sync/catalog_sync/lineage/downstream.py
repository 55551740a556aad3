"""Walks downstream from a table, through the repository's SQL and the catalog's lineage."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

from catalog_sync.catalog.protocol import Catalog, HasLineage, Node
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.lineage import BY_HAND, column_edges
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, is_table_id, last_name, short
from catalog_sync.model.kinds import OWNERS, UPSTREAM
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import TableName, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.project.discovery import Model
from catalog_sync.sql.value import Origin, Value, shape

MOST = 200  # dependents of one table; the catalog is asked once for each


@dataclass(frozen=True)
class Step:
    dependent: Dependent
    columns: frozenset[str] | None  # those of its own that are affected. None is all of it


class Walk:
    def __init__(self, graph: Graph, catalog: Catalog | None) -> None:
        """With no catalog, only the SQL is followed."""
        self._graph, self._catalog = graph, catalog
        self._mentioning = cache(lambda table: graph.mentioning(table, graph.inventory.models))
        self._answers: dict[tuple[Catalog, str], list[Node]] = {}
        self._affected: dict[str, frozenset[str] | None] = {}  # what the current walk has reached, as in `Step`
        self._owners: dict[str, Entries] = {}

    @property
    def lookups(self) -> int:
        """How often the catalog has been asked for lineage."""
        return len(self._answers)

    def downstream(self, urn: str, columns: list[str] | None, most: int = MOST) -> Impact:
        impact = Impact(id_parts(urn)[1], urn, columns or [], from_sql_alone=not self._catalog)
        start = Dependent(impact.table, urn, "dataset", "")
        queue = deque([Step(start, None if columns is None else frozenset(map(column_key, columns)))])
        seen, affected = {urn: start}, {urn: queue[0].columns}
        self._affected = affected
        while queue:
            parent = queue.popleft()
            for step in (*self._in_repository(parent, impact), *self._in_catalog(parent, bool(columns))):
                one = step.dependent
                key = one.urn or f"{one.path} {one.name}"
                if key not in seen and len(seen) > most:
                    impact.is_complete = False
                    return self._with_owners(impact)
                impact.dependents += [] if key in seen else [one]
                seen.setdefault(key, one).passes_on &= one.passes_on
                # A second way to the same table may affect more of its columns.
                known = affected.get(key, frozenset())
                more = None if known is None or step.columns is None else known | step.columns
                if key != urn and more != known:
                    affected[key] = more
                    queue += [step] if one.urn else []
        return self._with_owners(impact)

    def _in_repository(self, parent: Step, impact: Impact) -> Iterator[Step]:
        urn = parent.dependent.urn
        table = last_name(urn)
        for model in self._mentioning(table) if is_table_id(urn) else ():
            try:
                step = self._reader(model, parent)
            except NotUnderstood:
                impact.unread += {model.sql_path or ""} - set(impact.unread)
                continue
            if step and step.dependent.urn != urn:
                yield step

    def _reader(self, model: Model, parent: Step) -> Step | None:
        graph, urn, columns = self._graph, parent.dependent.urn, parent.columns
        if urn not in graph.inputs(model):
            return None
        dependent = self._dependent(model, parent)
        if columns is None:
            return Step(dependent, None)

        def shapes(table: TableName) -> Value | None:
            """Give an input's columns as if those in question were still there."""
            known = graph.shape(model, table)
            if graph.urn(model, table) != urn:
                return known
            paths = (path for column in sorted(columns) for path in accumulate(column.split("."), "{}.{}".format))
            return _with(known or Value(), shape(paths))

        def hit(origins: Iterable[Origin]) -> set[str]:
            own = [origin.column for origin in origins if graph.urn(model, origin.table) == urn]
            return {column for column in columns if any(f"{one}.".startswith(f"{column}.") for one in own)}

        def holds(origins: Iterable[Origin]) -> bool:
            """Tell whether one of these is a whole row or struct with one of the columns in it."""
            own = [origin.column for origin in origins if graph.urn(model, origin.table) == urn]
            return any(not one or f"{column}.".startswith(f"{one}.") for one in own for column in columns)

        analysis = graph.script(model).analyse(cache(shapes))
        dependent.reads = sorted(hit(analysis.reads))
        rows = [output.row for output in analysis.outputs.values()]
        # A struct that is put together here is affected only in some of its fields.
        fields = (pair for row in rows for pair in row.walk() if pair[1].is_path or not pair[1].fields)
        hits = {name: one for name, one in fields if hit(one.origins) or (not one.is_path and holds(one.origins))}
        affected = set(map(column_key, hits))
        # Where the columns cannot be followed, or only choose the rows, any of it may be affected.
        if holds(analysis.unfollowed) or (dependent.reads and not affected):
            return Step(dependent, None)
        dependent.passes_on = not dependent.reads and all(one.is_path for one in hits.values())
        return Step(dependent, frozenset(affected)) if affected else None

    def _dependent(self, model: Model, parent: Step) -> Dependent:
        entry = self._graph.entry(model)
        name, path = id_parts(entry.urn)[1] if entry else model.path, model.sql_path or ""
        owners = [one.value for one in entry.table.lists.get("owners", ())] if entry and entry.table else []
        return Dependent(name, entry.urn if entry else "", "model", parent.dependent.name, path, owners=owners)

    def _lineage(self, urn: str) -> list[Node]:
        if not isinstance(catalog := self._catalog, HasLineage):
            return []
        if (catalog, urn) not in self._answers:
            self._answers[catalog, urn] = catalog.downstream(urn)
        return self._answers[catalog, urn]

    def _nodes(self, parent: Step) -> list[Node]:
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
        unread = (one.urn for one in impact.dependents if one.urn and one.urn not in self._owners)
        for state, _ in read_tables(self._catalog, unread, [OWNERS]) if self._catalog else ():
            self._owners[state.urn] = state.values.get(Slot(OWNERS.key), ())
        for dependent in impact.dependents:
            owners = [Reference.to_owner(one).urn for one in dependent.owners]
            owners += [one.value for one in self._owners.get(dependent.urn, ())]
            dependent.owners = list(dict.fromkeys(map(short, owners)))
        return impact


def _with(known: Value, more: Value) -> Value:
    """Add the fields of `more` to `known`."""
    fields = dict(known.fields or {})
    for key, field in (more.fields or {}).items():
        fields[key] = _with(fields.get(key, Value(field.name)), field)
    return replace(known, fields=fields, rest=known.rest if known.fields is not None else (Value(),))


def _table_step(dependent: Dependent, state: TableState, parent: Step, has_sql: bool) -> Step | None:
    edges = (one for one in state.values.get(Slot(UPSTREAM.key), ()) if one.value == parent.dependent.urn)
    if has_sql and not any({BY_HAND, "sidecar"} & set(edge.detail.split(",")) for edge in edges):
        return None
    sources = ((name, one) for name, own in column_edges(state).items() for one in own)
    pairs = [(column_key(one.detail), column_key(name)) for name, one in sources if one.value == parent.dependent.urn]
    if parent.columns is None or not pairs:  # without column lineage, any of it may be affected
        return Step(dependent, None)
    hits = [(up, down) for up, down in pairs if up in parent.columns]
    dependent.reads = sorted({up for up, _ in hits})
    return Step(dependent, frozenset(down for _, down in hits)) if hits else None
