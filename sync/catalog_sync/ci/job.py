"""Turns GitHub's event into a run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from catalog_sync.ci.checkout import Checkout
from catalog_sync.ci.github import CLOSED, Event, environment, has_label, is_current, is_rerun
from catalog_sync.model.problem import ConfigError, Level, Problem, SyncError
from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.review.stage import ReviewOptions
from catalog_sync.pipeline.run import sync, validate_only
from catalog_sync.project.config.file import PLACES
from catalog_sync.project.history.working_copy import Tip
from catalog_sync.project.project import Project
from catalog_sync.project.selection.selector import Selector

ALLOW_BREAKING = "allow-breaking"  # the label


@dataclass(frozen=True)
class Job:
    """What the action does for one event."""

    verb: Literal["validate", "plan", "run"]
    selector: Selector
    notice: Problem | None = None
    may_post: bool = True  # on the pull request and in Slack
    measures_coverage: bool = False
    is_routine: bool = False  # scheduled or manual
    breaking: Level | None = None  # the highest level of a breaking change. None does not look for any
    tip: Tip | None = None
    only_reads: bool = False  # so its token should not be able to write


def prepare(event: Event, folder: Path, branch: str | None, publish_on: str, paths: str) -> Job | str:
    """Choose the job and prepare the checkout for it, or return the reason why there is nothing to do."""
    branch = branch or event.default_branch
    if not branch:
        raise ConfigError("usage", "The event does not name the default branch.", "Set the action's `branch` input.")
    job = _choose_job(event, Checkout(folder), branch, publish_on, paths)
    if isinstance(job, str):
        return job
    if event.is_before_merge:
        job = replace(job, only_reads=publish_on != "pull-request")
        # A fork's branch can have the name of the one that publishes.
        return replace(job, tip=Tip(f"pull/{event.get('pull_request', 'number') or 'queue'}", publishes=False))
    return replace(job, tip=Tip(branch, publishes=True))


def _choose_job(event: Event, checkout: Checkout, branch: str, publish_on: str, paths: str) -> Job | str:
    match event.name:
        case "pull_request":
            job = _pull_request_job(event, checkout, branch, publish_on)
            if isinstance(job, str):
                return job
            return replace(job, breaking="notice" if has_label(event, ALLOW_BREAKING) else "error")
        case "merge_group":
            base = str(event.get("merge_group", "base_sha"))
            checkout.fetch_commit(base)
            job = _if_target_publishes(Job("plan", Selector(base=base)), event.get("merge_group", "base_ref"), branch)
            # The event has no labels, and each pull request in the queue has passed its own check.
            return replace(job, breaking="warning")
        case "push":
            return _push_job(event, checkout, branch)
        case "schedule" | "workflow_dispatch":
            checkout.switch_to(branch)
            # Naming sidecars is how a team settles drift, or finishes held clears, with no credentials on a laptop.
            named = tuple(Path(path.strip()) for path in paths.split(",") if path.strip())
            return Job("run", Selector(named, catch_up=not named, overwrite_edits=bool(named)), is_routine=True)
    fix = "Use pull_request, merge_group, push, schedule or workflow_dispatch."
    raise ConfigError("usage", f"The action does not run on `{event.name}`.", fix)


def limit_to_directory(job: Job, directory: Path) -> Job:
    """Limit the job to one directory of a matrix. A later job merges the reports and delivers them."""
    return replace(job, selector=_limit_selector(job.selector, directory))


def _limit_selector(selector: Selector, directory: Path) -> Selector:
    if not selector.paths:
        return replace(selector, paths=(directory,), share=directory)
    resolved = directory.resolve()
    named = []
    for path in selector.paths:
        if resolved.is_relative_to(path.resolve()):
            named.append(directory)
        elif path.resolve().is_relative_to(resolved) or not path.exists():  # `validate` says which is missing
            named.append(path)
    if config_files := [path for path in selector.paths if path.name in PLACES]:
        return replace(selector, paths=(*named, *config_files), share=directory)
    if named:
        return replace(selector, paths=tuple(named))
    # None is in this directory, so select nothing: a catch-up would get the `force` meant for the named sidecars.
    return Selector(base="HEAD", until="HEAD")


def _pull_request_job(event: Event, checkout: Checkout, branch: str, publish_on: str) -> Job | str:
    if event.get("action") == "closed" or event.is_after_closing:
        return CLOSED
    target = event.get("pull_request", "base", "ref")
    # The event's `base.sha` need not be where the branch started, and the target may have moved since.
    selector = Selector(base=checkout.fetch_branch(target))
    if event.lacks_secrets:
        return _validation_only(selector, "GitHub gives pull requests from forks and Dependabot no secrets")
    pull = event.pull_request if is_rerun() else None
    if pull and not is_current(pull, event.get("pull_request", "head", "sha")):
        return _validation_only(selector, "the pull request has moved on since this job first ran")
    job = Job("run" if publish_on == "pull-request" else "plan", selector, measures_coverage=True)
    return _if_target_publishes(job, target, branch)


def _if_target_publishes(job: Job, target: str, branch: str) -> Job:
    if target.removeprefix("refs/heads/") == branch:
        return job
    return _validation_only(job.selector, f"this change does not go to `{branch}`, the branch that publishes")


def _validation_only(selector: Selector, why: str) -> Job:
    message = f"The live plan was skipped: {why}. Only validation ran."
    fix = "To see the plan, run `catalog-sync plan --base BRANCH` on a checkout of this change."
    notice = Problem("plan-skipped", message, fix, level="notice")
    return Job("validate", selector, notice, may_post=False)


def _push_job(event: Event, checkout: Checkout, branch: str) -> Job | str:
    if event.get("ref") != f"refs/heads/{branch}" or event.get("deleted"):
        return "Only a push to the publishing branch is synced."
    checkout.switch_to(branch)
    before = checkout.fetch_commit(event.get("before"))
    after = checkout.fetch_commit(event.get("after"))
    if not (before and after):
        message = "The commit before this push is unknown, so every sidecar was only caught up."
        fix = "A catch-up replaces no edit. If Git should win over one, start the workflow by hand with `paths`."
        return Job("run", Selector(catch_up=True), Problem("base-unknown", message, fix, level="notice"))
    # A job that is run again must not overwrite what people have corrected since it first ran.
    return Job("run", Selector(base=before, until=after, catch_up=True, keep_edits=is_rerun()))


def perform(opened: OpenProject, job: Job, guards: Guards, pull_request: str = "") -> Report:
    opened.project.working_copy.tip = job.tip
    review = ReviewOptions(
        job.breaking, measures_coverage=job.measures_coverage, notice=job.notice, only_reads=job.only_reads
    )
    if job.verb == "validate":
        return validate_only(opened, opened.new_log("plan", pull_request), job.selector, review)
    _require_environment(opened.project)
    guards = replace(guards, expire_pending=job.is_routine, preview_clears=job.verb == "plan")
    return sync(opened, opened.new_log(job.verb, pull_request), job.selector, guards, review)


def _require_environment(project: Project) -> None:
    """Refuse a template that ignores the job's environment, since a DEV job would then publish to PROD."""
    envs = {}
    with suppress(SyncError):  # `validate` reports it, with its place
        envs = {template: project.platform(template).env for template in project.templates}
    for template, env in envs.items():
        if environment() not in ("", env):
            message = f"The job's environment is {environment()}, but {template} gives `env: {env}`."
            raise ConfigError("recipe", message, "Write `env: ${CATALOG_SYNC_ENV}` in the template's source config.")
