"""The repository's SQL as it was at an earlier commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from catalog_sync.git.snapshot import read_commit
from catalog_sync.lineage.graph import Graph
from catalog_sync.project.discovery import listed_among
from catalog_sync.project.files import root_in_memory
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project

# Models, sidecars and what templates include. The rest of a repository may be very large.
SOURCE_SUFFIXES = (".sql", ".yml", ".yaml", ".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".inc")


@contextmanager
def graph_at(project: Project, commit: str) -> Iterator[Graph]:
    """Give a commit's graph, from its own files, so that includes and macros are those of the time.

    Today's recipes name the tables, so a table has the same id in both graphs.
    """
    files = read_commit(project.root, commit, lambda path: path.lower().endswith(SOURCE_SUFFIXES))
    with root_in_memory(files) as folder:
        earlier = copy(project)
        earlier.root = folder
        earlier.config = project.history.config_at(commit) or project.config
        earlier.config_digest = project.config_digest if earlier.config == project.config else commit
        earlier.files = listed_among(files, earlier.config)
        earlier.frameworks = project.frameworks_at(commit)
        yield Graph(Inventory(earlier))
