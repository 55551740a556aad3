"""Sends a report to the pull request, Slack and the job's page. A failure here is only a warning."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from catalog_sync.ci import github
from catalog_sync.ci.github import Event, PullRequest
from catalog_sync.ci.slack import Channel, Reply
from catalog_sync.ci.slack_api import SlackApi, slack_settings
from catalog_sync.ci.web import RateLimited
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import Report
from catalog_sync.model.secrets import Secrets
from catalog_sync.report import actions, markdown, slack

_COMMENT_BYTES = 65_000  # GitHub takes 65,536 characters
_SUMMARY_BYTES = 1_000_000  # GitHub takes 1 MiB
_NEWS = (Effect.BREAKING, Effect.STILL_READ, Effect.SENSITIVE, Effect.UNPROTECTED, Effect.SIDECAR_REMOVED, Effect.KEPT)


class Delivery:
    def __init__(self, report: Report, event: Event, root: Path, secrets: Secrets, pull: PullRequest | None) -> None:
        self._report = report
        self._event = event
        self._secrets = secrets
        # Each environment, and each project of a repository, has its own comment and replies.
        self._label = github.environment()
        self._folder = github.folder_in_repository(root)
        self._pull = pull or event.pull_request
        self._run_url = github.run_url()
        self._is_open = event.is_open_pull_request or report.mode == "plan"

    def everywhere(self, may_post: bool = True) -> None:
        """Deliver the report. Without `may_post`, write only the step summary and outputs."""
        if may_post and not self._event.lacks_secrets and self._event.name != "merge_group":
            self.to_comment()
            self.to_slack()
        with self._failure_as_warning("The step summary and outputs", "Check the runner's disk."):
            _append_to_runner_file("GITHUB_STEP_SUMMARY", self._markdown(_SUMMARY_BYTES))
            _append_to_runner_file("GITHUB_OUTPUT", actions.outputs(self._report))

    def to_comment(self) -> None:
        if not (self._pull and self._is_open and os.getenv("GITHUB_REPOSITORY")):
            return
        with self._failure_as_warning("The pull request comment", "Give the job `pull-requests: write`."):
            # The root project's marker must not change, or comments that exist would no longer be found.
            name = f"{self._label}\n{self._folder}" if self._folder else self._label
            marker = f"<!-- catalog-sync {hashlib.sha256(os.fsencode(name)).hexdigest()[:8]} -->"
            report = self._report
            findings = (report.tables, report.other_changes, report.models_without_sidecar, report.problems)
            touches_models = "validate" in report.stages and any(findings)
            github.upsert_comment(self._pull, marker, self._markdown(_COMMENT_BYTES), create=touches_models)

    def to_slack(self) -> None:
        token, channel_id = slack_settings()
        if not (token or channel_id):
            return
        fix = "Check the token, its scopes, and that the app is in the channel."
        with self._failure_as_warning("The Slack message", fix) as warn:
            if not (token and channel_id):
                raise OSError("SLACK_BOT_TOKEN and SLACK_CHANNEL_ID are both needed")
            self._post_in(Channel(SlackApi(token), channel_id, os.getenv("SLACK_THREAD_TS") or None, warn))

    def _markdown(self, most_bytes: int) -> str:
        return markdown.render(self._secrets.hidden(self._report), self._label, self._run_url, most_bytes, self._folder)

    def _post_in(self, channel: Channel) -> None:
        report = self._secrets.hidden(self._report)
        failed = report.exit_code != 0
        selected = report.own_tables()
        # A change that only deletes a model, or edits one with no sidecar, selects no table.
        has_news = any(problem.effect in _NEWS for problem in report.problems) or (failed and not report.tables)
        concerns_pull = bool(selected or has_news or (report.other_changes and self._is_open))
        pull = self._pull
        if pull is None and concerns_pull and self._event.name == "push":
            pull = github.merged_pull_request(self._event)

        if pull and (self._is_open or concerns_pull):
            link = f"<{pull.url}|{pull.repository}#{pull.number}>"
            prefix = slack.prefix(link, self._label, self._folder, self._is_open)
            reply = Reply(
                text=slack.render(report, prefix, self._run_url, self._is_open),
                prefix=prefix,
                opener=f"Catalog changes of {link}" if "validate" in report.stages or not self._is_open else None,
                may_post=concerns_pull,
                # A job that is run again and finds nothing to do must not erase what the first one did.
                may_edit=self._is_open or failed or any(table.changes for table in selected),
                is_urgent=failed or not self._is_open,
            )
            channel.reply(pull, reply)
        elif reference := _fingerprint(report):
            repository = slack.escape(os.getenv("GITHUB_REPOSITORY", ""))
            prefix = slack.prefix(repository, self._label, self._folder, is_open=False)
            text = slack.render(report, prefix, self._run_url, is_open=False)
            channel.announce(f"{text}\n_ref {reference}_", prefix, reference)

    @contextmanager
    def _failure_as_warning(self, what: str, fix: str) -> Iterator[Callable[[str], None]]:
        def warn(message: str, fix: str = fix) -> None:
            self._report.problems.append(Problem("not-delivered", self._secrets.redact(message), fix, level="warning"))

        try:
            yield warn
        except RateLimited as error:
            warn(f"{what} could not be delivered: {error}.", "Run the job again later.")
        except Exception as error:  # a failed delivery must not fail the sync
            warn(f"{what} could not be delivered: {str(error).rstrip('.')}.")


def _fingerprint(report: Report) -> str | None:
    """Fingerprint the report, so that the same drift is announced once, and the same failure once a day."""
    if report.own_tables() or report.other_changes or any(table.changes for table in report.tables):
        return report.run_id
    unresolved = []
    for problem in report.problems:
        place = problem.subject or str(problem.location)
        if problem.level == "error":
            unresolved.append((place, problem.message, str(date.today())))
        elif problem.effect in (Effect.DRIFT, Effect.SKIPPED, Effect.HIDDEN):
            unresolved.append((place, problem.message, ""))
    if not unresolved:
        return None
    return hashlib.sha256(repr((report.scopes, sorted(unresolved))).encode()).hexdigest()[:10]


def _append_to_runner_file(variable: str, text: str) -> None:
    if path := os.getenv(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
