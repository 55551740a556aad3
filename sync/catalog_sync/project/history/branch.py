"""The sidecars and `datasets` that a branch has had, to find those that were deleted and the renames that they gave."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from catalog_sync.git.commands import Blobs, Git, Span, Timeline
from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import Table
from catalog_sync.project.config.datasets import Dataset
from catalog_sync.project.config.file import PLACES, Config, parse_config
from catalog_sync.project.config.variables import none_refused
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.files import real_path
from catalog_sync.project.history.working_copy import WorkingCopy
from catalog_sync.project.sidecars.reading import glimpse_name, load_table_block, load_unchecked


def config_at(root: Path, commit: str) -> Config | None:
    contents = Git(root).read_blobs(f"{commit}:./{place}" for place in PLACES)
    configs = (_parsed(root, place, content) for place, content in zip(PLACES, contents.values(), strict=True))
    return next(filter(None, configs), None)


def _parsed(root: Path, place: str, content: bytes) -> Config | None:
    with suppress(ConfigError):
        return parse_config(root, place, content, none_refused)
    return None


class History:
    """Reads the history only when it is asked."""

    def __init__(self, root: Path, working_copy: WorkingCopy) -> None:
        self._root, self._working_copy = root, working_copy
        self.blobs = Blobs(root)
        self.config_at = cache(self._config_at)
        self._parsed = cache(lambda place, content: _parsed(root, place, content))
        self._config = cache(lambda place, blob: self._parsed(place, next(self.blobs.read([blob]))))

    def _config_at(self, commit: str) -> Config | None:
        return next(filter(None, (self._parsed(place, self.blobs.file(commit, place)) for place in PLACES)), None)

    def earlier_datasets(self) -> Iterator[Dataset]:
        """Yield the entries of `datasets` in each version of datasets.yml, newest first."""
        if not self._working_copy.commit:
            return
        spans = (span for path in self._places.values() for span in self._timeline.spans.get(path, []))
        for commit in sorted({span.start for span in spans}, reverse=True):
            if config := self._config_of(commit):
                yield from config.datasets

    def earlier_sidecars(self) -> Iterator[tuple[Table, str]]:
        """Yield the `table` block and template of each sidecar version since edited or deleted, newest first."""
        if self._working_copy.commit:
            yield from self._sidecars([span for span in self._spans if span.end < self._timeline.length], whole=False)

    def sidecars_named(self, name: str) -> Iterator[tuple[Table, str]]:
        """Yield each version of the sidecars that may describe a table of this name, newest first."""
        if self._working_copy.commit:
            yield from self._sidecars(self._spans_by_name.get(base_name(name), []), whole=True)

    def _sidecars(self, spans: list[Span], whole: bool) -> Iterator[tuple[Table, str]]:
        for span, content in self._timeline.read(sorted(spans, key=lambda span: -span.end)):
            if found := self._sidecar(span, content, whole):
                yield found

    def _sidecar(self, span: Span, content: bytes, whole: bool) -> tuple[Table, str] | None:
        load = load_unchecked if whole else load_table_block
        config = self._config_of(span.end - 1)
        directory = config.directory_of(span.path) if config else None
        if directory and (table := load(span.path, content, directory.defaults_for(span.path))):
            return table, directory.template
        return None

    @cached_property
    def _spans_by_name(self) -> dict[str, list[Span]]:
        spans: dict[str, list[Span]] = {}
        # In the order of the commits, since Git may store each file as a difference from the one before it.
        for span, content in self._timeline.read(sorted(self._spans, key=lambda span: span.start)):
            if not (name := glimpse_name(content)) and (found := self._sidecar(span, content, whole=False)):
                name = found[0].name.table
            spans.setdefault(base_name(name), []).append(span)
        return spans

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(Git(self._root), self.blobs, ":(icase)*.yml", ":(icase)*.yaml")

    @property
    def _spans(self) -> list[Span]:
        return [span for path, spans in self._timeline.spans.items() if is_yaml(path) for span in spans]

    @cached_property
    def _places(self) -> dict[str, str]:
        return {place: real_path(self._root, place) for place in PLACES}

    def _config_of(self, commit: int) -> Config | None:
        found = ((place, span) for place, path in self._places.items() if (span := self._timeline.at(path, commit)))
        return next((self._config(place, span.blob) for place, span in found), None)
