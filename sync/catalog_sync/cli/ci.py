"""The commands for GitHub Actions."""

from pathlib import Path
from typing import Any

import click

from catalog_sync.cli import options


@click.command()
@click.argument("reports", nargs=-1, type=click.Path(path_type=Path))
@options.all_of(options.pr_url, options.look)
def notify(reports: tuple[Path, ...], pr_url: str | None, **look: Any) -> None:
    """Deliver the last run's report to the pull request and Slack.

    Several REPORTS are merged into one. The exit code is 0 whatever they say.
    """
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.commands.notify import gather

    output = options.output(**look)
    with output.failures():
        event = Event.from_environment()
        report = gather(
            Path.cwd(), reports, validation_suffices=event.is_open_pull_request or event.name == "merge_group"
        )
        Delivery(report, event, PullRequest.from_url(pr_url) if pr_url else None).everywhere()
    output.report(report, annotate=True, exit_code=0)


@click.command()
@click.option("--branch", help="The branch that publishes. By default, the repository's default branch.")
@click.option("--publish-on", type=click.Choice(["push", "pull-request"]), default="push", help="When to write.")
@click.option("--paths", default="", help="In a manual run: comma-separated sidecars or folders for which Git wins.")
@options.all_of(options.guards, options.pr_url, options.common)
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

    output = options.output(**look)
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
