"""The commands for GitHub Actions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from catalog_sync.cli import options
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Exit

if TYPE_CHECKING:
    from catalog_sync.cli.output import Terminal


@options.command(options.pr_url, *options.display)
@click.argument("reports", nargs=-1, type=click.Path(path_type=Path))
@click.option("--expect", type=click.IntRange(0), default=1, metavar="N", help="How many reports there should be.")
def notify(output: "Terminal", reports: tuple[Path, ...], expect: int, pr_url: str | None) -> None:
    """Post the last run's result to the pull request and Slack.

    Several REPORTS are merged into one. The exit code is 0 whatever they say.

    Example: catalog-sync notify --pr-url https://github.com/acme/dw/pull/12
    """
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.github import CLOSED, Event, PullRequest
    from catalog_sync.commands.notify import gather_reports
    from catalog_sync.project.config.file import project_root

    with output.exit_on_failure():
        event = Event.from_environment()
        if event.is_after_closing:
            output.skip(CLOSED)
        validation_suffices = event.is_open_pull_request or event.name == "merge_group"
        report = gather_reports(Path.cwd(), reports, expect, validation_suffices)
        may_post = all(problem.effect is not Effect.ONLY_VALIDATED for problem in report.problems)
        pull = PullRequest.from_url(pr_url) if pr_url else None
        Delivery(report, event, project_root(Path.cwd()), output.secrets, pull).everywhere(may_post)
    output.print_with_annotations(report)


@options.command(*options.guards, options.pr_url, *options.common)
@click.option(
    "--branch", metavar="NAME", help="The branch that publishes. By default, the repository's default branch."
)
@click.option("--publish-on", type=click.Choice(["push", "pull-request"]), default="push", help="When to write.")
@click.option("--paths", metavar="A,B", help="In a manual run, let Git win for these paths.")
@click.option("--directory", metavar="FOLDER", help="In a matrix, sync only this folder. `notify` then posts.")
@click.option("--propose-edits", is_flag=True, help="In a scheduled or manual run, offer edits as a pull request.")
def ci(
    output: "Terminal",
    branch: str | None,
    publish_on: str,
    paths: str | None,
    directory: str | None,
    propose_edits: bool,
    force: bool,
    fail_on_pending: bool,
    pr_url: str | None,
    local: bool,
) -> None:
    """Plan or publish in GitHub Actions, as the event calls for.

    Example: catalog-sync ci --branch main
    """
    from catalog_sync.ci import proposal
    from catalog_sync.ci.delivery import Delivery
    from catalog_sync.ci.github import Event, PullRequest, merged_pull_request
    from catalog_sync.ci.job import limit_to_directory, perform, prepare
    from catalog_sync.model.results.report import failed_report
    from catalog_sync.pipeline.publish.guards import Guards
    from catalog_sync.project.config.file import project_root
    from catalog_sync.workspace.folder import Workspace

    with output.exit_on_failure():
        event = Event.from_environment(required=True)
        named_pull = PullRequest.from_url(pr_url) if pr_url else None
        may_post = not directory
        try:
            job = prepare(event, Path.cwd(), branch, publish_on, paths or "")
            if isinstance(job, str):
                output.skip(job)
            may_post = may_post and job.may_post
            if directory:
                job = limit_to_directory(job, Path(directory))
            with output.open_project(local) as opened:
                # The report and the journal name the pull request, so it is looked up first, with no waiting.
                pull = named_pull or event.pull_request
                if not pull and event.name == "push":
                    pull = merged_pull_request(event, 0)
                report = perform(opened, job, Guards(force, fail_on_pending), pull.url if pull else "")
                if propose_edits and job.is_routine and report.exit_code != Exit.INTERRUPTED:
                    # First, since GitHub shows only ten warnings, and each drifted value has one.
                    report.problems[:0] = proposal.propose_edits(opened, event, branch, directory or "")
        except (Exception, KeyboardInterrupt) as error:
            report = failed_report("setup", output.explain(error))
        root = project_root(Path.cwd())
        Delivery(report, event, root, output.secrets, named_pull).everywhere(may_post)
        Workspace(root, output.secrets).save_report(report)
    output.print_with_annotations(report)
    raise SystemExit(report.exit_code)
