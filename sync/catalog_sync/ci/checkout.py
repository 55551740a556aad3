"""Fetches into the job's shallow checkout the Git history that a run needs."""

import os
from base64 import b64encode
from subprocess import TimeoutExpired

from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import ServiceError

FETCH_SECONDS = 900


class Checkout(Git):
    """Fetches history, however `actions/checkout` was configured."""

    def fetch_branch(self, branch: str) -> str:
        """Fetch the branch, and return its newest commit."""
        remote = f"refs/remotes/origin/{branch}"
        try:
            self._fetch(f"+refs/heads/{branch}:{remote}")
        except GitError as error:
            fix = "Check the branch's name, and that the job has `contents: read`."
            raise ServiceError("git", f"`{branch}` could not be fetched. {error}", fix) from None
        return self.line("rev-parse", remote)

    def fetch_commit(self, commit: str | None) -> str | None:
        """Fetch the commit, or return None. A first push names no commit, and a force push may name a lost one."""
        if not commit or not commit.strip("0"):
            return None
        try:
            if self.is_shallow() or not self.has_commit(commit):
                self._fetch(commit)
        except GitError:
            return None
        return commit

    def switch_to(self, branch: str) -> None:
        commit = self.fetch_branch(branch)
        if commit != self.line("rev-parse", "HEAD"):
            self.run("checkout", "--quiet", "--detach", commit)

    def _fetch(self, refspec: str) -> None:
        deepen = ["--unshallow"] if self.is_shallow() else []
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", *deepen, "--end-of-options", "origin", refspec]
        try:
            self.run("fetch", *options, env=os.environ | credentials(), timeout=FETCH_SECONDS)
        except TimeoutExpired:
            # Not a GitError, which `fetch_commit` takes to mean that the commit is gone.
            fix = "Run the job again. If the repository is very large, check it out with `fetch-depth: 0`."
            raise ServiceError("git", f"`git fetch` did not finish in {FETCH_SECONDS} seconds.", fix) from None


def credentials() -> dict[str, str]:
    """Pass the token to Git in environment variables, where no error message or process list shows it."""
    variables = {"GIT_TERMINAL_PROMPT": "0"}
    if token := os.getenv("GITHUB_TOKEN", "").strip():
        key = f"http.{os.getenv('GITHUB_SERVER_URL', 'https://github.com')}/.extraheader"
        login = b64encode(f"x-access-token:{token}".encode()).decode()
        first = int(os.getenv("GIT_CONFIG_COUNT") or 0)
        # The empty value drops a header that the checkout left, since GitHub refuses two.
        for index, value in enumerate(("", f"Authorization: Basic {login}"), first):
            variables[f"GIT_CONFIG_KEY_{index}"] = key
            variables[f"GIT_CONFIG_VALUE_{index}"] = value
        variables["GIT_CONFIG_COUNT"] = str(first + 2)
    return variables
