"""Decides which models a run looks at, and why."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from catalog_sync.git.commands import FileChange, Git
from catalog_sync.model.problem import ConfigError, Location, Problem, nearest
from catalog_sync.model.table import Reason
from catalog_sync.project.config.file import Config
from catalog_sync.project.discovery import (
    Model,
    how_to_list,
    is_sql,
    stem,
)
from catalog_sync.project.files import is_within
from catalog_sync.project.frameworks import Frameworks
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.selection.diff import Diff, EarlierSidecar, changes_through_links, model_stem
from catalog_sync.project.selection.nodes import NodeChanges


@dataclass(frozen=True)
class Selector:
    paths: tuple[Path, ...] = ()
    base: str | None = None
    catch_up: bool = False
    until: str | None = None  # with it, the change is exactly `base..until`, whatever is checked out
    keep_edits: bool = False  # edits made in the catalog stay, even for a changed sidecar
    overwrite_edits: bool = False  # Git wins for every selected value
    share: Path | None = None  # the folder of one job of a matrix, which then takes its share of the datasets


@dataclass(frozen=True)
class Pick:
    model: Model
    reason: Reason
    sql_changed: bool
    sidecar_changed: bool = True

    @property
    def has_sql_to_check(self) -> bool:
        """A catch-up repeats no warnings, so it need not read everybody's SQL."""
        node = self.model.node
        return bool(self.model.sql_path) and self.reason != "catch-up" and not (node and not node.has_sql)


@dataclass
class Selection:
    picks: list[Pick]
    base: str | None = None
    earlier_sidecars: list[EarlierSidecar] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    loses_sql: bool = False  # the change deletes or moves a SQL file
    changes_config: bool = False
    edited: set[str] = field(default_factory=set)  # files that were there before the change, by their new paths
    changes: list[FileChange] = field(default_factory=list)
    moves: dict[str, str | None] = field(default_factory=dict)  # each SQL file's new path, or None if it is deleted
    keeps_edits: bool = False  # the change counts as having typed no value
    nodes: NodeChanges | None = None


def looks_at_history(selector: Selector, selection: Selection) -> bool:
    """Tell whether a run also looks for what was deleted before its base."""
    return selector.base is None or selector.catch_up or selection.changes_config


def select(inventory: Inventory, selector: Selector) -> Selection:
    project, models = inventory.project, inventory.models
    root, config = project.root, project.config
    defining = _by_defining_file(project.frameworks) if selector.paths else {}
    paths = [_from_root(root, path, defining) for path in selector.paths]
    stems = set(map(model_stem, paths)).union(*(defining.get(path, ()) for path in paths))
    folders = [path for path in paths if (root / path).is_dir()]
    unknown_paths = [path for path in paths if not any(is_within(file, path) for file in defining)]

    def is_wanted(path: str) -> bool:
        return not paths or stem(path) in stems or any(is_within(path, folder) for folder in folders)

    wanted_models = [model for model in models if is_wanted(model.path) or model.stem in stems]
    empty_folders = [folder for folder in folders if not any(is_within(model.path, folder) for model in wanted_models)]
    excluded = list(_excluded_folders(config, empty_folders))
    if selector.base is None:
        reason: Reason = "catch-up" if selector.catch_up else "named"
        picks = [Pick(model, reason, sql_changed=not selector.catch_up) for model in wanted_models]
        return Selection(picks, problems=[*_unlisted_paths(config, unknown_paths), *excluded])

    git = Git(root)
    base = selector.base if selector.until else git.merge_base(selector.base)
    changes = git.changes_between(base, selector.until) if selector.until else git.changes_since(base)
    changes += changes_through_links(root, changes, config, models)
    diff = Diff(project, git, base, changes, models)
    lost_frameworks = list(diff.lost_frameworks())
    # In a project that has moved, every file looks new, and nobody has typed any of it.
    keeps_edits = selector.keep_edits or diff.has_moved_project(selector.until) or bool(lost_frameworks)
    picks = _picks(diff, wanted_models, selector.catch_up, keeps_edits)
    earlier_sidecars = [
        earlier for earlier in diff.earlier_sidecars() if is_wanted(earlier.new_path or earlier.table.location.path)
    ]
    problems = [
        problem for problem in diff.unlisted_sidecars() if problem.location and is_wanted(problem.location.path)
    ]
    problems += diff.removed_from_config()
    problems += _unlisted_paths(config, [path for path in unknown_paths if not model_stem(path)])
    problems += [*excluded, *lost_frameworks, *diff.nodes.before.problems()]
    moves = _sql_moves(changes) | diff.nodes.moves()
    return Selection(
        picks,
        base,
        earlier_sidecars,
        problems,
        loses_sql=bool(moves),
        changes_config=any(change.new_path == config.path for change in changes),
        edited=_edited_files(config, changes),
        changes=changes,
        moves={old_path: new_path for old_path, new_path in moves.items() if is_wanted(new_path or old_path)},
        keeps_edits=keeps_edits,
        nodes=diff.nodes,
    )


def _picks(diff: Diff, models: list[Model], catch_up: bool, keeps_edits: bool) -> list[Pick]:
    picks = []
    for model in models:
        reason = diff.reason(model)
        if reason is None and not catch_up:
            continue
        sidecar_changed = reason == "changed"
        if sidecar_changed and keeps_edits:
            reason = "touched"
        picks.append(Pick(model, reason or "catch-up", diff.changes_sql(model), sidecar_changed))
    return picks


def _sql_moves(changes: list[FileChange]) -> dict[str, str | None]:
    """Give the new path of each SQL file that is moved, and None for each that is deleted."""
    moves = {}
    for change in changes:
        if change.old_path and is_sql(change.old_path) and change.old_path != change.new_path:
            moves[change.old_path] = change.new_path
    return moves


def _edited_files(config: Config, changes: list[FileChange]) -> set[str]:
    """Give the new paths of the changed files that were in a listed directory before."""
    edited = set()
    for change in changes:
        if change.new_path and change.old_path and config.directory_of(change.old_path):
            edited.add(change.new_path)
    return edited


def _by_defining_file(frameworks: Frameworks) -> dict[str, set[str]]:
    """List the stems of the models of dbt or Dataform under their keys, and the files that define or describe them."""
    stems: dict[str, set[str]] = {}
    for key, model in frameworks.models.items():
        descriptions = model.node.descriptions if model.node else ()
        for path in {key, model.file, *(said.location.path for said in descriptions)}:
            stems.setdefault(path, set()).add(model.stem)
    return stems


def _from_root(root: Path, path: Path, defining: Collection[str]) -> str:
    if (relative := Path(os.path.relpath(path.parent.resolve() / path.name, root)).as_posix()) in defining:
        return relative
    if not os.path.lexists(path):
        similar = nearest(path.name, (other.name for other in path.parent.glob("*")))
        fix = f"Did you mean `{path.with_name(similar)}`?" if similar else "Name a sidecar, a SQL file or a directory."
        raise ConfigError("path-not-found", f"`{path}` does not exist.", fix)
    if not path.is_dir() and not model_stem(path.name):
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
    for path in paths:
        if path == config.path:  # naming datasets.yml selects its datasets
            continue
        if not config.directory_of(path) and not any(is_within(listed.path, path) for listed in config.directories):
            fix = how_to_list(config, path if model_stem(path) else f"{path}/")
            yield Problem("unlisted-sidecar", f"`{path}` is not in a listed directory.", fix, Location(path))
        elif model_stem(path) and (directory := config.directory_of(path)):
            if directory.layout.hides(path):
                fix = f"To sync it, change `exclude` in {config.path}."
                yield Problem("unlisted-sidecar", f"`{path}` is excluded.", fix, Location(path))
            elif is_sql(path) and not directory.layout.name(path):
                fix = f"To sync it, add a pattern for it in {config.path}."
                yield Problem("unlisted-sidecar", f"`{path}` matches no pattern of `layout`.", fix, Location(path))
