"""Finds where a repository that is not set up yet keeps its SQL."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from catalog_sync.repo.config import DEFAULT_ROOT
from catalog_sync.repo.dbt.resource import as_list, mapping
from catalog_sync.repo.discovery import is_sql, walk
from catalog_sync.repo.files import is_within, read_file
from catalog_sync.repo.git import Git, GitError
from catalog_sync.yamlio.reader import read_yaml

_NOT_MODELS = {"node_modules", "site-packages", "venv", "dbt_packages", "tests", "test", "migrations"}


@dataclass(frozen=True)
class Layout:
    root: str
    directories: dict[str, list[str]]  # the SQL files of each directory, by its path from `root`
    dbt_projects: list[str]


def find_layout(folder: Path) -> Layout:
    try:
        files = Git(folder).files()
    except GitError:
        files = list(walk(folder, "."))
    files = [path for path in files if not any(p in _NOT_MODELS or p[0] == "." for p in PurePosixPath(path).parts[:-1])]
    projects = sorted(posixpath.dirname(path) or "." for path in files if posixpath.basename(path) == "dbt_project.yml")
    model_paths = [top for project in projects for top in _model_paths(folder, project)]
    sql = [
        path
        for path in sorted(filter(is_sql, files))
        if any(is_within(path, top) for top in model_paths) or not any(is_within(path, one) for one in projects)
    ]
    root = posixpath.commonpath([posixpath.dirname(path) for path in sql] or [""]) or "."
    root = next((top for top in (DEFAULT_ROOT, *model_paths) if is_within(root, top)), root)
    directories: defaultdict[str, list[str]] = defaultdict(list)
    for path in sql:
        directories[_directory(posixpath.relpath(path, root), root, sql)].append(path)
    if root == "." and len(directories) > 1:  # every other YAML file of the repository would count as a sidecar
        directories.pop(".", None)
    # dbt's sources and blocks can be anywhere under its models.
    return Layout(root, {".": sql} if root in model_paths else dict(directories), projects)


def _directory(inside: str, root: str, sql: list[str]) -> str:
    """Return the file's first folder under `root`. If `root` is ".", go down to where that folder's SQL is."""
    first = inside.partition("/")[0] if "/" in inside else "."
    if root != "." or first == ".":
        return first
    return posixpath.commonpath([posixpath.dirname(path) for path in sql if is_within(path, first)])


def _model_paths(folder: Path, project: str) -> list[str]:
    path = posixpath.join(project, "dbt_project.yml")
    tops = as_list(mapping(read_yaml(path, read_file(folder, path)).data).get("model-paths", "models"))
    return [posixpath.normpath(posixpath.join(project, top)) for top in tops]
