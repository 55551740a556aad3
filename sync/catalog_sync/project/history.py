"""Tells text that came from Git from text that somebody typed into the catalog."""

import posixpath
from collections import defaultdict
from functools import cached_property, lru_cache

from catalog_sync.core.table import Table, TableName
from catalog_sync.project.discovery import stem
from catalog_sync.project.git import Git, GitError
from catalog_sync.project.sidecar import peek_sidecar


def _file_name(path: str) -> str:
    return stem(posixpath.basename(path))


class History:
    """Asks Git only when the catalog and a sidecar disagree."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._texts = lru_cache(maxsize=200)(self._read_texts)

    def held(self, table: Table, key: str, text: str) -> bool | None:
        """Whether a commit of the table's sidecar held `text`. None when the history is not all there."""
        if (key, text) in self._texts(table.location.path, table.name):
            return True
        return False if self._is_whole else None

    @cached_property
    def _is_whole(self) -> bool:
        try:
            return not self._git.is_shallow()
        except GitError:
            return False

    @cached_property
    def _index(self) -> tuple[defaultdict[str, set[str]], defaultdict[str, set[str]]]:
        """By file name without its folder, so that a move loses nothing: its versions, and its earlier names."""
        blobs: defaultdict[str, set[str]] = defaultdict(set)
        earlier: defaultdict[str, set[str]] = defaultdict(set)
        try:
            changes = self._git.log(":(icase)*.yml", ":(icase)*.yaml")
        except GitError:
            changes = []
        for change in changes:
            if change.new_path and change.new_blob:
                blobs[_file_name(change.new_path)].add(change.new_blob)
            if change.new_path and change.old_path:
                earlier[_file_name(change.new_path)].add(_file_name(change.old_path))
        return blobs, earlier

    def _read_texts(self, path: str, name: TableName) -> set[tuple[str, str]]:
        blobs, earlier = self._index
        file_names = [_file_name(path)]
        for file_name in file_names:
            file_names += earlier[file_name].difference(file_names)
        contents = self._git.read_blobs(blob for file_name in file_names for blob in blobs[file_name])
        versions = (peek_sidecar(path, content, whole=True) for content in contents.values())
        return {
            (key, text.value)
            for version in versions
            if version and _same_table(version.name, name)
            for key, text in version.descriptions().items()
        }


def _same_table(one: TableName, other: TableName) -> bool:
    same_project = one.project == other.project or not (one.project and other.project)
    return same_project and (one.dataset, one.table) == (other.dataset, other.table)
