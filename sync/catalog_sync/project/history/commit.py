"""Reads what one commit wanted for a table or a dataset, with the defaults and shared text of that commit."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from catalog_sync.git.commands import Blobs, Git
from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import SyncError, has_errors
from catalog_sync.model.table import Table, Text
from catalog_sync.project.config.file import Config
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.files import is_within
from catalog_sync.project.shared_text import REFERENCE, blocks_in, filled_in
from catalog_sync.project.sidecars.reading import load_sidecar

# Takes a table and the path of its recipe template, and tells whether it is the one that is looked for.
IsWanted = Callable[[Table, str], bool]


class EarlierTables:
    def __init__(self, root: Path, blobs: Blobs, config_at: Callable[[str], Config | None]) -> None:
        self._git, self._blobs, self._config_at = Git(root), blobs, config_at
        self._blocks, self._files = cache(self._read_blocks), lru_cache(4)(self._git.files_at)

    def find(self, commit: str, table: Table, is_wanted: IsWanted) -> Table | None:
        """Return None if the commit cannot be read, or had no valid sidecar or entry for the table."""
        if not (config := self._config_at(commit)):
            return None
        if table.is_dataset:
            found = [one.table for one in config.datasets if is_wanted(one.table, one.template)][:1]
        else:
            found = self._sidecars(commit, config, [table.location.path], is_wanted)
            found = found or self._sidecars(commit, config, self._paths_naming(commit, table), is_wanted)
        return self._with_shared_text(found[0], commit, config) if len(found) == 1 else None

    def _paths_naming(self, commit: str, table: Table) -> list[str]:
        """List the files that have the table's name in their text or, for `layout`, in their path."""
        name = base_name(table.name.table)
        named = {path for path in self._files(commit) if name in path.lower()}
        mentioning = self._git.files_with(commit, name, ":(icase)*.yml", ":(icase)*.yaml")
        return sorted(filter(is_yaml, named.union(mentioning)))

    def _sidecars(self, commit: str, config: Config, paths: Iterable[str], is_wanted: IsWanted) -> list[Table]:
        found = []
        for path in paths:
            directory = config.directory_of(path)
            if directory and not directory.layout.hides(path) and (content := self._blobs.file(commit, path)):
                table, problems = load_sidecar(path, content, directory.defaults_for(path))
                if table and not has_errors(problems) and is_wanted(table, directory.template):
                    found.append(table)
        return found

    def _with_shared_text(self, table: Table, commit: str, config: Config) -> Table | None:
        def filled(text: Text | None) -> Text | None:
            if not (text and REFERENCE.search(text.value)):
                return text
            return Text(filled_in(text.value, self._blocks(commit, config.docs)), text.location, text.value)

        with suppress(KeyError, SyncError):  # with a block missing, that commit published nothing for the table
            columns = tuple(replace(column, description=filled(column.description)) for column in table.columns)
            return replace(table, description=filled(table.description), columns=columns)
        return None

    def _read_blocks(self, commit: str, places: tuple[str, ...]) -> dict[str, str]:
        blocks: dict[str, str] = {}
        for path in self._git.files_with(commit, "enddocs", ":(icase)*.md"):
            if any(is_within(path, place) for place in places):
                blocks |= {name: text.value for name, text in blocks_in(path, self._blobs.file(commit, path))}
        return blocks
