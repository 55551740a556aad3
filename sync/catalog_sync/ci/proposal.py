"""Keeps one pull request up to date with the catalog's edits. A failure here is only a warning."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

from catalog_sync.authoring.import_catalog.edits import import_edits
from catalog_sync.ci import github
from catalog_sync.ci.branch import Branch
from catalog_sync.ci.web import WaitBudget
from catalog_sync.git.commands import Git
from catalog_sync.model.change import Json
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Difference, Exit, Problem, ServiceError, SyncError, excerpt, problems_of
from catalog_sync.model.results.commands import ImportedEdits
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.report import proposal

_BRANCH = "catalog-sync/edits"
_MARKER = "<!-- catalog-sync edits "
_BODY_BYTES = 64_000  # GitHub takes 65,536 characters
_SETTING = "Allow GitHub Actions to create and approve pull requests"


def propose_edits(opened: OpenProject, event: github.Event, branch: str | None, directory: str) -> list[Problem]:
    """Open, update or close the pull request, and return what the run's report should say of it.

    `branch` and `directory` are the action's inputs.
    """
    root = opened.project.root
    base = branch or event.default_branch or ""
    try:
        uncommitted = {change.new_path or "" for change in Git(root).changes_since("HEAD")}
        result = import_edits(
            opened.inventory,
            opened.destinations,
            opened.progress,
            (Path(directory),) if directory else (),
            True,
            uncommitted,
        )
        if result.exit_code > Exit.FILES:  # what was not read may have drift
            raise SyncError.of([problem for problem in result.problems if problem.exit_code == result.exit_code])
        # Each project, directory of a matrix, environment and publishing branch has a branch of its own.
        place = github.folder_in_repository(Path(directory) if directory else root)
        environment = "" if github.environment() == "PROD" else github.environment()
        other_base = "" if base == event.default_branch else base
        name = _branch_name([place, environment, other_base])
        title = proposal.TITLE + "".join(f" ({part})" for part in (place, environment) if part)
        files = {root / file.path: file.content for file in result.files if file.path not in uncommitted}
        problems = list(_Proposal(Branch(root, name), base, title).update(opened.secrets.hidden(result), files))
    except (OSError, TimeoutExpired) as error:
        problems = [_not_proposed(f"{error}.", "Run the job again later.")]
    except (Exception, KeyboardInterrupt) as error:  # the sync's result stands
        problems = [_not_proposed(problem.message, problem.fix) for problem in problems_of(error)[:1]]
    return [replace(problem, message=opened.secrets.redact(problem.message)) for problem in problems]


def _branch_name(parts: list[str]) -> str:
    if not any(parts):
        return _BRANCH
    # Git cannot have branches inside `catalog-sync/edits/` as well, so the parts follow a hyphen.
    words = re.findall(r"[a-z0-9]+", " ".join(parts).lower())
    return "-".join([_BRANCH, *words[-6:], _digest(parts)[:6]])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _fingerprint(result: ImportedEdits) -> str:
    """Identify the drift, without who and when, which the catalog forgets. It is empty if there is no drift."""
    keys = [_drift_key(edit.table, edit.value) for edit in result.edits]
    for problem in result.problems:
        if problem.effect in (Effect.DRIFT, Effect.CONFLICT):
            keys.append(_drift_key(problem.subject, problem.value or problem.message))
    return _digest(sorted(keys)) if keys else ""


def _drift_key(table: str, drift: Difference | str) -> str:
    if isinstance(drift, Difference):
        drift = replace(drift, who="", when="")
    return ascii((table, drift))


def _not_proposed(why: str, fix: str) -> Problem:
    return Problem("edits-not-proposed", f"The pull request with edits was not updated. {why}", fix, level="warning")


def _notice(message: str) -> Problem:
    return Problem("edits-proposed", message, level="notice")


class _Proposal:
    def __init__(self, branch: Branch, base: str, title: str) -> None:
        self._branch = branch
        self._base = base
        self._title = title
        self._repository = os.getenv("GITHUB_REPOSITORY", "")
        self._budget = WaitBudget()

    def update(self, result: ImportedEdits, files: dict[Path, bytes]) -> Iterator[Problem]:
        branch = self._branch
        fingerprint = _fingerprint(result)
        if not (fingerprint or branch.tip):
            return
        if result.exit_code and not fingerprint:
            yield _not_proposed("A sidecar that cannot be read may have drift.", "Fix what `validate` reports.")
            return
        head = f"{self._repository.partition('/')[0]}:{branch.name}"
        pulls = self._call("GET", "?" + urlencode({"head": head, "state": "all", "per_page": 100}))  # newest first
        open_pulls = [pull for pull in pulls if pull["state"] == "open"]
        if theirs := next((pull for pull in open_pulls if not self._is_ours(pull)), None):
            yield _not_proposed(f"{theirs['html_url']} uses `{branch.name}`, and is not ours.", "Merge or close it.")
            return
        pull = open_pulls[0] if open_pulls else None
        last = next(filter(self._is_ours, pulls), None)
        marker = f"{_MARKER}{fingerprint} -->"
        if not pull and not fingerprint:
            return
        if not pull and last and last["body"].startswith(marker):
            yield _notice(f"{last['html_url']} was closed with these same edits, so no pull request was opened.")
            return

        text = proposal.render(result, _BODY_BYTES) if fingerprint else proposal.NO_DRIFT
        # A squash leaves the commits on the branch, although their changes are merged.
        is_merged = any(earlier.get("merged_at") and earlier["head"]["sha"] == branch.tip for earlier in pulls)
        may_rewrite = is_merged or not branch.has_other_commits
        if may_rewrite and fingerprint and branch.replace(files, proposal.TITLE):
            if pull:
                self._set_body(pull, f"{marker}\n{text}")
            else:
                new = {"head": branch.name, "base": self._base, "title": self._title[:200], "body": f"{marker}\n{text}"}
                pull = self._call("POST", "", new)
            yield _notice(f"The catalog's edits are in {pull['html_url']}.")
            return
        if may_rewrite and pull and not fingerprint:
            # The marker changes first, or a close that is cut short would pass for a person's.
            self._set_body(pull, f"{marker}\n{text}")
            if branch.delete():
                self._call("PATCH", f"/{pull['number']}", {"state": "closed"})
                yield _notice(f"The drift is gone, so {pull['html_url']} was closed.")
                return
        if pull:
            self._set_body(pull, f"{marker}\n{proposal.HELD}\n\n{text}")
        fix = f"Merge {pull['html_url']}, or delete the branch." if pull else "Merge the branch, or delete it."
        yield _not_proposed(f"Somebody has added a commit to `{branch.name}`, so the branch was left as it is.", fix)

    def _is_ours(self, pull: Json) -> bool:
        return (pull["body"] or "").startswith(_MARKER) and github.is_ours(self._budget, pull)

    def _set_body(self, pull: Json, body: str) -> None:
        if pull["body"] != body:
            self._call("PATCH", f"/{pull['number']}", {"body": body})

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        try:
            return github.call(self._budget, method, f"/repos/{self._repository}/pulls{path}", body)
        except HTTPError as error:
            answer = error.read().decode(errors="replace")
            if "not permitted to create" in answer:
                fix = f'Turn on "{_SETTING}" under Settings, Actions, General. The organization may have to allow it.'
            elif error.code == 403:
                fix = "Give the job `pull-requests: write`."
            else:
                fix = "Check `github-token`, and run the job again."
            raise ServiceError(
                "edits-not-proposed", f"GitHub answered {error.code}: {excerpt(answer, 300)}", fix
            ) from None
