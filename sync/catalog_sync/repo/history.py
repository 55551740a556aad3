"""What Git has wanted for a table: its sidecar at each commit, with the defaults and shared text of the time."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby, tee
from pathlib import Path

from catalog_sync.model.ids import base_name, is_dataset_id, last_name
from catalog_sync.model.problem import ConfigError, SyncError, has_errors
from catalog_sync.model.table import Table, Text
from catalog_sync.repo.config import PLACES, Config, parse_config
from catalog_sync.repo.datasets import Dataset
from catalog_sync.repo.discovery import is_yaml
from catalog_sync.repo.files import is_within
from catalog_sync.repo.git import Blobs, Git, GitError, Span, Timeline
from catalog_sync.repo.shared_text import REFERENCE, blocks_in, filled_in, is_markdown
from catalog_sync.repo.sidecar import check_sidecar, glimpse_name, peek_content, peek_sidecar
from catalog_sync.repo.variables import none_refused

# Takes a recipe template's path and content, or None for today's content. Returns what gives a table its URN.
Naming = Callable[[str, bytes | None], Callable[[Table], str]]


@dataclass
class _Surroundings:
    """What a sidecar's meaning depends on, outside its own file."""

    defaults: Table = field(compare=False)  # it holds positions, which do not matter
    meaning: object  # of the defaults
    template: str
    recipe: Span | None
    blocks: dict[str, str]


def config_at(root: Path, commit: str) -> Config | None:
    contents = Git(root).read_blobs(f"{commit}:./{place}" for place in PLACES)
    for place, content in zip(PLACES, contents.values(), strict=True):
        with suppress(ConfigError):
            return parse_config(root, place, content, none_refused)
    return None


class History:
    """Reads the history only when it is asked, which is when the catalog and a sidecar disagree."""

    def __init__(self, root: Path, naming: Naming) -> None:
        self._git, self._root, self._naming = Git(root), root, cache(naming)
        self.config_at = cache(partial(config_at, root))
        self._is_ancestor, self._ancestors = cache(self._git.is_ancestor), cache(self._git.ancestors)
        self._is_default_branch = cache(self._git.is_default_branch)
        self._next_commit_times = cache(self._git.next_commit_times)
        self._blobs = blobs = Blobs(root)
        self._content, self.close = cache(lambda blob: next(blobs.read([blob]))), blobs.close
        self._config = cache(self._parse_config)
        self._kept = lru_cache(maxsize=200)(lambda urn, path: tee(self._find_versions(urn, path), 1)[0])

    @cached_property
    def head(self) -> tuple[str, int] | None:
        """The checked-out commit and its time. A deployed copy of the project has none."""
        try:
            return self._git.head() if self._git.line("ls-files", "--", *PLACES) else None
        except GitError:
            return None

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.head) and not self._git.is_shallow()

    @cached_property
    def stamp(self) -> str:
        """The checked-out commit, its time in seconds and its branch, as writes record them for `is_later`."""
        return f"{self.head[0]} {self.head[1]} {self._branch}".strip() if self.head else ""

    @cached_property
    def _branch(self) -> str:
        return self._git.branch()

    def is_later(self, stamp: str, time_ms: int) -> bool:
        """Tell whether a write with this stamp, made at this time, came from a later commit than the checkout."""
        commit, seconds, branch = [*stamp.split(" "), "", ""][:3]
        if self.head and not commit:  # the catalog kept only the time, so the clone must know of the later commit
            return any(made <= time_ms // 1000 for made in self._next_commit_times(self.head[0]))
        if not self.head or commit == self.head[0] or commit in self._ancestors():
            return False
        if branch not in ("", self._branch) and self._is_default_branch(self._branch):
            return False  # somebody ran it from a branch that was not merged
        # A shallow or an older clone does not have the commit, and a rebase or a squash leaves it behind.
        made = int(seconds) if seconds.isdecimal() else time_ms // 1000
        return made >= self.head[1] or self._is_ancestor(self.head[0], commit)

    def versions(self, urn: str, path: str) -> Iterator[Table]:
        """Yield the table's versions, newest first. Those in files other than `path` come last, and cost more."""
        return (table for table, _ in self.dated_versions(urn, path))

    def dated_versions(self, urn: str, path: str) -> Iterator[tuple[Table, int]]:
        """Like `versions`, with the time in seconds at which each took effect."""
        return iter(self._dataset_versions[urn]) if is_dataset_id(urn) else copy(self._kept(urn, path))

    def earlier_datasets(self) -> Iterator[Dataset]:
        """Yield the entries of `datasets` in each version of datasets.yml, newest first."""
        configs = map(self._config_of, sorted(self._settings_changes if self.head else (), reverse=True))
        return (dataset for config in configs if config for dataset in config.datasets)

    @cached_property
    def _dataset_versions(self) -> defaultdict[str, list[tuple[Table, int]]]:
        """What each dataset's entry has meant, by URN and newest first."""

        def block_names(table: Table) -> set[str]:
            return set(REFERENCE.findall(table.description.value)) if table.description else set()

        versions: defaultdict[str, list[tuple[Table, int]]] = defaultdict(list)
        used = {name for dataset in self.earlier_datasets() for name in block_names(dataset.table)}
        edits = _edges(span for name in used for span, _ in self._blocks[name])
        for commit in sorted(self._settings_changes | edits if self.head else (), reverse=True):
            if not (config := self._config_of(commit)):
                continue
            for dataset in config.datasets:
                names = block_names(dataset.table)
                blocks = {name: text.value for name in names if (text := self._block(name, commit, config))}
                template = self._timeline.at(self._real_path(dataset.template), commit)
                with suppress(SyncError):
                    urn = self._naming(dataset.template, template and self._content(template.blob))(dataset.table)
                    if len(blocks) == len(names):
                        table = _with_blocks(dataset.table, blocks)
                        if versions[urn] and versions[urn][-1][0].content() == table.content():
                            versions[urn].pop()  # it took effect earlier
                        versions[urn].append((table, self._timeline.times[commit]))
        return versions

    def earlier_sidecars(self) -> Iterator[tuple[Table, str]]:
        """Yield the `table` block and template of each sidecar version since edited or deleted, newest first."""
        spans = self._timeline.spans if self.head else {}
        ended = (span for path in filter(is_yaml, spans) for span in spans[path] if span.end < self._timeline.length)
        for span, content in self._timeline.read(sorted(ended, key=lambda span: -span.end)):
            config = self._config_of(span.end - 1)
            directory = config.directory_of(span.path) if config else None
            if directory and (table := peek_sidecar(span.path, content, directory.defaults_for(span.path))):
                yield table, directory.template

    def _find_versions(self, urn: str, path: str) -> Iterator[tuple[Table, int]]:
        if not self.head:
            return
        for span, content in self._timeline.read(reversed(self._timeline.spans.get(path, []))):
            yield from self._in_effect(urn, span, content)
        others = (span for span in self._spans_by_table.get(base_name(last_name(urn)), []) if span.path != path)
        for span, content in self._timeline.read(sorted(others, key=lambda span: -span.start)):
            yield from self._in_effect(urn, span, content)

    def _in_effect(self, urn: str, span: Span, content: bytes) -> Iterator[tuple[Table, int]]:
        """Yield what one version of a sidecar meant, each time that its surroundings changed its meaning."""
        # Without a brace or an escape it refers to no shared text, and need not be parsed twice.
        bare = peek_content(span.path, content) if b"{" in content or b"\\" in content else None
        texts = bare.descriptions().values() if bare else ()
        names = sorted({name for text in texts for name in REFERENCE.findall(text.value)})
        changes = {*self._settings_changes, *(n for name in names for n in _edges(s for s, _ in self._blocks[name]))}
        commits = sorted({span.start, *(n for n in changes if span.start < n < span.end)}, reverse=True)
        for around, alike in groupby(commits, partial(self._surroundings, span.path, names)):
            table, problems = check_sidecar(span.path, content, around.defaults) if around else (None, [])
            if around and table and not has_errors(problems):
                with suppress(SyncError):
                    if self._naming(around.template, around.recipe and self._content(around.recipe.blob))(table) == urn:
                        yield _with_blocks(table, around.blocks), self._timeline.times[min(alike)]

    def _surroundings(self, path: str, names: list[str], commit: int) -> _Surroundings | None:
        """Return None if the sidecar was not synced at this commit. `names` are those of its shared text."""
        config = self._config_of(commit)
        if not (config and (directory := config.directory_of(path))) or directory.layout.hides(path):
            return None
        blocks = {name: text.value for name in names if (text := self._block(name, commit, config))}
        defaults, recipe = directory.defaults_for(path), self._timeline.at(self._real_path(directory.template), commit)
        around = _Surroundings(defaults, (defaults.name, defaults.content()), directory.template, recipe, blocks)
        return around if len(blocks) == len(names) else None

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._git, self._blobs, ":(icase)*.yml", ":(icase)*.yaml", ":(icase)*.md")

    @cached_property
    def _places(self) -> dict[str, str]:
        return {place: self._real_path(place) for place in PLACES}

    def _real_path(self, path: str) -> str:
        """Git keeps a link's content under the path that the link leads to."""
        return Path(os.path.relpath((self._root / path).resolve(), self._root)).as_posix()

    def _config_of(self, commit: int) -> Config | None:
        found = ((place, span) for place, path in self._places.items() if (span := self._timeline.at(path, commit)))
        return next((self._config(place, span.blob) for place, span in found), None)

    def _parse_config(self, place: str, blob: str) -> Config | None:
        with suppress(ConfigError):
            return parse_config(self._root, place, self._content(blob), none_refused)
        return None

    @cached_property
    def _settings_changes(self) -> set[int]:
        """The commits that changed datasets.yml or a recipe template."""
        spans = self._timeline.spans
        commits = _edges(span for path in self._places.values() for span in spans.get(path, []))
        configs = filter(None, map(self._config_of, commits))
        templates = {one.template for config in configs for one in config.directories}
        return commits | _edges(span for path in templates for span in spans.get(self._real_path(path), []))

    @cached_property
    def _blocks(self) -> defaultdict[str, list[tuple[Span, Text]]]:
        blocks: defaultdict[str, list[tuple[Span, Text]]] = defaultdict(list)
        for span, content in self._read_all(is_markdown):
            for name, text in blocks_in(span.path, content):
                blocks[name].append((span, text))
        return blocks

    def _block(self, name: str, commit: int, config: Config) -> Text | None:
        alive = ((span, text) for span, text in self._blocks[name] if span.start <= commit < span.end)
        found = [text for span, text in alive if any(is_within(span.path, place) for place in config.docs)]
        return found[0] if len(found) == 1 and found[0].value else None

    @cached_property
    def _spans_by_table(self) -> dict[str, list[Span]]:
        spans: dict[str, list[Span]] = {}
        for span, content in self._read_all(is_yaml):
            name = glimpse_name(content) or (table.name.table if (table := peek_sidecar(span.path, content)) else "")
            for one in [name] if name else self._names_by_layout(span.path):
                spans.setdefault(base_name(one), []).append(span)
        return spans

    def _names_by_layout(self, path: str) -> set[str]:
        """List the tables that any version of `layout` has named after this path."""
        directories = (config.directory_of(path) for config in self._configs_with_layout)
        return {name.table for one in directories if one and (name := one.layout.name(path)) and name.table}

    @cached_property
    def _configs_with_layout(self) -> list[Config]:
        configs = {id(config): config for config in filter(None, map(self._config_of, self._settings_changes))}
        return [config for config in configs.values() if any(one.layout.patterns for one in config.directories)]

    def _read_all(self, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Span, bytes]]:
        spans = self._timeline.spans
        wanted = (span for path in filter(is_wanted, spans) for span in spans[path])
        # In the order of the commits, since Git may store each file as a difference from the one before it.
        return self._timeline.read(sorted(wanted, key=lambda span: span.start))


def _with_blocks(table: Table, blocks: dict[str, str]) -> Table:
    def filled(text: Text | None) -> Text | None:
        return text and replace(text, value=filled_in(text.value, blocks))

    if not blocks:
        return table
    columns = tuple(replace(column, description=filled(column.description)) for column in table.columns)
    return replace(table, description=filled(table.description), columns=columns)


def _edges(spans: Iterable[Span]) -> set[int]:
    return {commit for span in spans for commit in (span.start, span.end)}
