"""Finds the models in the listed directories."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from catalog_sync.frameworks.seam import Node, file_of
from catalog_sync.model.problem import Hints, Problem, SyncError
from catalog_sync.model.table import Table
from catalog_sync.project.baseline import baseline_path
from catalog_sync.project.config.file import Config, Directory
from catalog_sync.project.config.layout import unmatched
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.text import decode

_DBT_NAMES = {
    f"{name}.yml" for name in ("dbt_project", "packages", "package-lock", "dependencies", "profiles", "selectors")
}
DBT_SECTIONS = (
    *("models", "sources", "seeds", "snapshots", "exposures", "macros", "analyses", "metrics", "semantic_models"),
    *("unit_tests", "groups", "saved_queries", "data_tests"),
)
_DBT_SECTION = re.compile(rf"^({'|'.join(DBT_SECTIONS)}) *:|\A\s*version: *2\s*(#.*\n\s*)*\Z", re.MULTILINE)
_FIRST_LINE = re.compile(r"^(?!---|%)( *)([^#\s])", re.MULTILINE)
VERSION_ONE = re.compile(r"""^version *: *["']?1\b""", re.MULTILINE)
_OUR_KEYS = re.compile(r"[\s{,]external *: *(?:true|yes)\b|^columns *:", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Model:
    """A SQL file or a node of dbt or Dataform, a sidecar, or the two together."""

    sql_path: str | None  # for a node, its key, unless it is a source
    yml_path: str | None
    directory: Directory
    node: Node | None = field(default=None, compare=False)
    why_skipped: str = ""  # why a node with no sidecar has no table here

    @property
    def path(self) -> str:
        return self.yml_path or (self.node.key if self.node else self.sql_path) or ""

    @property
    def file(self) -> str:
        """The file that defines it, or else its sidecar."""
        return self.node.file if self.node else self.sql_path or self.path

    @property
    def stem(self) -> str:
        """What stays the same when it gains or loses its sidecar."""
        return stem(self.node.key if self.node else self.path)

    @property
    def is_described(self) -> bool:
        """Tell whether its table is published: it has a sidecar, or dbt or Dataform names its table."""
        return bool(self.yml_path or (self.node and not self.why_skipped))

    @property
    def template(self) -> str:
        return self.directory.template

    @property
    def defaults(self) -> Table:
        return self.directory.defaults_for(self.path)

    @property
    def name(self) -> str:
        """The name that its place gives it: the table of `layout`, or else its file's."""
        if self.node:
            return self.node.table.table
        return self.defaults.name.table or posixpath.basename(stem(self.path))


def stem(path: str) -> str:
    """Return the path without its extension, which a SQL file and its sidecar have in common."""
    return path if "#" in path and file_of(path) != path else posixpath.splitext(path)[0]


def is_sql(path: str) -> bool:
    return path.lower().endswith(".sql")


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yml", ".yaml"))


def is_dbt_file(path: str, content: bytes) -> bool:
    """Tell dbt's YAML from a sidecar: it has one of dbt's file names or top-level sections, and no `table`."""
    text = decode(path, content, "replace")
    if _has_table(path, text):
        return False
    return posixpath.basename(path) in _DBT_NAMES or bool(_DBT_SECTION.search(text))


def walk(root: Path, directory: str) -> Iterator[str]:
    """Yield the files under a directory, leaving out the names that start with a dot."""
    for folder, subfolders, names in os.walk(root / directory, onerror=_raise_if_denied):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (posixpath.normpath(f"{prefix}/{name}") for name in names if not name.startswith("."))


def _raise_if_denied(error: OSError) -> None:
    """Fail on a folder that cannot be read, so that it is not taken for an empty one."""
    if isinstance(error, PermissionError):
        raise error


def is_sidecar(path: str, content: bytes, is_named_like_model: bool) -> bool:
    """Tell a sidecar, even a faulty one, from another tool's YAML."""
    if is_named_like_model:
        return not is_dbt_file(path, content)
    text = decode(path, content, "replace")
    # Its `table` may be misspelt, or left out because `layout` names the table.
    return _has_table(path, text) or bool(VERSION_ONE.search(text) and _OUR_KEYS.search(text))


def _has_table(path: str, text: str) -> bool:
    """Tell whether `table` is a top-level key. Only a file that is one flow mapping is parsed."""
    first_line = _FIRST_LINE.search(text) if "table" in text else None
    if not first_line:
        return False
    indent, first_character = first_line.groups()
    if first_character == "{":
        with suppress(SyncError):
            return "table" in read_yaml(path, text.encode(), until="table").data
    return bool(re.search(rf"""(?:^|\r)(?:{indent})?["']?table["']? *:""", text, re.MULTILINE))


def listed_files(root: Path, config: Config) -> set[str]:
    files: set[str] = set()
    for directory in config.directories:
        files.update(walk(root, directory.path))
    return files


def listed_among(paths: Collection[str], config: Config) -> set[str]:
    """Like `listed_files`, for files that are not on disk."""
    files: set[str] = set()
    for directory in config.directories:
        start = "" if directory.path == "." else f"{directory.path}/"
        files.update(path for path in paths if path.startswith(start) and "/." not in f"/{path[len(start) :]}")
    return files


def find_models(config: Config, files: Iterable[str], read: Callable[[str], bytes]) -> list[Model]:
    """Pair each model among these files with its sidecar."""
    candidates = _candidates(config, files)
    sql_by_stem = {
        stem(path): path for path, directory in candidates.items() if is_sql(path) and directory.layout.name(path)
    }

    def is_ours(path: str) -> bool:
        try:
            return is_sidecar(path, read(path), stem(path) in sql_by_stem)
        except SyncError:  # `validate` says what is wrong with it
            return True

    sidecars = [path for path in candidates if is_yaml(path) and is_ours(path)]
    models = [Model(sql_by_stem.get(stem(path)), path, candidates[path]) for path in sidecars]
    described = {model.sql_path for model in models}
    models += [Model(path, None, candidates[path]) for path in sql_by_stem.values() if path not in described]
    return sorted(models, key=lambda model: model.path)


def _candidates(config: Config, files: Iterable[str]) -> dict[str, Directory]:
    """Map each SQL or YAML file that could belong to a model to its listed directory."""
    settings_files = {config.path, baseline_path(config.path)}
    settings_files.update(directory.template for directory in config.directories)
    candidates = {}
    for path in files:
        if (is_sql(path) or is_yaml(path)) and path not in settings_files:
            directory = config.directory_of(path)
            if directory and not directory.layout.hides(path):
                candidates[path] = directory
    return candidates


def unmatched_patterns(config: Config, files: Iterable[str]) -> Iterator[Problem]:
    by_directory: dict[str, list[str]] = {directory.path: [] for directory in config.directories}
    if any(directory.layout.patterns or directory.layout.exclude for directory in config.directories):
        for path in files:
            by_directory[config.directory_of_model(path).path].append(path)
    return unmatched([(directory.layout, by_directory[directory.path]) for directory in config.directories])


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
