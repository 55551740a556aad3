"""Calls GitHub's API to find the pull request behind a commit, and to keep our comment on it up to date."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.error import HTTPError

from catalog_sync.ci.event import Event, PullRequest, repository_url
from catalog_sync.ci.web import WaitBudget, request_json
from catalog_sync.model.change import Json

_PAGE = 100


def _call(budget: WaitBudget, method: str, path: str, body: Json | None = None) -> Any:
    if not (token := os.getenv("GITHUB_TOKEN", "").strip()):
        raise OSError("GITHUB_TOKEN is not set")
    url = os.getenv("GITHUB_API_URL", "https://api.github.com").rstrip("/") + path
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    return request_json(method, url, token, json.dumps(body).encode() if body else None, headers, budget)


def merged_pull_request(event: Event) -> PullRequest | None:
    """Find the pull request that this push merged. If the API does not say, read its number from the commit message."""
    commit, branch = event.get("after"), str(event.get("ref")).removeprefix("refs/heads/")
    try:
        pulls = _call(WaitBudget(), "GET", f"/repos/{os.getenv('GITHUB_REPOSITORY')}/commits/{commit}/pulls")
    except OSError:
        pulls = []
    merged = [pull for pull in pulls if pull.get("merged_at") and pull["base"]["ref"] == branch]
    if pull := max(merged, key=lambda pull: pull.get("merge_commit_sha") == commit, default=None):
        return PullRequest.from_url(pull["html_url"], pull.get("created_at"))
    subject = (event.get("head_commit", "message") or "").partition("\n")[0]
    match = re.search(r"^Merge pull request #(\d+) |\(#(\d+)\)$", subject)
    return PullRequest.from_url(f"{repository_url()}/pull/{match[1] or match[2]}") if match else None


def is_current(pull: PullRequest, head: str) -> bool:
    """Tell whether GitHub confirms that the pull request is still open at this commit."""
    with suppress(OSError):
        now = _call(WaitBudget(), "GET", f"/repos/{pull.repository}/pulls/{pull.number}")
        return bool(now["state"] == "open" and now["head"]["sha"] == head)
    return False


def upsert_comment(pull: PullRequest, marker: str, text: str, create: bool) -> None:
    """Update our comment that starts with `marker`. If there is none, post it only if `create` is true."""
    body, budget = f"{marker}\n{text}", WaitBudget()
    marked = (one for one in _comments(budget, pull) if (one["body"] or "").startswith(marker))
    existing = next((one for one in marked if _is_ours(budget, one)), None)
    if existing and existing["body"] != body:
        _call(budget, "PATCH", f"/repos/{pull.repository}/issues/comments/{existing['id']}", {"body": body})
    elif create and not existing:
        _call(budget, "POST", f"/repos/{pull.repository}/issues/{pull.number}/comments", {"body": body})


def _comments(budget: WaitBudget, pull: PullRequest) -> Iterator[Json]:
    for page in count(1):
        path = f"/repos/{pull.repository}/issues/{pull.number}/comments?per_page={_PAGE}&page={page}"
        yield from (comments := _call(budget, "GET", path))
        if len(comments) < _PAGE:
            return


def _is_ours(budget: WaitBudget, comment: Json) -> bool:
    """Check the author, since a person may paste the marker and our token could overwrite their comment."""
    author = comment.get("user") or {}
    if author.get("type") == "Bot":
        return True
    with suppress(HTTPError):  # only a personal token has a user
        return bool(_call(budget, "GET", "/user")["login"] == author.get("login"))
    return False
