"""Decides which models a run looks at, and why."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError, nearest
from catalog_sync.model.table import NO_NAME, Reason, Table, TableName
from catalog_sync.repo.config import PLACES, Config
from catalog_sync.repo.discovery import (
    Model,
    find_models,
    how_to_list,
    is_dbt_file,
    is_sql,
    is_yaml,
    listed_files,
    stem,
)
from catalog_sync.repo.files import is_within, read_file
from catalog_sync.repo.git import FileChange, Git
from catalog_sync.repo.history import config_at
from catalog_sync.repo.shared_inputs import SharedInputs
from catalog_sync.repo.sidecar import peek_sidecar


@dataclass(frozen=True)
class Selector:
    paths: tuple[Path, ...] = ()
    base: str | None = None
    catch_up: bool = False
    until: str | None = None  # with it, the change is exactly `base..until`, whatever is checked out
    keep_edits: bool = False  # edits made in the catalog stay, even for a changed sidecar
    share: Path | None = None  # the folder of one job of a matrix, which then takes its share of the datasets


@dataclass(frozen=True)
class Pick:
    model: Model
    reason: Reason
    sql_changed: bool
    sidecar_changed: bool = True


@dataclass(frozen=True)
class Former:
    """A sidecar as it was at the base."""

    table: Table
    template: str
    new_path: str | None


@dataclass
class Selection:
    picks: list[Pick]
    base: str | None = None
    formers: list[Former] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    loses_sql: bool = False  # the change deletes or moves a SQL file
    changes_config: bool = False
    edited: set[str] = field(default_factory=set)  # files that were there before the change, by their new paths
    changes: list[FileChange] = field(default_factory=list)
    moves: dict[str, str | None] = field(default_factory=dict)  # each SQL file's new path, or None if it is deleted


def select(root: Path, config: Config, models: list[Model], selector: Selector) -> Selection:
    paths = [_from_root(root, path) for path in selector.paths]
    stems = set(map(_model_stem, paths))
    folders = [path for path in paths if (root / path).is_dir()]

    def wanted(path: str) -> bool:
        return not paths or stem(path) in stems or any(is_within(path, folder) for folder in folders)

    every_model, models = models, [model for model in models if wanted(model.path)]
    empty = [folder for folder in folders if not any(is_within(model.path, folder) for model in models)]
    excluded = list(_excluded_folders(config, empty))
    if selector.base is None:
        reason: Reason = "catch-up" if selector.catch_up else "named"
        picks = [Pick(model, reason, sql_changed=not selector.catch_up) for model in models]
        return Selection(picks, problems=[*_unlisted_paths(config, paths), *excluded])

    git = Git(root)
    base = selector.base if selector.until else git.merge_base(selector.base)
    changes = git.changes_between(base, selector.until) if selector.until else git.changes_since(base)
    diff, picks = _Diff(root, config, git, base, changes, every_model), []
    for model in models:
        if why := diff.reason(model) or ("catch-up" if selector.catch_up else None):
            reason = "touched" if selector.keep_edits and why == "changed" else why
            picks.append(Pick(model, reason, diff.changes_sql(model), why == "changed"))
    formers = [former for former in diff.formers() if wanted(former.new_path or former.table.location.path)]
    problems = [problem for problem in diff.unlisted() if problem.location and wanted(problem.location.path)]
    problems += [*diff.delisted(), *_unlisted_paths(config, [path for path in paths if not _model_stem(path)])]
    problems += excluded
    touched = {one.new_path for one in changes}
    edited = {one.new_path for one in changes if one.new_path and one.old_path and config.directory_of(one.old_path)}
    loses_sql = any(is_sql(one.old_path or "") and one.old_path != one.new_path for one in changes)
    moves = {
        one.old_path: one.new_path
        for one in changes
        if one.old_path and is_sql(one.old_path) and one.old_path != one.new_path
        if wanted(one.new_path or one.old_path)
    }
    return Selection(picks, base, formers, problems, loses_sql, config.path in touched, edited, changes, moves)


def _model_stem(path: str) -> str | None:
    return stem(path) if is_sql(path) or is_yaml(path) else None


def _from_root(root: Path, path: Path) -> str:
    if not os.path.lexists(path):
        similar = nearest(path.name, (other.name for other in path.parent.glob("*")))
        fix = f"Did you mean `{path.with_name(similar)}`?" if similar else "Name a sidecar, a SQL file or a directory."
        raise ConfigError("path-not-found", f"`{path}` does not exist.", fix)
    if not path.is_dir() and not _model_stem(path.name):
        raise ConfigError("path-not-found", f"`{path}` is not a model.", "Name a sidecar, a SQL file or a directory.")
    absolute = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if not absolute.is_relative_to(root):
        raise ConfigError("path-not-found", f"`{path}` is outside the project.", f"Name a path inside {root}.")
    return absolute.relative_to(root).as_posix()


def _excluded_folders(config: Config, folders: list[str]) -> Iterator[Problem]:
    for folder in folders:
        if (directory := config.directory_of(folder)) and directory.layout.excludes(f"{folder}/"):
            fix = f"To sync it, change `exclude` in {config.path}."
            yield Problem("unlisted-sidecar", f"`{folder}` is excluded.", fix, Location(folder))


def _unlisted_paths(config: Config, paths: list[str]) -> Iterator[Problem]:
    for path in (path for path in paths if path != config.path):  # which selects its datasets
        if not config.directory_of(path) and not any(is_within(listed.path, path) for listed in config.directories):
            fix = how_to_list(config, path if _model_stem(path) else f"{path}/")
            yield Problem("unlisted-sidecar", f"`{path}` is not in a listed directory.", fix, Location(path))
        elif _model_stem(path) and (directory := config.directory_of(path)):
            if directory.layout.hides(path):
                fix = f"To sync it, change `exclude` in {config.path}."
                yield Problem("unlisted-sidecar", f"`{path}` is excluded.", fix, Location(path))
            elif is_sql(path) and not directory.layout.name(path):
                fix = f"To sync it, add a pattern for it in {config.path}."
                yield Problem("unlisted-sidecar", f"`{path}` matches no pattern of `layout`.", fix, Location(path))


class _Diff:
    def __init__(
        self, root: Path, config: Config, git: Git, base: str, changes: list[FileChange], models: list[Model]
    ) -> None:
        self._root, self._config, self._git, self._changes = root, config, git, changes
        self._paths = {path for change in changes for path in (change.old_path, change.new_path) if path}
        self._stems = {_model_stem(path) for path in self._paths}
        self._shared = SharedInputs(root, git, changes)
        edited = (change.new_path for change in changes if not change.only_moved)
        self._changed_sql = {stem(path) for path in edited if path and is_sql(path)}
        self._old_config = config_at(root, base) if config.path in self._paths else config
        self._rearranged, self._former_models = self._compare_layouts(models)

    def _compare_layouts(self, models: list[Model]) -> tuple[set[str], list[Model]]:
        """Find the paths that a change of `layout` or `exclude` adds, drops or renames, and their old models."""
        old, read = self._old_config, partial(read_file, self._root)
        pairs = (
            ((one, old.directory_of(one.path)) for one in (*self._config.directories, *old.directories)) if old else ()
        )
        layouts = ((self._config.directory_of(one.path), before) for one, before in pairs)
        if not (old and any(now and before and now.layout != before.layout for now, before in layouts)):
            return set(), []

        def meaning(model: Model) -> tuple[str, str | None, TableName]:
            placed = Table(model.directory.layout.name(model.path) or NO_NAME, Location(""))
            with suppress(SyncError):
                placed = (model.yml_path and peek_sidecar(model.path, read(model.path), model.defaults)) or placed
            return model.path, model.sql_path, placed.name

        before = find_models(old, listed_files(self._root, old), read)
        paths = {path for path, _, _ in set(map(meaning, before)) ^ set(map(meaning, models))}
        return paths, [one for one in before if one.path in paths and self._config.directory_of(one.path)]

    def changes_sql(self, model: Model) -> bool:
        if stem(model.path) in self._changed_sql:
            return True
        return bool(model.sql_path and self._shared.changed_includes(model.sql_path))

    def reason(self, model: Model) -> Reason | None:
        if model.yml_path in self._paths or model.path in self._rearranged:
            return "changed"
        if self._old_config is None:
            # A new datasets.yml makes every sidecar new, but fixing a broken one must not overwrite people's edits.
            return "touched" if any(change.old_path in PLACES for change in self._changes) else "changed"
        before = self._old_config.directory_of(model.path)
        if before is None:
            return "changed"
        new_settings = before.settings() != model.directory.settings() or before.template in self._paths
        if new_settings or stem(model.path) in self._stems or self.changes_sql(model):
            return "touched"
        if model.sql_path and self._shared.alters_dbt_names(model.sql_path):
            return "touched"
        return "touched" if model.yml_path and self._shared.alters_sidecar(model.yml_path) else None

    def formers(self) -> Iterator[Former]:
        config = self._old_config or self._config
        changed = [
            (change.old_path, change.old_blob, change.new_path, directory)
            for change in self._changes
            if change.old_path and change.old_blob and is_yaml(change.old_path)
            if (directory := config.directory_of(change.old_path)) and not directory.layout.hides(change.old_path)
        ]
        contents = self._git.read_blobs(blob for _, blob, _, _ in changed)
        for old_path, blob, new_path, directory in changed:
            if table := peek_sidecar(old_path, contents[blob], directory.defaults_for(old_path), whole=True):
                yield Former(table, directory.template, new_path)
        for model in (one for one in self._former_models if one.yml_path and one.path not in self._paths):
            if table := peek_sidecar(model.path, read_file(self._root, model.path), model.defaults, whole=True):
                yield Former(table, model.directory.template, model.path)

    def delisted(self) -> Iterator[Problem]:
        for directory in self._old_config.directories if self._old_config else ():
            if not self._config.directory_of(directory.path) and (self._root / directory.path).is_dir():
                message = f"`{directory.path}` is no longer listed. The catalog keeps what its sidecars published."
                fix = 'To clear a description, write `description: ""` before taking its directory off the list.'
                yield Problem("sidecar-removed", message, fix, Location(self._config.path), "notice")
            elif now := self._config.directory_of(directory.path):
                for key in sorted(directory.defaults.content().keys() - now.defaults.content().keys()):
                    message = f"`{directory.path}` no longer has default `{key[1:]}`, so the catalog keeps what it has."
                    fix = "To remove the values of a list, keep the key as `[]`."
                    yield Problem("value-kept", message, fix, Location(self._config.path), "notice")

    def unlisted(self) -> Iterator[Problem]:
        for path in sorted(change.new_path for change in self._changes if change.new_path):
            file = self._root / path
            if not is_yaml(path) or self._config.directory_of(path) or file.is_symlink() or not file.is_file():
                continue
            sql, layout = f"{stem(path)}.sql", self._config.layout
            if layout.hides(path):
                continue
            beside_sql = is_within(path, layout.root) and (self._root / sql).exists() and layout.has_model(sql)
            content = read_file(self._root, path)
            if (beside_sql and not is_dbt_file(path, content)) or peek_sidecar(path, content):
                message = "This sidecar changed, but its directory is not listed, so it is not synced."
                yield Problem("unlisted-sidecar", message, how_to_list(self._config, path), Location(path), "warning")
