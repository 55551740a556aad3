"""Tells a change to what a model's SQL says from one to only its comments or whitespace."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from catalog_sync.git.commands import FileChange, Git
from catalog_sync.model.problem import SyncError
from catalog_sync.project.discovery import is_sql
from catalog_sync.project.files import read_file
from catalog_sync.selection.shared_inputs import SharedInputs
from catalog_sync.yamlio.text import decode


class Rewrites:
    def __init__(self, root: Path, changes: list[FileChange]) -> None:
        self._root, self._git = root, Git(root)
        self._changes = {change.new_path: change for change in changes if change.new_path}
        self._shared = SharedInputs(root, self._git, changes)
        self._is_rewritten = cache(self._compare)

    def alters(self, sql_path: str, dialect: str) -> bool:
        """Tell whether the change rewrites this file, or one that it includes or takes a macro from."""
        own = self._changes.keys() & {sql_path}
        return any(self._is_rewritten(path, dialect) for path in own | self._shared.changed_includes(sql_path))

    @cached_property
    def _sql_blobs(self) -> dict[str, bytes]:
        changes = (one for path, one in self._changes.items() if is_sql(path) and one.old_blob)
        return self._git.read_blobs(blob for one in changes for blob in (one.old_blob, one.new_blob) if blob)

    def _text(self, path: str, blob: str | None) -> str:
        content = (self._sql_blobs.get(blob) or self._git.read_blobs([blob])[blob]) if blob else None
        return decode(path, read_file(self._root, path) if content is None else content, "replace")

    def _compare(self, path: str, dialect: str) -> bool:
        from catalog_sync.sql.syntax.formatting import is_reformatted  # sqlglot takes long to import

        if (change := self._changes[path]).old_blob:
            with suppress(SyncError):
                return not is_reformatted(self._text(path, change.old_blob), self._text(path, change.new_blob), dialect)
        return True
