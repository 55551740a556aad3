"""The repository's SQL as it was at an earlier commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.git.commands import Git
from catalog_sync.lineage.graph import Graph
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project

# Models, sidecars and what templates include. The rest of a repository may be very large.
_READ = (".sql", ".yml", ".yaml", ".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".inc")
_ONLY_NAMED = (".csv", ".py")  # dbt's seeds and Python models


@contextmanager
def graph_at(project: Project, commit: str) -> Iterator[Graph]:
    """Copy the commit's files to a temporary folder, so that includes and macros are those of the time.

    Today's recipes name the tables, so a table has the same id in both graphs.
    """
    git = Git(project.root)
    blobs = {path: blob for path, blob in git.files_at(commit).items() if path.lower().endswith(_READ + _ONLY_NAMED)}
    contents = git.read_blobs(blob for path, blob in blobs.items() if path.lower().endswith(_READ))
    with TemporaryDirectory(prefix="catalog-sync-") as folder:
        earlier = copy(project)
        earlier.root, earlier.config = Path(folder).resolve(), project.history.config_at(commit) or project.config
        for path, blob in blobs.items():
            (earlier.root / path).parent.mkdir(parents=True, exist_ok=True)
            (earlier.root / path).write_bytes(contents.get(blob, b""))
        contents.clear()
        yield Graph(Inventory(earlier))
