"""Finds the models in the listed directories."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from catalog_sync.model.problem import Hints, Problem, SyncError
from catalog_sync.repo.baseline import baseline_path
from catalog_sync.repo.config import Config, Directory
from catalog_sync.repo.files import read_file
from catalog_sync.yamlio.text import decode

_DBT_NAMES = {
    f"{name}.yml" for name in ("dbt_project", "packages", "package-lock", "dependencies", "profiles", "selectors")
}
DBT_SECTIONS = (
    *("models", "sources", "seeds", "snapshots", "exposures", "macros", "analyses", "metrics", "semantic_models"),
    *("unit_tests", "groups", "saved_queries", "data_tests"),
)
_DBT_SECTION = re.compile(rf"^({'|'.join(DBT_SECTIONS)}) *:|\A\s*version: *2\s*(#.*\n\s*)*\Z", re.MULTILINE)
_TABLE = re.compile(r"^table *:", re.MULTILINE)


@dataclass(frozen=True)
class Model:
    sql_path: str | None
    yml_path: str | None
    directory: Directory

    @property
    def path(self) -> str:
        return self.yml_path or self.sql_path or ""


def stem(path: str) -> str:
    """Return the path without its extension, which a SQL file and its sidecar have in common."""
    return posixpath.splitext(path)[0]


def is_sql(path: str) -> bool:
    return path.lower().endswith(".sql")


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yml", ".yaml"))


def is_dbt_file(path: str, content: bytes) -> bool:
    """Tell dbt's YAML from a sidecar: it has one of dbt's file names or top-level sections, and no `table`."""
    text = decode(path, content, "replace")
    return not _TABLE.search(text) and (posixpath.basename(path) in _DBT_NAMES or bool(_DBT_SECTION.search(text)))


def walk(root: Path, directory: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root / directory, onerror=_raise_if_denied):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (posixpath.normpath(f"{prefix}/{name}") for name in names if not name.startswith("."))


def _raise_if_denied(error: OSError) -> None:
    """Fail on a folder that cannot be read, so that it is not taken for an empty one."""
    if isinstance(error, PermissionError):
        raise error


def discover(root: Path, config: Config) -> list[Model]:
    def belongs_to_dbt(path: str) -> bool:
        with suppress(SyncError):  # `validate` says what is wrong with it
            return is_yaml(path) and is_dbt_file(path, read_file(root, path))
        return False

    paths = {path for directory in config.directories for path in walk(root, directory.path)}
    return pair((path for path in paths if not belongs_to_dbt(path)), config)


def pair(files: Iterable[str], config: Config) -> list[Model]:
    own = {config.path, baseline_path(config.path), *(directory.template for directory in config.directories)}
    paths = set(files) - own
    sql = {stem(path): path for path in paths if is_sql(path)}
    sidecars = [path for path in paths if is_yaml(path)]
    pairs: list[tuple[str | None, str | None]] = [(sql.get(stem(path)), path) for path in sidecars]
    pairs += [(sql[name], None) for name in sql.keys() - set(map(stem, sidecars))]
    models = [
        Model(sql_path, yml_path, directory)
        for sql_path, yml_path in pairs
        if (directory := config.directory_of(yml_path or sql_path or ""))
    ]
    return sorted(models, key=lambda model: model.path)


def missing_directories(root: Path, config: Config) -> Iterator[Problem]:
    hints = Hints()
    for directory in config.directories:
        path = root / directory.path
        if not path.is_dir():
            similar = hints.nearest(path.name, (other.name for other in path.parent.glob("*") if other.is_dir()))
            fix = f"Did you mean `{similar}`?" if similar else "Create it, or take it off the list."
            yield Problem("missing-directory", f"`{directory.path}` does not exist.", fix, directory.location)


def how_to_list(config: Config, path: str) -> str:
    directory = posixpath.relpath(posixpath.dirname(path) or ".", config.sql_root)
    name = directory if directory.startswith("..") else directory.split("/")[0]
    return f"To sync it, add the line `- {name}` to the directories in {config.path}."
