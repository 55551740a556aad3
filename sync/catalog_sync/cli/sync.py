"""The commands that write to the catalog, and the stages."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catalog_sync.cli import options

if TYPE_CHECKING:
    from catalog_sync.model.report import Mode, Report


def _sync(
    mode: "Mode",
    paths: options.Paths,
    base: str | None,
    catch_up: bool,
    force: bool,
    fail_on_pending: bool,
    local: bool,
    pr_url: str | None = None,
    events: Path | None = None,
    update_baseline: bool = False,
    **display: Any,
) -> None:
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.commands.sync import sync
    from catalog_sync.model.codec import to_json
    from catalog_sync.pipeline.guards import Guards
    from catalog_sync.pipeline.run import Run
    from catalog_sync.repo.files import write_atomically
    from catalog_sync.repo.selection import Selector

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        event, pull = Event.from_environment(), PullRequest.from_url(pr_url) if pr_url else None
        started = Run.start(context, mode, update_baseline)
        report = sync(started, Selector(paths, base, catch_up), Guards(force, fail_on_pending))
        if events:  # a failed plan writes no events, since they would be incomplete
            write_atomically(
                events, to_json(context.secrets.hidden([] if report.exit_code else started.events())) + "\n"
            )
        if mode == "run":
            known = len(report.problems)
            Delivery(report, event, context.project.root, context.secrets, pull).to_slack()
            if report.problems[known:]:
                context.workspace.save_report(report)
    output.report(report)


@click.command()
@click.option("--events", type=click.Path(dir_okay=False, path_type=Path), help="Save the planned aspects here.")
@options.all_of(options.selectors, options.guards, options.update_baseline, options.common)
def plan(**given: Any) -> None:
    """Show what `run` would change, and change nothing.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is planned.
    """
    _sync("plan", **given)


@click.command()
@options.all_of(options.selectors, options.guards, options.pr_url, options.common)
def run(**given: Any) -> None:
    """Validate, render the recipe, ingest and publish.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is synced.
    When Slack is configured, the result is posted there.
    """
    _sync("run", **given)


@click.command()
@click.option("--all-projects", is_flag=True, help="Check every project in this folder and below it.")
@options.all_of(options.selectors, options.update_baseline, options.common)
def validate(
    paths: options.Paths,
    base: str | None,
    catch_up: bool,
    all_projects: bool,
    update_baseline: bool,
    local: bool,
    **display: Any,
) -> None:
    """Check the sidecars, offline, and start a run.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is checked.
    """
    from catalog_sync.commands.projects import validate_projects
    from catalog_sync.pipeline.run import Run
    from catalog_sync.pipeline.validate import validate
    from catalog_sync.repo.selection import Selector

    output = options.output(**display)

    def validate_here(selected: options.Paths) -> "Report":
        with output.project(local) as context:
            started = Run.start(context, update_baseline=update_baseline)
            validate(started, Selector(selected, base, catch_up))
            started.save_baseline()
        return started.report

    with output.failures():
        report = validate_projects(paths, validate_here) if all_projects else validate_here(paths)
    output.report(report)


def _continue(stage: Callable[..., None], local: bool, output_format: str, verbose: bool, **given: Any) -> None:
    from catalog_sync.pipeline.run import Run

    output = options.output(output_format, verbose)
    with output.failures(), output.project(local) as context:
        resumed = Run.resume(context)
        stage(resumed, **given)
    output.report(resumed.report)


@click.command()
@options.common
def recipe(**given: Any) -> None:
    """Render the recipe template for the run's targets, offline."""
    from catalog_sync.pipeline.recipe import recipe

    _continue(recipe, **given)


@click.command()
@options.common
def ingest(**given: Any) -> None:
    """Merge the targets' schemas into the catalog."""
    from catalog_sync.pipeline.ingest import ingest

    _continue(ingest, **given)


@click.command()
@options.all_of(options.guards, options.common)
def publish(force: bool, fail_on_pending: bool, **given: Any) -> None:
    """Merge the targets' sidecars into the catalog."""
    from catalog_sync.pipeline.guards import Guards
    from catalog_sync.pipeline.publish import publish

    _continue(publish, guards=Guards(force, fail_on_pending), **given)


@click.command()
@click.argument("journal", type=options.FILE)
@options.all_of(options.dry_run, options.common)
def undo(journal: Path, dry_run: bool, local: bool, **display: Any) -> None:
    """Put back what a run replaced, where nobody has changed it since.

    JOURNAL is that run's file in .catalog-sync/runs/.
    """
    from catalog_sync.commands.undo import undo
    from catalog_sync.pipeline.run import Run

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        report = undo(Run.start(context, "plan" if dry_run else "run"), journal)
    output.report(report)
