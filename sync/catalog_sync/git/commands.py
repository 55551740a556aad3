"""Runs `git`. Names are NUL-separated and contents are read by hash, so any file name works."""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from catalog_sync.model.problem import ConfigError
from catalog_sync.model.secrets import SIGN_IN_FILES

# --relative, since the project may be a folder of a larger repository.
_RAW = ("--raw", "-z", "--no-abbrev", "--find-renames", "--relative", "--no-ext-diff", "--no-color")
_UNTRACKED = ("--others", "--exclude-standard", f"--exclude={SIGN_IN_FILES}")
_BRANCHES = ("refs/heads/", "refs/remotes/origin/")
_LINK_MODE = ":120000"
READ_BLOBS = ("cat-file", "--batch", "--follow-symlinks")


@dataclass(frozen=True)
class FileChange:
    old_path: str | None
    new_path: str | None
    old_blob: str | None = None
    new_blob: str | None = None
    only_moved: bool = False
    was_link: bool = False


@dataclass(frozen=True)
class LoggedCommit:
    id: str
    date: str
    changes: list[FileChange]


class GitError(ConfigError):
    def __init__(self, message: str, fix: str = "Run this inside a Git repository, with git installed.") -> None:
        super().__init__("git", message, fix)


class Git:
    def __init__(self, root: Path) -> None:
        self._root = root

    def run(self, *arguments: str, stdin: bytes = b"", **options: Any) -> bytes:
        """Return what the command prints. `options` are those of `subprocess.run`."""
        try:
            result = subprocess.run(["git", *arguments], cwd=self._root, input=stdin, capture_output=True, **options)
        except OSError as error:
            raise GitError(f"git could not be started: {error.strerror}.") from None
        if result.returncode:
            raise GitError(f"git {arguments[0]} failed: {os.fsdecode(result.stderr).strip()}")
        return bytes(result.stdout)

    def line(self, *arguments: str) -> str:
        """Return what the command prints, as text with no space around it."""
        return os.fsdecode(self.run(*arguments)).strip()

    def origin(self) -> str:
        """Name the repository of `origin` as `owner/name`, however its address is spelt. It is empty without one."""
        address = self.line("config", "--default=", "--get", "remote.origin.url")
        return "/".join(re.split("[/:]", address.lower().rstrip("/").removesuffix(".git"))[-2:])

    def is_shallow(self) -> bool:
        return self.line("rev-parse", "--is-shallow-repository") == "true"

    def has_commit(self, commit: str) -> bool:
        return not self.run("cat-file", "--batch-check", stdin=f"{commit}\n".encode()).endswith(b"missing\n")

    def line_times(self, path: str) -> dict[int, int]:
        """Return when each line reached this branch, in seconds since the epoch."""
        try:
            blame = self.run("blame", "--first-parent", "-w", "--line-porcelain", "--", path)
        except GitError:
            return {}
        times = re.findall(rb"\ncommitter-time (\d+)", blame)
        return {line: int(seconds) for line, seconds in enumerate(times, 1)}

    def merge_base(self, ref: str) -> str:
        shallow = self.is_shallow()
        try:
            commit = self.line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
            return self.line("merge-base", commit, "HEAD")
        except GitError:
            fix = "Check the name, and fetch it first."
            if (default := self._default_ref()) not in ("", ref):
                fix += f" The default branch here is `{default}`."
            if shallow:
                fix = "This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            message = f"`{ref}` is unknown or shares no commit with HEAD, so what changed is unknown."
            raise ConfigError("base-not-found", message, fix) from None

    def changes_since(self, commit: str) -> list[FileChange]:
        """List the changes from the commit to the working tree, including files that Git does not track yet."""
        untracked = _split(self.run("ls-files", "-z", *_UNTRACKED))
        return _parse_raw(self.run("diff", *_RAW, commit, "--")) + [FileChange(None, path) for path in untracked]

    def changes_between(self, old: str, new: str) -> list[FileChange]:
        return _parse_raw(self.run("diff", *_RAW, old, new, "--"))

    def files(self) -> list[str]:
        """List the files that Git tracks, and new ones that it does not ignore."""
        return _split(self.run("ls-files", "-z", "--cached", *_UNTRACKED))

    def files_at(self, commit: str) -> dict[str, str]:
        """Map each path in the commit to its blob's hash."""
        entries = (entry.split("\t", 1) for entry in _split(self.run("ls-tree", "-r", "-z", commit)))
        return {path: header.split()[2] for header, path in entries}

    def log(self, *patterns: str, finds_renames: bool = False) -> list[LoggedCommit]:
        """List the commits on the first-parent line that change these files, oldest first."""
        # Without --sparse, Git compares each commit twice. The filter still leaves out those that change none.
        history = ("--first-parent", "-m", "--root", "--reverse", "--sparse", "--diff-filter=ADMRT")
        renames = "--find-renames" if finds_renames else "--no-renames"
        options = (*_RAW, *history, renames, "--no-show-signature", "--format=%x00%H %cs")
        output = self.run("-c", "log.diffMerges=separate", "log", *options, "HEAD", "--", *patterns)
        _, *parts = re.split(rb"\0([0-9a-f]{40,64}) ([\d-]+)\0\n", output)
        fields = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        return [LoggedCommit(commit.decode(), date.decode(), _parse_raw(changes)) for commit, date, changes in fields]

    def head(self) -> tuple[str, int]:
        """Return the checked-out commit, and its time in seconds since the epoch."""
        commit, seconds = self.line("log", "--max-count=1", "--no-show-signature", "--format=%H %ct").split()
        return commit, int(seconds)

    def files_with(self, commit: str, text: str, *patterns: str) -> list[str]:
        """List the commit's files that hold a text, in any case."""
        options = ("--files-with-matches", "-z", "--fixed-strings", "--ignore-case", "--no-full-name", "--no-color")
        try:
            names = _split(self.run("grep", *options, "-e", text, commit, "--", *patterns))
        except GitError:  # also if there are none
            return []
        return [name.partition(":")[2] for name in names]

    def skipped_files(self) -> list[str]:
        """List the files that Git does not look for in the working tree, as in a sparse checkout."""
        return [entry[2:] for entry in _split(self.run("ls-files", "-z", "-t")) if entry.startswith("S ")]

    def deleted_anywhere(self, old: str, new: str | None) -> list[str]:
        """List the files of the whole repository that were deleted or moved away, since a commit or between two."""
        options = ("--name-only", "-z", "--no-renames", "--no-relative", "--diff-filter=D")
        commits = [old, new] if new else [old]
        return _split(self.run("diff", *options, *commits, "--"))

    def branch(self) -> str:
        """Return the name of the checked-out branch, which is empty for a detached HEAD."""
        return self.line("branch", "--show-current")

    def branches_at_head(self) -> set[str]:
        """Name the branches, local or of `origin`, whose tip is checked out."""
        refs = self.line("for-each-ref", "--points-at=HEAD", "--format=%(refname)", *_BRANCHES).splitlines()
        names: set[str] = set()
        for prefix in _BRANCHES:
            names.update(ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix))
        return names

    def default_branches(self) -> list[str]:
        """Name the default branch of `origin`, or else the branches that could be it."""
        default = self.line("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD")
        if default:
            return [default]
        # A checkout in CI does not know the remote's default branch, so the usual names stand for it.
        usual = ["main", "master"]
        has_usual = self.line("for-each-ref", *_refs(usual))
        return usual if has_usual else [*usual, "trunk", "develop"]

    def _default_refs(self) -> list[str]:
        """List the refs that may be the default branch, the likeliest first."""
        return [prefix + branch for branch in self.default_branches() for prefix in reversed(_BRANCHES)]

    def _default_ref(self) -> str:
        """Name the default branch as `--base` takes it, or return "" if there is none."""
        refs = self._default_refs()
        present = self.line("for-each-ref", "--format=%(refname)", *refs).split()
        return next((ref.split("/", 2)[2] for ref in refs if ref in present), "")

    def default_base(self) -> str:
        """Return the commit at which this branch left the default one, or HEAD if there is no such branch."""
        for ref in self._default_refs():
            with suppress(GitError):
                return self.line("merge-base", ref, "HEAD")
        return "HEAD"

    def last_commit_before(self, seconds: int, branches: list[str]) -> tuple[str, int] | None:
        """Return the newest commit from before this second, with its time, on these branches or the checked-out one."""
        options = ("--ignore-missing", "--first-parent", "--timestamp", "--max-count=1", f"--min-age={seconds - 1}")
        time, _, commit = self.line("rev-list", *options, "HEAD", *_refs(branches), "--").partition(" ")
        return (commit, int(time)) if commit else None

    def ancestors(self) -> set[str]:
        """List the checked-out commit and all that came before it."""
        return set(self.line("rev-list", "HEAD", "--").split())

    def is_ancestor(self, commit: str, of: str) -> bool:
        with suppress(GitError):
            self.run("merge-base", "--is-ancestor", "--end-of-options", commit, of)
            return True
        return False

    def read_blobs(self, blobs: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(blobs))
        if not wanted:
            return {}
        output = io.BytesIO(self.run(*READ_BLOBS, stdin=blob_request(wanted)))
        return {blob: next_blob(output) for blob in wanted}


def blob_request(blobs: list[str]) -> bytes:
    """Write the input of `READ_BLOBS`."""
    return os.fsencode("".join(f"{blob}\n" for blob in blobs))


def next_blob(output: IO[bytes]) -> bytes:
    """Read the next answer of `READ_BLOBS`. It is empty for anything but a file."""
    header = output.readline().split()
    if not header:
        raise EOFError
    if header[-1] == b"missing":
        return b""
    kind, size = header[-2:]
    content = output.read(int(size) + 1)[:-1]  # a line break follows it
    return content if kind == b"blob" else b""  # a folder, or a link that leads nowhere


def _refs(branches: list[str]) -> Iterator[str]:
    """Yield the local ref and that of `origin` for each branch."""
    for branch in branches:
        for prefix in _BRANCHES:
            yield prefix + branch


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _parse_raw(output: bytes) -> list[FileChange]:
    """Parse the output of `--raw -z`, where each header is followed by one path, or two for a rename or a copy."""
    parts = iter(_split(output))
    changes = []
    for header in parts:
        old_mode, _, *hashes, status = header.split()
        old_blob, new_blob = (blob if blob.strip("0") else None for blob in hashes)
        old_path = None if status == "A" else next(parts)
        if status[0] in "ARC":
            new_path: str | None = next(parts)
        else:
            new_path = None if status == "D" else old_path
        changes.append(
            FileChange(
                old_path, new_path, old_blob, new_blob, only_moved=status == "R100", was_link=old_mode == _LINK_MODE
            )
        )
    return changes
