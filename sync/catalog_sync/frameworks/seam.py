"""What is asked of dbt or Dataform, and what either answers. Every path is from the repository's root."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from catalog_sync.cache.store import Cache
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location, Problem
from catalog_sync.model.table import TableName
from catalog_sync.templates.missing import Rendering

# It stands in for a secret, or for a variable that is not set. No name or text that holds it is published.
PLACEHOLDER = "catalog_sync_placeholder"
DISABLED = "it is disabled"  # such a node reads nothing either


def is_unnamed(table: TableName) -> bool:
    return PLACEHOLDER in str(table).lower()


@dataclass(frozen=True)
class Request:
    """A project to ask about, with what datasets.yml says of it."""

    root: Path  # the repository, or a copy of one of its commits
    folder: str  # the project's, such as `.` or `warehouse`
    manifest: Path | None = None  # the tool's saved output. With it, nothing is run
    project: str = ""  # this and `dataset` are the directory's defaults, and may be empty
    dataset: str = ""
    dialect: str = "bigquery"
    sql: Json = field(default_factory=dict)  # with its variables filled in
    holds_secret: Callable[[str], bool] = lambda value: False  # beyond what a variable's name shows
    cache: Cache = field(default_factory=Cache, compare=False)


@dataclass(frozen=True)
class Description:
    """What a project says of a table, or of one of its columns."""

    column: str  # dotted, for a nested field. Empty for the table
    text: str  # empty if it has none
    location: Location  # of its entry, as nearly as that is known
    text_location: Location  # where the text is typed, which may be a block in another file
    steps: tuple[str | int, ...] = ()  # to the text in the YAML file of `location`. Empty if it cannot be edited there
    keys: Json = field(default_factory=dict)  # any other keys of a sidecar, as dbt's `meta.catalog_sync` gives them
    is_borrowed: bool = False  # from a docs block or a JavaScript constant, which other columns may use too


@dataclass(frozen=True)
class Node:
    """Something that a project builds or reads."""

    # Its file, if that defines nothing else. Otherwise the file, `#` and a name, as in `models/sources.yml#web.hits`.
    key: str
    table: TableName
    why_no_table: str = ""  # such as `DISABLED`
    is_source: bool = False  # the project only reads it
    has_sql: bool = True  # a source and a Python model have none. A seed's selects the columns of its file
    inputs: tuple[TableName, ...] = ()  # what it depends on, through any ephemeral models
    descriptions: tuple[Description, ...] = ()
    is_unplaced: bool = False  # it counts wherever its file is, as a seed, a snapshot or a package's model does

    @property
    def file(self) -> str:
        return file_of(self.key)


def file_of(key: str) -> str:
    """Give the file that defines a node. Any other path stays as it is."""
    file, mark, name = key.rpartition("#")
    return file if mark and "/" not in name and "." in file.rpartition("/")[2] else key


class Answer(Protocol):
    """What the tool said of one version of a project. It reads no file later, since a copy may be gone by then."""

    @property
    def nodes(self) -> Sequence[Node]:
        """No two have one key."""

    @property
    def target(self) -> str:
        """Where the tool builds, in a few words for `doctor`."""

    @property
    def problems(self) -> Sequence[Problem]: ...

    def render(self, node: Node, moments: Sequence[datetime], text: str | None = None) -> list[Rendering]:
        """Give a node's SQL, or raise `NotUnderstood`. `text` is another version of its file, to use in its place."""

    def fingerprint(self, node: Node) -> object:
        """Give all that the node's SQL depends on, cheaply. Where two are equal, so is the SQL.

        The cache digests its `repr`, which must be the same in each process.
        """


class Framework(Protocol):
    name: str  # as its makers write it
    markers: tuple[str, ...]  # a folder with one of these files is a project
    package_lists: tuple[str, ...]  # the files that say which packages a project needs

    def own_folders(self, folder: Path) -> list[str]:
        """List the folders of a project in which only the tool says what a file is. This runs nothing."""

    def package_folders(self, folder: Path) -> list[str]:
        """List the folders of a project that hold its installed packages."""

    def ask(self, request: Request) -> Answer:
        """Raise `ConfigError`, with the tool's own message and a fix, if it is missing or fails."""
