"""Tells text that came from Git from text that somebody typed into the catalog."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

from catalog_sync.core.problem import ConfigError
from catalog_sync.core.table import Table, TableName
from catalog_sync.project.config import PLACES, Config, parse_config
from catalog_sync.project.discovery import stem
from catalog_sync.project.git import Git, GitError
from catalog_sync.project.shared_text import blocks_in, expansions
from catalog_sync.project.sidecar import peek_sidecar


def config_at(root: Path, commit: str) -> Config | None:
    for place, content in zip(
        PLACES, Git(root).read_blobs(f"{commit}:./{place}" for place in PLACES).values(), strict=True
    ):
        with suppress(ConfigError):
            return parse_config(root, place, content)
    return None


def _file_name(path: str) -> str:
    return stem(posixpath.basename(path))


class History:
    """Asks Git only when the catalog and a sidecar disagree."""

    def __init__(self, root: Path) -> None:
        self._git, self._root = Git(root), root
        self._config_at = cache(partial(config_at, root))
        self._versions = cache(self._versions_by_table)
        self._texts = lru_cache(maxsize=200)(self._read_texts)

    def values(self, table: Table, key: str) -> set[str]:
        """All that commits of the table's sidecar, or of its directory's defaults, held for a key of `Table.texts`."""
        held = self._texts(table.location.path, table.name).get(key, set())
        if not key.startswith("/"):
            return {text for typed in held for text in (expansions(typed, self._blocks) if "{{" in typed else [typed])}
        return held | {text.value for one in self.defaults(table) if (text := one.texts().get(key))}

    def defaults(self, table: Table) -> list[Table]:
        return [one.defaults for config in self._configs if (one := config.directory_of(table.location.path))]

    def defaults_at(self, commit: str | None, table: Table) -> Table | None:
        config = self._config_at(commit) if commit else None
        return one.defaults if config and (one := config.directory_of(table.location.path)) else None

    @cached_property
    def is_whole(self) -> bool:
        try:
            return not self._git.is_shallow()
        except GitError:
            return False

    @cached_property
    def exists(self) -> bool:
        try:
            return bool(self._git.line("ls-files", "--", *PLACES))
        except GitError:
            return False

    @cached_property
    def _blocks(self) -> defaultdict[str, set[str]]:
        versions: defaultdict[str, set[str]] = defaultdict(set)
        blobs = (change.new_blob for change in self._git.log(":(icase)*.md") if change.new_blob)
        for content in self._git.read_blobs(blobs).values():
            for name, text in blocks_in("", content):
                versions[name].add(text.value)
        return versions

    @cached_property
    def _configs(self) -> list[Config]:
        configs = []
        for content in self._git.read_blobs(self._index[0][_file_name(PLACES[0])]).values():
            with suppress(ConfigError):
                configs.append(parse_config(self._root, PLACES[0], content))
        return configs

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

    def _versions_by_table(self, file_name: str) -> dict[str, list[str]]:
        """In a layout such as `TABLE/query.yml`, every sidecar has the same name."""
        blobs: dict[str, list[str]] = {}
        for blob, content in self._git.read_blobs(self._index[0][file_name]).items():
            if table := peek_sidecar(file_name, content):
                blobs.setdefault(table.name.table, []).append(blob)
        return blobs

    def _read_texts(self, path: str, name: TableName) -> dict[str, set[str]]:
        earlier = self._index[1]
        file_names = [_file_name(path)]
        for file_name in file_names:
            file_names += earlier[file_name].difference(file_names)
        blobs = [blob for one in file_names for blob in self._versions(one).get(name.table, ())]
        versions = (peek_sidecar(path, content, whole=True) for content in self._git.read_blobs(blobs).values())
        texts: defaultdict[str, set[str]] = defaultdict(set)
        for version in versions:
            for key, text in version.texts().items() if version and _same_table(version.name, name) else ():
                texts[key].add(text.value)
        return texts


def _same_table(one: TableName, other: TableName) -> bool:
    """A part that a version left to the recipe or to the defaults matches any."""
    parts = ((one.project, other.project), (one.dataset, other.dataset))
    return one.table == other.table and all(mine == theirs or not (mine and theirs) for mine, theirs in parts)
