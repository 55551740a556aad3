"""Finds the models that a change affects indirectly, through shared text or an included file."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from catalog_sync.git.commands import FileChange, Git
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import Table
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.files import is_file, read_file, read_text
from catalog_sync.project.shared_text import REFERENCE, blocks_in, is_markdown
from catalog_sync.project.sidecars.reading import ANY_NAME, load_unchecked

_Contents = list[tuple[str, bytes]]  # each with its path

INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["']""")


def find_include(root: Path, sql_path: str, name: str) -> str | None:
    """Look for an included file beside the model, then in each folder above it, such as the DAGs' folder."""
    folders = [path.as_posix() for path in Path(sql_path).parents]
    places = (posixpath.normpath(posixpath.join(folder, name.lstrip("/"))) for folder in folders)
    return next((place for place in places if is_file(root, place)), None)


class SharedInputs:
    """Tells which models the changed files affect from outside the models' own files."""

    def __init__(self, root: Path, git: Git, changes: list[FileChange]) -> None:
        self._root = root
        self._git = git
        self._changes = changes
        self._includable = {change.new_path for change in changes if change.new_path and not is_yaml(change.new_path)}

    def _versions(self, is_wanted: Callable[[str], bool]) -> tuple[_Contents, _Contents]:
        """Read the changed files of one sort, as they were and as they are."""
        changes = [change for change in self._changes if is_wanted(change.new_path or change.old_path or "")]
        blobs: list[str] = []
        for change in changes:
            blobs += filter(None, (change.old_blob, change.new_blob))
        contents = self._git.read_blobs(blobs)
        old = [(change.old_path or "", contents[change.old_blob]) for change in changes if change.old_blob]
        new = [(change.new_path or "", contents[change.new_blob]) for change in changes if change.new_blob]
        for change in changes:
            if change.new_path and not change.new_blob:  # only the working tree has it
                with suppress(SyncError):
                    new.append((change.new_path, read_file(self._root, change.new_path)))
        return old, new

    @cached_property
    def _edited_blocks(self) -> set[str]:
        old, new = self._versions(is_markdown)
        return {name for name, _ in _shared_texts(old) ^ _shared_texts(new)}

    def alters_sidecar(self, path: str) -> bool:
        with suppress(SyncError):
            # Most sidecars are ruled out without being parsed.
            text = read_text(self._root, path, "replace") if self._edited_blocks else ""
            if not self._edited_blocks.isdisjoint(re.findall(r"[\w.-]+", text)):
                table = load_unchecked(path, read_file(self._root, path), ANY_NAME)
                return bool(table and self.alters_text(table))
        return False

    def alters_text(self, table: Table) -> bool:
        """Tell whether a description of the table refers to shared text that has changed."""
        for text in table.descriptions().values():
            if any(name in self._edited_blocks for name in REFERENCE.findall(text.value)):
                return True
        return False

    def changed_includes(self, sql_path: str) -> set[str]:
        return self._includable & self.includes(sql_path) if self._includable else set()

    def includes(self, sql_path: str) -> set[str]:
        """Find the files that a model includes, directly or through other files."""
        seen = {sql_path}
        unread = [sql_path]
        while unread:
            with suppress(SyncError):
                for name in INCLUDE.findall(read_text(self._root, unread.pop(), "replace")):
                    path = find_include(self._root, sql_path, name)
                    if path and path not in seen:
                        seen.add(path)
                        unread.append(path)
        return seen - {sql_path}


def _shared_texts(files: _Contents) -> set[tuple[str, str]]:
    """Collect the name and the text of each block in these Markdown files."""
    texts: set[tuple[str, str]] = set()
    for _, content in files:
        texts.update((name, text.value) for name, text in blocks_in("", content))
    return texts
