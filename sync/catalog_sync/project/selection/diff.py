"""Works out what the changes since a base commit mean for each model."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from catalog_sync.frameworks.detection import projects_among
from catalog_sync.git.commands import FileChange, Git
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.model.table import NO_NAME, Reason, Table, TableName
from catalog_sync.project.config.file import PLACES, Config
from catalog_sync.project.discovery import (
    Model,
    find_models,
    how_to_list,
    is_dbt_file,
    is_sql,
    is_yaml,
    listed_files,
    stem,
)
from catalog_sync.project.earlier import not_compared
from catalog_sync.project.files import is_within, read_file, real_path
from catalog_sync.project.frameworks import is_same_table, with_nodes
from catalog_sync.project.history.branch import config_at
from catalog_sync.project.project import Project
from catalog_sync.project.selection.nodes import NodeChanges
from catalog_sync.project.selection.shared_inputs import SharedInputs
from catalog_sync.project.sidecars.from_framework import described_by
from catalog_sync.project.sidecars.reading import load_table_block, load_unchecked

_CONFIG_NAMES = set(map(posixpath.basename, PLACES))


@dataclass(frozen=True)
class EarlierSidecar:
    """A sidecar as it was at the base."""

    table: Table
    template: str
    new_path: str | None


def model_stem(path: str) -> str | None:
    return stem(path) if is_sql(path) or is_yaml(path) else None


def changes_through_links(
    root: Path, changes: list[FileChange], config: Config, models: list[Model]
) -> list[FileChange]:
    """List a change for each of the project's files that is a link to a changed file, or lies in a linked folder."""
    linked_folders = {
        directory.path for directory in config.directories if real_path(root, directory.path) != directory.path
    }
    settings_files = [config.path, *(directory.template for directory in config.directories)]
    links = {path for path in settings_files if real_path(root, path) != path}
    for model in models:
        for path in filter(None, (model.sql_path, model.yml_path)):
            if model.directory.path in linked_folders or os.path.islink(f"{root}/{path}"):  # noqa: PTH114
                links.add(path)
    by_path = {change.new_path: change for change in changes}
    link_changes = []
    for link in sorted(links - by_path.keys()):
        if change := by_path.get(real_path(root, link)):
            link_changes.append(replace(change, old_path=change.old_path and link, new_path=link))
    return link_changes


def _has_other_layout(old: Config, new: Config) -> bool:
    """Tell whether a directory that both list has another `layout` or `exclude`."""
    for directory in (*new.directories, *old.directories):
        before = old.directory_of(directory.path)
        now = new.directory_of(directory.path)
        if before and now and before.layout != now.layout:
            return True
    return False


class Diff:
    """The changes since a base commit, as they concern the project's models."""

    def __init__(self, project: Project, git: Git, base: str, changes: list[FileChange], models: list[Model]) -> None:
        self._root = root = project.root
        self._config = config = project.config
        self._models = models
        self._frameworks = project.frameworks
        self.nodes = NodeChanges(project, base, changes)
        self._git = git
        self._base = base
        self._changes = changes
        self._paths: set[str] = set()
        for change in changes:
            self._paths.update(filter(None, (change.old_path, change.new_path)))
        self._stems = {model_stem(path) for path in self._paths}
        self._shared = SharedInputs(root, git, changes)
        edited = (change.new_path for change in changes if not change.only_moved)
        self._changed_sql = {stem(path) for path in edited if path and is_sql(path)}
        self._old_config = config_at(root, base) if config.path in self._paths else config
        self._rearranged, self._former_models = self._compare_layouts(models)

    def _compare_layouts(self, models: list[Model]) -> tuple[set[str], list[Model]]:
        """Find the paths that a change of `layout` or `exclude` adds, drops or renames, and their old models."""
        old = self._old_config
        if not (old and _has_other_layout(old, self._config)):
            return set(), []
        read = partial(read_file, self._root)
        old_models = with_nodes(self.nodes.before, find_models(old, listed_files(self._root, old), read), read)
        differences = set(map(self._identity, old_models)) ^ set(map(self._identity, models))
        paths = {path for path, _, _ in differences}
        return paths, [model for model in old_models if model.path in paths and self._config.directory_of(model.path)]

    def _identity(self, model: Model) -> tuple[str, str | None, TableName]:
        """Give a model's path, its SQL file and its table's name, which are what a layout decides."""
        name = model.directory.layout.name(model.path) or NO_NAME
        if model.yml_path:
            with suppress(SyncError):
                if table := load_table_block(model.path, read_file(self._root, model.path), model.defaults):
                    name = table.name
        return model.path, model.sql_path, name

    def has_moved_project(self, until: str | None) -> bool:
        """Tell whether datasets.yml is new here, and the same change takes one away from another folder."""
        if self._old_config is not None:
            return False
        return any(posixpath.basename(path) in _CONFIG_NAMES for path in self._git.deleted_anywhere(self._base, until))

    def lost_frameworks(self) -> Iterator[Problem]:
        """Report each dbt or Dataform project that has left its folder. Only today's projects are asked about."""
        listed = [directory.path for directory in (self._old_config or self._config).directories]
        todays = {project.folder for project in self._frameworks.projects}
        for change in self._changes:
            path = change.old_path
            if not path or path == change.new_path or self._frameworks.owner(path):
                continue
            for folder, framework in projects_among([path]):
                is_listed = any(is_within(place, folder) or is_within(folder, place) for place in listed)
                if is_listed and folder not in todays:
                    why = f"It moves or deletes {path}, so its models were not compared with those before."
                    yield not_compared(framework, why, Location(change.new_path or path))

    def changes_sql(self, model: Model) -> bool:
        if stem(model.path) in self._changed_sql:
            return True
        if model.node:
            return bool(model.sql_path) and self.nodes.changes_sql(model.node)
        return bool(model.sql_path and self._shared.changed_includes(model.sql_path))

    def reason(self, model: Model) -> Reason | None:
        """Say why the changes select a model, or return None if they do not."""
        if model.yml_path in self._paths or model.path in self._rearranged:
            return "changed"
        if self._old_config is None:
            # A new datasets.yml makes every sidecar new, but fixing a broken one must not overwrite people's edits.
            return "touched" if any(change.old_path in PLACES for change in self._changes) else "changed"
        place = model.path if self._config.directory_of(model.path) else model.directory.path
        before, now = self._old_config.directory_of(place), self._config.directory_of_model(place)
        if before is None or (model.node and self.nodes.changes_text(model.node)):
            return "changed"
        if model.node:  # the two graphs show which models a variable alters
            before = replace(before, sql=now.sql)
        new_settings = before.settings() != now.settings() or before.template in self._paths
        if new_settings or stem(model.path) in self._stems or self.changes_sql(model):
            return "touched"
        if model.node and (self.nodes.changes_table(model.node) or self.nodes.may_change_text(model.node)):
            return "touched"
        if model.yml_path and self._shared.alters_sidecar(model.yml_path):
            return "touched"
        return "touched" if model.is_described and self._shared.alters_text(model.directory.defaults) else None

    def earlier_sidecars(self) -> Iterator[EarlierSidecar]:
        """Yield what the base said of each table whose sidecar has changed, or of which a tool says something else."""
        before, config = self.nodes.before, self._old_config or self._config
        by_node = {model.node.key: model for model in self._models if model.node}
        merged = set()
        for earlier in self._earlier_files():
            path, table = earlier.table.location.path, earlier.table
            if (described := before.describing(table.name)) and described.node:
                merged.add(described.path)
                defaults = config.directory_of_model(path).defaults_for(path)
                table, _ = described_by(described.node, defaults, table)
                heir = by_node.get(described.path) if described.sql_path else None  # it goes on without its sidecar
                earlier = replace(earlier, table=table, new_path=earlier.new_path or (heir.path if heir else None))
            yield earlier
        # A new sidecar has not typed what the tool said already.
        for old, new in (*self.nodes.replaced(), *self._given_a_sidecar()):
            if not old.node or old.path in merged:
                continue
            model, sidecar = by_node.get(new.path) if new else None, None
            if model and model.yml_path and model.yml_path not in self._paths:
                sidecar = load_unchecked(model.path, read_file(self._root, model.path), model.defaults)
            if not sidecar or is_same_table(sidecar.name, old.node.table):
                table, _ = described_by(old.node, old.defaults, sidecar)
                yield EarlierSidecar(table, old.template, model.path if model else None)

    def _given_a_sidecar(self) -> Iterator[tuple[Model, Model]]:
        """Yield each of a tool's models that gains a sidecar, as it was and as it is."""
        added = {change.new_path for change in self._changes if not change.old_path}
        for model in self._models:
            if not (model.node and model.yml_path and model.yml_path in added and self._old_config):
                continue
            _, _, name = self._identity(model)
            earlier = self.nodes.before.describing(model.node.table)
            if earlier and is_same_table(name, model.node.table):
                yield earlier, self._frameworks.models[model.node.key]

    def _earlier_files(self) -> Iterator[EarlierSidecar]:
        config = self._old_config or self._config
        changed = []
        for change in self._changes:
            if not (change.old_path and change.old_blob and is_yaml(change.old_path)):
                continue
            directory = config.directory_of(change.old_path)
            if directory and not directory.layout.hides(change.old_path):
                changed.append((change.old_path, self._old_content(change), change.new_path, directory))
        contents = self._git.read_blobs(blob for _, blob, _, _ in changed)
        for old_path, blob, new_path, directory in changed:
            if table := load_unchecked(old_path, contents[blob], directory.defaults_for(old_path)):
                yield EarlierSidecar(table, directory.template, new_path)
        for model in self._former_models:
            if not model.yml_path or model.path in self._paths:
                continue
            if table := load_unchecked(model.path, read_file(self._root, model.path), model.defaults):
                yield EarlierSidecar(table, model.directory.template, model.path)

    def _old_content(self, change: FileChange) -> str:
        """Name what a changed file held. A link's own blob is only the path that it leads to."""
        return f"{self._base}:./{change.old_path}" if change.was_link else change.old_blob or ""

    def removed_from_config(self) -> Iterator[Problem]:
        """Report the directories and the defaults that the change takes out of datasets.yml."""
        if not self._old_config:
            return
        for directory in self._old_config.directories:
            if not self._config.directory_of(directory.path) and (self._root / directory.path).is_dir():
                message = f"`{directory.path}` is no longer listed. The catalog keeps what its sidecars published."
                fix = 'To clear a description, write `description: ""` before taking its directory off the list.'
                yield Problem("sidecar-removed", message, fix, Location(self._config.path), "notice")
            elif now := self._config.directory_of(directory.path):
                removed = directory.defaults.content().keys() - now.defaults.content().keys()
                for key in sorted(removed - directory.defaults.descriptions().keys()):  # those are taken back
                    column, _, name = key.partition("/")
                    what = f"`{name}` for `{column}`" if column else f"`{name}`"
                    message = f"`{directory.path}` no longer has default {what}, so the catalog keeps what it has."
                    fix = "To remove the values of a list, keep the key as `[]`."
                    yield Problem("value-kept", message, fix, Location(self._config.path), "notice")

    def unlisted_sidecars(self) -> Iterator[Problem]:
        """Report the changed sidecars that lie outside the listed directories."""
        changed = {change.new_path for change in self._changes if change.new_path}
        linked = {real_path(self._root, path) for path in changed if self._config.directory_of(path)}
        for path in sorted(changed - linked):
            file = self._root / path
            if not is_yaml(path) or self._config.directory_of(path) or file.is_symlink() or not file.is_file():
                continue
            sql = f"{stem(path)}.sql"
            layout = self._config.layout
            if layout.hides(path):
                continue
            beside_sql = is_within(path, layout.root) and (self._root / sql).exists() and layout.has_model(sql)
            content = read_file(self._root, path)
            if (beside_sql and not is_dbt_file(path, content)) or load_table_block(path, content):
                message = "This sidecar changed, but its directory is not listed, so it is not synced."
                yield Problem("unlisted-sidecar", message, how_to_list(self._config, path), Location(path), "warning")
