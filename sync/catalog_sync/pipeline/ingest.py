"""Runs DataHub's source for the targets, and merges its records into the catalog."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.converge import converge, survey
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import Refused
from catalog_sync.datahub.fields import Schema, is_live, resolves
from catalog_sync.datahub.merge import ASPECTS, CONTAINER_ASPECTS, plan_container, plan_ingestion
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.warehouse import Found, Missing, Records
from catalog_sync.pipeline.run import Item, Run

SHARE = 1000  # tables
_PRESENCE = ("status", "schemaMetadata")


def ingest(run: Run) -> None:
    with run.stage("ingest"):
        for template, items in run.by_template().items():
            for number, share in enumerate(_shares(items)):
                if number:
                    gc.collect()  # a finished pipeline is one large cycle
                _Ingestion(run, template, share).execute()


def _shares(items: dict[str, Item]) -> Iterator[dict[str, Item]]:
    """Each share's records are in memory at once. A dataset stays whole, since the source reads all of it anyway."""
    datasets: defaultdict[tuple[str, str], dict[str, Item]] = defaultdict(dict)
    for urn, item in items.items():
        datasets[item.target.project_id.lower(), item.target.dataset_id.lower()][urn] = item
    share: dict[str, Item] = {}
    for dataset in datasets.values():
        if share and len(share) + len(dataset) > SHARE:
            yield share
            share = {}
        share |= dataset
    yield share


class _Ingestion:
    def __init__(self, run: Run, template: str, items: dict[str, Item]) -> None:
        self._run, self._template, self._items = run, template, items
        self._context, self._catalog = run.context, run.catalog(template)
        self._new: set[str] = set()
        self._judged: dict[str, set[str]] = {}  # the field paths stored before the warehouse was asked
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
        for result in survey(self._catalog, _PRESENCE, list(self._items)):
            item = self._items[result.urn]
            if result.failure:
                self._fail(result.urn, result.failure)
            elif item.target.sql_changed or not resolves(item.table, result.stored):
                self._judged[result.urn] = set(Schema(value(result.stored, "schemaMetadata")).by_path)
            else:
                item.result.ingestion = "skipped"
            if not is_live(result.stored):
                self._new.add(result.urn)
            advance()
        return list(self._judged)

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
        new = sorted(self._new & self._records.keys())
        if not new:
            return
        existing: defaultdict[str, set[str]] = defaultdict(set)
        for urn in new:
            existing[urn.lower()].add(urn)
        candidates = [urn for urn in self._other_spellings(new) - self._new if urn.lower() in existing]
        for other in survey(self._catalog, _PRESENCE, sorted(candidates)):
            if other.failure or is_live(other.stored):
                existing[other.urn.lower()].add(other.urn)
        for urn in new:
            if twins := existing[urn.lower()] - {urn}:
                message = f"{urn} would differ from {min(twins)} only in case."
                fix = "Set `convert_urns_to_lowercase` as the daily recipe does, or soft-delete the outdated table."
                self._fail(urn, Problem("twin-table", message, fix))

    def _other_spellings(self, urns: list[str]) -> set[str]:
        platform = self._context.platform(self._template)
        spellings = {other for urn in urns for other in platform.spellings(self._found[urn].name)}
        datasets = {container for urn in urns for container in list(self._records[urn].containers)[:1]}
        try:
            return spellings.union(self._catalog.search("dataset", where=("container", sorted(datasets))))
        except Refused as error:
            message = f"New tables were checked for twins only in lower case and as the warehouse spells them. {error}"
            self._run.add(Problem("twin-search", message, level="warning"))
            return spellings

    def _store_containers(self) -> None:
        containers = {urn: aspects for one in self._records.values() for urn, aspects in one.containers.items()}
        planners = {urn: partial(plan_container, urn, aspects) for urn, aspects in containers.items()}
        for result in converge(self._catalog, CONTAINER_ASPECTS, planners):
            self._run.report.other_changes += self._run.stamped(result.changes)
            if result.failure:
                name = containers[result.urn].get("containerProperties", {}).get("name", result.urn)
                failure = replace(result.failure, message=f"Container {name}: {result.failure.message}")
                inside = [
                    urn for urn, one in self._records.items() if urn in self._new and result.urn in one.containers
                ]
                for urn in inside:
                    self._fail(urn, failure)
                if not inside:
                    self._run.add(failure)

    def _store_tables(self) -> None:
        advance = self._context.progress("Merging schemas", len(self._records))
        planners = {
            urn: partial(plan_ingestion, urn, records, self._judged[urn]) for urn, records in self._records.items()
        }
        for result in converge(self._catalog, ASPECTS, planners):
            table = self._items[result.urn].result
            table.changes += self._run.stamped(result.changes)
            table.ingestion = "done"
            if result.failure:
                self._fail(result.urn, result.failure)
            advance()
