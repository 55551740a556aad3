"""Reads what one commit wanted for a table or a dataset, with the defaults and shared text of that commit."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

from catalog_sync.git.blobs import Blobs
from catalog_sync.git.commands import Git
from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import has_errors
from catalog_sync.model.table import Table
from catalog_sync.project.config.file import Config
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.files import is_within
from catalog_sync.project.shared_text import SharedText
from catalog_sync.project.sidecars.reading import ANY_NAME, load_sidecar, load_unchecked

# Takes a table and the path of its recipe template, and tells whether it is the one that is looked for.
IsWanted = Callable[[Table, str], bool]


class EarlierTables:
    def __init__(self, root: Path, blobs: Blobs, config_at: Callable[[str], Config | None]) -> None:
        self._git = Git(root)
        self._blobs = blobs
        self._config_at = config_at
        self._shared_text = cache(self._shared_text_at)
        self._files = lru_cache(4)(self._git.files_at)

    def find(self, commit: str, table: Table, is_wanted: IsWanted) -> Table | None:
        """Return None if the commit cannot be read, or had no valid sidecar or entry for the table."""
        if not (config := self._config_at(commit)):
            return None
        if table.is_dataset:
            return self._dataset(commit, config, is_wanted)
        tables = self._sidecars(commit, config, [table.location.path], is_wanted)
        if not tables:
            tables = self._sidecars(commit, config, self._paths_naming(commit, table), is_wanted)
        return tables[0] if len(tables) == 1 else None

    def sidecar(self, commit: str, path: str, places: tuple[str, ...]) -> Table | None:
        """Read a sidecar as far as it can be read, whatever table it names. `places` are those of shared text."""
        table = load_unchecked(path, self._blobs.file(commit, path), ANY_NAME)
        return table and self._shared_text(commit, places).expand(table)[0]

    def _dataset(self, commit: str, config: Config, is_wanted: IsWanted) -> Table | None:
        for dataset in config.datasets:
            if is_wanted(dataset.table, dataset.template):
                table, problems = self._shared_text(commit, config.docs).expand(dataset.table)
                return None if has_errors(problems) else table
        return None

    def _paths_naming(self, commit: str, table: Table) -> list[str]:
        """List the files that have the table's name in their text or, for `layout`, in their path."""
        name = base_name(table.name.table)
        named = {path for path in self._files(commit) if name in path.lower()}
        mentioning = self._git.files_with(commit, name, ":(icase)*.yml", ":(icase)*.yaml")
        return sorted(filter(is_yaml, named.union(mentioning)))

    def _sidecars(self, commit: str, config: Config, paths: Iterable[str], is_wanted: IsWanted) -> list[Table]:
        shared_text = self._shared_text(commit, config.docs)
        tables = []
        for path in paths:
            directory = config.directory_of(path)
            if directory and not directory.layout.hides(path) and (content := self._blobs.file(commit, path)):
                table, problems = load_sidecar(path, content, directory.defaults_for(path), shared_text.expand)
                # With an error, that commit published nothing for the table.
                if table and not has_errors(problems) and is_wanted(table, directory.template):
                    tables.append(table)
        return tables

    def _shared_text_at(self, commit: str, places: tuple[str, ...]) -> SharedText:
        return SharedText(places, partial(self._markdown_files, commit))

    def _markdown_files(self, commit: str, places: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
        for path in self._git.files_with(commit, "enddocs", ":(icase)*.md"):
            if any(_is_visible_in(path, place) for place in places):
                yield path, self._blobs.file(commit, path)


def _is_visible_in(path: str, place: str) -> bool:
    """Tell whether a walk from `place` comes to the file. A walk leaves out the names that start with a dot."""
    below = f"/{path}" if place == "." else path.removeprefix(place)
    return is_within(path, place) and "/." not in below
