"""Gathers what each table's lineage should be: its sidecar's `upstream`, and what its SQL reads."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from catalog_sync.catalog.converge import GROUP, survey
from catalog_sync.catalog.draft import value
from catalog_sync.datahub.fields import Schema, field_key, field_name
from catalog_sync.model.problem import Problem
from catalog_sync.model.table import TableName, dataset_parts
from catalog_sync.pipeline.publish.policies import Policies
from catalog_sync.pipeline.run import Item, Run
from catalog_sync.plan.lineage import Lineage, field_urn
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.git import Git
from catalog_sync.repo.inventory import Entry
from catalog_sync.repo.sidecar import peek_sidecar
from catalog_sync.sql.value import NotUnderstood, Value, shape
from catalog_sync.yamlio.text import decode

_CHECK = "The edge is kept all the same. Check the name, with its platform instance if it has one."


class Lineages:
    def __init__(self, run: Run, template: str, items: dict[str, Item], policies: Policies) -> None:
        self._run, self._catalog, self._policies = run, run.catalog(template), policies
        self._platform = run.context.platform(template)
        self._items, self._urns = items, list(items)
        self._entries = {urn: entry for urn, item in items.items() if (entry := self._with_sql_lineage(item))}
        self._ready: dict[str, Lineage] = {}

    def _with_sql_lineage(self, item: Item) -> Entry | None:
        target = item.target
        directory = self._run.context.config.directory_of_model(target.yml_path)
        if directory.lineage and target.sql_path:
            return Entry(Model(target.sql_path, target.yml_path, directory), target.name, target.urn)
        return None

    def is_wanted(self, urn: str) -> bool:
        return urn in self._entries or self._items[urn].table.upstream is not None

    def of(self, urn: str) -> Lineage | None:
        if self.is_wanted(urn) and urn not in self._ready:
            # Tables are planned in order, and their inputs' schemas are read for a group at a time.
            start = self._urns.index(urn)
            self._gather([one for one in self._urns[start : start + GROUP] if self.is_wanted(one)])
        return self._ready.get(urn)

    def _gather(self, urns: list[str]) -> None:
        declared = {
            urn: {self._urn(urn, one.value): one for one in self._items[urn].table.upstream or ()} for urn in urns
        }
        named = {upstream for members in declared.values() for upstream in members}
        for entry in filter(None, map(self._entries.get, urns)):
            with suppress(NotUnderstood):
                named |= {entry.urn, *map(self._platform.urn, self._run.graph.output(entry).inputs)}
        paths: dict[str, dict[str, str] | None] = {}  # by column key. None if it could not be read
        absent: set[str] = set()
        for result in survey(self._catalog, ["schemaMetadata", "datasetProperties"], sorted(named)):
            absent |= set() if result.stored or result.failure else {result.urn}
            fields = Schema(value(result.stored, "schemaMetadata")).by_path
            paths[result.urn] = None if result.failure else {field_key(path): path for path in fields}
        self._ready = {}
        for urn in urns:
            table = self._items[urn].table
            unknown = tuple(
                Problem("unknown-upstream", f"The catalog has no {upstream}.", _CHECK, member.location, "warning")
                for upstream, member in declared[urn].items()
                if upstream in absent
            )
            self._ready[urn] = Lineage(None if table.upstream is None else frozenset(declared[urn]), problems=unknown)
            with suppress(NotUnderstood):  # `validate` says why
                self._ready[urn] = self._from_sql(urn, paths) if urn in self._entries else self._ready[urn]
            at_base = cache(partial(self._at_base, urn, self._ready[urn]))
            self._ready[urn] = replace(self._ready[urn], at_base=at_base, inputs_of=partial(self._inputs_of, urn))

    def _inputs_of(self, urn: str, sql: str) -> set[str]:
        target = self._items[urn].target
        directory = self._run.context.config.directory_of_model(target.yml_path)
        return self._run.graph.inputs_of_text(Model(target.sql_path, target.yml_path, directory), sql)

    def _at_base(self, urn: str, now: Lineage) -> frozenset[str]:
        """What the change left no word on, such as SQL that is no longer understood, is not taken away."""
        target, base = self._items[urn].target, self._run.report.base
        if not base or target.reason == "catch-up" or (urn in self._entries and now.inputs is None):
            return frozenset()
        sidecar, sql = (f"{base}:./{path}" for path in (target.yml_path, target.sql_path))
        contents = Git(self._run.context.root).read_blobs([sidecar, sql])
        old = peek_sidecar(target.yml_path, contents[sidecar]) if now.declared is not None else None
        urns = {self._urn(urn, member.value) for member in (old.upstream if old else None) or ()}
        if urn in self._entries and target.sql_changed:
            urns |= self._run.graph.inputs_of_text(self._entries[urn].model, decode("", contents[sql], "replace"))
        return frozenset(urns)

    def _from_sql(self, urn: str, paths: dict[str, dict[str, str] | None]) -> Lineage:
        def stored_shape(name: TableName) -> Value | None:
            fields = paths.get(self._platform.urn(name))
            return shape(map(field_name, fields.values())) if fields else None

        def sources(row: Value, column: str) -> set[str]:
            origins = ((self._platform.urn(one.table), one.column) for one in (row.at(column) or Value()).origins)
            return {
                field_urn(table, field_name(path))
                for table, key in origins
                if table != urn and (path := (paths.get(table) or {}).get(key))
            }

        output = self._run.graph.output(self._entries[urn], cache(stored_shape))
        inputs = frozenset(map(self._platform.urn, output.inputs)) - {urn}
        is_whole = all(paths.get(one) is not None for one in inputs)
        return replace(self._ready[urn], inputs=inputs, sources=partial(sources, output.row) if is_whole else None)

    def _urn(self, urn: str, typed: str) -> str:
        platform, colon, name = typed.partition(":")
        if colon and platform != "urn" and "." not in platform:
            return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name.strip()},{dataset_parts(urn)[2]})"
        return self._policies.table_urn(self._items[urn].table, typed)
