"""Runs `recipe`, `ingest` or `publish` as a command of its own, on what `validate` has saved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from catalog_sync.model.problem import ConfigError, Problem, SyncError
from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.ingest import ingest
from catalog_sync.pipeline.log import Log
from catalog_sync.pipeline.naming import name_tasks
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stage import Publisher
from catalog_sync.pipeline.recipe import read_recipes, render
from catalog_sync.pipeline.review.protection import Protection
from catalog_sync.pipeline.saved_tasks import load_task
from catalog_sync.pipeline.task import Batch, Stage, TableOutcome, Task
from catalog_sync.pipeline.validate.baseline import load_ratchet
from catalog_sync.workspace.folder import START_OVER
from catalog_sync.workspace.reading import read_report, read_targets


def resume_recipe(opened: OpenProject) -> Report:
    opened.connections.is_offline = True
    log = _reopen(opened)

    def stage() -> Stage[None]:
        yield from render(Batch(_saved_tasks(opened, log.report)), opened.destinations, opened.workspace)

    log.record("recipe", stage())
    return log.report


def resume_ingest(opened: OpenProject) -> Report:
    log = _reopen(opened)
    destinations = opened.destinations_for(log.report)

    def stage() -> Stage[None]:
        tasks = yield from name_tasks(_saved_tasks(opened, log.report), destinations)
        yield from ingest(read_recipes(tasks, destinations, opened.workspace), opened.progress)

    log.record("ingest", stage())
    return log.report


def resume_publish(opened: OpenProject, guards: Guards) -> Report:
    log = _reopen(opened)
    report = log.report
    destinations = opened.destinations_for(report)
    guards = replace(guards, overwrite_edits=report.overwrite_edits)

    def stage() -> Stage[None]:
        tasks = yield from name_tasks(_saved_tasks(opened, report), destinations)
        yield from _check_order(report, tasks)
        ratchet = load_ratchet(opened.project)
        publisher = Publisher(opened.graph, destinations, ratchet, guards, opened.progress, report.base)
        paths = set(report.models_without_sidecar)
        bare = [model for model in opened.graph.inventory.models if model.path in paths]
        batch = Batch(tasks, frozenset(), (), bare, report.removed_sidecars, report.datasets)
        yield from publisher.publish(batch, list(_ingested(report, tasks)))

    log.record("publish", stage())
    if any(table.changes for table in report.tables):
        log.add(Protection(opened.project, report).in_catalog())
    return report


def _reopen(opened: OpenProject) -> Log:
    report = read_report(opened.workspace.report_file)
    if report.mode == "plan":
        raise ConfigError("stage-order", "The last run was a plan, which no stage continues.", START_OVER)
    if report.stages.get("validate") != "done":
        fix = "Fix the errors that it reported, then run `catalog-sync validate` again."
        raise SyncError("stage-order", "`validate` did not pass, so nothing may be written.", fix)
    # A run that began on the embedded catalog never goes on in the real one.
    opened.connections.local = report.local = opened.connections.local or report.local
    return opened.log_of(report)


def _saved_tasks(opened: OpenProject, report: Report) -> list[Task]:
    """Read the sidecars again, and refuse to go on if the variables lead to other tables than were ingested."""
    tasks = [load_task(opened.project, target) for target in read_targets(opened.workspace.targets_file)]
    ingested = {row.yml_path: row.urn for row in reversed(report.tables) if row.ingestion}
    for task in tasks:
        if earlier_urn := ingested.get(task.target.yml_path):
            platform = opened.project.named_platform(task.template)
            if (urn := platform.urn(platform.name(task.table))) != earlier_urn:
                message = f"This run ingested {earlier_urn}, but the environment now leads to {urn}."
                raise ConfigError("stage-order", message, "Give every stage the same variables.")
    return tasks


def _check_order(report: Report, tasks: Sequence[Task]) -> Iterator[Problem]:
    ingestion = report.stages.get("ingest")
    if ingestion == "running":
        yield Problem("stage-order", "`ingest` did not finish.", "Run it again, and then `publish`.")
    elif not ingestion and any(task.target.sql_changed for task in tasks):
        message = "`ingest` has not run, so names are resolved against the schemas that the catalog already has."
        yield Problem("stage-order", message, level="notice")


def _ingested(report: Report, tasks: Sequence[Task]) -> Iterator[TableOutcome]:
    """Yield what `ingest` did for each table that it has not failed."""
    rows = {row.yml_path: row for row in reversed(report.tables)}
    for task in tasks:
        row = rows[task.target.yml_path]
        # If ingestion began and says nothing of a table, it failed before it came to that table.
        if "ingest" not in report.stages or row.ingestion not in ("failed", None):
            yield TableOutcome(task, list(row.changes), ingestion=row.ingestion)
