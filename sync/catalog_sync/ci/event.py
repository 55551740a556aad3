"""Reads the event and the variables that GitHub gives the running job."""

import json
import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError

_PULL_URL = re.compile(r"(https?://[^/\s|<>]+/([\w.-]+/[\w.-]+)/pull/(\d+))(?:[/?#].*)?")
CLOSED = "The pull request is closed. If it was merged, the push publishes it."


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
            return cls(os.getenv("GITHUB_EVENT_NAME", ""), dict(json.loads(Path(path).read_bytes())) if path else {})
        except (OSError, TypeError, ValueError) as error:
            raise ConfigError("usage", f"GitHub's event cannot be read: {error}", "Check GITHUB_EVENT_PATH.") from None

    def get(self, *keys: str) -> Any:
        value: Any = self.payload
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def pull_request(self) -> PullRequest | None:
        url = self.get("pull_request", "html_url")
        return PullRequest.from_url(url, self.get("pull_request", "created_at")) if url else None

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
        head, base = (self.get("pull_request", side, "repo", "full_name") for side in ("head", "base"))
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


def repository_url() -> str | None:
    name = os.getenv("GITHUB_REPOSITORY")
    return f"{os.getenv('GITHUB_SERVER_URL', 'https://github.com')}/{name}" if name else None


def run_url() -> str | None:
    repository, run = repository_url(), os.getenv("GITHUB_RUN_ID")
    return f"{repository}/actions/runs/{run}" if repository and run else None
