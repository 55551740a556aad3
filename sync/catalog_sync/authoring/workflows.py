"""Finds a workflow that already syncs the catalog, whatever its name."""

import re
from contextlib import suppress
from pathlib import Path

from catalog_sync.model.problem import SyncError
from catalog_sync.project.files import read_text

WORKFLOW = ".github/workflows/catalog-sync.yaml"
_OLD_NAME = "datahub-metadata-sync"
_SIGNS = (
    r"\buses: *\S*/catalog-sync(?![\w.-])",
    r"\bcatalog-sync +(?:ci|run|publish)\b",
    r"\bconcurrency: *catalog-sync-",  # as `init` writes it, which still holds if the action's repository is renamed
)


def existing_workflow(root: Path) -> str | None:
    """Search the files as text, so that a workflow with a mistake in its YAML is found too."""
    for file in sorted(root.glob(".github/workflows/*")):
        if file.suffix not in (".yml", ".yaml"):
            continue
        path = file.relative_to(root).as_posix()
        if path == WORKFLOW or file.stem == _OLD_NAME:
            return path
        with suppress(SyncError):
            without_comments = re.sub(r"(?m)(?:^|\s)#.*", "", read_text(root, path, "replace"))
            if any(re.search(sign, without_comments) for sign in _SIGNS):
                return path
    return None
