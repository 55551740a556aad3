"""The third stage: runs each recipe for the tables that need it, and merges their schemas into the catalog."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.protocol import Catalog, Presence
from catalog_sync.catalog.tables import read_tables
from catalog_sync.model.kinds import RENAME
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.progress import Progress
from catalog_sync.model.record import version_problem
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Found, Missing, Warehouse
from catalog_sync.pipeline.recipe import Recipe
from catalog_sync.pipeline.task import ReportItem, Stage, TableOutcome, Task

SHARE = 500  # tables in one run of the source


def ingest(recipes: Sequence[Recipe], progress: Progress) -> Stage[list[TableOutcome]]:
    """Return an outcome for each table that can now be published, in the order of the recipes' tasks."""
    outcomes: dict[str, TableOutcome] = {}  # by sidecar
    for recipe in recipes:
        destination = recipe.destination
        catalog, warehouse = destination.catalog, partial(destination.warehouse, recipe.source_settings)
        whole_datasets = destination.platform.reads_whole_datasets(destination.project.config.schemas_from)
        has_run_source = False
        for share in _shares(recipe.tasks, whole_datasets):
            if has_run_source:
                gc.collect()  # a finished run of the source is one large cycle
            for finding in _ingest(share, catalog, warehouse, progress):
                yield finding
                if isinstance(finding, TableOutcome) and finding.ingestion != "failed":
                    outcomes[finding.task.target.yml_path] = finding
                    has_run_source |= finding.ingestion == "done"
    paths = (task.target.yml_path for recipe in recipes for task in recipe.tasks)
    return [outcomes[path] for path in paths if path in outcomes]


def _shares(tasks: Sequence[Task], whole_datasets: bool) -> Iterator[dict[str, Task]]:
    """Split the tables into groups that fit in memory. URNs that differ only in case stay together, to be noticed."""
    datasets: defaultdict[tuple[str, str], dict[str, dict[str, Task]]] = defaultdict(dict)
    for task in tasks:
        parts = datasets[task.target.project_id.lower(), task.target.dataset_id.lower()]
        parts.setdefault("" if whole_datasets else task.urn.lower(), {})[task.urn] = task
    share: dict[str, Task] = {}
    for parts in datasets.values():
        for part in parts.values():
            if share and len(share) + len(part) > SHARE:
                yield share
                share = {}
            share |= part
    yield share


def _ingest(
    tasks: dict[str, Task], catalog: Catalog, warehouse: Callable[[], Warehouse], progress: Progress
) -> Iterator[ReportItem]:
    needed = yield from _find_needed(tasks, catalog, progress)
    if not needed:
        return
    names = {urn: tasks[urn].target.name for urn in needed}
    advance = progress("Looking up tables in the warehouse", len(names))
    answers = ask_warehouse(warehouse, list(names.values()), advance)
    present: dict[str, Found] = {}
    for urn, name in names.items():
        answer = answers[name]
        if isinstance(answer, Found):
            present[urn] = answer
        elif isinstance(answer, Missing):
            yield TableOutcome(tasks[urn], ingestion="absent")
        else:
            yield _failed(tasks[urn], answer)
    if not present:
        return
    for result in catalog.ingest(warehouse(), present, needed, progress):
        if task := tasks.get(result.urn):
            yield replace(TableOutcome.of(task, result), ingestion="failed" if result.failure else "done")
        else:  # a container, or the run of the source as a whole
            yield from result.changes
            yield from result.all_problems


def _find_needed(tasks: dict[str, Task], catalog: Catalog, progress: Progress) -> Stage[dict[str, Presence]]:
    """Return the tables whose SQL changed, or of which the catalog lacks something, with what it has of each."""
    needed: dict[str, Presence] = {}
    advance = progress("Reading the catalog", len(tasks))
    for state, failure in read_tables(catalog, tasks):
        task = tasks[state.urn]
        if failure:
            yield _failed(task, failure)
        elif task.target.sql_changed or not state.has_all_of(task.table):
            needed[state.urn] = Presence(state.is_live, frozenset(state.columns))
        else:
            yield TableOutcome(task, ingestion="skipped")
        advance()
    # Nothing is written to a table whose record this release cannot read. That is stored with the notes of renames.
    for state, _ in read_tables(catalog, [urn for urn, presence in needed.items() if presence.is_live], [RENAME]):
        if problem := version_problem(state.record):
            del needed[state.urn]
            yield _failed(tasks[state.urn], problem)
    return needed


def _failed(task: Task, problem: Problem) -> TableOutcome:
    return TableOutcome(task, problems=[problem], ingestion="failed")


def ask_warehouse(
    warehouse: Callable[[], Warehouse], names: list[TableName], advance: Callable[[], None] = lambda: None
) -> dict[TableName, Answer]:
    """Ask the warehouse about tables. If it cannot be opened, only these fail, and the others are still published."""
    try:
        return warehouse().inspect(names, advance) if names else {}
    except SyncError as error:
        return dict.fromkeys(names, error.problem)
