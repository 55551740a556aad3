"""The commands that read or write the catalog."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catalog_sync.cli import options
from catalog_sync.model.codec import to_duration
from catalog_sync.model.results.commands import MEASURES, Coverage
from catalog_sync.model.results.status import STATES, State

if TYPE_CHECKING:
    from catalog_sync.cli.output import Terminal
    from catalog_sync.model.problem import Level
    from catalog_sync.model.results.report import Mode, Report
    from catalog_sync.pipeline.opening import OpenProject
    from catalog_sync.pipeline.review.stage import ReviewOptions


def _sync(
    opened: "OpenProject",
    mode: "Mode",
    review: "ReviewOptions",
    *,
    paths: options.Paths,
    base: str | None,
    catch_up: bool,
    overwrite_edits: bool,
    force: bool,
    fail_on_pending: bool,
    pr_url: str | None = None,
) -> "Report":
    """Do the work of `plan` or `run`."""
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.github import Event, PullRequest
    from catalog_sync.pipeline.publish.guards import Guards
    from catalog_sync.pipeline.run import sync
    from catalog_sync.project.selection.selector import Selector

    event = Event.from_environment()
    named_pull = PullRequest.from_url(pr_url) if pr_url else None
    pull = named_pull or event.pull_request
    log = opened.new_log(mode, pull.url if pull else "")
    selector = Selector(paths, base, catch_up, overwrite_edits=overwrite_edits)
    report = sync(opened, log, selector, Guards(force, fail_on_pending), review)
    if mode == "run":
        problems_before = len(report.problems)
        Delivery(report, event, opened.project.root, opened.secrets, named_pull).to_slack()
        if len(report.problems) > problems_before:  # the delivery has warnings of its own
            log.save()
    return report


@options.project_command(
    *options.selectors, *options.guards, options.allow_breaking, options.update_baseline, *options.common
)
@click.option(
    "--events", type=click.Path(dir_okay=False, path_type=Path), help="Save the planned writes as a DataHub file."
)
def plan(
    opened: "OpenProject", allow_breaking: bool, update_baseline: bool, events: Path | None, **shared: Any
) -> object:
    """Show what `run` would change in the catalog, and change nothing.

    PATHS are sidecars, SQL files or directories. By default, every sidecar is planned.

    Example: catalog-sync plan --base origin/main
    """
    from catalog_sync.pipeline.review.stage import ReviewOptions

    breaking: Level = "notice" if allow_breaking else "error"
    return _sync(opened, "plan", ReviewOptions(breaking, update_baseline, events_file=events), **shared)


@options.project_command(*options.selectors, *options.guards, options.pr_url, *options.common)
def run(opened: "OpenProject", **shared: Any) -> object:
    """Update the catalog from the sidecars and the warehouse.

    PATHS are sidecars, SQL files or directories. By default, every sidecar is synced.
    The stages are validate, recipe, ingest and publish. When Slack is configured, the result is posted there.

    Example: catalog-sync run --base HEAD~ --catch-up
    """
    from catalog_sync.pipeline.review.stage import ReviewOptions

    return _sync(opened, "run", ReviewOptions(), **shared)


@options.command(*options.selectors, options.allow_breaking, options.update_baseline, *options.common)
@click.option("--all-projects", is_flag=True, help="Check every project in this folder and below it.")
def validate(
    output: "Terminal",
    paths: options.Paths,
    base: str | None,
    catch_up: bool,
    overwrite_edits: bool,
    allow_breaking: bool,
    update_baseline: bool,
    all_projects: bool,
    local: bool,
) -> None:
    """Check the sidecars offline, as the first stage of a run.

    PATHS are sidecars, SQL files or directories. By default, every sidecar is checked.

    Example: catalog-sync validate --base origin/main
    """
    from catalog_sync.commands.projects import validate_projects
    from catalog_sync.pipeline.review.stage import ReviewOptions
    from catalog_sync.pipeline.run import validate_only
    from catalog_sync.project.selection.selector import Selector

    # A breaking change is never an error here, which would keep the later stages from publishing.
    review = ReviewOptions("notice" if allow_breaking else "warning", update_baseline)

    def validate_here(selected: options.Paths) -> "Report":
        selector = Selector(selected, base, catch_up, overwrite_edits=overwrite_edits)
        with output.open_project(local) as opened:
            return validate_only(opened, opened.new_log(), selector, review)

    with output.exit_on_failure():
        report = validate_projects(paths, validate_here) if all_projects else validate_here(paths)
    output.finish(report)


@options.project_command(*options.common)
def recipe(opened: "OpenProject") -> object:
    """Write DataHub's ingestion recipe for the validated tables.

    Example: catalog-sync recipe
    """
    from catalog_sync.pipeline.resume import resume_recipe

    return resume_recipe(opened)


@options.project_command(*options.common)
def ingest(opened: "OpenProject") -> object:
    """Copy the validated tables' schemas into the catalog.

    Example: catalog-sync ingest
    """
    from catalog_sync.pipeline.resume import resume_ingest

    return resume_ingest(opened)


@options.project_command(*options.guards, *options.common)
def publish(opened: "OpenProject", force: bool, fail_on_pending: bool) -> object:
    """Write what the validated sidecars say into the catalog.

    Example: catalog-sync publish --fail-on-pending
    """
    from catalog_sync.pipeline.publish.guards import Guards
    from catalog_sync.pipeline.resume import resume_publish

    return resume_publish(opened, Guards(force, fail_on_pending))


@options.project_command(options.dry_run, *options.common)
@click.argument("journal", type=options.FILE)
def undo(opened: "OpenProject", journal: Path, dry_run: bool) -> object:
    """Put back what a run replaced, unless it was changed since.

    JOURNAL is that run's file in .catalog-sync/runs/.

    Example: catalog-sync undo .catalog-sync/runs/RUN_ID.jsonl --dry-run
    """
    from catalog_sync.commands.undo.command import undo

    return undo(opened, journal, dry_run)


@options.project_command(*options.common)
@click.argument("tables", nargs=-1)
@click.option("--no-record", is_flag=True, help="Do not record the results in the catalog.")
def test(opened: "OpenProject", tables: tuple[str, ...], no_record: bool) -> object:
    """Run the data tests in the warehouse, and record the results.

    TABLES are names, sidecars, SQL files or directories. With none, every test runs.

    Example: catalog-sync test fact_orders
    """
    from catalog_sync.commands.lookup import Lookup
    from catalog_sync.commands.test.command import run_tests

    return run_tests(opened, Lookup(opened.inventory).paths(tables, Path()), keep_results=not no_record)


@options.project_command(options.paths, *options.common)
@click.option("--fail-on", type=click.Choice(STATES[:-1]), multiple=True, help="Exit 1 if a table is in this state.")
def status(opened: "OpenProject", paths: options.Paths, fail_on: tuple[State, ...]) -> object:
    """List the tables where Git and the catalog differ, and say why.

    PATHS are sidecars, SQL files or directories. It writes nothing, and does not ask the warehouse.

    Example: catalog-sync status --fail-on drift
    """
    from catalog_sync.commands.status import status

    return status(opened, paths, fail_on)


@options.project_command(options.paths, *options.common)
def stale(opened: "OpenProject", paths: options.Paths) -> object:
    """List the descriptions that are older than their formulas.

    PATHS are sidecars, SQL files or directories. It reads only the files and Git's history.

    Example: catalog-sync stale dags/sql/dw1
    """
    from catalog_sync.commands.stale import stale

    opened.connections.is_offline = True
    return stale(opened.graph, paths, opened.progress)


@options.project_command(*options.common)
@click.argument("table")
@click.option("--or-sql", is_flag=True, help="If the catalog lacks a model's table, show the columns of its SQL.")
def show(opened: "OpenProject", table: str, or_sql: bool) -> object:
    """Print a table or a dataset as a reader of the catalog sees it.

    TABLE is NAME, DATASET.NAME, PROJECT.DATASET.NAME, a model's path or a URN. It may also be a dataset.

    Example: catalog-sync show analytics.fact_orders
    """
    from catalog_sync.commands.show import show

    return show(opened.graph, opened.destinations, table, or_sql)


@options.command(options.formats("text", "json", "markdown"), options.local, options.no_cache, options.verbose)
@click.option("--todo", is_flag=True, help="List what to document next, most depended on first.")
@click.option("--columns", is_flag=True, help="With --todo, list columns, the most copied first.")
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if the total is lower.")
@click.option("--measure", type=click.Choice(MEASURES), default="columns", help="The figure for --fail-under.")
def coverage(
    output: "Terminal", todo: bool, columns: bool, fail_under: float | None, measure: str, local: bool
) -> None:
    """Measure how much of each directory is documented.

    Example: catalog-sync coverage --fail-under 80
    """
    from catalog_sync.commands import todo as listing
    from catalog_sync.commands.coverage import coverage
    from catalog_sync.report import markdown, results
    from catalog_sync.report import todo as wording

    if columns and not todo:
        raise click.UsageError("--columns goes with --todo.")
    find: Callable[..., Any] = listing.todo_columns if columns else listing.todo
    as_text: Callable[..., Any] = wording.render_columns if columns else wording.render_todo
    as_markdown: Callable[..., str] = wording.columns_as_markdown if columns else wording.todo_as_markdown
    with output.exit_on_failure(), output.open_project(local) as opened:
        opened.connections.is_offline = not todo
        todo_list = find(opened.graph, opened.destinations, opened.progress) if todo else None
        measured = Coverage()
        if not todo or fail_under is not None:
            measured = coverage(opened.graph, opened.destinations, opened.progress)
    if output.format == "markdown":
        click.echo(as_markdown(todo_list, output.verbose) if todo_list else markdown.render_coverage(measured))
    elif todo_list:
        output.print_result(todo_list, lambda shown: as_text(shown, output.verbose))
    else:
        output.print_result(measured, results.render_coverage)
    percent = measured.total.percent(measure) or 0
    if fail_under is not None and percent < fail_under:
        rounded_down = int(percent * 10) / 10
        click.echo(f"Coverage of {measure} is {rounded_down:g}%, under {fail_under:g}%.", err=True)
        raise SystemExit(1)


@options.project_command(*options.common)
@click.argument("table", metavar="TABLE[.COLUMN]")
def impact(opened: "OpenProject", table: str) -> object:
    """List what depends on a table or a column.

    Example: catalog-sync impact fact_orders.amount
    """
    from catalog_sync.commands.impact import impact

    return impact(opened.graph, opened.destinations, table)


@options.project_command(*options.common)
@click.argument("tables", nargs=-1, required=True)
@click.option("--max-age", type=to_duration, metavar="DURATION", help="How old its data may be, such as 26h or 2d.")
@click.option("--fail-on-unknown", is_flag=True, help="Exit 1 also if the catalog cannot tell.")
def check(opened: "OpenProject", tables: tuple[str, ...], max_age: timedelta | None, fail_on_unknown: bool) -> object:
    """Ask the catalog whether tables are fit for use.

    TABLES are names or URNs. The exit code is 1 if one is absent, deprecated or too old, or failed a test.

    Example: catalog-sync check fact_orders --max-age 26h
    """
    from catalog_sync.commands.check import check

    return check(opened.inventory, opened.destinations, tables, max_age, fail_on_unknown)
