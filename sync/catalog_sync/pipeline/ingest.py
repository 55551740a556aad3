"""Runs each rendered recipe for the tables that need it, and merges their schemas into the catalog."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from catalog_sync.catalog.protocol import Catalog, Presence, Progress
from catalog_sync.catalog.tables import read_tables
from catalog_sync.model.kinds import RENAME
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.record import version_problem
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Found, Missing, Warehouse
from catalog_sync.pipeline.log import Item, Log
from catalog_sync.pipeline.recipe import recipe_files, source_settings
from catalog_sync.pipeline.run import Run

SHARE = 1000  # tables


def ingest(run: Run) -> None:
    services = run.services
    with run.log.stage("ingest"):
        # Every recipe is read before anything is written.
        recipes = [
            (template, items, source_settings(run, file, template, items))
            for file, template, items in recipe_files(run.by_template())
        ]
        for template, items, settings in recipes:
            warehouse = partial(services.warehouse, template, settings)
            platform, catalog = run.project.platform(template), run.catalog(template)
            for item in (item for item in items.values() if item.is_settled):
                item.result.ingestion = "skipped"
            waiting = {urn: item for urn, item in items.items() if not item.result.ingestion}  # some may have run early
            whole_datasets = platform.reads_whole_datasets(run.project.config.schemas_from)
            for number, share in enumerate(_shares(waiting, whole_datasets)):
                if number and any(item.result.ingestion == "done" for item in waiting.values()):
                    gc.collect()  # a finished run of the source is one large cycle
                _ingest(share, catalog, warehouse, run.log, services.progress)


def _shares(items: dict[str, Item], whole_datasets: bool) -> Iterator[dict[str, Item]]:
    """Split the tables into groups that fit in memory. URNs that differ only in case stay together, to be noticed."""
    datasets: defaultdict[tuple[str, str], dict[str, dict[str, Item]]] = defaultdict(dict)
    for urn, item in items.items():
        parts = datasets[item.target.project_id.lower(), item.target.dataset_id.lower()]
        parts.setdefault("" if whole_datasets else urn.lower(), {})[urn] = item
    share: dict[str, Item] = {}
    for part in (part for parts in datasets.values() for part in parts.values()):
        if share and len(share) + len(part) > SHARE:
            yield share
            share = {}
        share |= part
    yield share


def _ingest(
    items: dict[str, Item], catalog: Catalog, warehouse: Callable[[], Warehouse], log: Log, progress: Progress
) -> None:
    def fail(item: Item, problem: Problem) -> None:
        item.result.ingestion = "failed"
        log.add(problem, item=item)

    needed: dict[str, Presence] = {}
    advance = progress("Reading the catalog", len(items))
    for state, failure in read_tables(catalog, items):
        item = items[state.urn]
        if failure:
            fail(item, failure)
        elif item.target.sql_changed or not state.has_all_of(item.table):
            needed[state.urn] = Presence(state.is_live, frozenset(state.columns))
        else:
            item.result.ingestion = "skipped"
        advance()
    for urn, problem in _from_later_releases(catalog, needed):
        fail(items[urn], problem)
        del needed[urn]
    if not needed:
        return

    present: dict[str, Found] = {}
    names = [items[urn].target.name for urn in needed]
    answers = ask(warehouse, names, progress("Looking up tables in the warehouse", len(names)))
    for urn, name in zip(needed, names, strict=True):
        if isinstance(answer := answers[name], Found):
            present[urn] = answer
        elif isinstance(answer, Missing):
            items[urn].result.ingestion = "absent"
        else:
            fail(items[urn], answer)

    for result in catalog.ingest(warehouse(), present, needed, progress) if present else ():
        log.add_result(result, items.get(result.urn))
        if result.urn in items:
            items[result.urn].result.ingestion = "failed" if result.failure else "done"


def _from_later_releases(catalog: Catalog, tables: dict[str, Presence]) -> list[tuple[str, Problem]]:
    """Find the tables whose record this release cannot read. It is stored with the notes of renames."""
    states = read_tables(catalog, [urn for urn, presence in tables.items() if presence.is_live], [RENAME])
    return [(state.urn, problem) for state, _ in states if (problem := version_problem(state.record))]


def ask(
    warehouse: Callable[[], Warehouse], names: list[TableName], advance: Callable[[], None] = lambda: None
) -> dict[TableName, Answer]:
    """Ask the warehouse about tables. If it cannot be opened, only these fail, and the others are still published."""
    try:
        return warehouse().inspect(names, advance) if names else {}
    except SyncError as error:
        return dict.fromkeys(names, error.problem)
