"""Runs `sensitive-upstream` on a run's models, with the tags of the sidecars and perhaps of the catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import found, read_tables
from catalog_sync.lineage.tag_flow import Node, TagFlow, Tagged, upstream_of
from catalog_sync.model.kinds import TAGS
from catalog_sync.model.problem import Location, Problem, SyncError, has_errors
from catalog_sync.model.state import Author, TableState
from catalog_sync.model.table import NO_NAME, Table, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.run import Run
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.reading import peek_content
from catalog_sync.rules.facts import Facts, Flow
from catalog_sync.rules.ratchet import options_of
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, tag_key


def check_offline(run: Run, items: list[Item]) -> None:
    check = _Check(run, items)
    for _, problems in check.problems(check.flows_offline(), with_catalog=False):
        run.log.add(*problems)


def check_with_catalog(run: Run, items: list[Item]) -> list[Item]:
    """Report in place of what `validate` found offline, and return the items that an error keeps from publishing."""
    check, failed = _Check(run, items), set()
    try:
        flows, with_catalog = check.flows_with_catalog(), True
    except SyncError as error:
        if items:
            raise
        # With no sidecar to publish, only this rule needs the catalog, so its absence fails nothing.
        message = f"Sensitive tags were followed from the sidecars alone. {error}"
        run.log.add(replace(error.problem, message=message, level="warning"))
        flows, with_catalog = check.flows_offline(), False
    report, names = run.report, {str(entry.name) for entry in check.entries}
    report.problems = [one for one in report.problems if one.rule != SENSITIVE_UPSTREAM or one.subject not in names]
    told = {one.message for one in report.problems if one.rule == "baseline-outdated"}
    for entry, problems in check.problems(flows, with_catalog):
        run.log.add(*(one for one in problems if one.message not in told))
        failed |= {entry.model.path} if has_errors(problems) else set()
    return [item for item in items if item.target.yml_path in failed]


class _Check:
    def __init__(self, run: Run, items: list[Item]) -> None:
        self._run, self._project, self._graph = run, run.project, run.services.graph
        self._watched, self._listed = run.project.config.sensitive_tags, cache(self._read_sidecar)
        self._tables = {item.target.yml_path: item.table for item in items}
        described = [self._entry(item) for item in items if item.target.reason != "catch-up" and item.target.sql_path]
        self._described = [entry for entry in described if _is_on(entry.model)]
        self._bare = list(filter(_is_on, run.bare))

    def _entry(self, item: Item) -> ModelTable:
        target = item.target
        model = Model(target.sql_path, target.yml_path, self._project.config.directory_of_model(target.yml_path))
        return ModelTable(model, target.name, target.urn)

    @property
    def entries(self) -> list[ModelTable]:
        return [*self._described, *filter(None, map(self._graph.entry, self._bare))]

    def _read_sidecar(self, path: str) -> dict[str, set[str]]:
        """Give the sensitive tags of each column that has a `tags` key."""
        table = self._tables.get(path)
        with suppress(SyncError):
            table = table or peek_content(path, read_file(self._project.root, path))
        lists = ((column.name, column.lists.get("tags")) for column in (table.columns if table else ()))
        keys = {column_key(name): {tag_key(tag.value) for tag in tags} for name, tags in lists if tags is not None}
        return {column: tags & self._watched.keys() for column, tags in keys.items()}

    def _in_sidecar(self, model: Model) -> dict[str, set[str]]:
        return self._listed(model.path) if self._graph.inventory.may_have_sensitive_tag(model) else {}

    def flows_offline(self) -> dict[str, list[Flow]]:
        models = self._graph.inventory.models if self._described or self._bare else []
        if not any(any(self._in_sidecar(model).values()) for model in models):
            return {}
        nodes = upstream_of(self._graph, self.entries)
        tagged = {urn: Tagged(self._in_sidecar(node.builder.model)) for urn, node in nodes.items() if node.builder}
        return self._flows(TagFlow(self._graph, nodes, tagged), tagged)

    def flows_with_catalog(self) -> dict[str, list[Flow]]:
        """Mark each flow with whether `validate` sees it too, so that one baseline serves both."""
        nodes = upstream_of(self._graph, entries := self.entries)
        tagged: dict[str, Tagged] = {}
        for template in {entry.template for entry in entries if nodes[entry.urn].inputs}:
            own = upstream_of(self._graph, (one for one in entries if one.template == template))
            tagged |= self._read_catalog(template, nodes, {urn for node in own.values() for urn in node.inputs})
        flow = TagFlow(self._graph, nodes, tagged)
        # A table that nothing reads is needed only if something sensitive reaches it.
        ends = [entry for entry in entries if flow.arriving.get(entry.urn) and entry.urn not in tagged]
        for template in {entry.template for entry in ends}:
            tagged |= self._read_catalog(template, nodes, [one.urn for one in ends if one.template == template])
        online, offline = self._flows(flow, tagged), self.flows_offline() if flow.arriving else {}
        return {urn: _compared(online.get(urn, []), offline.get(urn, [])) for urn in online.keys() | offline.keys()}

    def _read_catalog(self, template: str, nodes: Mapping[str, Node], urns: Collection[str]) -> dict[str, Tagged]:
        catalog, tagged = self._run.catalog(template), {}
        for state, failure in read_tables(catalog, sorted(urns), [TAGS]):
            if failure:
                message = f"The catalog's tags of {nodes[state.urn].name} were not followed. {failure.message}"
                self._run.log.add(replace(failure, message=message, level="warning"))
            builder = nodes[state.urn].builder
            tags = self._tags(catalog, state, builder.model if builder else None)
            tagged[state.urn] = Tagged(tags, tuple(one.name for one in state.columns.values()) if state.is_live else ())
        return tagged

    def _tags(self, catalog: Catalog, state: TableState, model: Model | None) -> dict[str, set[str]]:
        tags = defaultdict(set, {key: set(own) for key, own in (self._in_sidecar(model) if model else {}).items()})
        sidecar = model and model.yml_path
        for slot, entries in (*state.ingested.items(), *state.values.items()):
            if slot.kind == TAGS.key and slot.column in state.columns:
                key = column_key(state.column_name(slot.column))
                for entry in entries:
                    # Where a sidecar lists the column's tags, publishing takes away the others that it once added.
                    if not (entry.author is Author.US and sidecar and key in self._listed(sidecar)):
                        tags[key] |= self._named(catalog, entry.value)
        return tags

    def _named(self, catalog: Catalog, urn: str) -> set[str]:
        """Say which sensitive tag an id stands for, if any. A tag that was made in the UI may have a random id."""
        if tag_key(urn) in self._watched:
            return {tag_key(urn)}
        entities = found(catalog.look_up(Reference("tag", tag) for tag in self._watched.values()))
        return {tag_key(name.name) for name, entity in entities.items() if entity.urn == urn} & self._watched.keys()

    def _flows(self, flow: TagFlow, tagged: Mapping[str, Tagged]) -> dict[str, list[Flow]]:
        return {
            urn: [
                Flow(column, self._watched[tag], path)
                for column, paths in columns.items()
                for tag, path in paths.items()
                if not tagged.get(urn, Tagged()).covers(column, tag)
            ]
            for urn, columns in flow.arriving.items()
        }

    def problems(
        self, flows: Mapping[str, list[Flow]], with_catalog: bool
    ) -> Iterator[tuple[ModelTable, list[Problem]]]:
        ratchet = self._run.ratchet
        for entry in self.entries if flows or any(ratchet.baseline[SENSITIVE_UPSTREAM].values()) else ():
            model, instance = entry.model, self._project.platform(entry.template).instance
            table = self._tables.get(model.path) or Table(NO_NAME, Location(model.path))
            facts = Facts(table, bool(model.yml_path), instance=instance, flows=tuple(flows.get(entry.urn, ())))
            problems = ratchet.apply(SENSITIVE_UPSTREAM, facts, model.directory.rules, with_catalog)
            yield entry, [replace(problem, subject=str(entry.name)) for problem in problems]


def _is_on(model: Model) -> bool:
    return bool(options_of(SENSITIVE_UPSTREAM, model.directory.rules)["level"] != "off")


def _compared(online: list[Flow], offline: list[Flow]) -> list[Flow]:
    now, before = ({(column_key(one.column), one.tag): one for one in flows} for flows in (online, offline))
    settled = [replace(one, is_settled=True) for key, one in before.items() if key not in now]
    return [replace(one, is_seen_offline=key in before) for key, one in now.items()] + settled
