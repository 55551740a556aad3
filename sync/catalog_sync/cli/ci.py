"""The commands for GitHub Actions."""

from pathlib import Path
from typing import Any

import click

from catalog_sync.cli import options
from catalog_sync.model.problem import Effect


@click.command()
@click.argument("reports", nargs=-1, type=click.Path(path_type=Path))
@click.option("--expect", type=click.IntRange(0), default=1, metavar="N", help="With fewer reports, one was lost.")
@options.all_of(options.pr_url, options.look)
def notify(reports: tuple[Path, ...], expect: int, pr_url: str | None, **look: Any) -> None:
    """Deliver the last run's report to the pull request and Slack.

    Several REPORTS are merged into one. The exit code is 0 whatever they say.
    """
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import CLOSED, Event, PullRequest
    from catalog_sync.commands.notify import gather
    from catalog_sync.repo.config import project_root

    output = options.output(**look)
    with output.failures():
        event = Event.from_environment()
        if event.is_after_closing:
            output.result({"exit_code": 0, "skipped": CLOSED}, lambda _: [CLOSED])
            return
        validation_suffices = event.is_open_pull_request or event.name == "merge_group"
        report = gather(Path.cwd(), reports, expect, validation_suffices)
        converse = all(problem.effect is not Effect.ONLY_VALIDATED for problem in report.problems)
        pull = PullRequest.from_url(pr_url) if pr_url else None
        Delivery(report, event, project_root(Path.cwd()), output.secrets, pull).everywhere(converse)
    output.report(report, annotate=True, exit_code=0)


@click.command()
@click.option("--branch", help="The branch that publishes. By default, the repository's default branch.")
@click.option("--publish-on", type=click.Choice(["push", "pull-request"]), default="push", help="When to write.")
@click.option("--paths", default="", help="In a manual run: comma-separated sidecars or folders for which Git wins.")
@click.option("--directory", default="", help="In a matrix: sync only this folder, and leave the talking to `notify`.")
@options.all_of(options.guards, options.pr_url, options.common)
def ci(
    branch: str | None,
    publish_on: str,
    paths: str,
    directory: str,
    force: bool,
    fail_on_pending: bool,
    pr_url: str | None,
    local: bool,
    **look: Any,
) -> None:
    """Do what GitHub's event calls for. The action runs this."""
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.event import Event, PullRequest
    from catalog_sync.ci.job import confined, perform, prepare
    from catalog_sync.model.report import failed_report
    from catalog_sync.pipeline.guards import Guards
    from catalog_sync.repo.config import project_root
    from catalog_sync.repo.workspace import Workspace

    output = options.output(**look)
    with output.failures():
        event, pull = Event.from_environment(required=True), PullRequest.from_url(pr_url) if pr_url else None
        converse = not directory
        try:
            job = prepare(event, Path.cwd(), branch, publish_on, paths)
            if isinstance(job, str):
                output.result({"exit_code": 0, "skipped": job}, lambda _: [str(job)])
                return
            converse &= job.converse
            job = confined(job, Path(directory)) if directory else job
            with output.project(local) as context:
                report = perform(context, job, Guards(force, fail_on_pending))
        except (Exception, KeyboardInterrupt) as error:
            report = failed_report("setup", output.explain(error))
        root = project_root(Path.cwd())
        Delivery(report, event, root, output.secrets, pull).everywhere(converse)
        Workspace(root, output.secrets).save_report(report)
    output.report(report, annotate=True)
