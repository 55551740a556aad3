"""Keeps dbt's own files in step with what a command writes: `.dbtignore`, and the descriptions in dbt's YAML."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from os.path import lexists
from pathlib import Path
from typing import Any

from catalog_sync.frameworks.dbt.descriptions import as_jinja
from catalog_sync.frameworks.dbt.ignore_file import IGNORE_FILE, ignored_by, project_that_reads, with_line_for
from catalog_sync.frameworks.seam import Description
from catalog_sync.git.commands import Git
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.project.files import read_file, write_atomically
from catalog_sync.yamlio.editor import Extend, edit_yaml
from catalog_sync.yamlio.reader import read_yaml


class DbtFiles:
    """Many sidecars share each of these files, so a dry run keeps their new contents in memory."""

    def __init__(self, root: Path, dry_run: bool) -> None:
        self._root = root
        self._dry_run = dry_run
        self._originals: dict[str, bytes | None] = {}  # None for a file that did not exist
        self._edited: dict[str, bytes] = {}
        self._committed = cache(self._read_committed)
        self._reader_of = cache(lambda folder: project_that_reads(root, folder))
        self._ignored_before = cache(lambda path: ignored_by(self._content(path) or b""))

    def hide(self, sidecar: str) -> None:
        """List a sidecar in `.dbtignore` if dbt would otherwise read it, and object to its keys."""
        project = self._reader_of(posixpath.dirname(sidecar) or ".")
        if project is None:
            return
        path = posixpath.normpath(f"{project}/{IGNORE_FILE}")
        from_project = posixpath.relpath(sidecar, project)
        if not self._ignored_before(path)(from_project):
            self._change(path, lambda content: with_line_for(content, from_project))

    def describe(self, description: Description, text: str) -> None:
        """Change one description where it is typed. Raise if that would change anything else."""
        path = description.location.path
        self._change(path, lambda content: _with_text(path, content, description, text))

    def is_committed(self, description: Description) -> bool:
        """Tell whether the last commit has this text, so that replacing it loses nothing."""
        return _value_at(self._committed(description.location.path), description.steps) == as_jinja(description.text)

    def _read_committed(self, path: str) -> Any:
        with suppress(SyncError):
            return read_yaml(path, Git(self._root).run("cat-file", "blob", f"HEAD:./{path}")).data
        return None

    def changes(self) -> Iterator[tuple[str, bytes | None, bytes]]:
        """Yield each file that was changed, with its content before and after."""
        for path, edited in self._edited.items():
            yield path, self._originals[path], edited

    def _content(self, path: str) -> bytes | None:
        if self._dry_run and path in self._edited:
            return self._edited[path]
        return read_file(self._root, path) if lexists(self._root / path) else None

    def _change(self, path: str, edit: Callable[[bytes], bytes]) -> None:
        content = self._content(path)
        edited = edit(content or b"")
        if edited == content:
            return
        if not self._dry_run:
            write_atomically(self._root / path, edited)
        self._originals.setdefault(path, content)
        self._edited[path] = edited


def _with_text(path: str, content: bytes, description: Description, text: str) -> bytes:
    if _value_at(read_yaml(path, content).data, description.steps) != as_jinja(description.text):
        raise SyncError("not-edited", "That file has changed since dbt read it.", "Run again.", Location(path))
    patch: Any = as_jinja(text)
    for step in reversed(description.steps):
        patch = Extend(patched={step: patch}) if isinstance(step, int) else {step: patch}
    return edit_yaml(path, content, patch)


def _value_at(data: Any, steps: Sequence[str | int]) -> str | None:
    try:
        for step in steps:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data.strip() if isinstance(data, str) else None
