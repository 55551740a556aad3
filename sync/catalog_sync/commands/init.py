"""`init --example`: a small project to try the tool on."""

import shutil
from pathlib import Path

from catalog_sync.core.problem import ConfigError, listing
from catalog_sync.project.baseline import baseline_path
from catalog_sync.project.config import DEFAULT_TEMPLATE
from catalog_sync.project.discovery import walk
from catalog_sync.project.files import bundled_files


def write_example(folder: Path) -> list[str]:
    """Returns the paths written."""
    if present := sorted(entry.name for entry in folder.glob("*") if not entry.name.startswith(".")):
        message = f"{folder.resolve()} is not empty: it holds {listing(present, 3)}."
        raise ConfigError("not-empty", message, "Name a new folder: `catalog-sync init --example try-it`.")
    source = bundled_files()
    paths = [
        "datasets.yml",
        baseline_path("datasets.yml"),
        DEFAULT_TEMPLATE,
        *sorted(p for p in walk(source, "dags") if "__pycache__" not in p),
    ]
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / path, folder / path)
    return paths
