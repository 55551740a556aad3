"""Reads what GitHub tells the running job, and calls its API about the job's pull request."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from catalog_sync.ci.web import WaitBudget, request_json
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError

_PULL_URL = re.compile(r"(https?://[^/\s|<>]+/([\w.-]+/[\w.-]+)/pull/(\d+))(?:[/?#].*)?")
CLOSED = "The pull request is closed. If it was merged, the push publishes it."
_PAGE = 100  # comments


@dataclass(frozen=True)
class PullRequest:
    url: str
    repository: str
    number: int
    opened_at: float | None = None

    @classmethod
    def from_url(cls, url: str, created_at: str | None = None) -> "PullRequest":
        if not (match := _PULL_URL.fullmatch(url.strip())):
            raise ConfigError("usage", f"`{url}` is not a pull request.", "Give https://HOST/OWNER/NAME/pull/NUMBER.")
        opened_at = datetime.fromisoformat(created_at.replace("Z", "+00:00")).timestamp() if created_at else None
        return cls(match[1], match[2], int(match[3]), opened_at)


@dataclass(frozen=True)
class Event:
    """The event that started the job. Outside GitHub Actions, its name is empty."""

    name: str
    payload: Json

    @classmethod
    def from_environment(cls, required: bool = False) -> "Event":
        if required and not os.getenv("GITHUB_EVENT_NAME"):
            raise ConfigError("usage", "This command only works in GitHub Actions.", "Use `plan` or `run` instead.")
        path = os.getenv("GITHUB_EVENT_PATH")
        try:
            payload = dict(json.loads(Path(path).read_bytes())) if path else {}
        except (OSError, TypeError, ValueError) as error:
            raise ConfigError("usage", f"GitHub's event cannot be read: {error}", "Check GITHUB_EVENT_PATH.") from None
        return cls(os.getenv("GITHUB_EVENT_NAME", ""), payload)

    def get(self, *keys: str) -> Any:
        value: Any = self.payload
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def default_branch(self) -> str | None:
        # A scheduled event may name no repository, and always runs on the default branch.
        scheduled_on = os.getenv("GITHUB_REF_NAME") if self.name == "schedule" else None
        return self.get("repository", "default_branch") or scheduled_on

    @property
    def pull_request(self) -> PullRequest | None:
        url = self.get("pull_request", "html_url")
        return PullRequest.from_url(url, self.get("pull_request", "created_at")) if url else None

    @property
    def is_before_merge(self) -> bool:
        """Tell whether the job runs a branch's own workflow, which anybody who can push may have written."""
        return self.name in ("pull_request", "merge_group")

    @property
    def is_open_pull_request(self) -> bool:
        return self.name.startswith("pull_request") and not self.get("pull_request", "merged")

    @property
    def is_after_closing(self) -> bool:
        """Tell whether the pull request was already closed or merged. GitHub still sends `edited` for those."""
        return bool(self.get("pull_request", "state") == "closed" and self.get("action") != "closed")

    @property
    def lacks_secrets(self) -> bool:
        """Tell whether this pull request is from a fork or Dependabot, which get no secrets and cannot comment."""
        if self.name != "pull_request":
            return False
        head = self.get("pull_request", "head", "repo", "full_name")
        base = self.get("pull_request", "base", "repo", "full_name")
        people = (os.getenv("GITHUB_ACTOR"), self.get("pull_request", "user", "login"))
        return head != base or "dependabot[bot]" in people


def is_rerun() -> bool:
    return os.getenv("GITHUB_RUN_ATTEMPT", "1") != "1"


def environment() -> str:
    """Return the action's `environment` input."""
    return os.getenv("CATALOG_SYNC_ENV", "").strip().upper()


def folder_in_repository(project: Path) -> str:
    """Return the project's path from the repository's root, or "" for the root itself."""
    project = project.resolve()
    # The last job of a matrix has no clone.
    workspace = Path(os.getenv("GITHUB_WORKSPACE") or project).resolve()
    root = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), workspace)
    return project.relative_to(root).as_posix() if root in project.parents else ""


def _repository_url() -> str | None:
    name = os.getenv("GITHUB_REPOSITORY")
    return f"{os.getenv('GITHUB_SERVER_URL', 'https://github.com')}/{name}" if name else None


def run_url() -> str | None:
    repository = _repository_url()
    run = os.getenv("GITHUB_RUN_ID")
    return f"{repository}/actions/runs/{run}" if repository and run else None


def call(budget: WaitBudget, method: str, path: str, body: Json | None = None) -> Any:
    if not (token := os.getenv("GITHUB_TOKEN", "").strip()):
        raise OSError("GITHUB_TOKEN is not set")
    url = os.getenv("GITHUB_API_URL", "https://api.github.com").rstrip("/") + path
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    return request_json(method, url, token, json.dumps(body).encode() if body else None, headers, budget)


def merged_pull_request(event: Event, most_wait: float | None = None) -> PullRequest | None:
    """Find the pull request that this push merged. If the API does not say, read its number from the commit message."""
    commit = event.get("after")
    branch = str(event.get("ref")).removeprefix("refs/heads/")
    try:
        pulls = call(WaitBudget(most_wait), "GET", f"/repos/{os.getenv('GITHUB_REPOSITORY')}/commits/{commit}/pulls")
    except OSError:
        pulls = []
    merged = [pull for pull in pulls if pull.get("merged_at") and pull["base"]["ref"] == branch]
    if pull := max(merged, key=lambda pull: pull.get("merge_commit_sha") == commit, default=None):
        return PullRequest.from_url(pull["html_url"], pull.get("created_at"))
    subject = (event.get("head_commit", "message") or "").partition("\n")[0]
    match = re.search(r"^Merge pull request #(\d+) |\(#(\d+)\)$", subject)
    return PullRequest.from_url(f"{_repository_url()}/pull/{match[1] or match[2]}") if match else None


def is_current(pull: PullRequest, head: str) -> bool:
    """Tell whether GitHub confirms that the pull request is still open at this commit."""
    with suppress(OSError):
        now = call(WaitBudget(), "GET", f"/repos/{pull.repository}/pulls/{pull.number}")
        return bool(now["state"] == "open" and now["head"]["sha"] == head)
    return False


def has_label(event: Event, name: str) -> bool:
    """Tell whether the pull request has a label. A job that is run again gets its old event, so it asks GitHub."""
    labels = event.get("pull_request", "labels")
    if is_rerun() and (pull := event.pull_request):
        with suppress(OSError):
            labels = call(WaitBudget(), "GET", f"/repos/{pull.repository}/pulls/{pull.number}").get("labels")
    return any(label["name"].lower() == name for label in labels or ())


def upsert_comment(pull: PullRequest, marker: str, text: str, create: bool) -> None:
    """Update our comment that starts with `marker`. If there is none, post it only if `create` is true."""
    body = f"{marker}\n{text}"
    budget = WaitBudget()
    marked = (comment for comment in _comments(budget, pull) if (comment["body"] or "").startswith(marker))
    existing = next((comment for comment in marked if is_ours(budget, comment)), None)
    if existing and existing["body"] != body:
        call(budget, "PATCH", f"/repos/{pull.repository}/issues/comments/{existing['id']}", {"body": body})
    elif create and not existing:
        call(budget, "POST", f"/repos/{pull.repository}/issues/{pull.number}/comments", {"body": body})


def _comments(budget: WaitBudget, pull: PullRequest) -> Iterator[Json]:
    for page in count(1):
        path = f"/repos/{pull.repository}/issues/{pull.number}/comments?per_page={_PAGE}&page={page}"
        comments = call(budget, "GET", path)
        yield from comments
        if len(comments) < _PAGE:
            return


def is_ours(budget: WaitBudget, post: Json) -> bool:
    """Tell whether we wrote a post. A person may paste the marker, and our token could overwrite their text."""
    author = post.get("user") or {}
    if author.get("type") == "Bot":
        return True
    with suppress(HTTPError):  # only a personal token has a user
        return bool(call(budget, "GET", "/user")["login"] == author.get("login"))
    return False
