"""Arguments in, exit code out. Each command imports its own work, so that `--help` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from catalog_sync.core.coverage import MEASURES

if TYPE_CHECKING:
    from catalog_sync.cli.output import Output
    from catalog_sync.core.report import Mode

Command = TypeVar("Command", bound=Callable[..., Any])

_SECTIONS = {
    "Sync": ("plan", "run"),
    "Stages": ("validate", "recipe", "ingest", "publish"),
    "Read": ("show", "coverage"),
    "Set up": ("init", "schema"),
    "CI": ("notify", "ci"),
}
_EXITS = """\b
Exit codes: 0 done; 1 the files, a rule or a guard have a problem;
2 wrong usage or configuration; 3 a service failed or refused."""


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", self.commands[name].get_short_help_str(66)) for name in names])


def _options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_selectors = _options(
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path)),
    click.option("--base", metavar="REF", help="Only what changed since the merge base with REF."),
    click.option("--catch-up", is_flag=True, help="Every sidecar, but leave edits made in the catalog alone."),
)
_guards = _options(
    click.option("--force", is_flag=True, help="Clear descriptions even past max_clears."),
    click.option("--fail-on-pending", is_flag=True, help="Exit 1 if a table or column is not built yet."),
)
_update_baseline = click.option("--update-baseline", is_flag=True, help="List today's violations as the excused ones.")
_pr_url = click.option("--pr-url", metavar="URL", help="The pull request, when GitHub's event does not name it.")
_look = _options(
    click.option(
        "--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="What to print."
    ),
    click.option("--verbose", "-v", is_flag=True, help="Show every change, and the SDK's log."),
)
_local = click.option("--local", is_flag=True, help="Use the embedded warehouse and catalog.")
_common = _options(_local, _look)


def _output(output_format: str = "text", verbose: bool = False) -> "Output":
    from catalog_sync.cli.output import Output

    return Output(output_format, verbose)


@click.group(cls=_Sections, epilog=_EXITS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="catalog-sync")
def main() -> None:
    """Catalog as code for BigQuery and DataHub."""


def _sync(
    mode: "Mode",
    paths: tuple[Path, ...],
    base: str | None,
    catch_up: bool,
    force: bool,
    fail_on_pending: bool,
    local: bool,
    pr_url: str | None = None,
    events: Path | None = None,
    update_baseline: bool = False,
    **look: Any,
) -> None:
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.commands.sync import sync
    from catalog_sync.core.codec import to_json
    from catalog_sync.project.files import write_atomically
    from catalog_sync.project.selection import Selector
    from catalog_sync.run import Run
    from catalog_sync.stages.publish import Guards

    output = _output(**look)
    with output.failures(), output.project(local) as context:
        event, pull = Event.from_environment(), PullRequest.from_url(pr_url) if pr_url else None
        started = Run.start(context, mode, update_baseline)
        report = sync(started, Selector(paths, base, catch_up), Guards(force, fail_on_pending))
        if events:  # half a plan must not be delivered as a whole one
            write_atomically(events, to_json([] if report.exit_code else started.events()) + "\n")
        if mode == "run":
            Delivery(report, event, pull).to_slack()
            context.workspace.save_report(report)
    output.report(report)


@main.command()
@click.option(
    "--events", type=click.Path(dir_okay=False, path_type=Path), help="Write the planned aspects to this file."
)
@_options(_selectors, _guards, _update_baseline, _common)
def plan(**options: Any) -> None:
    """Show what `run` would change, and change nothing.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is planned.
    """
    _sync("plan", **options)


@main.command()
@_options(_selectors, _guards, _pr_url, _common)
def run(**options: Any) -> None:
    """Validate, render the recipe, ingest and publish.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is synced.
    When Slack is configured, the result is posted there.
    """
    _sync("run", **options)


@main.command()
@_options(_selectors, _update_baseline, _common)
def validate(
    paths: tuple[Path, ...], base: str | None, catch_up: bool, update_baseline: bool, local: bool, **look: Any
) -> None:
    """Check the sidecars, offline, and start a run.

    PATHS are sidecars, SQL files or directories. With no selector, every sidecar is checked.
    """
    from catalog_sync.project.selection import Selector
    from catalog_sync.run import Run
    from catalog_sync.stages.validate import validate

    output = _output(**look)
    with output.failures(), output.project(local) as context:
        started = Run.start(context, update_baseline=update_baseline)
        validate(started, Selector(paths, base, catch_up))
        started.save_baseline()
    output.report(started.report)


def _continue(stage: Callable[..., None], local: bool, output_format: str, verbose: bool, **options: Any) -> None:
    from catalog_sync.run import Run

    output = _output(output_format, verbose)
    with output.failures(), output.project(local) as context:
        resumed = Run.resume(context)
        stage(resumed, **options)
    output.report(resumed.report)


@main.command()
@_common
def recipe(**options: Any) -> None:
    """Render the recipe template for the run's targets, offline."""
    from catalog_sync.stages.recipe import recipe

    _continue(recipe, **options)


@main.command()
@_common
def ingest(**options: Any) -> None:
    """Merge the targets' schemas into the catalog."""
    from catalog_sync.stages.ingest import ingest

    _continue(ingest, **options)


@main.command()
@_options(_guards, _common)
def publish(force: bool, fail_on_pending: bool, **options: Any) -> None:
    """Merge the targets' sidecars into the catalog."""
    from catalog_sync.stages.publish import Guards, publish

    _continue(publish, guards=Guards(force, fail_on_pending), **options)


@main.command()
@click.argument("table")
@_common
def show(table: str, local: bool, **look: Any) -> None:
    """Print a table as a reader of the catalog sees it.

    TABLE is NAME, DATASET.NAME, PROJECT.DATASET.NAME, a model's path or a URN.
    """
    from catalog_sync.commands.show import show
    from catalog_sync.render.terminal import render_view

    output = _output(**look)
    with output.failures(), output.project(local) as context:
        view = show(context, table)
    output.result(view, render_view(view))


@main.command()
@click.option(
    "--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if the total is below this."
)
@click.option("--measure", type=click.Choice(MEASURES), default="columns", help="What --fail-under judges.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text", help="What to print."
)
@_local
def coverage(fail_under: float | None, measure: str, output_format: str, local: bool) -> None:
    """Measure how much of each directory is documented."""
    from catalog_sync.commands.coverage import coverage
    from catalog_sync.render import markdown
    from catalog_sync.render.coverage import render_coverage

    output = _output(output_format)
    with output.failures(), output.project(local) as context:
        measured = coverage(context)
    if output_format == "markdown":
        click.echo(markdown.render_coverage(measured))
    else:
        output.result(measured, render_coverage(measured))
    share = measured.total.percent(measure) or 0
    if fail_under is not None and share < fail_under:
        click.echo(f"Coverage of {measure} is {int(share * 10) / 10:g}%, under {fail_under:g}%.", err=True)
        raise SystemExit(1)


@main.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--example", is_flag=True, help="Write a small project to try with `run --local`.")
def init(folder: Path, example: bool) -> None:
    """Write the example project into an empty folder."""
    from catalog_sync.commands.init import write_example

    if not example:
        raise click.UsageError("Add --example. To set up your own repository, see docs/configuration.md.")
    with _output().failures():
        paths = write_example(folder)
    enter = "" if folder == Path() else f"  cd {folder}\n"
    click.echo(f"Wrote {len(paths)} files. Now try:\n{enter}  catalog-sync run --local")
    click.echo("  catalog-sync show fact_events --local")


@main.command()
def schema() -> None:
    """Print the sidecar's JSON Schema, for editors."""
    from catalog_sync.core.codec import to_json
    from catalog_sync.project.shape import load_schema

    click.echo(to_json(load_schema("sidecar")))


@main.command()
@click.argument("reports", nargs=-1, type=click.Path(path_type=Path))
@_options(_pr_url, _look)
def notify(reports: tuple[Path, ...], pr_url: str | None, **look: Any) -> None:
    """Deliver the last run's report to the pull request and Slack.

    Several REPORTS are merged into one. The exit code is 0 whatever they say.
    """
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.commands.notify import gather

    output = _output(**look)
    with output.failures():
        event = Event.from_environment()
        report = gather(
            Path.cwd(), reports, validation_suffices=event.is_open_pull_request or event.name == "merge_group"
        )
        Delivery(report, event, PullRequest.from_url(pr_url) if pr_url else None).everywhere()
    output.report(report, annotate=True, exit_code=0)


@main.command()
@click.option("--branch", help="The branch that publishes. By default, the repository's default branch.")
@click.option("--publish-on", type=click.Choice(["push", "pull-request"]), default="push", help="When to write.")
@click.option("--paths", default="", help="In a manual run: comma-separated sidecars or folders for which Git wins.")
@_options(_guards, _pr_url, _common)
def ci(
    branch: str | None,
    publish_on: str,
    paths: str,
    force: bool,
    fail_on_pending: bool,
    pr_url: str | None,
    local: bool,
    **look: Any,
) -> None:
    """Do what GitHub's event calls for. The action runs this."""
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.ci.job import perform, prepare
    from catalog_sync.core.report import failed_report
    from catalog_sync.project.config import project_root
    from catalog_sync.project.workspace import Workspace
    from catalog_sync.stages.publish import Guards

    output = _output(**look)
    with output.failures():
        event, pull = Event.from_environment(required=True), PullRequest.from_url(pr_url) if pr_url else None
        converse = True
        try:
            job = prepare(event, Path.cwd(), branch, publish_on, paths)
            if isinstance(job, str):
                output.result({"exit_code": 0, "skipped": job}, [job])
                return
            converse = job.converse
            with output.project(local) as context:
                report = perform(context, job, Guards(force, fail_on_pending))
        except (Exception, KeyboardInterrupt) as error:
            report = failed_report("setup", output.explain(error))
        Delivery(report, event, pull).everywhere(converse)
        Workspace(project_root(Path.cwd())).save_report(report)
    output.report(report, annotate=True)
