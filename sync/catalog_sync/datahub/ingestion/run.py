"""Merges a targeted run of DataHub's source into the catalog."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from catalog_sync.cache.store import Cache
from catalog_sync.catalog.converge import EntityResult, converge, read_in_batches
from catalog_sync.catalog.protocol import Presence
from catalog_sync.datahub.entities.tables import is_deleted
from catalog_sync.datahub.ingestion.extraction import Extraction
from catalog_sync.datahub.ingestion.merge import ASPECTS, CONTAINER_ASPECTS, Records, plan_container, plan_ingestion
from catalog_sync.datahub.ingestion.namesakes import Namesakes
from catalog_sync.datahub.ingestion.sources import extract
from catalog_sync.datahub.ingestion.unchanged import Unchanged
from catalog_sync.model.change import Json, Refused, Store
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.progress import Progress
from catalog_sync.model.warehouse import Found, Platform, Warehouse

_PSEUDO_COLUMNS = {"_PARTITIONTIME", "_PARTITIONDATE", "_FILE_NAME", "_partitiontime", "_partitiondate", "_file_name"}


class Ingestion:
    def __init__(
        self, store: Store, namesakes: Namesakes, before: Mapping[str, Presence], progress: Progress, cache: Cache
    ) -> None:
        self._store = store
        self._unchanged = Unchanged(store, cache)
        self._namesakes = namesakes
        self._before = before
        self._progress = progress
        self._records: dict[str, Records] = {}

    def run(self, warehouse: Warehouse, tables: Mapping[str, Found]) -> Iterator[EntityResult]:
        # BigQuery's API lists no pseudo-column. If the daily ingestion has stored one, only its queries can keep it.
        tables = dict(tables)
        for urn, table in tables.items():
            if not self._before[urn].columns.isdisjoint(_PSEUDO_COLUMNS):
                tables[urn] = replace(table, needs_queries=True)
        advance = self._progress("Running DataHub's source", len(tables))
        try:
            extraction = extract(warehouse, tables, advance, self._unchanged.are_all)
        except SyncError as error:
            extraction = Extraction(dict.fromkeys(tables, error.problem))
        yield EntityResult("", problems=extraction.warnings)
        for urn in extraction.unchanged:
            yield EntityResult(urn)
            advance()
        for urn, outcome in extraction.tables.items():
            if isinstance(outcome, Records):
                self._records[urn] = outcome
            else:
                yield self._fail(urn, outcome)
        yield from self._refuse_twins(warehouse.platform, tables)
        # Containers go first: once a table is stored, a later catch-up has no reason to ingest it again.
        yield from self._store_containers()
        advance = self._progress("Merging schemas", len(self._records))
        records = self._records
        before = self._before
        planners = {urn: partial(plan_ingestion, urn, records[urn], before[urn].columns) for urn in records}
        for result in converge(self._store, ASPECTS, planners):
            if result.urn in extraction.keys and not result.all_problems:
                self._unchanged.note(extraction.keys[result.urn], records[result.urn], result.stored)
            yield result
            advance()

    def _fail(self, urn: str, problem: Problem) -> EntityResult:
        self._records.pop(urn, None)
        return EntityResult(urn, failure=problem)

    def _new_tables(self) -> list[str]:
        return sorted(urn for urn in self._records if not self._before[urn].is_live)

    def _refuse_twins(self, platform: Platform, tables: Mapping[str, Found]) -> Iterator[EntityResult]:
        """Fail each new table whose URN differs from another only in case, which would split its readers and edits."""
        new = self._new_tables()
        if not new:
            return
        existing: defaultdict[str, set[str]] = defaultdict(set)
        others: set[str] = set()
        datasets: set[str] = set()
        for urn in new:
            existing[urn.lower()].add(urn)
            others.update(platform.spellings(tables[urn].name))
            if containers := list(self._records[urn].containers):
                datasets.add(containers[0])
        try:
            others.update(self._namesakes.of(new, datasets))
        except Refused as error:
            message = f"The search for stored tables whose names differ from the new ones only in case failed. {error}"
            fix = "Check that search works in DataHub, and that each new table appears only once."
            yield EntityResult("", problems=[Problem("twin-search", message, fix, level="warning")])
        candidates = sorted(urn for urn in others - set(new) if urn.lower() in existing)
        for other in read_in_batches(self._store, ["status", "schemaMetadata"], candidates):
            if other.failure or ("schemaMetadata" in other.stored and not is_deleted(other.stored)):
                existing[other.urn.lower()].add(other.urn)
        for urn in new:
            if twins := existing[urn.lower()] - {urn}:
                message = f"{urn} would differ from {min(twins)} only in case."
                fix = "Set `convert_urns_to_lowercase` to true or false, to get the daily ingestion's URNs, or "
                fix += "soft-delete the outdated table."
                yield self._fail(urn, Problem("twin-table", message, fix))

    def _store_containers(self) -> Iterator[EntityResult]:
        containers: dict[str, dict[str, Json]] = {}
        for records in self._records.values():
            containers |= records.containers
        planners = {urn: partial(plan_container, urn, aspects) for urn, aspects in containers.items()}
        for result in converge(self._store, CONTAINER_ASPECTS, planners):
            if result.failure:
                name = containers[result.urn].get("containerProperties", {}).get("name", result.urn)
                failure = replace(result.failure, message=f"Container {name}: {result.failure.message}")
                inside = [urn for urn in self._new_tables() if result.urn in self._records[urn].containers]
                for urn in inside:
                    yield self._fail(urn, failure)
                result.failure = None if inside else failure
            yield result
