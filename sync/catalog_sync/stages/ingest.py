"""Runs DataHub's source for the targets, and merges its records into the catalog."""

from dataclasses import replace
from functools import partial

from catalog_sync.catalog.converge import converge, survey
from catalog_sync.catalog.store import Refused
from catalog_sync.core.problem import Problem, SyncError
from catalog_sync.core.warehouse import Found, Missing, Records
from catalog_sync.plan.fields import is_live, resolves
from catalog_sync.plan.ingestion import ASPECTS, CONTAINER_ASPECTS, plan_container, plan_ingestion
from catalog_sync.run import Item, Run

_PRESENCE = ("status", "schemaMetadata")


def ingest(run: Run) -> None:
    with run.stage("ingest"):
        for template, items in run.by_template().items():
            _Ingestion(run, template, items).execute()


class _Ingestion:
    def __init__(self, run: Run, template: str, items: dict[str, Item]) -> None:
        self._run, self._template, self._items = run, template, items
        self._context, self._catalog = run.context, run.catalog(template)
        self._new: set[str] = set()
        self._found: dict[str, Found] = {}
        self._records: dict[str, Records] = {}

    def execute(self) -> None:
        needed = self._needed()
        if not needed:
            return
        try:
            self._inspect(needed)
            self._extract()
        except SyncError as error:
            # The tables that needed no ingestion can still be published.
            for urn in needed:
                if self._items[urn].result.ingestion is None:
                    self._fail(urn, error.problem)
            return
        self._refuse_twins()
        # Containers first: once a table is stored, a later catch-up has no reason to ingest it again.
        self._store_containers()
        self._store_tables()

    def _fail(self, urn: str, problem: Problem) -> None:
        self._items[urn].result.ingestion = "failed"
        self._records.pop(urn, None)
        self._run.add(problem, item=self._items[urn])

    def _needed(self) -> list[str]:
        advance = self._context.progress("Reading the catalog", len(self._items))
        needed = []
        for result in survey(self._catalog, _PRESENCE, list(self._items)):
            item = self._items[result.urn]
            if result.failure:
                self._fail(result.urn, result.failure)
            elif item.target.sql_changed or not resolves(item.table, result.stored):
                needed.append(result.urn)
            else:
                item.result.ingestion = "skipped"
            if not is_live(result.stored):
                self._new.add(result.urn)
            advance()
        return needed

    def _inspect(self, urns: list[str]) -> None:
        advance = self._context.progress("Looking up tables in the warehouse", len(urns))
        names = [self._items[urn].target.name for urn in urns]
        answers = self._context.warehouse(self._template).inspect(names, advance)
        for urn, name in zip(urns, names, strict=True):
            answer = answers[name]
            if isinstance(answer, Found):
                self._found[urn] = answer
            elif isinstance(answer, Missing):
                self._items[urn].result.ingestion = "absent"
            else:
                self._fail(urn, answer)

    def _extract(self) -> None:
        if not self._found:
            return
        advance = self._context.progress("Running DataHub's source", len(self._found))
        extraction = self._context.warehouse(self._template).extract(list(self._found.values()), advance)
        self._run.add(*extraction.warnings)
        for urn, outcome in extraction.tables.items():
            if isinstance(outcome, Records):
                self._records[urn] = outcome
            else:
                self._fail(urn, outcome)

    def _refuse_twins(self) -> None:
        """A new URN that differs from a stored one only in case would split the table's readers and edits in two."""
        new = {urn.lower(): urn for urn in self._records if urn in self._new}
        if not new:
            return
        platform = self._context.platform(self._template)
        candidates = {other for urn in new.values() for other in platform.spellings(self._found[urn].name)}
        try:
            containers = {container for urn in new.values() for container in list(self._records[urn].containers)[:1]}
            candidates.update(other for other in self._catalog.tables_in(sorted(containers)) if other.lower() in new)
        except Refused as error:
            message = f"New tables were checked for twins only in lower case and as the warehouse spells them. {error}"
            self._run.add(Problem("twin-search", message, level="warning"))
        for twin in survey(self._catalog, _PRESENCE, sorted(candidates - self._new)):
            urn = new[twin.urn.lower()]
            if twin.failure:
                self._fail(urn, twin.failure)
            elif is_live(twin.stored):
                message = f"The catalog already has {twin.urn}, which differs from {urn} only in case."
                fix = "Set `convert_urns_to_lowercase` as the daily recipe does, or soft-delete the outdated table."
                self._fail(urn, Problem("twin-table", message, fix))

    def _store_containers(self) -> None:
        containers = {urn: aspects for one in self._records.values() for urn, aspects in one.containers.items()}
        planners = {urn: partial(plan_container, urn, aspects) for urn, aspects in containers.items()}
        for result in converge(self._catalog, CONTAINER_ASPECTS, planners):
            self._run.report.container_changes += self._run.stamped(result.changes)
            if result.failure:
                name = containers[result.urn].get("containerProperties", {}).get("name", result.urn)
                self._run.add(replace(result.failure, message=f"Container {name}: {result.failure.message}"))

    def _store_tables(self) -> None:
        advance = self._context.progress("Merging schemas", len(self._records))
        planners = {urn: partial(plan_ingestion, urn, records) for urn, records in self._records.items()}
        for result in converge(self._catalog, ASPECTS, planners):
            table = self._items[result.urn].result
            table.changes += self._run.stamped(result.changes)
            table.ingestion = "done"
            if result.failure:
                self._fail(result.urn, result.failure)
            advance()
