"""Reads and writes files inside the repository."""

import os
import posixpath
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.table import composed
from catalog_sync.yamlio.text import decode

MAX_BYTES = 30_000_000  # a sidecar of 14,000 columns has 3,000,000
_IN_MEMORY: dict[Path, Mapping[str, bytes]] = {}  # the files of each `root_in_memory`


@contextmanager
def root_in_memory(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Give a root in which this module's functions find these files. On disk, it is an empty folder."""
    with TemporaryDirectory(prefix="catalog-sync-") as name:
        root = Path(name).resolve()
        _IN_MEMORY[root] = files
        try:
            yield root
        finally:
            del _IN_MEMORY[root]


def is_file(root: Path, path: str) -> bool:
    return path in _IN_MEMORY[root] if root in _IN_MEMORY else (root / path).is_file()


def inside(root: Path, path: str) -> str:
    """Return the real path. Refuse one that leaves the repository, or a link to a file that Git ignores."""
    # pathlib is avoided here, since it would take most of the time spent on scanning a project.
    if _is_direct(root, path):
        return f"{root}/{path}"
    file = os.path.realpath(f"{root}/{path}")
    if not file.startswith(os.path.join(root, "")):  # noqa: PTH118
        message = "This path leads outside the repository."
        raise SyncError("unreadable", message, "Use a file inside it.", Location(path))
    if file != os.path.normpath(f"{root}/{path}"):  # through a link
        _refuse_untracked(root, path, file)
    return file


def _is_direct(root: Path, path: str) -> bool:
    """Tell whether a path only goes down from the root, and through no link. Resolving it takes far longer."""
    place = str(root)
    for part in path.split("/"):
        place += f"/{part}"
        if part in ("", ".", "..") or os.path.islink(place):  # noqa: PTH114
            return False
    return os.name == "posix"


def real_path(root: Path, path: str) -> str:
    """Give the path that a link leads to, which is where Git keeps its content."""
    return Path(os.path.relpath(os.path.realpath(root / path), root)).as_posix()


def ignored_among(root: Path, paths: Iterable[str]) -> set[str]:
    """Find the files that Git ignores. In a deployed copy, it ignores none."""
    if root in _IN_MEMORY:
        return set()
    _listed.cache_clear()  # a file may be newer than the list
    return {path for path in paths if not (_is_listed(root, path) or _is_listed(root, real_path(root, path)))}


def require_tracked(root: Path, path: str) -> None:
    """Refuse a file that Git ignores, since it may hold credentials, which a message could quote."""
    _refuse_untracked(root, path, inside(root, path))


def _refuse_untracked(root: Path, path: str, file: str) -> None:
    if not Path(file).exists():
        return
    relative = Path(file).relative_to(root).as_posix()
    if _is_listed(root, relative):
        return
    _listed.cache_clear()  # the file may be newer than the list
    if not _is_listed(root, relative):
        message = "This path leads to a file that Git ignores, or to one of Git's own."
        raise SyncError("unreadable", message, "Use a file that Git tracks.", Location(path))


def read_file(root: Path, path: str) -> bytes:
    if root in _IN_MEMORY and (content := _IN_MEMORY[root].get(posixpath.normpath(path))) is not None:
        _check_size(path, len(content))
        return content
    try:
        with open(inside(root, path), "rb", buffering=0) as opened:  # noqa: PTH123
            _check_size(path, os.fstat(opened.fileno()).st_size)
            return opened.read()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        fix = "Check the file's permissions, and where it leads if it is a link."
        raise SyncError("unreadable", f"The file cannot be read: {reason}.", fix, Location(path)) from None


def _check_size(path: str, size: int) -> None:
    if size > MAX_BYTES:
        message = f"The file has over {MAX_BYTES:,} bytes."
        raise SyncError("too-large", message, "Check that it is the file you meant.", Location(path))


def read_text(root: Path, path: str, errors: str = "strict") -> str:
    return decode(path, read_file(root, path), errors)


def write_atomically(file: Path, content: str | bytes | Iterator[str]) -> None:
    """Write so that a killed run leaves the old file or the new one whole. Links and the file's mode are kept."""
    file = file.resolve()
    partial = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    parts = [content] if isinstance(content, str | bytes) else content
    try:
        with partial.open("wb") as opened:
            for part in parts:
                opened.write(part.encode() if isinstance(part, str) else part)
        if file.exists():
            shutil.copymode(file, partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def is_within(path: str, directory: str) -> bool:
    return directory in (".", path) or path.startswith(f"{directory}/")


def bundled_files() -> Path:
    """Return the folder with `templates/`, `dags/` and `datasets.yml`: in the wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def _is_listed(root: Path, path: str) -> bool:
    """Tell whether Git tracks a file, or at least does not ignore it."""
    listed = _listed(root)
    if not listed:  # a deployed copy, outside any repository or in an ignored folder
        return ".git" not in path.lower().split("/")
    if path in listed or composed(path) in listed:
        return True
    # Git lists a submodule, or a repository inside this one, as a single entry.
    for folder in PurePosixPath(path).parents:
        if str(folder) in listed or f"{folder}/" in listed:
            return _is_listed(root / folder, path.removeprefix(f"{folder}/"))
    return False


@lru_cache(100)
def _listed(root: Path) -> frozenset[str]:
    try:
        return frozenset(Git(root).files()) - {"./"}  # what Git lists in a submodule with no repository
    except GitError:
        return frozenset()


def has_changed_since(root: Path, path: str, seconds: float) -> bool:
    """Tell whether a file was written, replaced or deleted between that time and now."""
    file = f"{root}/{path}"
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return not os.path.lexists(file)
    now = time.time()
    return seconds <= status.st_mtime <= now or seconds <= status.st_ctime <= now
