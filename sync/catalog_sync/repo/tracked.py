"""Tells which files Git tracks or could track. An ignored file may hold credentials, which a message could quote."""

from functools import lru_cache
from pathlib import Path, PurePosixPath

from catalog_sync.model.table import composed
from catalog_sync.repo.git import Git, GitError


def is_tracked(root: Path, path: str) -> bool:
    """Look the file up in Git's cached list, and refresh the list if it is not there."""
    if not _is_listed(root, path):
        _listed.cache_clear()
    return _is_listed(root, path)


def _is_listed(root: Path, path: str) -> bool:
    if not (listed := _listed(root)):  # a deployed copy, outside any repository or in an ignored folder
        return ".git" not in path.lower().split("/")
    if path in listed or composed(path) in listed:
        return True
    # Git lists a submodule, or a repository inside this one, as a single entry.
    inner = next((one for one in PurePosixPath(path).parents if str(one) in listed or f"{one}/" in listed), None)
    return inner is not None and _is_listed(root / inner, path.removeprefix(f"{inner}/"))


@lru_cache(100)
def _listed(root: Path) -> frozenset[str]:
    try:
        return frozenset(Git(root).files()) - {"./"}  # what Git lists in a submodule with no repository
    except GitError:
        return frozenset()
