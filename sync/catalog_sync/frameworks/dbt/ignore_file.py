"""Reads and adds to `.dbtignore`. dbt reads every other YAML file under its paths, and warns of a sidecar's keys."""

import codecs
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from catalog_sync.frameworks.dbt.settings import PROJECT_FILE, own_folders, read_settings

IGNORE_FILE = ".dbtignore"
_HEADING = "# Sidecars of catalog-sync. If you delete one, delete its line, or dbt would skip a new file of that name."


def project_that_reads(root: Path, folder: str) -> str | None:
    """Find the dbt project that has this folder under its paths."""
    for project in map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents)):
        if (root / project / PROJECT_FILE).is_file():
            inside = PurePosixPath(posixpath.relpath(folder, project))
            paths = own_folders(read_settings(root / project / PROJECT_FILE))
            return project if any(map(inside.is_relative_to, paths)) else None
    return None


def ignored_by(content: bytes) -> Callable[[str], bool]:
    """Give the test by which dbt skips a path, from its project's folder."""
    from pathspec import GitIgnoreSpec  # most commands need none

    patterns: list[Any] = []
    for line in content.decode(errors="replace").splitlines():
        with suppress(ValueError, re.error):  # it is for dbt to say what is wrong with a line
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns).match_file


def line_for(path: str) -> str:
    return "/" + re.sub(r"([][*?\\])", r"\\\1", path)


def with_line_for(content: bytes, path: str) -> bytes:
    """Add a line for one file, and keep every byte that is there."""
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    if content.removeprefix(codecs.BOM_UTF8) and not content.endswith(b"\n"):
        content += newline
    if _HEADING.encode() not in content:
        content += _HEADING.encode() + newline
    return content + line_for(path).encode() + newline
