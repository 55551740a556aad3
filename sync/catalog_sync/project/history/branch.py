"""The sidecars and `datasets` that a branch has had, to find those that were deleted and the renames that they gave."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from catalog_sync.git.blobs import Blobs
from catalog_sync.git.commands import Git
from catalog_sync.git.timeline import Span, Timeline
from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import Table
from catalog_sync.project.config.datasets import Dataset
from catalog_sync.project.config.file import PLACES, Config, parse_config
from catalog_sync.project.config.variables import none_refused
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.files import real_path
from catalog_sync.project.history.working_copy import WorkingCopy
from catalog_sync.project.sidecars.glance import glimpse_name
from catalog_sync.project.sidecars.reading import load_table_block, load_unchecked
from catalog_sync.yamlio.text import decode

# Takes a sidecar's path, its content and its defaults.
_Load = Callable[[str, bytes, Table], Table | None]


def config_at(root: Path, commit: str) -> Config | None:
    """Return the commit's datasets.yml, or None if it had no valid one."""
    contents = Git(root).read_blobs(f"{commit}:./{place}" for place in PLACES)
    for place, content in zip(PLACES, contents.values(), strict=True):
        if config := _parse_old_config(root, place, content):
            return config
    return None


def _parse_old_config(root: Path, place: str, content: bytes) -> Config | None:
    with suppress(ConfigError):
        return parse_config(root, place, content, none_refused)
    return None


class History:
    """Gives earlier versions of the project's files. It reads the history only when it is asked."""

    def __init__(self, root: Path, working_copy: WorkingCopy) -> None:
        self._root = root
        self._working_copy = working_copy
        self.blobs = Blobs(root)
        self.config_at = cache(self._config_at)
        self._parse_config = cache(partial(_parse_old_config, root))
        self._config_in_blob = cache(self._read_config)

    def _config_at(self, commit: str) -> Config | None:
        for place in PLACES:
            if config := self._parse_config(place, self.blobs.file(commit, place)):
                return config
        return None

    def earlier_datasets(self) -> Iterator[Dataset]:
        """Yield the entries of `datasets` in each version of datasets.yml, newest first."""
        if not self._working_copy.commit:
            return
        commit_numbers: set[int] = set()
        for path in self._config_paths.values():
            commit_numbers.update(span.start for span in self._timeline.spans.get(path, []))
        for number in sorted(commit_numbers, reverse=True):
            if config := self._config_at_number(number):
                yield from config.datasets

    def earlier_sidecars(self) -> Iterator[tuple[Table, str]]:
        """Yield the `table` block and template of each sidecar version since edited or deleted, newest first."""
        if self._working_copy.commit:
            ended = [span for span in self._yaml_spans() if span.end < self._timeline.length]
            yield from self._sidecars(ended, load_table_block)

    def sidecars_named(self, name: str) -> Iterator[tuple[Table, str]]:
        """Yield each version of the sidecars that may describe a table of this name, newest first."""
        if self._working_copy.commit:
            yield from self._sidecars(self._spans_by_name.get(base_name(name), []), load_unchecked)

    def _sidecars(self, spans: list[Span], load: _Load) -> Iterator[tuple[Table, str]]:
        for span, content in self._timeline.read(sorted(spans, key=lambda span: -span.end)):
            if table_and_template := self._sidecar(span, content, load):
                yield table_and_template

    def _sidecar(self, span: Span, content: bytes, load: _Load) -> tuple[Table, str] | None:
        """Load a version of a sidecar, with the defaults of the last commit that had it."""
        config = self._config_at_number(span.end - 1)
        directory = config.directory_of(span.path) if config else None
        if directory and (table := load(span.path, content, directory.defaults_for(span.path))):
            return table, directory.template
        return None

    @cached_property
    def _spans_by_name(self) -> dict[str, list[Span]]:
        spans: dict[str, list[Span]] = {}
        # In the order of the commits, since Git may store each file as a difference from the one before it.
        for span, content in self._timeline.read(sorted(self._yaml_spans(), key=lambda span: span.start)):
            name = glimpse_name(decode("", content, "replace"))
            if not name and (table_and_template := self._sidecar(span, content, load_table_block)):
                table, _ = table_and_template
                name = table.name.table
            spans.setdefault(base_name(name), []).append(span)
        return spans

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(Git(self._root), self.blobs, ":(icase)*.yml", ":(icase)*.yaml")

    def _yaml_spans(self) -> Iterator[Span]:
        for path, spans in self._timeline.spans.items():
            if is_yaml(path):
                yield from spans

    @cached_property
    def _config_paths(self) -> dict[str, str]:
        """The path where Git keeps the content, for each place where datasets.yml may be."""
        return {place: real_path(self._root, place) for place in PLACES}

    def _config_at_number(self, number: int) -> Config | None:
        """Return the datasets.yml of a commit, which is given by its number in the timeline."""
        for place, path in self._config_paths.items():
            if span := self._timeline.at(path, number):
                return self._config_in_blob(place, span.blob)
        return None

    def _read_config(self, place: str, blob: str) -> Config | None:
        return self._parse_config(place, next(self.blobs.read([blob])))
