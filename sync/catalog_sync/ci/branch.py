"""The branch that holds proposed edits, as one commit. The checkout's files, index and HEAD are never touched.

It is pushed with Git, since GitHub's REST API cannot replace a branch on condition that it has not moved.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.ci.checkout import FETCH_SECONDS, Checkout, credentials
from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import ServiceError

# Amending or rebasing a commit changes its committer, so this name shows that nobody has.
_COMMITTER = "catalog-sync"
_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
_IDENTITY = {
    "GIT_AUTHOR_NAME": _COMMITTER,
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": _COMMITTER,
    "GIT_COMMITTER_EMAIL": _EMAIL,
}


class Branch:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self._ref = f"refs/heads/{name}"
        self._top = Path(Git(folder).line("rev-parse", "--show-toplevel"))
        self._git = Checkout(self._top)
        self.tip = ""  # empty if there is no such branch
        self._committers: list[str] = []
        if self._remote_tip():
            self.tip = self._git.fetch_branch(name)
            log = self._git.line("log", "--no-show-signature", "--no-mailmap", "--format=by %cn", f"HEAD..{self.tip}")
            self._committers = log.splitlines()

    @property
    def has_other_commits(self) -> bool:
        return any(committer != f"by {_COMMITTER}" for committer in self._committers)

    def replace(self, files: Mapping[Path, bytes], message: str) -> bool:
        """Make it HEAD with these files, unless it has that change already. Return False if it has moved meanwhile."""
        git = self._git
        tree = self._write_tree(files)
        is_ours = self._committers == [f"by {_COMMITTER}"]
        if is_ours and git.changes_between(f"{self.tip}^", self.tip) == git.changes_between("HEAD", tree):
            return True
        commit = git.run("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", message, tree, env=os.environ | _IDENTITY)
        return self._push(commit.decode().strip())

    def delete(self) -> bool:
        """Delete the branch, if it exists. Return False if it has moved meanwhile."""
        return not self.tip or self._push("")

    def _write_tree(self, files: Mapping[Path, bytes]) -> str:
        with TemporaryDirectory() as folder:
            environment = os.environ | {"GIT_INDEX_FILE": f"{folder}/index"}
            self._git.run("read-tree", "HEAD", env=environment)
            for file, content in files.items():
                path = file.resolve().relative_to(self._top).as_posix()
                blob = self._git.run("hash-object", "-w", "--stdin", f"--path={path}", stdin=content).decode().strip()
                mode = "100755" if file.exists() and file.stat().st_mode & 0o100 else "100644"
                self._git.run("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}", env=environment)
            return self._git.run("write-tree", env=environment).decode().strip()

    def _push(self, commit: str) -> bool:
        lease = f"--force-with-lease={self._ref}:{self.tip}"
        try:
            self._run_signed_in(
                "push", "--quiet", "--no-verify", "--no-follow-tags", lease, "origin", f"{commit}:{self._ref}"
            )
        except GitError as error:
            if re.search(r"returned error: 403\b", str(error)):
                message = f"GitHub does not let this job push `{self.name}`."
                raise ServiceError("git", message, "Give the job `contents: write`.") from None
            if (tip := self._remote_tip()) != self.tip:
                return tip == commit  # only the answer may have been lost
            fix = "Check that no ruleset forbids creating, force-pushing or deleting this branch."
            raise ServiceError("git", f"`{self.name}` could not be pushed. {error}", fix) from None
        return True

    def _remote_tip(self) -> str:
        lines = self._run_signed_in("ls-remote", "origin", self._ref).splitlines()
        return next((line.split()[0] for line in lines if line.split()[1] == self._ref), "")

    def _run_signed_in(self, *arguments: str) -> str:
        return os.fsdecode(self._git.run(*arguments, env=os.environ | credentials(), timeout=FETCH_SECONDS))
