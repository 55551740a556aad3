"""Tells which folders are projects of dbt or Dataform, without running either."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from catalog_sync.frameworks.dataform.framework import Dataform
from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.frameworks.seam import Framework

FRAMEWORKS: tuple[Framework, ...] = (Dbt(), Dataform())
_BY_MARKER = {marker: framework for framework in FRAMEWORKS for marker in framework.markers}


def project_around(root: Path, folder: str) -> tuple[str, Framework] | None:
    """Find the innermost project that is this folder, or has it inside."""
    for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        for marker, framework in _BY_MARKER.items():
            if (root / place / marker).is_file():
                return str(place), framework
    return None


def projects_among(files: Iterable[str]) -> Iterator[tuple[str, Framework]]:
    """Yield the projects that these files mark, the outer ones first."""
    markers = [path for path in files if path.rpartition("/")[2] in _BY_MARKER]
    for path in sorted(markers, key=lambda path: (path.count("/"), path)):
        yield posixpath.dirname(path) or ".", _BY_MARKER[posixpath.basename(path)]
