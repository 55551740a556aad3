"""Fetches the Git history that the job needs, however `actions/checkout` was configured."""

import os
from base64 import b64encode
from pathlib import Path
from subprocess import TimeoutExpired

from catalog_sync.model.problem import ServiceError
from catalog_sync.repo.git import Git, GitError

FETCH_SECONDS = 900


class Checkout:
    def __init__(self, folder: Path) -> None:
        self._git = Git(folder)

    def fetch_branch(self, branch: str) -> str:
        """Fetch the branch, and return its newest commit."""
        remote = f"refs/remotes/origin/{branch}"
        try:
            self._fetch(f"+refs/heads/{branch}:{remote}")
        except GitError as error:
            fix = "Check the branch's name, and that the job has `contents: read`."
            raise ServiceError("git", f"`{branch}` could not be fetched. {error}", fix) from None
        return self._git.line("rev-parse", remote)

    def fetch_commit(self, commit: str | None) -> str | None:
        """Fetch the commit, or return None. A first push names no commit, and a force push may name a lost one."""
        if not commit or not commit.strip("0"):
            return None
        try:
            if self._git.is_shallow() or not self._git.has_commit(commit):
                self._fetch(commit)
        except GitError:
            return None
        return commit

    def switch_to(self, commit: str) -> None:
        if self._git.line("rev-parse", "HEAD") != commit:
            self._git.run("checkout", "--quiet", "--detach", commit)

    def _fetch(self, wanted: str) -> None:
        deepen = ["--unshallow"] if self._git.is_shallow() else []
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", *deepen, "--end-of-options", "origin", wanted]
        try:
            self._git.run("fetch", *options, env=os.environ | _credentials(), timeout=FETCH_SECONDS)
        except TimeoutExpired:
            # Not a GitError, which `fetch_commit` takes to mean that the commit is gone.
            fix = "Run the job again. If the repository is very large, check it out with `fetch-depth: 0`."
            raise ServiceError("git", f"`git fetch` did not finish in {FETCH_SECONDS} seconds.", fix) from None


def _credentials() -> dict[str, str]:
    """Pass the token to Git in environment variables, where no error message or process list shows it."""
    environment = {"GIT_TERMINAL_PROMPT": "0"}
    if token := os.getenv("GITHUB_TOKEN", "").strip():
        key = f"http.{os.getenv('GITHUB_SERVER_URL', 'https://github.com')}/.extraheader"
        header = f"Authorization: Basic {b64encode(f'x-access-token:{token}'.encode()).decode()}"
        first = int(os.getenv("GIT_CONFIG_COUNT") or 0)
        # The empty value drops a header that the checkout left, since GitHub refuses two.
        for index, value in enumerate(("", header), first):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        environment["GIT_CONFIG_COUNT"] = str(first + 2)
    return environment
