"""Runs `sensitive-upstream` on a run's models, with the tags of the sidecars and perhaps of the catalog."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import existing_entities, read_tables
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.tag_flow import TagFlow, Tagged, UpstreamTable, upstream_of
from catalog_sync.model.kinds import TAGS
from catalog_sync.model.problem import Location, SyncError, has_errors
from catalog_sync.model.state import Author, TableState
from catalog_sync.model.table import NO_NAME, Table, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.task import Stage, TagsFollowedAgain, Task
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.rules.facts import Facts, Flow
from catalog_sync.rules.ratchet import Ratchet, level_of
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, tag_key

_Flows = dict[str, list[Flow]]  # by the id of the table that they reach


def follow_tags_offline(graph: Graph, ratchet: Ratchet, tasks: Sequence[Task], bare: Sequence[Model]) -> Stage[None]:
    """`bare` are the selected models that have no sidecar."""
    check = _Check(graph, ratchet, tasks, bare)
    yield from check.report(check.flows_offline(), with_catalog=False)


def follow_tags(
    graph: Graph, ratchet: Ratchet, destinations: Destinations, tasks: Sequence[Task], bare: Sequence[Model]
) -> Stage[list[Task]]:
    """Report in place of what `validate` found offline, and return the tasks that no error keeps from publishing."""
    check = _Check(graph, ratchet, tasks, bare)
    try:
        flows = yield from check.flows_with_catalog(destinations)
        with_catalog = True
    except SyncError as error:
        if tasks:
            raise
        # With no sidecar to publish, only this rule needs the catalog, so its absence fails nothing.
        message = f"Sensitive tags were followed from the sidecars alone. {error}"
        yield replace(error.problem, message=message, level="warning")
        flows, with_catalog = check.flows_offline(), False
    yield TagsFollowedAgain(frozenset(str(entry.name) for entry in check.entries))
    failed = yield from check.report(flows, with_catalog)
    return [task for task in tasks if task.target.yml_path not in failed]


def follow_new_tags(
    graph: Graph,
    ratchet: Ratchet,
    destinations: Destinations | None,
    entries: Sequence[ModelTable],
    added: Mapping[str, Tagged],
) -> Stage[_Flows]:
    """Find the columns of these tables that the `added` tags reach, and that lack them."""
    check = _Check(graph, ratchet, (), [entry.model for entry in entries])
    try:
        return (yield from check.flows_from(added, destinations))
    except SyncError as error:
        message = f"New sensitive tags were followed from the sidecars alone. {error}"
        yield replace(error.problem, message=message, level="warning")
        return (yield from check.flows_from(added, None))


class _Check:
    def __init__(self, graph: Graph, ratchet: Ratchet, tasks: Sequence[Task], bare: Sequence[Model]) -> None:
        self._graph, self._project, self._ratchet = graph, graph.inventory.project, ratchet
        self._watched = self._project.config.sensitive_tags
        self._listed = cache(self._read_sidecar)
        self._tables = {task.target.yml_path: task.table for task in tasks if task.has_columns}
        self._unparsed = {task.target.yml_path: task.table for task in tasks if not task.has_columns}
        self._bare = list(filter(_is_on, bare))
        self._described = []
        for task in tasks:
            entry = task.model_table
            if entry and entry.model.sql_path and task.target.reason != "catch-up" and _is_on(entry.model):
                self._described.append(entry)

    @property
    def entries(self) -> list[ModelTable]:
        bare = (self._graph.entry(model) or self._graph.exporter(model) for model in self._bare)
        return [*self._described, *filter(None, bare)]

    def report(self, flows: _Flows, with_catalog: bool) -> Stage[set[str]]:
        """Apply the rule, and return the paths of the models that it fails."""
        failed: set[str] = set()
        if not (flows or any(self._ratchet.baseline[SENSITIVE_UPSTREAM].values())):
            return failed
        for entry in self.entries:
            model, instance = entry.model, self._project.platform(entry.template).instance
            table = self._table_of(entry, needs_columns=bool(flows.get(entry.urn)))
            facts = Facts(table, model.is_described, instance=instance, flows=tuple(flows.get(entry.urn, ())))
            problems = list(self._ratchet.apply(SENSITIVE_UPSTREAM, facts, model.directory.rules, with_catalog))
            yield from (replace(problem, subject=str(entry.name)) for problem in problems)
            if has_errors(problems):
                failed.add(model.path)
        return failed

    def _table_of(self, entry: ModelTable, needs_columns: bool) -> Table:
        model = entry.model
        table = self._tables.get(model.path)
        if not table and model.path in self._unparsed:
            table = self._project.valid_sidecar(model.path) if needs_columns else self._unparsed[model.path]
        return table or Table(NO_NAME, Location(model.path))

    def flows_offline(self) -> _Flows:
        models = self._graph.inventory.models if self._described or self._bare else []
        if not any(self._by_default(model) or any(self._in_sidecar(model).values()) for model in models):
            return {}
        nodes = upstream_of(self._graph, self.entries)
        tagged = {urn: Tagged(self._in_sidecar(node.builder.model)) for urn, node in nodes.items() if node.builder}
        return self._flows_and_losses(TagFlow(self._graph, nodes, tagged), tagged)

    def flows_with_catalog(self, destinations: Destinations) -> Stage[_Flows]:
        """Mark each flow with whether `validate` sees it too, so that one baseline serves both."""
        entries = self.entries
        nodes = upstream_of(self._graph, entries)
        if self._graph.has_wildcards:
            for destination in destinations.group(entries):
                self._graph.use_catalog(destination.catalog)
            nodes = upstream_of(self._graph, entries)
        tagged: dict[str, Tagged] = {}
        for destination, group in destinations.group(entries).items():
            if any(nodes[entry.urn].inputs for entry in group):
                inputs = {urn for node in upstream_of(self._graph, group).values() for urn in node.inputs}
                tagged |= yield from self._read_catalog(destination.catalog, nodes, inputs)
        flow = TagFlow(self._graph, nodes, tagged)
        # A table that nothing reads is needed only if something sensitive reaches it.
        ends = [entry for entry in entries if flow.reaches(entry.urn) and entry.urn not in tagged]
        for destination, group in destinations.group(ends).items():
            tagged |= yield from self._read_catalog(destination.catalog, nodes, [entry.urn for entry in group])
        if any(flow.lost.get(entry.urn) for entry in ends):  # their own columns may show where the tags go
            flow = TagFlow(self._graph, nodes, tagged)
        online = self._flows_and_losses(flow, tagged)
        offline = self.flows_offline() if flow.arriving or flow.lost else {}
        return {urn: _compared(online.get(urn, []), offline.get(urn, [])) for urn in online.keys() | offline.keys()}

    def flows_from(self, added: Mapping[str, Tagged], destinations: Destinations | None) -> Stage[_Flows]:
        entries = self.entries
        nodes = upstream_of(self._graph, entries)
        present = {entry.urn: Tagged(self._in_sidecar(entry.model)) for entry in entries}
        for destination, group in destinations.group(entries).items() if destinations else ():
            present |= yield from self._read_catalog(destination.catalog, nodes, upstream_of(self._graph, group))
        # Only the new tags set out. The catalog's columns still say what a `*` stands for.
        sources = {urn: Tagged(added.get(urn, Tagged()).tags, present.get(urn, Tagged()).columns) for urn in nodes}
        return self._flows_and_losses(TagFlow(self._graph, nodes, sources), present)

    def _in_sidecar(self, model: Model) -> dict[str, set[str]]:
        """Give the sensitive tags that Git gives a model's columns."""
        tags = self._listed(model.path) if self._graph.inventory.may_have_sensitive_tag(model) else {}
        if defaults := self._by_default(model):
            entry = self._graph.entry(model)
            known = map(column_key, (name for name, _ in self._graph.known_columns(entry).walk())) if entry else ()
            tags = tags | {key: defaults[key] | tags.get(key, set()) for key in known if key in defaults}
        return tags

    def _by_default(self, model: Model) -> dict[str, set[str]]:
        tags = self._sensitive_tags(model.directory.defaults) if model.is_described else {}
        return {key: listed for key, listed in tags.items() if listed}

    def _read_sidecar(self, path: str) -> dict[str, set[str]]:
        """Give the sensitive tags of each column that has a `tags` key."""
        table = self._tables.get(path)
        with suppress(SyncError):
            table = table or self._project.unchecked_sidecar(path)
        return self._sensitive_tags(table) if table else {}

    def _sensitive_tags(self, table: Table) -> dict[str, set[str]]:
        tags = {}
        for column in table.columns:
            if "tags" in column.lists:
                listed = {tag_key(tag.value) for tag in column.lists["tags"]}
                tags[column_key(column.name)] = listed & self._watched.keys()
        return tags

    def _read_catalog(
        self, catalog: Catalog, nodes: Mapping[str, UpstreamTable], urns: Collection[str]
    ) -> Stage[dict[str, Tagged]]:
        tagged = {}
        for state, failure in read_tables(catalog, sorted(urns), [TAGS]):
            if failure:
                message = f"The catalog's tags of {nodes[state.urn].name} were not followed. {failure.message}"
                yield replace(failure, message=message, level="warning")
            builder = nodes[state.urn].builder
            tags = self._tags(catalog, state, builder.model if builder else None)
            columns = tuple(column.name for column in state.columns.values()) if state.is_live else ()
            tagged[state.urn] = Tagged(tags, columns)
        return tagged

    def _tags(self, catalog: Catalog, state: TableState, model: Model | None) -> dict[str, set[str]]:
        """Give the sensitive tags of each column, from its sidecar and from the catalog."""
        tags: defaultdict[str, set[str]] = defaultdict(set)
        if model:
            tags.update({key: set(listed) for key, listed in self._in_sidecar(model).items()})
        sidecar = model.path if model and model.is_described else None
        for slot, entries in (*state.ingested.items(), *state.values.items()):
            if slot.kind == TAGS.key and slot.column in state.columns:
                key = column_key(state.column_name(slot.column))
                for entry in entries:
                    # Where a sidecar lists the column's tags, publishing takes away the others that it once added.
                    if not (entry.author is Author.US and sidecar and key in self._listed(sidecar)):
                        tags[key] |= self._watched_as(catalog, entry.value)
        return tags

    def _watched_as(self, catalog: Catalog, urn: str) -> set[str]:
        """Say which sensitive tag an id stands for, if any. A tag that was made in the UI may have a random id."""
        if tag_key(urn) in self._watched:
            return {tag_key(urn)}
        entities = existing_entities(catalog.look_up(Reference("tag", tag) for tag in self._watched.values()))
        return {tag_key(name.name) for name, entity in entities.items() if entity.urn == urn} & self._watched.keys()

    def _flows_and_losses(self, flow: TagFlow, tagged: Mapping[str, Tagged]) -> _Flows:
        """Add the tags that could not be followed, once for each column that a model reads."""
        flows = self._flows(flow, tagged)
        for urn, lost_tags in flow.lost.items():
            losses: dict[tuple[str, str], Flow] = {}
            for lost in lost_tags:
                if not tagged.get(urn, Tagged()).covers(lost.column, lost.tag):
                    loss = Flow(lost.route[-1], self._watched[lost.tag], lost.route, lost_in=lost.place)
                    losses.setdefault((loss.column, loss.tag), loss)
            flows[urn] = [*flows.get(urn, ()), *losses.values()]
        return flows

    def _flows(self, flow: TagFlow, tagged: Mapping[str, Tagged]) -> _Flows:
        """List the tags that reach a column which lacks them."""
        flows: _Flows = {}
        models = {entry.urn: entry.model for entry in self.entries}
        for urn, columns in flow.arriving.items():
            present = tagged.get(urn, Tagged())
            by_default = Tagged(self._by_default(models[urn]) if urn in models else {})
            flows[urn] = []
            for column, paths in columns.items():
                lacking = [tag for tag in paths if not (present.covers(column, tag) or by_default.covers(column, tag))]
                flows[urn] += [Flow(column, self._watched[tag], paths[tag]) for tag in lacking]
        return flows


def _is_on(model: Model) -> bool:
    return level_of(SENSITIVE_UPSTREAM, model.directory.rules) != "off"


def _compared(online: list[Flow], offline: list[Flow]) -> list[Flow]:
    now = {(column_key(flow.column), flow.tag): flow for flow in online}
    before = {(column_key(flow.column), flow.tag): flow for flow in offline}
    settled = [replace(flow, is_settled=True) for key, flow in before.items() if key not in now]
    return [replace(flow, is_seen_offline=key in before) for key, flow in now.items()] + settled
