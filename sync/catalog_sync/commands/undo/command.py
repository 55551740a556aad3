"""`undo`: puts back the old values of a run's journal. It is a run itself, with a journal of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.catalog.comments import WarehouseComments, texts_of
from catalog_sync.catalog.converge import EntityResult
from catalog_sync.catalog.journal import Attempt, read_journal
from catalog_sync.catalog.protocol import Catalog, HasHealth
from catalog_sync.catalog.tables import change_tables
from catalog_sync.commands.undo.reversing import CatalogUndo, undo_in_warehouse
from catalog_sync.deciding.compare import compare
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.model.change import Stamp, Stored
from catalog_sync.model.ids import id_parts, is_dataset_id, is_table_id
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.record import Record
from catalog_sync.model.results.report import Report, Scope, TableResult
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, TableName, Target, column_key
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.connections import EMBEDDED
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.review.protection import Protection
from catalog_sync.pipeline.task import ReportItem, Stage, TableOutcome, Task
from catalog_sync.pipeline.validate.datasets import datasets_by_urn
from catalog_sync.project.inventory import Inventory

Attempts = dict[str, list[Attempt]]  # by id


def undo(opened: OpenProject, journal: Path, dry_run: bool) -> Report:
    log = opened.new_log("plan" if dry_run else "run")
    log.record("undo", _undo(journal, opened.inventory, opened.destinations_for(log.report), log.report))
    log.add(Protection(opened.project, log.report).in_catalog())
    return log.report


def _undo(journal: Path, inventory: Inventory, destinations: Destinations, report: Report) -> Stage[None]:
    by_address: defaultdict[str, Attempts] = defaultdict(lambda: defaultdict(list))
    for attempt in read_journal(journal):
        by_address[attempt.catalog][attempt.urn].append(attempt)
    if not by_address:
        raise ConfigError("journal", f"{journal} is empty.", "That run wrote nothing.")
    destination_at = {}
    for address, attempts in by_address.items():
        first_urn = next(iter(attempts))
        destination_at[address] = _find_destination(destinations, address, first_urn)
    journal_undo = _JournalUndo(inventory, destinations)
    # The warehouse goes first, since the catalog holds the record of what is restored there.
    for address, destination in destination_at.items():
        if address == destination.platform.id:
            yield from journal_undo.in_warehouse(destination, by_address.pop(address))
    for address, attempts in by_address.items():
        yield from journal_undo.in_catalog(destination_at[address], attempts)
    if not report.scopes:  # the journal names no table, as when only tests changed
        for destination in destination_at.values():
            yield from map(destination.platform.scope, destination.platform.projects)


def _find_destination(destinations: Destinations, address: str, urn: str) -> Destination:
    """Find the recipe that leads to a journal's warehouse or catalog."""
    if address == EMBEDDED and not destinations.connections.local:
        raise ConfigError("journal", "That run wrote to the embedded catalog.", "Add --local.")
    for destination in destinations:
        platform = destination.named_platform
        if address == platform.id and platform.name_of(urn):
            return destination
    catalogs = {destination.real_catalog.address: destination for destination in destinations}
    if address not in catalogs:
        message = f"That run wrote to {address}, and the recipe now leads to {listing(catalogs)}."
        raise ConfigError("journal", message, "Set the catalog's address and the recipe as they were for that run.")
    return catalogs[address]


class _JournalUndo:
    """Takes back a journal's writes, and yields what the report is to say of them."""

    def __init__(self, inventory: Inventory, destinations: Destinations) -> None:
        self._project = inventory.project
        self._destinations = destinations
        self._entries = {entry.urn: entry for entry in inventory.described}
        self._datasets = datasets_by_urn(self._project, self._project.config.datasets)
        self._reported: set[str] = set()
        self._restored_comments: dict[str, set[str]] = {}  # the column keys, by table

    def in_warehouse(self, destination: Destination, attempts: Attempts) -> Iterator[ReportItem]:
        comments = destination.comments()
        texts = {}
        deciders = {urn: partial(undo_in_warehouse, comments, attempts[urn]) for urn in attempts}
        for state, result in change_tables(comments, deciders, [DESCRIPTION], Stamp("", 0)):
            yield from self._report_table(result)
            self._restored_comments[state.urn] = {column_key(change.column or "") for change in result.changes}
            # Only the texts that the run wrote are copied to the catalog.
            written = _written_keys(comments, attempts[state.urn])
            texts[state.urn] = {key: text for key, text in texts_of(state).items() if key in written}
        for result in destination.catalog.mirror(texts):
            yield from self._report_table(result)

    def in_catalog(self, destination: Destination, attempts: Attempts) -> Iterator[ReportItem]:
        catalog = destination.catalog
        deciders = {}
        for urn in attempts:
            if is_table_id(urn) or is_dataset_id(urn):
                deciders[urn] = CatalogUndo(catalog, attempts[urn], self._restored_comments.get(urn, ())).decide
        for state, result in change_tables(catalog, deciders, ALL_KINDS.values(), Evidence(destination).stamp):
            warnings = self._would_republish(state) if result.changes else []
            if is_table_id(state.urn):
                yield from self._report_table(result, warnings)
            elif result.changes or result.all_problems:  # otherwise the run only ingested the dataset
                yield from self._report_dataset(state.name, result, warnings)
        if isinstance(catalog, HasHealth):
            for result in catalog.tests.undo(attempts):
                yield from result.changes
                yield from result.all_problems
        if created := _count_created(catalog, attempts, deciders.keys()):
            message = f"The tables, containers and vocabulary that the run created stay ({created:,})."
            yield Problem("not-undone", message, "This tool deletes nothing. Do that in the catalog.", level="notice")

    def _report_table(self, result: EntityResult, warnings: Sequence[Problem] = ()) -> Iterator[ReportItem]:
        _, name, env = id_parts(result.urn)
        place = Location(self._entries[result.urn].model.path if result.urn in self._entries else name)
        yield Scope(name.rsplit(".", 2)[0], env)
        yield from self._report(Table(TableName("", "", name), place), result, warnings)

    def _report_dataset(
        self, stored_name: str, result: EntityResult, warnings: Sequence[Problem]
    ) -> Iterator[ReportItem]:
        name = TableName("", stored_name, "")
        place = Location(self._project.config.path)
        if dataset := self._datasets.get(result.urn):
            platform = self._project.platform(dataset.template)
            name = platform.dataset(dataset.table)[0]
            place = dataset.table.location
            yield platform.scope(name.project)
        yield from self._report(Table(name, place, is_dataset=True), result, warnings)

    def _report(self, table: Table, result: EntityResult, warnings: Sequence[Problem]) -> Iterator[ReportItem]:
        """Report a result under the name and the place of `table`, which has nothing else."""
        name = table.name
        path = table.location.path
        if result.urn not in self._reported:
            self._reported.add(result.urn)
            yield TableResult(path, "named", str(name), result.urn, kind="dataset" if table.is_dataset else "table")
        target = Target(path, "", None, "", name.project, name.dataset, name.table, result.urn, "named", False)
        problems = [replace(problem, location=table.location) for problem in (*result.all_problems, *warnings)]
        yield TableOutcome(Task(target, table), result.changes, problems, is_published=True)

    def _would_republish(self, state: TableState) -> list[Problem]:
        """Warn if the next run would write again what was just undone."""
        table: Table | None
        if entry := self._entries.get(state.urn):
            table, _ = self._project.sidecar(entry.model.path)
            template = entry.template
        elif dataset := self._datasets.get(state.urn):
            table, _ = self._project.shared_text.expand(dataset.table)
            template = dataset.template
        else:
            return []
        if not table:
            return []
        evidence = Evidence(self._destinations[template])
        # The next run may have no selector, and so be for the values whose digests were restored.
        policy = replace(evidence.catch_up_policy(table), is_named=True)
        ownership = Ownership(policy, state.record or Record())
        if not compare(table, evidence.wishes.of(table), state, ownership).edits:
            return []
        fix = "Revert the change to them before the next run. `import catalog` restores text, but removes nothing."
        message = f"These {'entries' if table.is_dataset else 'sidecars'} would publish what was undone again."
        return [Problem("would-republish", message, fix, level="warning")]


def _count_created(catalog: Catalog, attempts: Attempts, undone: Collection[str]) -> int:
    """Count the things that the run created. Of the `undone` tables and datasets, only ingestion creates one."""
    ingested_documents = catalog.documents(())
    created = 0
    for urn, writes in attempts.items():
        new_documents = [attempt.document for attempt in writes if attempt.old is None]
        if urn in undone:
            new_documents = [document for document in new_documents if document in ingested_documents]
        if new_documents:
            created += 1
    return created


def _written_keys(comments: WarehouseComments, attempts: Sequence[Attempt]) -> set[str]:
    """List the columns whose description in the warehouse a table's writes changed."""
    versions = []
    for attempt in attempts:
        for document in (attempt.old or {}, attempt.new):
            versions.append(texts_of(comments.state(attempt.urn, {COMMENTS: Stored(document, None)})))
    first, *later = versions
    keys: set[str] = set()
    for version in later:
        keys.update(key for key, text in version.items() if first.get(key) != text)
    return keys
