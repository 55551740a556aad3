"""Where the checked-out files stand in Git: their commit and branch, and how that compares with another commit."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.record import Commit, digest
from catalog_sync.model.table import Table
from catalog_sync.project.config.file import PLACES
from catalog_sync.project.files import real_path
from catalog_sync.project.shared_text import is_markdown


@dataclass(frozen=True)
class Tip:
    """The branch that a job of the action has just fetched."""

    branch: str
    publishes: bool  # it is the branch that publishes, and not a pull request's


class WorkingCopy:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._git = Git(root)
        self.tip: Tip | None = None  # it must be set before anything is asked
        self.is_older_than = cache(self._is_older_than)
        self.commit_before = cache(self._commit_before)

    @cached_property
    def commit(self) -> Commit | None:
        """The checked-out commit. A deployed copy of the project has none."""
        try:
            if not self._git.line("ls-files", "--", *PLACES):
                return None
            return Commit(*self._git.head(), self.tip.branch if self.tip else self._branch())
        except GitError:
            return None

    @cached_property
    def project_id(self) -> str:
        """A short digest that every clone of this project shares, and that other projects do not."""
        with suppress(GitError):
            if origin := self._git.origin():
                return digest(f"{origin}/{self._git.line('rev-parse', '--show-prefix')}")[:6]
        return digest(str(self._root.resolve()))[:6]

    @cached_property
    def has_commit(self) -> bool:
        """Tell whether there is any history, even if datasets.yml is not in it yet."""
        with suppress(GitError):
            return bool(self._git.head())
        return False

    def _branch(self) -> str:
        if branch := self._git.branch():
            return branch
        # Other CI systems check out a branch's tip as a detached HEAD.
        branches = self._git.branches_at_head() - {"HEAD"}
        defaults = branches & self._default_branches
        return min(defaults or branches, default="")

    @cached_property
    def _default_branches(self) -> set[str]:
        return set(self._git.default_branches())

    @cached_property
    def has_whole_history(self) -> bool:
        return bool(self.commit) and not self._git.is_shallow()

    @property
    def is_on_default_branch(self) -> bool:
        if self.tip:
            return self.tip.publishes
        return self.commit is not None and self.commit.branch in self._default_branches

    def _is_older_than(self, published: Commit) -> bool:
        """Tell whether the catalog may have something from a commit that is newer than this checkout."""
        if self.tip or not self.commit:
            return False
        head = self.commit
        if published.id == head.id or published.id in self._ancestors:
            return False
        if published.branch != head.branch:
            if not self.is_on_default_branch:
                return True
            if published.branch:  # somebody ran it from a branch that was not merged, or was squashed
                return False
        # A shallow or an older clone does not have the commit, and a rebase leaves it behind.
        return published.time >= head.time or self._git.is_ancestor(head.id, published.id)

    @cached_property
    def _ancestors(self) -> set[str]:
        return self._git.ancestors()

    def _commit_before(self, seconds: int) -> Commit | None:
        """Find the commit that this branch was at, at a time in seconds. A detached HEAD stands for the default one."""
        if not self.commit:
            return None
        branches = [self.commit.branch] if self.commit.branch else sorted(self._default_branches)
        id_and_time = self._git.last_commit_before(seconds, branches)
        return Commit(*id_and_time, self.commit.branch) if id_and_time else None

    def is_merged(self, table: Table) -> bool:
        """Tell whether the default branch holds the table's files as they are here. A deployed copy is taken to."""
        if not self.commit:
            return True
        if not self.is_on_default_branch:
            return False
        if not (changed := self._unpushed):
            return True
        paths = (table.location.path, *table.framework_files, *PLACES)
        if any(real_path(self._root, path) in changed for path in paths):
            return False
        uses_shared_text = any(text.typed for text in table.descriptions().values())
        return not (uses_shared_text and any(map(is_markdown, changed)))

    @cached_property
    def _unpushed(self) -> set[str]:
        """The files with changes that are not committed, or whose commits `origin` lacks."""
        pushed = "HEAD"
        if self.commit and not self.tip:
            with suppress(ConfigError):  # there is no such branch in `origin`
                pushed = self._git.merge_base(f"refs/remotes/origin/{self.commit.branch}")
        paths: set[str] = set()
        for change in self._git.changes_since(pushed):
            paths.update(path for path in (change.old_path, change.new_path) if path)
        return paths

    @cached_property
    def absent_files(self) -> set[str]:
        """The files that Git has, and that a sparse checkout has left out."""
        skipped = self._git.skipped_files() if self.commit else ()
        return {path for path in skipped if not os.path.lexists(self._root / path)}
