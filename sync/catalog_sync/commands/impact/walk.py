"""Walks downstream from a table, through the repository's SQL and the catalog's lineage."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

from catalog_sync.catalog.converge import survey
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import entity_type
from catalog_sync.model.change import Json
from catalog_sync.model.impact import Dependent, Impact
from catalog_sync.model.problem import ServiceError
from catalog_sync.model.table import TableName, column_key, dataset_parts, last_name
from catalog_sync.model.vocabulary import Reference, short
from catalog_sync.pipeline.services import Context
from catalog_sync.plan.lineage import field_parts
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.graph import Graph
from catalog_sync.repo.inventory import Inventory
from catalog_sync.sql.value import NotUnderstood, Origin, Value, shape

MOST = 200  # dependents of one table; the catalog is asked once for each
_INFO = {"dataset": "upstreamLineage", "chart": "chartInfo", "dashboard": "dashboardInfo", "dataJob": "dataJobInfo"}


@dataclass(frozen=True)
class _Step:
    dependent: Dependent
    columns: frozenset[str] | None  # those of its own that are affected. None is all of it


class Walk:
    def __init__(self, context: Context, inventory: Inventory, graph: Graph, template: str) -> None:
        self._models, self._graph = inventory.models, graph
        self._catalog = context.catalog(template)[1]
        self._downstream = cache(self._catalog.downstream)

    def downstream(self, urn: str, columns: list[str] | None) -> Impact:
        impact = Impact(dataset_parts(urn)[1], urn, columns or [])
        start = Dependent(impact.table, urn, "dataset", "")
        queue = deque([_Step(start, None if columns is None else frozenset(map(column_key, columns)))])
        seen: dict[str, set[str]] = {urn: set()}
        while queue:
            parent = queue.popleft()
            for step in (*self._in_repository(parent, impact), *self._in_catalog(parent, bool(columns))):
                key = step.dependent.urn or step.dependent.path
                if key not in seen and len(seen) > MOST:
                    impact.is_complete = False
                    return self._with_owners(impact)
                impact.dependents += [] if key in seen else [step.dependent]
                # A second way to the same table may affect more of its columns.
                if key != urn and (key not in seen or (step.columns or set()) - seen[key]):
                    seen.setdefault(key, set()).update(step.columns or ())
                    queue += [step] if step.dependent.urn else []
        return self._with_owners(impact)

    def _in_repository(self, parent: _Step, impact: Impact) -> Iterator[_Step]:
        urn = parent.dependent.urn
        table = last_name(urn)
        for model in self._graph.mentioning(table, self._models) if entity_type(urn) == "dataset" else ():
            try:
                step = self._reader(model, parent)
            except NotUnderstood:
                impact.unread += {model.sql_path or ""} - set(impact.unread)
                continue
            if step and step.dependent.urn != urn:
                yield step

    def _reader(self, model: Model, parent: _Step) -> _Step | None:
        graph, urn, columns = self._graph, parent.dependent.urn, parent.columns
        if urn not in graph.inputs(model):
            return None
        entry = graph.entry(model)
        name, path = dataset_parts(entry.urn)[1] if entry else model.path, model.sql_path or ""
        dependent = Dependent(name, entry.urn if entry else "", "model", parent.dependent.name, path)
        dependent.owners = [one.value for one in entry.table.lists.get("owners", ())] if entry and entry.table else []
        if columns is None:
            return _Step(dependent, None)

        def shapes(table: TableName) -> Value | None:
            """As if the columns were still there."""
            known = graph.shape(model, table)
            if graph.urn(model, table) != urn:
                return known
            paths = (path for column in sorted(columns) for path in accumulate(column.split("."), "{}.{}".format))
            return _with(known or Value(), shape(paths))

        def hit(origins: Iterable[Origin]) -> set[str]:
            own = [origin.column for origin in origins if graph.urn(model, origin.table) == urn]
            return {column for column in columns if any(f"{one}.".startswith(f"{column}.") for one in own)}

        def holds(origins: Iterable[Origin]) -> bool:
            """A whole row or struct, with one of the columns in it."""
            own = [origin.column for origin in origins if graph.urn(model, origin.table) == urn]
            return any(not one or f"{column}.".startswith(f"{one}.") for one in own for column in columns)

        analysis = graph.script(model).analyse(cache(shapes))
        dependent.reads = sorted(hit(analysis.reads))
        rows = [output.row for output in analysis.outputs.values()]
        # A struct that is put together here is affected only in some of its fields.
        fields = (pair for row in rows for pair in row.walk() if pair[1].is_path or not pair[1].fields)
        affected = {
            column_key(name) for name, one in fields if hit(one.origins) or (not one.is_path and holds(one.origins))
        }
        # Where the columns cannot be followed, or only choose the rows, any of it may be affected.
        if holds(analysis.unfollowed) or (dependent.reads and not affected):
            return _Step(dependent, None)
        return _Step(dependent, frozenset(affected)) if affected else None

    def _in_catalog(self, parent: _Step, is_about_columns: bool) -> Iterator[_Step]:
        urn = parent.dependent.urn
        for kind, aspect in _INFO.items():
            urns = [other for other in self._downstream(urn) if entity_type(other) == kind]
            for result in survey(self._catalog, [aspect, "status"], urns):
                if result.failure:
                    raise ServiceError.of([result.failure])
                info = value(result.stored, aspect)
                if value(result.stored, "status").get("removed"):
                    continue
                if kind != "dataset":  # which of a table's columns these use is not known
                    name = info.get("title") or info.get("name") or short(result.urn)
                    yield _Step(Dependent(name, result.urn, kind, parent.dependent.name), None)
                elif entity_type(urn) == "dataJob":
                    # Which columns a model reads is better known from its SQL than from the job that runs it.
                    if not (is_about_columns and self._is_ours_to_judge(result.urn)):
                        yield _Step(
                            Dependent(dataset_parts(result.urn)[1], result.urn, kind, parent.dependent.name), None
                        )
                elif step := _dataset_step(result.urn, info, parent, self._is_ours_to_judge(result.urn)):
                    yield step

    def _is_ours_to_judge(self, urn: str) -> bool:
        """The repository's SQL is newer than the edges that were made from it."""
        entry = self._graph.builder(urn, TableName("", "", last_name(urn)))
        return bool(entry and entry.model.sql_path and isinstance(self._graph.row(entry.model), Value))

    def _with_owners(self, impact: Impact) -> Impact:
        by_urn = {one.urn: one for one in impact.dependents if one.urn}
        for result in survey(self._catalog, ["ownership"], list(by_urn)):
            owners = [Reference.to_owner(one).urn for one in by_urn[result.urn].owners]
            owners += [one["owner"] for one in value(result.stored, "ownership").get("owners", [])]
            by_urn[result.urn].owners = list(dict.fromkeys(map(short, owners)))
        return impact


def _with(known: Value, more: Value) -> Value:
    """`known`, sure to have the fields of `more` too."""
    fields = dict(known.fields or {})
    for key, field in (more.fields or {}).items():
        fields[key] = _with(fields.get(key, Value(field.name)), field)
    return replace(known, fields=fields, rest=known.rest if known.fields is not None else (Value(),))


def _dataset_step(urn: str, lineage: Json, parent: _Step, has_sql: bool) -> _Step | None:
    edge: Json = next((one for one in lineage.get("upstreams", []) if one["dataset"] == parent.dependent.urn), {})
    properties = edge.get("properties", {})
    is_declared = properties.get("source") == "UI" or "sidecar" in properties.get("from", "")
    if has_sql and not is_declared:
        return None
    dependent = Dependent(dataset_parts(urn)[1], urn, "dataset", parent.dependent.name)
    pairs = [
        (column_key(field_parts(up)[1]), column_key(field_parts(down)[1]))
        for one in lineage.get("fineGrainedLineages", [])
        for up in one.get("upstreams", [])
        for down in one.get("downstreams", [])
        if field_parts(up)[0] == parent.dependent.urn
    ]
    if parent.columns is None or not pairs:  # without column lineage, any of it may be affected
        return _Step(dependent, None)
    hits = [(up, down) for up, down in pairs if up in parent.columns]
    dependent.reads = sorted({up for up, _ in hits})
    return _Step(dependent, frozenset(down for _, down in hits)) if hits else None
